import { defineEvent, defineSaga, defineSubscription } from 'dynamodb-outbox';
import * as z from 'zod';
import { order, orderWithoutCurrency } from './order.js';

const source = 'shop.orders';
const orderId = z.string();

const OrderPlacedV1 = defineEvent({ source, type: 'order.placed', schemaVersion: 1, schema: orderWithoutCurrency });

export const OrderPlaced = defineEvent({
  source,
  type: 'order.placed',
  schemaVersion: 2,
  schema: order,
  previous: { event: OrderPlacedV1, upcast: (old) => ({ ...old, currency: 'GBP' }) },
});

export const StockReserved = defineEvent({
  source,
  type: 'stock.reserved',
  schemaVersion: 1,
  schema: z.object({ orderId, units: z.int(), totalMinor: z.int(), currency: z.string() }),
});

export const OrderRejected = defineEvent({
  source,
  type: 'order.rejected',
  schemaVersion: 1,
  schema: z.object({ orderId, shortSkus: z.array(z.string()) }),
});

export const PaymentSettled = defineEvent({
  source,
  type: 'payment.settled',
  schemaVersion: 1,
  schema: z.object({ orderId, outcome: z.enum(['charged', 'declined', 'free']), chargeId: z.string().optional() }),
});

export const OrderShipped = defineEvent({
  source,
  type: 'order.shipped',
  schemaVersion: 1,
  schema: z.object({ orderId }),
});

export const OrderCancelled = defineEvent({
  source,
  type: 'order.cancelled',
  schemaVersion: 1,
  schema: z.object({ orderId, reason: z.enum(['out-of-stock', 'declined', 'timed-out']) }),
});

export const StockReleaseDue = defineEvent({
  source,
  type: 'stock.release-due',
  schemaVersion: 1,
  schema: z.object({ orderId }),
});

export const RefundDue = defineEvent({
  source,
  type: 'refund.due',
  schemaVersion: 1,
  schema: z.object({ orderId, chargeId: z.string() }),
});

const checkoutState = z.object({
  reserved: z.boolean(),
  /** Set once the order is paid for. A free one has no charge. */
  payment: z.object({ chargeId: z.string().optional() }).optional(),
  outcome: z.enum(['shipped', 'cancelled']).optional(),
});

export type CheckoutState = z.infer<typeof checkoutState>;

export const checkout = defineSaga({
  name: 'checkout',
  state: checkoutState,
  startedBy: [OrderPlaced],
  events: [StockReserved, OrderRejected, PaymentSettled],
  key: (event) => event.data.orderId,
  timeouts: ['payment'],
});

export const inventory = defineSubscription({ name: 'inventory', events: [OrderPlaced, StockReleaseDue] });

export const payments = defineSubscription({ name: 'payments', events: [StockReserved, RefundDue] });

export const timeline = defineSubscription({
  name: 'timeline',
  events: [OrderPlaced, StockReserved, OrderRejected, PaymentSettled],
  ordering: { aggregate: 'order', mode: 'sequential', start: 'first' },
});
