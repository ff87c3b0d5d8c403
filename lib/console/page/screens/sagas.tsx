import { Workflow } from 'lucide-preact';
import type { JSX } from 'preact';
import type { SagaEntry, SagaStatus } from '../../../operator/look/sagas.js';
import type { SagaId } from '../../../operator/reading/sagas.js';
import { address, here, useParams } from '../address.js';
import { amountOf } from '../amount.js';
import { Badge, ScreenHeading, Time } from '../components/basics.js';
import { StateBadge } from '../components/events.js';
import { Empty } from '../components/states.js';
import { type Column, PagedTable } from '../components/table.js';
import { capitalized } from '../format.js';
import { useList, useOverview, useRereadEmptyList } from '../queries.js';
import { type ScreenProps, SubscriptionFilter, Tabs } from './screen.js';

const STATUSES: Record<SagaStatus, readonly [label: string, whenEmpty: string]> = {
  open: ['Open', 'Every saga that has started is over.'],
  completed: ['Completed', 'A completed saga is kept for as long as the inbox keeps markers.'],
  ended: ['Ended by hand', 'A saga that an operator ends shows here.'],
};

function sagaAddress({ subscription, key }: SagaId): string {
  return address('/saga', { subscription, id: key });
}

export function SagaBadge({ saga: { status, overdue } }: { saga: SagaEntry }): JSX.Element {
  if (overdue || !status) return <Badge tone="bad">{overdue ? 'Overdue' : 'Unreadable'}</Badge>;
  return (
    <Badge tone={({ open: 'info', completed: 'good', ended: 'neutral' } as const)[status]}>{capitalized(status)}</Badge>
  );
}

export const SAGA_COLUMNS: readonly Column<SagaEntry>[] = [
  {
    name: 'Saga',
    cell: (saga) => (
      <span class="stack">
        <a class="name id" href={sagaAddress(saga)}>
          {saga.key}
        </a>
        <span class="muted">{saga.subscription}</span>
      </span>
    ),
  },
  { name: 'Status', cell: (saga) => <SagaBadge saga={saga} /> },
  { name: 'Started', cell: ({ startedAt }) => <Time at={startedAt} /> },
  {
    name: 'Last step',
    cell: ({ lastStep, updatedAt, unreadable }) => (
      <span class="stack">
        {lastStep ?? unreadable}
        <span class="muted">
          <Time at={updatedAt} />
        </span>
      </span>
    ),
  },
  {
    name: 'Next timeout',
    cell: ({ timeouts: [next] }) =>
      next && (
        <span class="stack">
          <span>
            {next.name} {next.state !== 'set' && <StateBadge state={next.state} />}
          </span>
          <span class="muted">
            <Time at={next.dueAt} />
          </span>
        </span>
      ),
  },
];

function Sagas({ status, subscription }: { status: SagaStatus; subscription?: string }): JSX.Element {
  return (
    <div class="panel">
      <PagedTable
        label="Sagas, oldest first"
        noun="saga"
        pages={useList('sagas', { status, subscription })}
        columns={SAGA_COLUMNS}
        empty={<Empty title="There is none">{STATUSES[status][1]}</Empty>}
      />
    </div>
  );
}

export function SagasScreen({ about }: ScreenProps): JSX.Element {
  const { subscription, status: wanted = '' } = useParams();
  const status = Object.hasOwn(STATUSES, wanted) ? (wanted as SagaStatus) : 'open';
  const subscriptions = about.topology.subscriptions.filter(({ saga }) => saga);
  const inView = useOverview().data?.status.subscriptions.filter(
    (each) =>
      subscriptions.some((saga) => saga.subscription === each.subscription) &&
      (!subscription || each.subscription === subscription),
  );
  const open = amountOf(inView ?? [], (each) => each.openSagas);
  useRereadEmptyList(status === 'open' ? open.count : 0);
  const tabs = Object.entries(STATUSES).map(([name, [label]]) => ({
    label,
    address: here({ status: name }),
    current: name === status,
    amount: name === 'open' ? open : undefined,
  }));
  return (
    <>
      <ScreenHeading title="Sagas" lead="Processes that span several events, oldest first.">
        {subscriptions.length > 1 && <SubscriptionFilter among={subscriptions} />}
      </ScreenHeading>
      {subscriptions.length > 0 ? (
        <>
          <Tabs label="Status" tabs={tabs} />
          <Sagas status={status} subscription={subscription} />
        </>
      ) : (
        <Empty icon={Workflow} title="These stacks have no saga">
          A Consumer whose subscription comes from <code>defineSaga</code> shows here.
        </Empty>
      )}
    </>
  );
}
