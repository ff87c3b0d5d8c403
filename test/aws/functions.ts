// The stack's own functions. Each runs under a role that has only what the constructs grant, and its table.
import { DynamoDB } from '@aws-sdk/client-dynamodb';
import { once } from '../../lib/base/once.js';
import { createConsumer, createOutbox, createSaga, every, PermanentError } from '../../lib/index.js';
import { createOperator } from '../../lib/operator/index.js';
import { appendSeen, Changed, Echoed, Noted } from '../support/contracts.js';
import { key } from '../support/requests.js';
import { subscriptions } from './contracts.js';

const { STACK, SUBSCRIPTION, TABLE_NAME: TableName } = process.env;

const outbox = once(() => createOutbox());

export async function write({ data, versioned, delayMs, idempotencyKey, startsSaga, repeats }) {
  if (startsSaga) return outbox().commit({ events: [Echoed.create(data)] });
  if (repeats === false) return outbox().commit({ unschedule: [data.id] });
  if (repeats)
    return outbox().commit({ schedule: [{ key: data.id, event: Noted.create(data), repeat: every({ minutes: 1 }) }] });
  const event = versioned
    ? Changed.create(data, { aggregate: { type: 'thing', id: data.id, version: 'next' } })
    : Noted.create(data, { availableAt: delayMs && new Date(Date.now() + delayMs) });
  return outbox().commit({ events: [event], idempotencyKey, request: idempotencyKey && data });
}

// A new one each time, since a deploy changes the outputs that an operator keeps.
export const operate = async ({ method, args }) => createOperator({ stacks: [STACK] })[method](...args);

/** Its count shows an event that was applied twice. */
function record(id: string, { occurredAt, data }) {
  return {
    Update: {
      TableName,
      Key: { pk: `${SUBSCRIPTION}#${id}` },
      UpdateExpression: 'SET afterMs = :afterMs, characters = :characters ADD applied :one',
      ExpressionAttributeValues: {
        ':afterMs': Date.now() - Date.parse(occurredAt),
        ':characters': data.body?.length ?? 0,
        ':one': 1,
      },
    },
  };
}

const isHealed = async () =>
  (await new DynamoDB().getItem({ TableName, Key: key('healed'), ConsistentRead: true })).Item;

/** A provider that counts its calls, and whose answers are lost. */
const charge = {
  async run(id: string) {
    const counting = {
      UpdateExpression: 'ADD calls :one SET chargeId = :id',
      ExpressionAttributeValues: { ':one': { N: '1' }, ':id': { S: id } },
    };
    await new DynamoDB().updateItem({ TableName, Key: key('provider'), ...counting });
    throw new Error('The answer is lost.');
  },
  async reconcile(id: string) {
    const { Item } = await new DynamoDB().getItem({ TableName, Key: key('provider'), ConsistentRead: true });
    return { status: Item?.chargeId.S === id ? 'done' : 'unknown', result: id };
  },
};

const SAGA = {
  initial: () => ({}),
  on: { 'thing.echoed': (_event, saga) => saga.setTimeout('wait', { seconds: 30 }) },
  onTimeout: {
    wait(saga) {
      saga.increment({ TableName, Key: { pk: `saga#${saga.key}` }, by: { applied: 1 } });
      saga.complete();
    },
  },
};

const HANDLERS = {
  plain: {
    'thing.changed': (event, tx) => {
      tx.write(record(event.eventId, event));
      tx.increment({ TableName, Key: { pk: 'total' }, by: { applied: 1 } });
    },
    'thing.noted': async (event, tx) => {
      if (event.data.fail === 'soft' && tx.attempt === 1) throw new Error('The first delivery fails.');
      if (event.data.fail === 'hard' && !(await isHealed())) throw new PermanentError('The thing is broken.');
      if (event.data.id === 'charged') await tx.effect('charge', charge);
      tx.write(record(event.eventId, event));
    },
    'Object Created': (event, tx) => tx.write(record(event.data.object.key, event)),
  },
  first: {
    'thing.changed': (event, tx) => tx.write(record(event.eventId, event), appendSeen(TableName, 'order', event)),
  },
};

const consumer = once(() =>
  SUBSCRIPTION === 'saga'
    ? createSaga(subscriptions.saga, SAGA)
    : createConsumer(subscriptions[SUBSCRIPTION], HANDLERS[SUBSCRIPTION]),
);

export const consume = async (event, context) => consumer()(event, context);
