import { channel } from 'node:diagnostics_channel';
import { isOutboxError, OutboxError, safeError } from '../../base/errors.js';
import { type FailureItem, isWaiting, readMarker, recordFailure } from '../../store/inbox/markers.js';
import type { Invocation } from '../batch/invocation.js';
import { DEAD_LETTER, type Delivery, logFields, type Outcome, TRY_SOON } from '../delivery/delivery.js';
import type { Consumer } from '../process.js';
import { hintsOf, isDeferral, isLastDelivery, retryFor, withHints } from './backoff.js';
import { framesOf, originOf } from './error-origin.js';
import { isRunningOut, mayHaveLostMessage, nextStep, type WaitingPolicy } from './waiting.js';

const LOGGED_FRAMES = 3;
/** The local runtime listens here, to show errors whole. Nothing does on AWS. */
const failures = /* @__PURE__ */ channel('dynamodb-outbox:failure');

/** For an event whose marker could have expired. */
export function tooOld(): OutboxError {
  return new OutboxError(
    'EVENT_TOO_OLD',
    'The event is older than the inbox remembers, so it may have been applied already. If it was not, run: ' +
      'outbox redrive --force.',
  );
}

/** For an event whose turn did not come. */
export function notTried(): OutboxError {
  const message =
    "The invocation ended before the event's turn came. Raise the function's timeout, or lower batchSize.";
  return withHints(new OutboxError('TIMEOUT', message), { postponed: true });
}

/** Whether this very message is on its way to the DLQ. A redriven one has a new id. */
export function isGivenUp(stored: FailureItem | undefined, { messageId, attempt }: Delivery): boolean {
  const last = stored?.lastError;
  return Boolean(last && (last.permanent || last.expired) && last.messageId === messageId && last.attempt < attempt);
}

/**
 * Stores why a delivery failed, and whether the event waits in the inbox or the queue. An event that has a marker ends
 * as a duplicate, since it may have failed only because it is one.
 */
export async function settleFailure(
  consumer: WaitingPolicy & Pick<Consumer, 'reporting'>,
  { bookkeeping, time }: Pick<Invocation, 'bookkeeping' | 'time'>,
  delivery: Delivery,
  error: unknown,
): Promise<Outcome> {
  const { envelope, attempt, messageId } = delivery;
  const { permanent = false, postponed } = hintsOf(error);
  // It is recorded only where it must wait or be dead-lettered, and an operator needs the reason.
  if (postponed && !isRunningOut(consumer, delivery) && !isLastDelivery(consumer.backoff, delivery)) return TRY_SOON;
  const stored = consumer.settings.hasMonitor
    ? await readMarker(bookkeeping, envelope).catch(() => undefined)
    : undefined;
  if (stored?.kind === 'marker') return { status: 'duplicate' };
  if (isGivenUp(stored, delivery)) return DEAD_LETTER;

  const { retry, waits, retryingSince, expired } = nextStep(consumer, delivery, error, stored);
  const { category, message } = isOutboxError(error)
    ? safeError(error)
    : { category: 'HANDLER_ERROR', message: consumer.reporting.describe(error) };
  const at = consumer.system.now();
  const reason = { category, message, ...originOf(error), permanent, attempt, messageId, at, retryingSince, expired };
  const current = isWaiting(stored) ? stored : undefined;
  const result =
    current && !waits && mayHaveLostMessage(delivery, time.startedAt, current)
      ? 'overtaken'
      : await recordFailure(bookkeeping, delivery, reason, { current, waits }).catch(() => undefined);
  if (result === 'marked') return { status: 'duplicate' };
  const recorded = result === 'recorded';

  const deferred = isDeferral(error) && waits !== undefined && recorded;
  const { logger, onError } = consumer.reporting;
  const level = permanent || expired ? 'error' : 'warn';
  logger[deferred ? 'debug' : level](deferred ? 'An event waits' : 'An event failed', {
    ...logFields(bookkeeping.subscription, delivery),
    category,
    reason: message,
    permanent,
    expired,
    waiting: waits && recorded,
    recorded,
    frames: isOutboxError(error) ? undefined : framesOf(error)?.slice(0, LOGGED_FRAMES),
  });
  failures.publish({ error, eventId: envelope.eventId });
  if (!deferred) onError(error, envelope);
  if (retry) return { ...retry, deferred };
  // With no item to keep the event, its message must.
  return recorded ? { status: 'waiting', deferred } : retryFor(consumer, delivery, error);
}
