import { chunk, settleAll } from '../base/batches.js';
import { HOUR, MINUTE } from '../base/time.js';
import { BATCH_KEYS } from '../store/dynamo/batch-reads.js';
import { attentionEntries, attentionPartitions } from '../store/inbox/attention.js';
import { inspectAll } from '../store/inbox/lookups.js';
import { type FailureItem, isWaiting } from '../store/inbox/markers.js';
import type { SubscriptionRecord } from '../store/inbox/subscription-record.js';
import { isLost, startWait } from '../store/inbox/waiting.js';
import type { Run } from './run.js';

/** Far longer than an event stays in a queue between two attempts. */
const OVERDUE_MS = 10 * MINUTE;

/** Whether the consumer has a new queue, and its old one may only now have been taken away. */
export function hasJustMoved({ queue, bornAt }: SubscriptionRecord, now: number): boolean {
  return queue.createdAt > bornAt && now - queue.createdAt < HOUR;
}

/** Makes a waiting event of each failure whose next attempt was in the old queue, where nothing will receive it. */
export async function takeOverFailures(run: Run, { changedAt }: SubscriptionRecord): Promise<void> {
  const { inbox } = run;
  // The old queue may have gone on taking events after the new one was seen.
  const upTo = Math.max(changedAt, run.now() - OVERDUE_MS);
  function isLeftBehind(item: FailureItem | undefined): item is FailureItem {
    if (item?.kind !== 'failure' || isWaiting(item as FailureItem | undefined) || isLost(item)) return false;
    const { permanent, expired, at } = item.lastError;
    return !permanent && !expired && at <= upTo;
  }
  async function walk(partition: string): Promise<void> {
    for await (const page of attentionEntries(inbox, partition, { upTo })) {
      for (const keys of chunk(
        page.map(({ pk }) => pk),
        BATCH_KEYS,
      )) {
        const items = (await inspectAll<FailureItem>(inbox, keys)).map((found) => found?.envelope && found.fields);
        await settleAll(items.filter(isLeftBehind).map((item) => startWait(inbox, item)));
      }
      if (run.isOver()) return;
    }
  }
  await settleAll(attentionPartitions(inbox.subscription, 'failure').map(walk));
}
