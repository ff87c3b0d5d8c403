import { OutboxError } from '../../base/errors.js';
import type { Envelope } from '../../events/envelope.js';
import { isErased } from '../../events/erased.js';
import { passesWhere } from '../../events/routing.js';
import type { Subscription } from '../../events/subscription.js';
import { readMarker } from '../../store/inbox/markers.js';
import type { Invocation } from '../batch/invocation.js';
import { retryFor } from '../failure/backoff.js';
import type { Consumer } from '../process.js';
import type { Delivery } from './delivery.js';
import type { MakeGuard } from './guard.js';
import { done, type Outcome } from './outcome.js';
import { plainGuard } from './plain.js';

/** Whether the subscription's `where` takes the event. An erased one has no metadata, and must still get its marker. */
export function isWanted(subscription: Subscription, envelope: Envelope): boolean {
  return isErased(envelope) || passesWhere(subscription, envelope);
}

/**
 * Drops an event that `where` leaves out. It gets no marker and moves no cursor: in a deploy that widens `where` the rule
 * can be ahead of this code, and `verify` must then find the event missing.
 */
async function dropUnwanted(consumer: Consumer, invocation: Invocation, delivery: Delivery): Promise<Outcome> {
  try {
    if ((await readMarker(invocation.bookkeeping, delivery.envelope))?.kind !== 'failure') return done('unwanted');
  } catch (error) {
    // Not recorded, or the next delivery would take the record for that of a handler's failure.
    return retryFor(consumer, delivery, error);
  }
  // A handler has begun on it, and may have run an effect.
  const message =
    "The event failed earlier, and this code's where leaves it out. Discard it, or widen where and redrive.";
  throw new OutboxError('UNKNOWN_TYPE', message);
}

export const unwantedGuard: MakeGuard = (...given) => ({
  ...plainGuard(...given),
  recognise: () => dropUnwanted(...given),
});
