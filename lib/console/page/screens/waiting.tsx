import type { FunctionComponent, JSX } from 'preact';
import { useRef } from 'preact/hooks';
import type { Status } from '../../../operator/index.js';
import type { OutboxStatus } from '../../../operator/look/counts.js';
import type { SubscriptionStatus } from '../../../operator/look/status.js';
import { address, useParams } from '../address.js';
import { type Amount, amountOf, together } from '../amount.js';
import { ScreenHeading } from '../components/basics.js';
import { Loading } from '../components/states.js';
import { useOverview, useRereadEmptyList } from '../queries.js';
import { Consumers, DeadLetters } from './queues.js';
import { type ScreenProps, SubscriptionFilter, Tabs } from './screen.js';
import { Effects, Held, type ListProps, Parked, Pending, Retrying, Scheduled } from './waiting-lists.js';

interface List {
  readonly name: string;
  readonly label: string;
  readonly View: FunctionComponent<ListProps>;
  readonly urgent?: boolean;
  atOutbox?(status: OutboxStatus): number | undefined;
  atConsumer?(status: SubscriptionStatus): number | undefined;
}

const LISTS: readonly [List, ...List[]] = [
  { name: 'parked', label: 'Parked', View: Parked, urgent: true, atOutbox: (each) => each.parked },
  { name: 'held', label: 'Held', View: Held, urgent: true, atConsumer: (each) => each.held },
  { name: 'effects', label: 'Unknown effects', View: Effects, urgent: true, atConsumer: (each) => each.unknownEffects },
  {
    name: 'dead-letters',
    label: 'Dead letters',
    View: DeadLetters,
    atConsumer: (each) => (each.deadLetters ?? 0) + (each.deliveryDeadLetters ?? 0),
  },
  { name: 'waiting', label: 'Waiting to retry', View: Retrying, atConsumer: (each) => each.waiting },
  { name: 'scheduled', label: 'Scheduled', View: Scheduled, atOutbox: (each) => each.scheduled },
  { name: 'pending', label: 'Pending', View: Pending, atOutbox: (each) => each.pending },
  { name: 'consumers', label: 'Consumers', View: Consumers },
];

function amountIn({ atOutbox, atConsumer }: List, status?: Status, subscription?: string): Amount {
  const { outboxes = [], subscriptions = [] } = status ?? {};
  const consumers = subscriptions.filter((each) => !subscription || each.subscription === subscription);
  return together(
    amountOf(outboxes, (each) => atOutbox?.(each)),
    amountOf(consumers, (each) => atConsumer?.(each)),
  );
}

export function WaitingScreen({ about }: ScreenProps): JSX.Element {
  const { list, subscription } = useParams();
  const { data, error } = useOverview();
  // Chosen once, so that the list does not change under the reader when it empties.
  const fullest = useRef<List>();
  if (data || error)
    fullest.current ??= LISTS.find((each) => amountIn(each, data?.status, subscription).count > 0) ?? LISTS[0];
  const shown = LISTS.find(({ name }) => name === list) ?? fullest.current;
  useRereadEmptyList(shown ? amountIn(shown, data?.status, subscription).count : 0);
  const tabs = LISTS.map((each) => ({
    label: each.label,
    address: address('/waiting', { list: each.name, subscription }),
    current: each === shown,
    amount: amountIn(each, data?.status, subscription),
    urgent: each.urgent,
  }));
  return (
    <>
      <ScreenHeading title="Waiting" lead="Everything that has not finished, and what it waits for.">
        {!shown?.atOutbox && <SubscriptionFilter among={about.topology.subscriptions} />}
      </ScreenHeading>
      <Tabs label="Lists" tabs={tabs} />
      {shown ? <shown.View subscription={subscription} /> : <Loading what="the status" />}
    </>
  );
}
