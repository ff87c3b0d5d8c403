import { createOutbox } from 'dynamodb-outbox';
import { SeatBooked } from './contracts.js';

const outbox = createOutbox();

export function handler({ bookingId, show, seat }: { bookingId: string; show: string; seat: string }) {
  const Item = { pk: `seat#${show}#${seat}`, bookingId };
  return outbox.commit({
    idempotencyKey: bookingId,
    writes: [{ Put: { TableName: process.env.TABLE, Item, ConditionExpression: 'attribute_not_exists(pk)' } }],
    events: [SeatBooked.create({ show, seat })],
  });
}
