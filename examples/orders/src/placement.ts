import type { NewEvent, Write } from 'dynamodb-outbox';
import { OrderPlaced } from './contracts.js';
import type { Order } from './order.js';

/** The order and the event that announces it, which commit together or not at all. */
export function placementOf(order: Order, TableName: string): { writes: Write[]; events: NewEvent[] } {
  const Item = { pk: `order#${order.orderId}`, ...order };
  return {
    writes: [{ Put: { TableName, Item, ConditionExpression: 'attribute_not_exists(pk)' } }],
    events: [OrderPlaced.create(order, { aggregate: { type: 'order', id: order.orderId, version: 1 } })],
  };
}
