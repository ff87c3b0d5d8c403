import { backoffMs, MINUTE, SECOND, type System } from '../base/time.js';
import type { RelaySettings } from '../deployment/settings.js';
import type { FailedAttempt } from '../store/leases.js';
import type { Item } from '../store/table.js';

/** Why an event was not published. Only `EVENT_FAILED` counts against its attempts. */
export type FailureCategory = 'CORRUPT_ITEM' | 'REJECTED' | 'EVENT_FAILED' | 'BUS_UNAVAILABLE';

const BACKOFF_BASE_MS = 15 * SECOND;
const BACKOFF_CAP_MS = 5 * MINUTE;

/** How many attempts an event has had, the present one included. A claim counts itself; an initial lease does not. */
export function attemptsOf(item: Item): number {
  return item.leaseToken ? Number(item.attempts?.N ?? 1) : 1;
}

/** Decides whether an event that failed tries again, and when, or parks. */
export function planFailedAttempt(
  item: Item,
  error: { readonly category: FailureCategory; readonly message: string },
  budget: Pick<RelaySettings, 'maxPublishAttempts' | 'maxPublishSeconds'>,
  system: System,
): FailedAttempt {
  const now = system.now();
  const attempts = attemptsOf(item);
  const strikes = Number(item.strikes?.N ?? 0) + (error.category === 'EVENT_FAILED' ? 1 : 0);
  const failingSince = Number(item.failingSince?.N ?? now);
  const parks =
    error.category === 'CORRUPT_ITEM' ||
    error.category === 'REJECTED' ||
    strikes >= budget.maxPublishAttempts ||
    now - failingSince >= budget.maxPublishSeconds * SECOND;
  // An initial lease runs to its end: the stream may deliver the record again, and the relay would trust its image.
  const earliest = item.leaseToken ? now : Number(item.dueAt?.N ?? now);
  const dueAt = parks ? now : Math.max(earliest, now + backoffMs(attempts, BACKOFF_BASE_MS, BACKOFF_CAP_MS, system));
  return {
    status: parks ? 'parked' : 'pending',
    dueAt,
    attempts,
    strikes,
    failingSince,
    lastError: { ...error, at: now },
  };
}
