import { SECOND, type System } from '../../base/time.js';
import { type Delivery, receivesOf } from '../delivery/delivery.js';
import { DEAD_LETTER, type Outcome } from '../delivery/outcome.js';
import { type Setback, setbackOf } from './setback.js';

/** SQS's twelve hours run from the receive, which an invocation may have begun 15 minutes before. */
export const LONGEST_BACKOFF_SECONDS = 42_000;

/** When, and how often, a failed message comes again. */
export interface Backoff {
  readonly baseSeconds: number;
  readonly maxSeconds: number;
  /** The queue's, if it is known. */
  readonly maxReceiveCount?: number;
}

/** The time of a failure, and a random number from 0 to 1 that keeps those who failed together from retrying together. */
export interface Moment {
  readonly now: number;
  readonly jitter: number;
}

type Counted = Pick<Delivery, 'attempt' | 'earlierAttempts'>;

export function momentOf(system: System): Moment {
  return { now: system.now(), jitter: system.random() };
}

/** A count above the limit shows that the queue's own is higher than we were told. */
export function isLastDelivery({ maxReceiveCount }: Backoff, delivery: Counted): boolean {
  return receivesOf(delivery) === maxReceiveCount;
}

/** The backoff after delivery number `attempt`, before jitter shortens it. */
export function longestBackoffMs({ baseSeconds, maxSeconds }: Backoff, attempt: number): number {
  return Math.min(maxSeconds, baseSeconds * 2 ** (attempt - 1)) * SECOND;
}

/** How long to wait after attempt number `attempt`. */
export function delayMs(backoff: Backoff, attempt: number, setback: Setback, { now, jitter }: Moment): number {
  const asked = setback.kind === 'asked' ? setback.afterSeconds : undefined;
  if (asked !== undefined) return Math.max(asked, 1) * SECOND;
  const usual = Math.round(longestBackoffMs(backoff, attempt) * (0.5 + jitter / 2));
  if (setback.kind === 'busy') return Math.max(usual, (setback.retryAt ?? 0) - now);
  // Half of what is left, since a message may wait in the queue beyond its backoff.
  return Math.max(Math.min(usual, (retryByOf(setback) - now) / 2), 0);
}

export function retryByOf(setback: Setback): number {
  return (setback.kind === 'fault' ? setback.retryBy : undefined) ?? Infinity;
}

export function retryIn(milliseconds: number): Outcome {
  return { kind: 'retry', seconds: Math.min(Math.ceil(milliseconds / SECOND), LONGEST_BACKOFF_SECONDS) };
}

/** What becomes of a failed message that nothing but the queue keeps. */
export function inQueue(backoff: Backoff, delivery: Counted, setback: Setback, moment: Moment): Outcome {
  // SQS moves a message at its next receive, so a backoff after the last delivery would only delay the alarm.
  if (setback.kind === 'permanent' || isLastDelivery(backoff, delivery)) return DEAD_LETTER;
  return retryIn(delayMs(backoff, receivesOf(delivery), setback, moment));
}

/** The same, where the error is not the event's own failure, and so is not stored. */
export function retryFor(
  { policy, system }: { readonly policy: { readonly backoff: Backoff }; readonly system: System },
  delivery: Counted,
  error?: unknown,
): Outcome {
  return inQueue(policy.backoff, delivery, setbackOf(error), momentOf(system));
}
