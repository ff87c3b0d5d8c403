import { safeError } from '../../base/errors.js';
import { claimQueue } from '../../store/inbox/queue-claims.js';
import { hasClaimed } from '../../store/inbox/subscription-record.js';
import type { Consumer } from '../process.js';
import type { Invocation } from './invocation.js';

/**
 * How long a renamed subscription's messages are put off. They stay in the queue, and then in its dead-letter queue,
 * since an inbox item would be under a name that may not be the one that is kept.
 */
export const RENAMED_RETRY_SECONDS = 900;

/** Whether the inbox knows this queue under another name. This one has no markers, so it would apply all again. */
export async function isRenamed({ record, settings, reporting }: Consumer, { inbox }: Invocation): Promise<boolean> {
  const { subscription, hasMonitor, queueUrl = '' } = settings;
  if (!hasMonitor || record.ownsQueue || hasClaimed(record.current, queueUrl)) return false;
  let former: string;
  try {
    former = (await claimQueue(inbox, queueUrl)).subscription;
  } catch (error) {
    // A rename is far rarer than a failed request, and the next batch asks again.
    const { category, message: reason } = safeError(error);
    reporting.logger.warn('Could not tell whether the subscription was renamed', { subscription, category, reason });
    return record.ownsQueue === false;
  }
  record.ownsQueue = former === inbox.subscription;
  if (record.ownsQueue) return false;
  const fix = `Give it storedAs: '${former}', or run: outbox retire ${former}`;
  reporting.logger.error(`The subscription was renamed, so no event is applied. ${fix}`, { subscription, former });
  return true;
}
