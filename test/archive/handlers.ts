import { DynamoDBClient, UpdateItemCommand } from '@aws-sdk/client-dynamodb';
import { load, TableName } from '../../examples/orders/support/table.js';
import { createConsumer, PermanentError } from '../../lib/index.js';
import { createOperator } from '../../lib/operator/index.js';
import { appendSeen } from '../support/contracts.js';
import { subscriptions } from './contracts.js';

const name = process.env.SUBSCRIPTION ?? 'plain';
const provider = new DynamoDBClient();

/** Outside any transaction, as a provider's own books are. Its answer quotes the card. */
async function charge({ id, body }) {
  const add = { UpdateExpression: 'ADD times :one', ExpressionAttributeValues: { ':one': { N: '1' } } };
  await provider.send(new UpdateItemCommand({ TableName, Key: { pk: { S: `charged#${id}` } }, ...add }));
  return { card: typeof body === 'string' ? body.slice(0, 100) : undefined };
}

export const handler = createConsumer(subscriptions[name], {
  async 'thing.changed'(event, tx) {
    if (name === 'charging') await tx.effect('charge', { run: () => charge(event.data) });
    if (event.data.fail && !(await load('healed'))) throw new PermanentError('The thing is broken.');
    tx.write(appendSeen(TableName, name, event));
  },
});

/** Runs one operation with no rights but those that its function was granted. */
export function admin({ operation, options }) {
  return createOperator({ stacks: ['Test'] })[operation](options);
}
