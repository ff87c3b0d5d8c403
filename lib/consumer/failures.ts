import { channel } from 'node:diagnostics_channel';
import { isOutboxError, OutboxError, safeError } from '../base/errors.js';
import { recordFailure } from '../store/markers.js';
import { hintsOf, isLastDelivery, retryFor } from './backoff.js';
import { type Delivery, logFields, type Outcome, TRY_SOON } from './delivery.js';
import { framesOf, originOf } from './error-origin.js';
import type { Invocation } from './invocation.js';
import type { Consumer } from './process.js';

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

/** Stores why a delivery failed, unless the event has a marker: a duplicate may fail only because it is one. */
export async function settleFailure(
  consumer: Pick<Consumer, 'backoff' | 'system' | 'reporting'>,
  { bookkeeping }: Pick<Invocation, 'bookkeeping'>,
  delivery: Delivery,
  error: unknown,
): Promise<Outcome> {
  const { envelope, attempt, messageId } = delivery;
  const { category, message } = isOutboxError(error)
    ? safeError(error)
    : { category: 'HANDLER_ERROR', message: consumer.reporting.describe(error) };
  const { permanent = false, postponed } = hintsOf(error);
  // On its last delivery it is dead-lettered all the same, and an operator needs the reason.
  if (postponed && !isLastDelivery(consumer.backoff, attempt)) return TRY_SOON;
  let recorded = false;
  try {
    const reason = { category, message, ...originOf(error), permanent, attempt, messageId, at: consumer.system.now() };
    if (!(await recordFailure(bookkeeping, delivery, reason))) return { status: 'duplicate' };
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
    frames: isOutboxError(error) ? undefined : framesOf(error)?.slice(0, LOGGED_FRAMES),
  });
  failures.publish({ error, eventId: envelope.eventId });
  consumer.reporting.onError(error, envelope);
  return retryFor(consumer, attempt, error);
}
