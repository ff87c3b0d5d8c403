import { createConsumer } from 'dynamodb-outbox';
import { attendance } from './contracts.js';

export const handler = createConsumer(attendance, {
  'seat.booked': ({ data }, tx) => {
    tx.write({
      Update: {
        TableName: process.env.TABLE,
        Key: { pk: `show#${data.show}` },
        UpdateExpression: 'ADD booked :one',
        ExpressionAttributeValues: { ':one': 1 },
      },
    });
  },
});
