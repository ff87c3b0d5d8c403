import { cutBatches } from '../base/batches.js';
import { again, retry } from '../base/retry.js';
import type { Deadline, System } from '../base/time.js';
import type { Envelope } from '../events/envelope.js';
import type { Publication, Publisher, PublishFailure } from '../transport/publisher.js';

/** Enough to ride out a throttled entry at once. Anything longer waits for a sweep. */
const QUICK_ATTEMPTS = 3;

/** `detail` is the stored text itself, so that every attempt sends the same bytes under the same id. */
export function publicationOf(envelope: Envelope, detail: string): Publication {
  return { source: envelope.source, type: envelope.eventType, detail, traceHeader: envelope.trace?.xray };
}

/** Publishes in parallel batches. Returns the failures that are left after a few quick retries. */
export async function publishAll<Entry extends Publication>(
  publisher: Publisher,
  entries: readonly Entry[],
  deadline: Deadline,
  system: System,
): Promise<Map<Entry, PublishFailure>> {
  const failures = new Map<Entry, PublishFailure>();
  const publishBatch = (batch: Entry[]): Promise<void> => {
    let remaining = batch;
    return retry<void>({ deadline, system, maxAttempts: QUICK_ATTEMPTS }, async () => {
      const results = await publisher.publish(remaining, deadline);
      remaining = remaining.filter((entry, index) => {
        const failure = results[index];
        if (failure) failures.set(entry, failure);
        else failures.delete(entry);
        return failure && failure.kind !== 'rejected';
      });
      return remaining.length > 0 ? again(() => undefined) : undefined;
    });
  };
  await Promise.all(cutBatches(entries, publisher.limits, publisher.sizeOf).map(publishBatch));
  return failures;
}
