import { Eye } from 'lucide-preact';
import type { JSX } from 'preact';
import type { DeadLetter } from '../../../operator/look/lists.js';
import type { SubscriptionStatus } from '../../../operator/look/status.js';
import { discard, pause, redrive, resume } from '../actions/catalog.js';
import { ActionButton, READ_ONLY } from '../actions/confirm.js';
import { useParams } from '../address.js';
import { factText } from '../advice.js';
import { Badge, Button, LiveBadge, Panel, ScreenHeading, Time, type Tone } from '../components/basics.js';
import { EventLink } from '../components/events.js';
import { Empty, FaultNotice, Loaded, Loading, Omissions } from '../components/states.js';
import { type Column, Table } from '../components/table.js';
import { clockTime, countOrUnknown } from '../format.js';
import { useAbout, useIsCurrent, useOverview } from '../queries.js';
import { type KeptJob, useKeptJob } from './kept-job.js';

const NAME: Column<SubscriptionStatus> = {
  name: 'Subscription',
  cell: ({ subscription }) => <span class="name">{subscription}</span>,
};

function Subscriptions({ label, columns }: { label: string; columns: Column<SubscriptionStatus>[] }): JSX.Element {
  const { subscription } = useParams();
  return (
    <Loaded query={useOverview()} what="the queues">
      {({ status }) => {
        const rows = status.subscriptions.filter((each) => !subscription || each.subscription === subscription);
        if (rows.length === 0)
          return <Empty title="No consumer is in view">Add the stack that has them with --stack.</Empty>;
        const unread = status.omissions.filter(
          ({ where, needsAttention }) => needsAttention && rows.some((each) => each.subscription === where),
        );
        return (
          <>
            <Omissions list={unread} />
            <Table label={label} columns={[NAME, ...columns]} rows={rows} keyOf={(each) => each.subscription} />
          </>
        );
      }}
    </Loaded>
  );
}

const MAPPING_STATES: Readonly<Record<string, readonly [Tone, string]>> = {
  Enabled: ['good', 'Running'],
  Disabled: ['warn', 'Paused'],
  Missing: ['bad', 'Missing'],
};

function MappingState({ mapping }: { mapping: string }): JSX.Element {
  const current = useIsCurrent(useOverview());
  if (mapping === 'Worker') return <Badge>Left to a worker</Badge>;
  const [tone, label] = MAPPING_STATES[mapping] ?? ['warn', mapping];
  return (
    <LiveBadge current={current} tone={tone}>
      {label}
    </LiveBadge>
  );
}

function Switch({ status: { subscription, mapping } }: { status: SubscriptionStatus }): JSX.Element | null {
  if (mapping === 'Worker') return null;
  if (mapping === 'Missing') return <a href="/checks">Check the wiring</a>;
  return <ActionButton action={(mapping.startsWith('Disabl') ? resume : pause)(subscription)} />;
}

const CONSUMER_COLUMNS: Column<SubscriptionStatus>[] = [
  { name: 'State', cell: ({ mapping }) => <MappingState mapping={mapping} /> },
  { name: 'Queued', kind: 'number', cell: ({ queued }) => countOrUnknown(queued) },
  { name: 'In flight', kind: 'number', cell: ({ inFlight }) => countOrUnknown(inFlight) },
  {
    name: 'Accounted for',
    cell: ({ verifiedUntil, notVerified }) =>
      verifiedUntil ? `Up to ${clockTime(verifiedUntil)}` : notVerified && factText(notVerified),
  },
  {
    name: 'Recovered in a day',
    cell: ({ recovered, lastRecoveredAt }) => (
      <span>
        {countOrUnknown(recovered)}
        {lastRecoveredAt && (
          <span class="muted">
            , the last <Time at={lastRecoveredAt} />
          </span>
        )}
      </span>
    ),
  },
  { name: 'Actions', kind: 'actions', cell: (status) => <Switch status={status} /> },
];

export function ConsumersScreen(): JSX.Element {
  return (
    <>
      <ScreenHeading
        title="Consumers"
        lead="Pause one while what it depends on is down. Its events wait in its queue, whose counts are SQS’s estimates."
      />
      <div class="panel">
        <Subscriptions label="Consumers" columns={CONSUMER_COLUMNS} />
      </div>
    </>
  );
}

const LETTER_COLUMNS: readonly Column<DeadLetter>[] = [
  { name: 'Event', cell: (letter) => <EventLink event={letter} /> },
  { name: 'Message', cell: ({ messageId }) => <code class="id">{messageId}</code> },
  {
    name: 'Given up by',
    cell: ({ queue, errorCode }) => (queue === 'handler' ? 'The handler' : `EventBridge (${errorCode ?? 'no code'})`),
  },
  { name: 'Sent', cell: ({ sentAt }) => <Time at={sentAt} /> },
  {
    name: 'Actions',
    kind: 'actions',
    cell: ({ subscription, messageId, queue }) => (
      <span class="actions">
        <ActionButton action={redrive({ subscription, ids: [messageId] }, queue)} />
        <ActionButton action={discard({ subscription, ids: [messageId] })} />
      </span>
    ),
  },
];

function Letters({ job, running, fault }: KeptJob<'deadLetters'>): JSX.Element | null {
  if (fault) return <FaultNotice fault={fault} retry={false} />;
  if (running) return <Loading what="the dead letters" />;
  if (!job?.result) return null;
  const { entries, more } = job.result;
  const note = (
    <>
      As they were <Time at={job.startedAt} />. {more && `These are ${entries.length} of them, and there are more.`}
    </>
  );
  return (
    <Panel title={`Dead letters of ${job.options.subscription}`} note={note}>
      {entries.length > 0 ? (
        <Table label="Dead letters" columns={LETTER_COLUMNS} rows={entries} />
      ) : (
        <Empty title="None was received">Another reader may have them hidden. Look again in a minute.</Empty>
      )}
    </Panel>
  );
}

function queueColumn(
  name: string,
  queue: DeadLetter['queue'],
  depthOf: (status: SubscriptionStatus) => number | undefined,
): Column<SubscriptionStatus> {
  const cell = (status: SubscriptionStatus) => (
    <span class="line depth">
      <span>{countOrUnknown(depthOf(status))}</span>
      {Boolean(depthOf(status)) && (
        <ActionButton action={redrive({ subscription: status.subscription, all: true }, queue)}>
          Redrive all<span class="unseen">: {name}</span>
        </ActionButton>
      )}
    </span>
  );
  return { name, cell };
}

export function DeadLetters(): JSX.Element {
  const allowed = useAbout().data?.allowChanges;
  // Looking hides messages from others, so it is never done unasked.
  const letters = useKeptJob('deadLetters', { renews: false });
  const actionsFor = ({ subscription: name, deadLetters = 0, deliveryDeadLetters = 0 }: SubscriptionStatus) =>
    deadLetters + deliveryDeadLetters > 0 && (
      <Button
        icon={Eye}
        disabled={!allowed}
        title={allowed ? undefined : READ_ONLY}
        onClick={() => letters.start({ subscription: name })}
      >
        Look inside
      </Button>
    );
  const columns: Column<SubscriptionStatus>[] = [
    queueColumn('Given up by the handler', 'handler', (each) => each.deadLetters),
    queueColumn('Not delivered by EventBridge', 'delivery', (each) => each.deliveryDeadLetters),
    { name: 'Actions', kind: 'actions', cell: actionsFor },
  ];
  const note = (
    <>
      Looking inside a queue receives its messages, which hides them from others for a moment. What the handler gave up
      is counted under <a href="/failures">Failures</a>, with its cause.
    </>
  );
  return (
    <>
      <Panel title="Dead-letter queues" note={note}>
        <Subscriptions label="Dead-letter queues" columns={columns} />
      </Panel>
      <Letters {...letters} />
    </>
  );
}
