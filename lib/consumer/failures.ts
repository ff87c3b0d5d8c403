import { isOutboxError, OutboxError, type OutboxErrorCode, safeError } from '../base/errors.js';
import { backoffMs, SECOND } from '../base/time.js';
import { recordFailure } from '../store/markers.js';
import { DEAD_LETTER, type Delivery, type Failed, logFields, type Outcome } from './delivery.js';
import type { Invocation } from './invocation.js';
import type { Consumer } from './process.js';

const PERMANENT_CODES: readonly OutboxErrorCode[] = [
  'PERMANENT',
  'INVALID_EVENT',
  'INVALID_WRITE',
  'LIMIT_EXCEEDED',
  'HASH_MISMATCH',
  'EVENT_TOO_OLD',
  'OUT_OF_ORDER',
];
const LOGGED_FRAMES = 3;

/** For an event whose marker could have expired. */
export function tooOld(): OutboxError {
  return new OutboxError(
    'EVENT_TOO_OLD',
    'The event is older than the inbox remembers, so it may have been applied already. If it was not, run: ' +
      'outbox redrive --force.',
  );
}

function isPermanent(error: unknown): boolean {
  return isOutboxError(error) && (PERMANENT_CODES.includes(error.code) || ('permanent' in error && !!error.permanent));
}

/** Where a foreign error was thrown, without the message that its stack begins with. */
function framesOf(error: unknown): string[] | undefined {
  const { stack, message } = (error ?? {}) as Partial<Error>;
  if (isOutboxError(error) || typeof stack !== 'string' || typeof message !== 'string') return undefined;
  if (!stack.includes(message)) return undefined;
  return stack
    .slice(stack.indexOf(message) + message.length)
    .match(/(?<=^ {4}at ).*:\d+:\d+\)?$/gm)
    ?.slice(0, LOGGED_FRAMES);
}

/** When a message that failed with `error` should come again. */
export function retryFor(
  { backoff, system }: Pick<Consumer, 'backoff' | 'system'>,
  attempt: number,
  error: unknown,
): Failed {
  if (isPermanent(error)) return DEAD_LETTER;
  const retryAt = (isOutboxError(error) && (error as { retryAt?: number }).retryAt) || 0;
  const delay = backoffMs(attempt, backoff.baseSeconds * SECOND, backoff.maxSeconds * SECOND, system);
  return { status: 'failed', retrySeconds: Math.ceil(Math.max(delay, retryAt - system.now()) / SECOND) };
}

/** Stores why a delivery failed, unless the event has a marker: a duplicate may fail only because it is one. */
export async function settleFailure(
  consumer: Pick<Consumer, 'backoff' | 'system' | 'reporting'>,
  { bookkeeping }: Pick<Invocation, 'bookkeeping'>,
  delivery: Delivery,
  error: unknown,
): Promise<Outcome> {
  const { envelope, attempt, messageId } = delivery;
  const { category, message } = safeError(error, 'HANDLER_ERROR');
  const permanent = isPermanent(error);
  let recorded = false;
  try {
    const reason = { category, message, permanent, attempt, messageId, at: consumer.system.now() };
    if (!(await recordFailure(bookkeeping, envelope, reason))) return { status: 'duplicate' };
    recorded = true;
  } catch {
    // The message stays in the queue, which is what keeps the event. The log says that no item does.
  }
  consumer.reporting.logger[permanent ? 'error' : 'warn']('An event failed', {
    ...logFields(bookkeeping.subscription, delivery),
    category,
    reason: message,
    permanent,
    recorded,
    frames: framesOf(error),
  });
  try {
    consumer.reporting.onError?.(error, envelope);
  } catch {
    // A broken reporter must not change what happens to the message.
  }
  return retryFor(consumer, attempt, error);
}
