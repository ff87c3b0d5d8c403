import type { Envelope } from '../../events/envelope.js';
import { type AskedFor, askedFor, isHistory, type SubscriptionRecord } from '../../store/inbox/subscription-record.js';
import type { Consumer } from '../session/session.js';

/** What was published while a subscription did not ask for it. */
export interface Missed {
  /** None of it was published later. */
  readonly before: number;
  has(envelope: Envelope, publishedAt: number, busArn: string): boolean;
}

export const EVERYTHING: Missed = { before: Infinity, has: () => true };

/** Whether `earlier` surely asked for all that `now` does. */
function askedForAll(earlier: AskedFor | undefined, now: AskedFor): boolean {
  if (!earlier || (earlier.where && JSON.stringify(earlier.where) !== JSON.stringify(now.where))) return false;
  const hasTypes = ([source, types]: [string, readonly string[]]): boolean =>
    Object.hasOwn(earlier.types, source) && types.every((type) => earlier.types[source]?.includes(type));
  const hasBus = (arn: string): boolean => earlier.busArns?.includes(arn) !== false;
  return Object.entries(now.types).every(hasTypes) && (now.busArns ?? []).every(hasBus);
}

/**
 * All from before its birth, and what it left out later: by its types, its `where` or its buses, or by not being
 * deployed. What the monitor has yet to record counts from `start`.
 */
export function missedBy(consumer: Consumer, record: SubscriptionRecord, start: number): Missed {
  const deployed = askedFor(consumer, consumer.busArns);
  // Under release 1.1 nothing was recorded, so the first routing stands for that time too.
  const recorded = record.routings.map((dated, index) => (index === 0 ? { ...dated, since: 0 } : dated));
  const routings = [...recorded, { since: start, routing: deployed }];
  const narrower = routings.findLastIndex(({ routing }) => !askedForAll(routing, deployed));
  const before = Math.max(record.bornAt, routings[narrower + 1]?.since ?? 0);
  const dated = { ...record, routings };
  return {
    before,
    has: (envelope, publishedAt, bus) =>
      publishedAt < record.bornAt || (publishedAt < before && isHistory(dated, envelope, publishedAt, bus)),
  };
}
