import type { JSX } from 'preact';
import type { SubscriptionStatus } from '../../../operator/look/status.js';
import { pause, resume } from '../actions/catalog.js';
import { ActionButton } from '../actions/confirm.js';
import { useParams } from '../address.js';
import { factText } from '../advice.js';
import { Badge, LiveBadge, ScreenHeading, Time, type Tone } from '../components/basics.js';
import { Empty, Loaded, Omissions } from '../components/states.js';
import { type Column, Table } from '../components/table.js';
import { clockTime, countOrUnknown } from '../format.js';
import { problemsAt } from '../problems.js';
import { useIsCurrent, useOverview } from '../queries.js';
import { UndeployedPanel } from './undeployed.js';

const NAME: Column<SubscriptionStatus> = {
  name: 'Subscription',
  cell: ({ subscription }) => <span class="name">{subscription}</span>,
};

export function Subscriptions({
  label,
  columns,
}: {
  label: string;
  columns: Column<SubscriptionStatus>[];
}): JSX.Element {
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

/** The problems under which a consumer is given events and applies none. */
const HALTS: Readonly<Record<string, string>> = {
  'table-awaits-recovery': 'Awaits recovery',
  'subscription-renamed': 'Halted by a rename',
};

function useHalt(subscription: string): string | undefined {
  const status = useOverview().data?.status;
  return status && problemsAt(status, subscription).flatMap(({ advice }) => HALTS[advice.code] ?? [])[0];
}

function AccountedFor({ status: { subscription, verifiedUntil, notVerified } }: { status: SubscriptionStatus }) {
  if (useHalt(subscription)) return <>Not while it is halted</>;
  return <>{verifiedUntil ? `Up to ${clockTime(verifiedUntil)}` : notVerified && factText(notVerified)}</>;
}

function State({ status: { subscription, mapping } }: { status: SubscriptionStatus }): JSX.Element {
  const current = useIsCurrent(useOverview());
  const halt = useHalt(subscription);
  if (halt)
    return (
      <a class="badge bad" href="/">
        {halt}
      </a>
    );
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
  { name: 'State', cell: (status) => <State status={status} /> },
  { name: 'Queued', kind: 'number', cell: ({ queued }) => countOrUnknown(queued) },
  { name: 'In flight', kind: 'number', cell: ({ inFlight }) => countOrUnknown(inFlight) },
  { name: 'Accounted for', cell: (status) => <AccountedFor status={status} /> },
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
      <UndeployedPanel />
    </>
  );
}
