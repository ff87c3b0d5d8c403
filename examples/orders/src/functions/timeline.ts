import { createConsumer, type HandlerTransaction } from 'dynamodb-outbox';
import { timeline } from '../contracts.js';

/** Appending is right only because the events come once each, and in order. */
function append(event: { eventType: string; data: { orderId: string } }, tx: HandlerTransaction): void {
  tx.write({
    Update: {
      TableName: process.env.TABLE_NAME,
      Key: { pk: `timeline#${event.data.orderId}` },
      UpdateExpression: 'SET steps = list_append(if_not_exists(steps, :none), :step)',
      ExpressionAttributeValues: { ':none': [], ':step': [event.eventType] },
    },
  });
}

export const handler = createConsumer(timeline, {
  'order.placed': append,
  'stock.reserved': append,
  'order.rejected': append,
  'payment.settled': append,
});
