import type { JSX } from 'preact';
import type { About } from '../../protocol.js';
import { setParams, useParams } from '../address.js';
import { type Amount, amountText } from '../amount.js';
import { Select } from '../components/basics.js';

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

export function Tabs({ label, tabs }: { label: string; tabs: readonly Tab[] }): JSX.Element {
  return (
    <nav class="tabs" aria-label={label}>
      {tabs.map((tab) => (
        <a key={tab.label} href={tab.address} aria-current={tab.current ? 'page' : undefined}>
          {tab.label}
          {tab.amount?.count ? <span class={tab.urgent ? 'count' : 'count calm'}>{amountText(tab.amount)}</span> : null}
        </a>
      ))}
    </nav>
  );
}
