import type { Where } from '../../events/metadata.js';
import type { Ordering } from '../../events/subscription.js';
import type { Session } from '../session/session.js';

/** What the stacks' outputs say is deployed. */
export interface Topology {
  /** The stacks in view. */
  readonly stacks: readonly string[];
  /** The accounts that hold the outboxes' and consumers' rules. */
  readonly accounts: readonly string[];
  /** And their Regions. */
  readonly regions: readonly string[];
  /** Each by its construct path, with the bus that it publishes to. */
  readonly outboxes: readonly { readonly outbox: string; readonly busArn: string }[];
  /** What each consumer subscribes to. */
  readonly subscriptions: readonly {
    readonly subscription: string;
    /** The name in its inbox keys, metrics and logs, if it was renamed. */
    readonly storedAs?: string;
    /** The buses that feed it. */
    readonly busArns: readonly string[];
    /** Its event types, by source. */
    readonly types: Readonly<Record<string, readonly string[]>>;
    readonly ordering?: Ordering;
    /** The metadata values that it takes. */
    readonly where?: Where;
    /** The sources among `types` of events that no outbox makes. */
    readonly externalSources?: readonly string[];
    /** Set if it is a saga. */
    readonly saga?: true;
  }[];
}

export async function topology({ stacks, outboxes, consumers }: Session): Promise<Topology> {
  const arns = [...outboxes, ...consumers].flatMap(({ rules }) => rules.map(({ arn }) => arn.split(':')));
  const distinct = (field: number): string[] => [...new Set(arns.flatMap((parts) => parts[field] ?? []))].sort();
  return {
    stacks,
    accounts: distinct(4),
    regions: distinct(3),
    outboxes: outboxes.map(({ label, busArn }) => ({ outbox: label, busArn })),
    subscriptions: consumers.map(({ label, name, subscription, busArns, types, ordering, where, external, saga }) => ({
      subscription: label,
      storedAs: name && subscription,
      busArns,
      types,
      ordering,
      where,
      externalSources: external && [...new Set(external.map(({ source }) => source))],
      saga: saga && true,
    })),
  };
}
