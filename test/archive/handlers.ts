import { DynamoDBClient, UpdateItemCommand } from '@aws-sdk/client-dynamodb';
import { load, TableName } from '../../examples/orders/support/table.js';
import { createConsumer, createSaga, PermanentError, RetryLaterError } from '../../lib/index.js';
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

const things = () =>
  createConsumer(subscriptions[name], {
    async 'thing.changed'(event, tx) {
      if (name === 'charging') await tx.effect('charge', { run: () => charge(event.data) });
      if (event.data.fail && !(await load('healed'))) throw new PermanentError('The thing is broken.');
      if (event.data.body?.startsWith?.('later') && !(await load('healed')))
        throw new RetryLaterError('Later.', { afterSeconds: 600 });
      tx.write(appendSeen(TableName, name, event));
      if (event.data.body?.endsWith?.('keep'))
        tx.write({ Put: { TableName, Item: { pk: `${name}#${event.eventId}`, body: event.data.body ?? null } } });
    },
  });

const sales = () =>
  createConsumer(subscriptions[name], {
    async sold({ data, aggregate, redacted }, tx) {
      if (data.note === 'receipt' && !tx.backfill) await tx.effect('receipt', { run: () => ({ to: data.email }) });
      if (data.note === 'receipt' && !(await load('healed'))) throw new PermanentError(`No till for ${data.email}.`);
      const entry = { amount: data.amount, email: data.email ?? null, noted: data.note?.length ?? 0 };
      tx.write({ Put: { TableName, Item: { pk: `${name}#${aggregate.version}`, ...entry, redacted: !!redacted } } });
    },
  });

const visits = () =>
  createSaga(subscriptions.visit, {
    initial: ({ data }) => ({ email: data.email }),
    on: { visited: ({ data }, saga) => saga.setTimeout('leave', { seconds: data.seconds }) },
    onTimeout: {
      leave(saga) {
        saga.write({ Put: { TableName, Item: { pk: `left#${saga.key}` } } });
        saga.complete();
      },
    },
  });

export const handler = ({ ledger: sales, audit: sales, visit: visits }[name] ?? things)();

/** Runs one operation with no rights but those that its function was granted. */
export function admin({ operation, options }) {
  // An erasure's wait would outlast the function.
  return createOperator({ stacks: ['Test'], clock: { sleep: async () => {} } })[operation](options);
}
