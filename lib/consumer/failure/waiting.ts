import { isOutboxError } from '../../base/errors.js';
import { classify } from '../../base/requests.js';
import { DAY, MINUTE, SECOND, type System } from '../../base/time.js';
import type { Subscription } from '../../events/subscription.js';
import { storableJson } from '../../store/inbox/envelopes.js';
import { type FailureItem, isWaiting, retryingSince, type Wait, type WaitingItem } from '../../store/inbox/markers.js';
import { RESEND_MS } from '../../store/inbox/waiting.js';
import { DEAD_LETTER, type Delivery, type Failed, receivesOf } from '../delivery/delivery.js';
import type { Settings } from '../options.js';
import { type Backoff, delayMs, hintsOf, retryFor, retryIn } from './backoff.js';

/** Most faults pass in seconds, and the queue retries sooner than the monitor can. */
const QUICK_DELIVERIES = 3;
/** Kept for a wait whose write fails, and for a crash. */
const SPARE_RECEIVES = 2;
const MOST_RECEIVES = 7;
/** The monitor runs each minute, so it can be this late. */
const MONITOR_PERIOD_MS = MINUTE;

export interface WaitingPolicy {
  readonly subscription: Pick<Subscription, 'ordering'>;
  readonly settings: Pick<Settings, 'hasMonitor' | 'maxRetrySeconds'>;
  readonly backoff: Backoff;
  readonly system: System;
}

/** What becomes of a delivery that did not succeed. */
export interface NextStep {
  /** When its message comes again. Nothing means that it is acknowledged, once the wait is stored. */
  readonly retry?: Failed;
  /** The event waits in the inbox, and the monitor sends it at `dueAt` unless it has been settled. */
  readonly waits?: { readonly wait: Wait; readonly dueAt: number };
  /** When this run of retries began. */
  readonly retryingSince?: number;
  /** The time for retries is over. */
  readonly expired?: true;
}

/** Whether the message is so near the dead-letter queue that an event with no fault of its own must leave the queue. */
export function isRunningOut({ settings, backoff }: WaitingPolicy, delivery: Delivery): boolean {
  const last = Math.min(MOST_RECEIVES, (backoff.maxReceiveCount ?? Infinity) - SPARE_RECEIVES);
  return settings.hasMonitor && receivesOf(delivery) >= last;
}

/**
 * Whether the worker that stored this wait may have acknowledged the delivery's own message, which SQS can give to two
 * at once. To end the wait would then leave nothing to bring the event back.
 */
export function mayHaveLostMessage(
  { messageId }: Delivery,
  startedAt: number,
  { wait, lastError }: WaitingItem,
): boolean {
  return messageId !== undefined && (lastError.messageId === messageId ? !wait.queued : lastError.at > startedAt);
}

/** The event was not tried, or met only contention or throttling. */
function isBlameless(error: unknown): boolean {
  if (!isOutboxError(error)) return classify(error) === 'busy' && '$metadata' in Object(error);
  const { postponed, contended } = hintsOf(error);
  return Boolean(postponed || contended) || error.code === 'CONTENTION' || error.code === 'EFFECT_IN_PROGRESS';
}

/** Decides between the queue and the inbox. `stored` is the event's failure item, if it has one. */
export function nextStep(
  policy: WaitingPolicy,
  delivery: Delivery,
  error: unknown,
  stored: FailureItem | undefined,
): NextStep {
  const { settings, system } = policy;
  const { permanent, retryBy = Infinity } = hintsOf(error);
  if (!settings.hasMonitor || permanent) return { retry: retryFor(policy, delivery, error) };

  const now = system.now();
  const current = isWaiting(stored) ? stored.wait : undefined;
  // A redriven message has a new id, and so starts the time again.
  const goesOn = stored && (current || (delivery.messageId && stored.lastError.messageId === delivery.messageId));
  const began = goesOn ? retryingSince(stored) : now;
  const inQueue = (): NextStep => ({ retry: retryFor(policy, delivery, error), retryingSince: began });

  const asked = isOutboxError(error, 'RETRY_LATER');
  const blameless = isBlameless(error);
  if (!asked && !blameless && settings.maxRetrySeconds === undefined) return inQueue();
  const until = began + (settings.maxRetrySeconds ?? DAY / SECOND) * SECOND;
  if (now >= until) return { retry: DEAD_LETTER, retryingSince: began, expired: true };

  const runningOut = isRunningOut(policy, delivery);
  const waits = asked || current || runningOut || (!blameless && delivery.attempt >= QUICK_DELIVERIES);
  if (!waits || storableJson(delivery) === undefined) return inQueue();

  const attempts = Math.max(delivery.attempt, (current?.attempts ?? 0) + 1);
  const wait = { until, attempts, admitted: delivery.admitted || current?.admitted === true };
  const delay = Math.min(delayMs(policy, attempts, error), until - now);
  // If the commit lands after all, it replaces the item. Only the message would then go on to the events held behind it.
  const owesDrain = policy.subscription.ordering?.mode === 'sequential' && isOutboxError(error, 'OUTCOME_UNKNOWN');
  const tooSoonForMonitor = (asked && delay < MONITOR_PERIOD_MS) || now + delay + 2 * MONITOR_PERIOD_MS > retryBy;
  const staysQueued = owesDrain || (tooSoonForMonitor && !runningOut);
  return {
    retry: staysQueued ? retryIn(delay) : undefined,
    waits: {
      wait: staysQueued ? { ...wait, queued: true } : wait,
      dueAt: Math.ceil(now + delay + (staysQueued ? RESEND_MS : 0)),
    },
    retryingSince: began,
  };
}
