import { key, put, rejection } from '../../support/requests.js';
import { times } from '../../support/times.js';
import type { Engine } from '../support/engine.js';
import { type Case, outcome } from './case.js';

const TableName = 'Table';
const INVALID = 'ValidationException';
const create = (pk: string) => ({ Put: { ...put(pk), ConditionExpression: 'attribute_not_exists(pk)' } });
const add = (pk: string, N = '1') => ({
  Update: { TableName, Key: key(pk), UpdateExpression: 'ADD n :n', ExpressionAttributeValues: { ':n': { N } } },
});
const check = (pk: string) => ({
  ConditionCheck: { TableName, Key: key(pk), ConditionExpression: 'attribute_exists(pk)' },
});
const read = async ({ ddb }: Engine, pk: string) => (await ddb.getItem({ TableName, Key: key(pk) })).Item;
const codes = (error) => error.CancellationReasons?.map(({ Code }) => Code) ?? error.name;

function putMany({ ddb }: Engine, id: string, count: number, bytes: number): Promise<string> {
  const action = (n: number) => ({ Put: { ...put(id + n, { v: { S: 'x'.repeat(bytes) } }), TableName: 'Large' } });
  return outcome(ddb.transactWriteItems({ TransactItems: times(count, action) }));
}

async function recordsOf(engine: Engine, prefix: string) {
  return (await engine.stream()).filter(({ dynamodb }) => dynamodb.Keys.pk.S.startsWith(prefix));
}

export const transactions: Case[] = [
  {
    name: 'all four kinds of action commit together',
    async run(engine, id) {
      const keys = ['put', 'updated', 'checked', 'deleted'].map((name) => id + name);
      for (const pk of keys.slice(2)) await engine.ddb.putItem(put(pk));
      await engine.ddb.transactWriteItems({
        TransactItems: [create(keys[0]), add(keys[1]), check(keys[2]), { Delete: { TableName, Key: key(keys[3]) } }],
      });
      return Promise.all(keys.map(async (pk) => (await read(engine, pk)) !== undefined));
    },
    shows: [true, true, true, false],
  },
  {
    name: 'one failed condition undoes all, and every failure is reported by position',
    async run(engine, id) {
      await engine.ddb.putItem(put(id));
      const TransactItems = [add(`${id}a`), create(id), create(`${id}b`), check(`${id}c`)];
      const error = await rejection(engine.ddb.transactWriteItems({ TransactItems }));
      return [codes(error), await read(engine, `${id}a`), await read(engine, `${id}b`)];
    },
    shows: [['None', 'ConditionalCheckFailed', 'None', 'ConditionalCheckFailed'], undefined, undefined],
  },
  {
    name: 'a reason has the old item only on request',
    async run({ ddb }, id) {
      for (const name of ['a', 'b']) await ddb.putItem(put(id + name, { n: { N: '1' } }));
      const asking = { Put: { ...create(`${id}a`).Put, ReturnValuesOnConditionCheckFailure: 'ALL_OLD' } };
      const error = await rejection(ddb.transactWriteItems({ TransactItems: [asking, create(`${id}b`)] }));
      return error.CancellationReasons.map(({ Item }) => Item?.n);
    },
    shows: [{ N: '1' }, undefined],
  },
  {
    name: 'an update of the wrong type cancels, with a reason',
    async run({ ddb }, id) {
      await ddb.putItem(put(id, { n: { S: 'text' } }));
      return codes(await rejection(ddb.transactWriteItems({ TransactItems: [create(`${id}a`), add(id)] })));
    },
    shows: ['None', 'ValidationError'],
    moto: { shows: INVALID, settledBy: 'TransactionCanceledException lists it under ValidationError' },
  },
  {
    name: 'two updates may not name one item',
    run: ({ ddb }, id) => outcome(ddb.transactWriteItems({ TransactItems: [add(id), add(id)] })),
    shows: INVALID,
  },
  {
    name: 'a put and a check may not name one item',
    run: ({ ddb }, id) => outcome(ddb.transactWriteItems({ TransactItems: [create(id), check(id)] })),
    shows: INVALID,
  },
  {
    name: 'a transaction holds at most 100 actions',
    run: async (engine, id) => [await putMany(engine, id, 100, 1), await putMany(engine, id, 101, 1)],
    shows: ['ok', INVALID],
  },
  {
    name: 'a transaction holds at most 4 MB',
    run: async (engine, id) => [await putMany(engine, id, 10, 400_000), await putMany(engine, id, 11, 400_000)],
    shows: ['ok', INVALID],
    moto: { shows: ['ok', 'ok'], settledBy: 'TransactWriteItems: the items cannot exceed 4 MB' },
  },
  {
    name: 'a repeat under one token writes once',
    async run(engine, id) {
      const request = { TransactItems: [add(id)], ClientRequestToken: id };
      await engine.ddb.transactWriteItems(request);
      await engine.ddb.transactWriteItems(request);
      return (await read(engine, id)).n.N;
    },
    shows: '1',
    moto: { shows: '2', settledBy: 'TransactWriteItems, ClientRequestToken: repeats act as one call' },
  },
  {
    name: 'a token may not be used for another request',
    async run({ ddb }, id) {
      await ddb.transactWriteItems({ TransactItems: [add(id)], ClientRequestToken: id });
      return outcome(ddb.transactWriteItems({ TransactItems: [add(id, '2')], ClientRequestToken: id }));
    },
    shows: 'IdempotentParameterMismatchException',
    moto: { shows: 'ok', settledBy: 'TransactWriteItems, ClientRequestToken names this error' },
  },
  {
    name: "the stream has an item's changes in order, with new images only",
    async run(engine, id) {
      await engine.ddb.transactWriteItems({ TransactItems: [create(id)] });
      await engine.ddb.putItem(put(id, { n: { N: '5' } }));
      await engine.ddb.deleteItem({ TableName, Key: key(id) });
      const records = await recordsOf(engine, id);
      return records.map(({ eventName, dynamodb: { NewImage, OldImage } }) =>
        [eventName, ...Object.keys({ ...NewImage, ...OldImage }).sort()].join(' '),
      );
    },
    shows: ['INSERT pk', 'MODIFY n pk', 'REMOVE'],
  },
  {
    name: 'the stream has an update as one record',
    async run(engine, id) {
      await engine.ddb.updateItem(add(id).Update);
      await engine.ddb.updateItem(add(id).Update);
      return (await recordsOf(engine, id)).map(({ eventName, dynamodb }) => `${eventName} ${dynamodb.NewImage.n?.N}`);
    },
    shows: ['INSERT 1', 'MODIFY 2'],
    moto: {
      shows: ['INSERT undefined', 'INSERT 1', 'MODIFY 2'],
      settledBy: 'StreamViewType: NEW_IMAGE is the whole item as it is after the change',
    },
  },
  {
    name: 'the stream has nothing of a cancelled transaction',
    async run(engine, id) {
      await rejection(engine.ddb.transactWriteItems({ TransactItems: [create(id), check(`${id}absent`)] }));
      return recordsOf(engine, id);
    },
    shows: [],
  },
  {
    name: 'the stream has nothing of a write that changes nothing',
    async run(engine, id) {
      await engine.ddb.putItem(put(id));
      await engine.ddb.putItem(put(id));
      return (await recordsOf(engine, id)).map(({ eventName }) => eventName);
    },
    shows: ['INSERT'],
    moto: { shows: ['INSERT', 'MODIFY'], settledBy: 'DynamoDB guide, Streams: such a write has no record' },
  },
];
