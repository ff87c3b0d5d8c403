import { isOutboxError, safeError } from '../../base/errors.js';
import { MINUTE } from '../../base/time.js';
import { recognise } from '../../store/identity.js';
import { type Delivery, receivesOf } from '../delivery/delivery.js';
import type { Outcome } from '../delivery/outcome.js';
import { retryFor, retryIn } from '../failure/backoff.js';
import type { Consumer } from '../process.js';
import type { Invocation } from './invocation.js';

/**
 * Learns whether the inbox is the table that wrote its records. If it may not be used, it gives the outcome of each
 * message. Nothing is recorded of them, since a failure would look like what the table knew.
 */
export async function checkInbox(
  consumer: Consumer,
  { inbox }: Pick<Invocation, 'inbox'>,
): Promise<((delivery: Delivery) => Outcome) | undefined> {
  const { settings, record, reporting } = consumer;
  try {
    const identity = await recognise(inbox, settings.tableOrigin);
    record.forgottenUntil = identity?.forgottenUntil;
    record.redoneUntil = identity?.redoneUntil ?? 0;
    return undefined;
  } catch (error) {
    const { category, message: reason } = safeError(error);
    const fields = { subscription: settings.subscription, category, reason };
    reporting.logger.error('The inbox could not be recognised, so no event was handled', fields);
    // With no usual ceiling, so that a message's receives last for most of a day.
    if (isOutboxError(error, 'AWAITS_RECOVERY')) return (each) => retryIn(MINUTE * 2 ** (receivesOf(each) - 1));
    return (delivery) => retryFor(consumer, delivery, error);
  }
}
