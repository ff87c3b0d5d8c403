import type { JSX } from 'preact';
import type { About } from '../../protocol.js';
import { address, setParams, useParams, usePathname } from '../address.js';
import { type Amount, amountText } from '../amount.js';
import { ScreenHeading, Select } from '../components/basics.js';
import { useOverview, useRereadEmptyList } from '../queries.js';
import type { Family } from './families.js';

export interface ScreenProps {
  readonly about: About;
}

export function SubscriptionFilter({ among }: { among: About['topology']['subscriptions'] }): JSX.Element {
  return (
    <Select
      label="Subscription"
      any="All subscriptions"
      value={useParams().subscription}
      choices={among.map(({ subscription }) => subscription)}
      onChoose={(subscription) => setParams({ subscription })}
    />
  );
}

export interface Tab {
  readonly label: string;
  readonly address: string;
  readonly current: boolean;
  readonly amount?: Amount;
  /** What it counts needs a person. */
  readonly urgent?: boolean;
}

/** Nothing for none. One that could not be read is not that. */
export function CountBadge({ amount, urgent }: Pick<Tab, 'amount' | 'urgent'>): JSX.Element | null {
  if (!amount?.count && !amount?.partial) return null;
  return <span class={urgent && amount.count ? 'count' : 'count calm'}>{amountText(amount)}</span>;
}

export function Tabs({ label, tabs }: { label: string; tabs: readonly Tab[] }): JSX.Element {
  return (
    <nav class="tabs" aria-label={label}>
      {tabs.map((tab) => (
        <a key={tab.label} href={tab.address} aria-current={tab.current ? 'page' : undefined}>
          {tab.label}
          <CountBadge {...tab} />
        </a>
      ))}
    </nav>
  );
}

export function FamilyHeading({ about, family }: ScreenProps & { family: Family }): JSX.Element {
  const path = usePathname();
  const { subscription } = useParams();
  const status = useOverview().data?.status;
  const subscriptions = status?.subscriptions.filter((each) => !subscription || each.subscription === subscription);
  const tabs = family.lists.map((list) => ({
    label: list.label,
    address: address(list.path, { subscription }),
    current: list.path === path,
    amount: status && subscriptions && list.amount?.({ ...status, subscriptions }),
    urgent: family.urgent,
  }));
  useRereadEmptyList(tabs.find(({ current }) => current)?.amount?.count ?? 0);
  const ofOutboxes = family.lists.find((list) => list.path === path)?.ofOutboxes;
  return (
    <>
      <ScreenHeading title={family.label} lead={family.lead}>
        {!ofOutboxes && <SubscriptionFilter among={about.topology.subscriptions} />}
      </ScreenHeading>
      <Tabs label="Lists" tabs={tabs} />
    </>
  );
}
