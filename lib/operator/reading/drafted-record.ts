import { askedFor, type SubscriptionRecord } from '../../store/inbox/subscription-record.js';
import { draftRecord } from '../../store/inbox/subscriptions.js';
import { readQueue } from '../../transport/dead-letters.js';
import type { Consumer } from '../session/session.js';
import { recordOf } from './record.js';

/** The subscription's record or, until the monitor has written one, what that would be. */
export async function recordOrDraft(consumer: Consumer): Promise<SubscriptionRecord> {
  const { inbox, queue, busArns, markerRetentionSeconds } = consumer;
  const stored = await recordOf(consumer);
  if (stored) return stored;
  const { createdAt } = await readQueue(queue);
  const routing = askedFor(consumer, busArns);
  return draftRecord(inbox, { routing, markerRetentionSeconds, queue: { url: queue.url, createdAt } });
}
