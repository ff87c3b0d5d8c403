import { Eye } from 'lucide-preact';
import type { JSX } from 'preact';
import type { DeadLetter } from '../../../operator/look/lists.js';
import type { SubscriptionStatus } from '../../../operator/look/status.js';
import { discard, redrive } from '../actions/catalog.js';
import { ActionButton, READ_ONLY } from '../actions/confirm.js';
import { Button, Panel, Time } from '../components/basics.js';
import { EventLink } from '../components/events.js';
import { Empty, FaultNotice, Loading } from '../components/states.js';
import { type Column, Table } from '../components/table.js';
import { countOrUnknown } from '../format.js';
import { useAbout } from '../queries.js';
import { Subscriptions } from './consumers.js';
import { type KeptJob, useKeptJob } from './kept-job.js';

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
