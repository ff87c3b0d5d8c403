import { MINUTE } from '../base/time.js';
import type { Delivery } from '../consumer/delivery/delivery.js';
import { isLastDelivery } from '../consumer/failure/backoff.js';
import { DeliveryError } from '../consumer/failure/setback.js';
import type { Consumer } from '../consumer/process.js';
import { failedRead } from '../store/dynamo/transaction.js';
import type { Inbox } from '../store/inbox/attention.js';
import { readMarker } from '../store/inbox/markers.js';
import { isLost } from '../store/inbox/waiting.js';

const BACKLOG_MS = MINUTE;
/** Long enough for the event to leave the queue, so that the monitor sends it to the back. */
const WAIT_SECONDS = 60;

/**
 * A backlog comes out of the queue in any order, and lost events are sent again in any. A timeout that was held up so
 * could overtake a payment that was made in time, and therefore waits once.
 */
export async function checkNotHeldUp(
  { policy, system }: Pick<Consumer, 'policy' | 'system'>,
  inbox: Inbox,
  delivery: Delivery,
): Promise<void> {
  const { envelope, admitted, earlierAttempts, queuedAt = Infinity } = delivery;
  const mayHaveBeenLost = earlierAttempts === 1;
  const stoodInBacklog = system.now() - queuedAt > BACKLOG_MS;
  if (admitted || isLastDelivery(policy.backoff, delivery) || !(stoodInBacklog || mayHaveBeenLost)) return;
  const stored = await readMarker(inbox, envelope).catch(failedRead);
  const isFirstToArrive = stored ? stored.kind === 'failure' && isLost(stored) : stoodInBacklog;
  if (!isFirstToArrive) return;
  const message = 'It was held up on its way, so it waits once for the events that were held up with it.';
  throw new DeliveryError({ kind: 'asked', afterSeconds: WAIT_SECONDS, expected: true }, 'RETRY_LATER', message);
}
