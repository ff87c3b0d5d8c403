import { MINUTE } from '../../base/time.js';
import { markRunning } from '../../store/inbox/running.js';
import type { Delivery } from '../delivery/delivery.js';
import type { Consumer } from '../process.js';
import type { Invocation } from './invocation.js';

const FIRST_AFTER_MS = 2 * MINUTE;
/** Lambda's longest invocation, so that one sign is enough there. A worker that dies is believed for no longer. */
const LASTS_MS = 15 * MINUTE;
const RENEW_AFTER_MS = 10 * MINUTE;
const RETRY_AFTER_MS = MINUTE / 2;

/**
 * Tells the monitor which events a slow batch still has, so that it does not take them for lost. The caller takes each
 * out of `inHand` once it is settled, and calls the result when the batch ends.
 */
export function leaveSignsOfLife(
  { settings, system }: Pick<Consumer, 'settings' | 'system'>,
  { bookkeeping, time }: Pick<Invocation, 'bookkeeping' | 'time'>,
  inHand: ReadonlySet<Delivery>,
): () => void {
  let cancel: (() => void) | undefined;
  let stopped = false;

  function signAfter(delay: number): void {
    if (!stopped && system.now() + delay < time.endsAt) cancel = system.setTimer(sign, delay);
  }

  async function sign(): Promise<void> {
    const until = Math.min(time.endsAt, system.now() + LASTS_MS);
    const signs = await Promise.allSettled(
      [...inHand].map(({ envelope }) => markRunning(bookkeeping, envelope, until)),
    );
    if (signs.some(({ status }) => status === 'rejected')) signAfter(RETRY_AFTER_MS);
    else if (until < time.endsAt) signAfter(RENEW_AFTER_MS);
  }

  if (settings.hasMonitor) signAfter(FIRST_AFTER_MS);
  return () => {
    stopped = true;
    cancel?.();
  };
}
