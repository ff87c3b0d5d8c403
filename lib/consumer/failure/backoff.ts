import { isOutboxError, type OutboxError, type OutboxErrorCode, type RetryLaterError } from '../../base/errors.js';
import { backoffMs, SECOND, type System } from '../../base/time.js';
import { DEAD_LETTER, type Delivery, type Failed, receivesOf } from '../delivery/delivery.js';

/** SQS's twelve hours run from the receive, which an invocation may have begun 15 minutes before. */
export const LONGEST_BACKOFF_SECONDS = 42_000;

const PERMANENT_CODES: readonly OutboxErrorCode[] = [
  'PERMANENT',
  'INVALID_EVENT',
  'INVALID_WRITE',
  'LIMIT_EXCEEDED',
  'HASH_MISMATCH',
  'EVENT_TOO_OLD',
  'OUT_OF_ORDER',
];

/** When, and how often, a failed message comes again. */
export interface Backoff {
  readonly baseSeconds: number;
  readonly maxSeconds: number;
  /** The queue's, if it is known. */
  readonly maxReceiveCount?: number;
}

/** What an error says about the next delivery, beyond what its code implies. */
export interface RetryHints {
  readonly permanent?: boolean;
  /** A delivery before this time would fail in the same way. */
  readonly retryAt?: number;
  /** A delivery after this time would come too late. */
  readonly retryBy?: number;
  /** Nothing went wrong. The work did not fit in this invocation, and was not begun. */
  readonly postponed?: boolean;
  /** The event lost a race with other writers, and has no fault of its own. */
  readonly contended?: boolean;
}

export function withHints(error: OutboxError, hints: RetryHints): OutboxError {
  return Object.assign(error, hints);
}

export function hintsOf(error: unknown): RetryHints {
  if (!isOutboxError(error)) return {};
  const {
    permanent = PERMANENT_CODES.includes(error.code),
    retryAt,
    retryBy,
    postponed,
    contended,
  } = error as RetryHints;
  return { permanent, retryAt, retryBy, postponed, contended };
}

/** Whether the error only puts the event off, and is no failure. */
export function isDeferral(error: unknown): boolean {
  return hintsOf(error).postponed === true || isOutboxError(error, 'RETRY_LATER');
}

type Counted = Pick<Delivery, 'attempt' | 'earlierAttempts'>;
type Timing = { readonly backoff: Backoff; readonly system: System };

/** A count above the limit shows that the queue's own is higher than we were told. */
export function isLastDelivery({ maxReceiveCount }: Backoff, delivery: Counted): boolean {
  return receivesOf(delivery) === maxReceiveCount;
}

/** The backoff after delivery number `attempt`, before jitter shortens it. */
export function longestBackoffMs({ baseSeconds, maxSeconds }: Backoff, attempt: number): number {
  return Math.min(maxSeconds, baseSeconds * 2 ** (attempt - 1)) * SECOND;
}

/** How long to wait after attempt number `attempt` ended with `error`. */
export function delayMs({ backoff, system }: Timing, attempt: number, error: unknown): number {
  const asked = isOutboxError(error, 'RETRY_LATER') ? (error as RetryLaterError).afterSeconds : undefined;
  if (asked !== undefined) return Math.max(asked, 1) * SECOND;
  const { retryAt = 0, retryBy = Infinity } = hintsOf(error);
  const now = system.now();
  const usual = backoffMs(attempt, backoff.baseSeconds * SECOND, backoff.maxSeconds * SECOND, system);
  // Half of what is left, since a message may wait in the queue beyond its backoff.
  return Math.max(Math.min(usual, (retryBy - now) / 2), retryAt - now, 0);
}

export function retryIn(milliseconds: number): Failed {
  return { status: 'failed', retrySeconds: Math.min(Math.ceil(milliseconds / SECOND), LONGEST_BACKOFF_SECONDS) };
}

/** When a message that failed with `error` should come again. */
export function retryFor(timing: Timing, delivery: Counted, error: unknown): Failed {
  // SQS moves a message at its next receive, so a backoff after the last delivery would only delay the alarm.
  if (hintsOf(error).permanent || isLastDelivery(timing.backoff, delivery)) return DEAD_LETTER;
  return retryIn(delayMs(timing, receivesOf(delivery), error));
}
