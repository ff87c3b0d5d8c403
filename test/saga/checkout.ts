import * as z from 'zod';
import { defineEvent, defineSaga } from '../../lib/index.js';

const contract = { source: 'shop', schemaVersion: 1, schema: z.object({ orderId: z.any() }) };

export const Placed = defineEvent({ ...contract, type: 'placed' });
export const Imported = defineEvent({ ...contract, type: 'imported' });
export const Reserved = defineEvent({ ...contract, type: 'reserved' });
export const Paid = defineEvent({ ...contract, type: 'paid' });
export const Shipped = defineEvent({ ...contract, type: 'shipped' });
export const Cancelled = defineEvent({ ...contract, type: 'cancelled' });
export const RefundDue = defineEvent({ ...contract, type: 'refund-due' });

export const defineCheckout = (changes = {}) =>
  defineSaga({
    name: 'checkout',
    state: z.object({ seen: z.array(z.string()) }),
    startedBy: [Placed, Imported],
    events: [Reserved, Paid],
    key: (event) => event.data.orderId,
    timeouts: ['payment'],
    ...changes,
  });

const note = (event, saga) => saga.state.seen.push(event.eventType);

/** Ships when paid, cancels after 15 minutes, and refunds a payment that comes after that. */
export const checkoutHandlers = ({ on = {}, ...changes } = {}) => ({
  initial: () => ({ seen: [] }),
  on: {
    placed(event, saga) {
      note(event, saga);
      saga.setTimeout('payment', { seconds: 900 });
    },
    imported: note,
    reserved: note,
    paid(event, saga) {
      note(event, saga);
      saga.emit(Shipped.create({ orderId: saga.key }));
      saga.complete();
    },
    ...on,
  },
  onTimeout: {
    payment(saga) {
      saga.emit(Cancelled.create({ orderId: saga.key }));
      saga.complete();
    },
  },
  afterComplete: { paid: (_event, saga) => saga.emit(RefundDue.create({ orderId: saga.key })) },
  ...changes,
});
