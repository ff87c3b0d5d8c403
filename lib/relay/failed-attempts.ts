import { backoffMs, MINUTE, SECOND, type System } from '../base/time.js';
import type { RelaySettings } from '../deployment/settings.js';
import type { EventRecord, FailedAttempt } from '../store/outbox/leases.js';

/** Why an event was not published. Only `EVENT_FAILED` counts against its attempts. */
export type FailureCategory = 'CORRUPT_ITEM' | 'REJECTED' | 'EVENT_FAILED' | 'BUS_UNAVAILABLE';

const BACKOFF_BASE_MS = 15 * SECOND;
const BACKOFF_CAP_MS = 5 * MINUTE;

/** Decides whether an event that failed tries again, and when, or parks. */
export function planFailedAttempt(
  event: EventRecord,
  error: { readonly category: FailureCategory; readonly message: string },
  budget: Pick<RelaySettings, 'maxPublishAttempts' | 'maxPublishSeconds'>,
  system: System,
): FailedAttempt {
  const now = system.now();
  const { attempts, failingSince = now } = event;
  const strikes = event.strikes + (error.category === 'EVENT_FAILED' ? 1 : 0);
  const parks =
    error.category === 'CORRUPT_ITEM' ||
    error.category === 'REJECTED' ||
    strikes >= budget.maxPublishAttempts ||
    now - failingSince >= budget.maxPublishSeconds * SECOND;
  // An initial lease runs to its end: the stream may deliver the record again, and the relay would trust its image.
  const earliest = event.leaseToken ? now : (event.dueAt ?? now);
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
