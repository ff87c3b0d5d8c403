import { settleAll } from '../../base/batches.js';
import type { FailureItem } from '../../store/inbox/markers.js';
import { keptMessage } from '../../store/inbox/waiting.js';
import { type Queue, sendMessage } from '../../transport/queue.js';

/** Sends events to the queue now, rather than after their backoff. Their items stay, so a lost send loses nothing. */
export async function wake(queue: Queue, failures: readonly FailureItem[]): Promise<void> {
  const mayPass = failures.filter(({ envelope, lastError }) => envelope !== undefined && !lastError.permanent);
  await settleAll(mayPass.map(async (failure) => sendMessage(queue, keptMessage(failure))));
}
