import { DAY } from '../../lib/base/time.js';

export const DENIED = { error: 'AccessDeniedException', status: 400 };

/** Stores the record of a scene's subscription, which by default has asked for the same events for a week. */
export function recordIn({ put, clock, consumer, urls }, fields = {}) {
  const { types, ordering, where, markerRetentionSeconds: seconds } = consumer;
  const bornAt = clock.now() - 7 * DAY;
  const { routings = [{ since: bornAt, routing: { types, ordering, where } }], ...rest } = fields;
  return put('inbox', 'subscription', {
    ...{ pk: 'subscription#sub', revision: 1, bornAt, seenAt: clock.now(), changedAt: bornAt, unverified: [] },
    ...{ routings: JSON.stringify(routings), retentions: [{ since: 0, seconds }] },
    ...{ queue: { url: urls.queue, createdAt: bornAt }, ...rest },
  });
}
