import type { UnmatchedReason } from '../advice.js';
import { deliveryOf } from '../reading/deliveries.js';
import type { StoredEvent } from '../reading/outbox-events.js';
import { mapAll } from '../session/pages.js';
import { consumersFedBy } from '../session/scope.js';
import type { ChangeRun } from './change-run.js';

/** For a named event that a command found nothing to do with: why it may still need someone. */
export async function whyUnmatched(
  { session, stamp }: ChangeRun,
  { outbox, fields, envelope }: StoredEvent,
): Promise<UnmatchedReason | undefined> {
  const status = fields?.status;
  if (status === 'parked') return { code: status };
  if ((status === 'scheduled' || status === 'pending') && stamp.action === 'discard') return { code: status };
  if (status !== 'published' || !envelope) return undefined;
  const consumers = consumersFedBy(session, outbox);
  const deliveries = await mapAll(consumers, (consumer) => deliveryOf(consumer, envelope, envelope));
  for (const code of ['failed', 'held', 'not-seen'] as const) {
    const subscriptions = deliveries.filter(({ state }) => state === code).map(({ subscription }) => subscription);
    if (subscriptions.length > 0) return { code, subscriptions };
  }
  return undefined;
}
