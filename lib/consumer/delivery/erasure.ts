import type { OutboxError } from '../../base/errors.js';
import type { Found } from '../../store/dynamo/table.js';
import { replacementOf } from '../../store/inbox/tombstones.js';
import { DeliveryError } from '../failure/setback.js';
import type { Delivery } from './delivery.js';

/** Gives the delivery what an erasure left of its event, if the item at its marker's key has that. True if it did. */
export function heedErasure(delivery: Delivery, found: Found | undefined): boolean {
  const left = replacementOf(delivery.envelope, found);
  if (left) delivery.envelope = left;
  return left !== undefined;
}

/** No fault of the event's. Its next delivery reads the marker's key first. */
export function erasedMeanwhile(): OutboxError {
  const message = 'The event was erased while it was being handled. What is left of it will be delivered again.';
  return new DeliveryError({ kind: 'not-tried' }, 'CONTENTION', message);
}
