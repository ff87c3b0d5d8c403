import { MINUTE, SECOND } from '../../base/time.js';
import { storableJson } from '../../store/inbox/envelopes.js';
import {
  type FailureItem,
  type FailureReason,
  isWaiting,
  type MarkerItem,
  retryingSince,
  type WaitChange,
  type WaitingItem,
} from '../../store/inbox/markers.js';
import { RESEND_MS } from '../../store/inbox/waiting.js';
import { type Delivery, receivesOf } from '../delivery/delivery.js';
import { DEAD_LETTER, done, NOT_TRIED, type Outcome } from '../delivery/outcome.js';
import { type Backoff, delayMs, inQueue, isLastDelivery, type Moment, retryByOf, retryIn } from './backoff.js';
import type { Setback } from './setback.js';

/** Most faults pass in seconds, and the queue retries sooner than the monitor can. */
const QUICK_DELIVERIES = 3;
/** Kept for a wait whose write fails, and for a crash. */
const SPARE_RECEIVES = 2;
const MOST_RECEIVES = 7;
/** The monitor runs each minute, so it can be this late. */
const MONITOR_PERIOD_MS = MINUTE;

/** How a consumer retries. */
export interface RetryPolicy {
  readonly backoff: Backoff;
  /** Without one, no event may leave the queue to wait. */
  readonly hasMonitor: boolean;
  /** For how long an event may wait. */
  readonly maxRetrySeconds: number;
  /** A message may be all that goes on to the events held behind its own. */
  readonly sequential: boolean;
}

/** All that bears on a failed delivery's fate. */
export interface Failure extends Moment {
  readonly delivery: Delivery;
  readonly setback: Setback;
  /** What is at the key of the event's marker, if that was read. */
  readonly stored?: MarkerItem | FailureItem;
  /** When the invocation began. */
  readonly startedAt: number;
}

export interface Fate {
  readonly outcome: Outcome;
  /** What to say of the failure, beside its error. Without it, the delivery adds nothing to what is known. */
  readonly report?: Pick<FailureReason, 'retryingSince' | 'expired'>;
  /** How the failure's item changes. Without it, the item is left alone. */
  readonly change?: WaitChange;
  /** The outcome if that change cannot be stored. By default, the same. */
  readonly ifNotStored?: Outcome;
}

/** Whether the message is so near the dead-letter queue that an event with no fault of its own must leave the queue. */
export function isRunningOut({ hasMonitor, backoff }: RetryPolicy, delivery: Delivery): boolean {
  const last = Math.min(MOST_RECEIVES, (backoff.maxReceiveCount ?? Infinity) - SPARE_RECEIVES);
  return hasMonitor && receivesOf(delivery) >= last;
}

/** Whether this very message is on its way to the DLQ. A redriven one has a new id. */
export function isGivenUp(stored: FailureItem | undefined, { messageId, attempt }: Delivery): boolean {
  const last = stored?.lastError;
  return Boolean(last && (last.permanent || last.expired) && last.messageId === messageId && last.attempt < attempt);
}

/**
 * Whether the worker that stored this wait may have acknowledged the delivery's own message, which SQS can give to two
 * at once. To end the wait would then leave nothing to bring the event back.
 */
function mayHaveLostMessage(
  { delivery: { messageId }, startedAt }: Failure,
  { wait, lastError }: WaitingItem,
): boolean {
  return messageId !== undefined && (lastError.messageId === messageId ? !wait.queued : lastError.at > startedAt);
}

/** Decides what becomes of a failed delivery. It reads no clock and makes no request. */
export function decideFate(policy: RetryPolicy, failure: Failure): Fate {
  const { backoff } = policy;
  const { delivery, setback, stored, now } = failure;
  const runningOut = isRunningOut(policy, delivery);
  // It is recorded only where it must wait or be dead-lettered, and an operator needs the reason.
  if (setback.kind === 'not-tried' && !runningOut && !isLastDelivery(backoff, delivery)) return { outcome: NOT_TRIED };
  // It may have failed only because it is one.
  if (stored?.kind === 'marker') return { outcome: done('duplicate') };
  if (isGivenUp(stored, delivery)) return { outcome: DEAD_LETTER };

  const current = isWaiting(stored) ? stored : undefined;
  const queued = inQueue(backoff, delivery, setback, failure);
  const withoutWait = current && mayHaveLostMessage(failure, current) ? undefined : { current };
  if (!policy.hasMonitor || setback.kind === 'permanent') return { outcome: queued, report: {}, change: withoutWait };

  // A redriven message has a new id, and so starts the time again.
  const goesOn = stored && (current || (delivery.messageId && stored.lastError.messageId === delivery.messageId));
  const asked = setback.kind === 'asked';
  // A job that is running has a timeout of its own, so the time for retries starts at its next poll.
  const pollsAt = asked && setback.expected ? now + (setback.afterSeconds ?? 0) * SECOND : undefined;
  const report = { retryingSince: pollsAt ?? (goesOn ? retryingSince(stored) : now) };
  const blameless = setback.kind === 'busy' || setback.kind === 'not-tried';
  const until = report.retryingSince + policy.maxRetrySeconds * SECOND;
  if (now >= until) return { outcome: DEAD_LETTER, report: { ...report, expired: true }, change: withoutWait };

  const waits = asked || current || runningOut || (!blameless && delivery.attempt >= QUICK_DELIVERIES);
  if (!waits || storableJson(delivery) === undefined) return { outcome: queued, report, change: withoutWait };

  const attempts = Math.max(delivery.attempt, (current?.wait.attempts ?? 0) + 1);
  const delay = Math.min(delayMs(backoff, attempts, setback, failure), until - now);
  // Only the first time, or a handler that always asks would never raise an alarm.
  const askedFor = current?.wait.askedFor ?? (asked ? Math.ceil(now + delay) : undefined);
  const admitted = delivery.admitted || current?.wait.admitted === true;
  const wait = { until, attempts, admitted, ...(askedFor !== undefined && { askedFor }) };
  // If the commit lands after all, it replaces the item. Only the message would then go on to the events held behind it.
  const owesDrain = policy.sequential && setback.kind === 'unanswered';
  const tooSoon = (asked && delay < MONITOR_PERIOD_MS) || now + delay + 2 * MONITOR_PERIOD_MS > retryByOf(setback);
  const staysQueued = owesDrain || (tooSoon && !runningOut);
  const dueAt = Math.ceil(now + delay + (staysQueued ? RESEND_MS : 0));
  const change: WaitChange = { current, waits: { wait: staysQueued ? { ...wait, queued: true } : wait, dueAt } };
  if (staysQueued) return { outcome: retryIn(delay), report, change };
  // With no item to keep the event, its message must.
  return { outcome: { kind: 'wait', dueAt }, report, change, ifNotStored: queued };
}
