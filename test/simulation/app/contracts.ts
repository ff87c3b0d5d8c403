import { defineEvent, defineExternalEvent, defineSubscription, type Subscription } from '../../../lib/index.js';
import type { Scenario, SubscriptionName } from '../core/scenario.js';

/** What the bus does with a bad event: refuses it, fails it with no reason, or fails its whole call. */
export const BUS_DEFECTS = ['rejected', 'unexplained', 'spoilsCall'] as const;
/** What a handler does with a bad event. */
export const HANDLER_DEFECTS = ['throws', 'permanent', 'hangs'] as const;
export const EFFECT_KINDS = ['reconciled', 'repeatable', 'bare'] as const;
export type EffectKind = (typeof EFFECT_KINDS)[number];

export interface Data {
  /** Unique, so that one event's payload cannot pass for another's. */
  readonly text: string;
  readonly defect?: (typeof BUS_DEFECTS)[number] | (typeof HANDLER_DEFECTS)[number] | 'crashes';
  /** No fix will come, so an operator has to discard it. */
  readonly incurable?: boolean;
  readonly effect?: EffectKind;
  /** `billing` and `timeline` emit an event for it, now or on a schedule. */
  readonly echo?: 'now' | 'later';
  /** `tally` reads this counter, and writes it on condition that it has not moved. */
  readonly counter?: string;
}

export const WRITER = { tableName: 'outbox', payloadBucket: 'payloads', payloadThresholdBytes: 200 };
/** Makes one envelope in five large enough to be stored compressed. */
export const bulkOf = (eventId: string) => (/[27]$/.test(eventId) ? { approvalRef: eventId.padEnd(1000, '.') } : {});
export const SOURCE = 'shop';
const schema = {
  '~standard': { version: 1, vendor: 'simulation', validate: (value: unknown) => ({ value }) },
} as const;
const define = (type: string) => defineEvent({ source: SOURCE, type, schemaVersion: 1, schema });

export const Noted = define('noted');
export const Echoed = define('echoed');
export const OrderChanged = define('order.changed');
/** In no ordered subscription, so it only moves a sequential cursor. */
export const OrderViewed = define('order.viewed');

export const Shipped = defineExternalEvent({
  source: SOURCE,
  type: 'shipped',
  schema,
  id: ({ detail }) => (detail as { eventId: string }).eventId,
  metadata: ({ detail }) => ({ tenant: tenantOf((detail as { eventId: string }).eventId) }),
});

/** Most events are of `ours`. The rule also lets `dropped` through, as during a deploy. */
export function tenantOf(eventId: string): string {
  return ['dropped', 'unrouted'][Number(eventId.slice(1)) % 7] ?? 'ours';
}

export function subscriptionOf(name: SubscriptionName, { startWaitSeconds, external }: Scenario): Subscription {
  const aggregate = 'order';
  const definitions: Record<SubscriptionName, Omit<Subscription, 'name'>> = {
    billing: external
      ? { events: [Noted, OrderViewed, Shipped], where: { tenant: ['ours'] } }
      : { events: [Noted, OrderViewed] },
    tally: { events: [Noted, Echoed] },
    timeline: { events: [OrderChanged], ordering: { aggregate, mode: 'sequential', start: 'first' } },
    latecomer: { events: [OrderChanged], ordering: { aggregate, mode: 'sequential', start: 'any', startWaitSeconds } },
    snapshot: { events: [OrderChanged], ordering: { aggregate, mode: 'latest' } },
  };
  return defineSubscription({ name, ...definitions[name] });
}
