import type { SubscriptionRecord } from '../../store/inbox/subscription-record.js';
import { readRecord } from '../../store/inbox/subscriptions.js';
import type { Consumer } from '../session/session.js';

/** `narrow` gives each operation consumers of its own, so none sees what an earlier one read. */
const records = new WeakMap<Consumer, Promise<SubscriptionRecord | undefined>>();

/** The subscription's record, read once in an operation. Nothing if no monitor has written it. */
export function recordOf(consumer: Consumer): Promise<SubscriptionRecord | undefined> {
  const record = records.get(consumer) ?? readRecord(consumer.inbox);
  records.set(consumer, record);
  return record;
}
