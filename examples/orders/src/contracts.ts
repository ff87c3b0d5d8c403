import { defineEvent, defineSubscription } from 'dynamodb-outbox';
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

export const inventory = defineSubscription({ name: 'inventory', events: [OrderPlaced] });

export const payments = defineSubscription({ name: 'payments', events: [StockReserved] });

export const timeline = defineSubscription({
  name: 'timeline',
  events: [OrderPlaced, StockReserved, OrderRejected, PaymentSettled],
  ordering: { aggregate: 'order', mode: 'sequential', start: 'first' },
});
