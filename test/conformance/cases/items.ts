import { key, put, rejection } from '../../support/requests.js';
import { times } from '../../support/times.js';
import { type Case, outcome } from './case.js';

const TableName = 'Table';
const INVALID = 'ValidationException';
const ONE = { N: '1' };
const indexed = (shard: string, due: number) => ({ shard: { S: shard }, due: { N: `${due}` } });
const inShard = (shard: string) => ({
  TableName,
  IndexName: 'open',
  KeyConditionExpression: '#shard = :shard',
  ExpressionAttributeNames: { '#shard': 'shard' },
  ExpressionAttributeValues: { ':shard': { S: shard } },
});

export const items: Case[] = [
  {
    name: 'a failed condition returns the old item only on request',
    async run({ ddb }, id) {
      await ddb.putItem(put(id, { n: ONE }));
      const again = { ...put(id), ConditionExpression: 'attribute_not_exists(pk)' };
      const plain = await rejection(ddb.putItem(again));
      const asked = await rejection(ddb.putItem({ ...again, ReturnValuesOnConditionCheckFailure: 'ALL_OLD' }));
      return [plain.name, plain.Item, asked.Item.n];
    },
    shows: ['ConditionalCheckFailedException', undefined, ONE],
  },
  {
    name: 'an update creates its item, and sets, adds and removes',
    async run({ ddb }, id) {
      const request = { TableName, Key: key(id), ExpressionAttributeValues: { ':one': ONE }, ReturnValues: 'ALL_NEW' };
      await ddb.updateItem({ ...request, UpdateExpression: 'SET gone = :one ADD n :one' });
      const UpdateExpression = 'SET m = if_not_exists(m, :one) + :one ADD n :one REMOVE gone';
      const { m, n, gone } = (await ddb.updateItem({ ...request, UpdateExpression })).Attributes;
      return [m.N, n.N, gone];
    },
    shows: ['2', '2', undefined],
  },
  {
    name: 'a comparison with a missing attribute is false, but for <>',
    async run({ ddb }, id) {
      const request = { ...put(id), ExpressionAttributeValues: { ':one': ONE } };
      const test = (sign: string) => outcome(ddb.putItem({ ...request, ConditionExpression: `absent ${sign} :one` }));
      return [await test('='), await test('<'), await test('<>')];
    },
    shows: ['ConditionalCheckFailedException', 'ConditionalCheckFailedException', 'ok'],
  },
  {
    name: 'an expression may not use a reserved word, or leave a value unused',
    async run({ ddb }, id) {
      const unused = { UpdateExpression: 'SET a = :a', ExpressionAttributeValues: { ':a': ONE, ':unused': ONE } };
      return [
        await outcome(ddb.putItem({ ...put(id), ConditionExpression: 'attribute_not_exists(status)' })),
        await outcome(ddb.updateItem({ TableName, Key: key(id), ...unused })),
      ];
    },
    shows: [INVALID, INVALID],
  },
  {
    name: 'an item holds 409,600 bytes of UTF-8, names included',
    async run({ ddb }) {
      const Item = (bytes: number) => ({ ...key('k'), v: { S: 'é'.repeat(200_000) + 'x'.repeat(bytes - 400_004) } });
      const ofSize = (bytes: number) => outcome(ddb.putItem({ TableName: 'Large', Item: Item(bytes) }));
      return [await ofSize(400_004), await ofSize(409_600), await ofSize(409_601)];
    },
    shows: ['ok', 'ok', INVALID],
    moto: { shows: ['ok', INVALID, INVALID], settledBy: 'DynamoDB guide, Quotas: a KB is 1,024 bytes' },
  },
  {
    name: 'a partition key holds from 1 to 2,048 bytes',
    async run({ ddb }) {
      const keys = ['', 'é'.repeat(1024), `${'é'.repeat(1024)}x`];
      return Promise.all(keys.map((pk) => outcome(ddb.putItem(put(pk)))));
    },
    shows: [INVALID, 'ok', INVALID],
  },
  {
    name: 'a number keeps 38 digits',
    async run({ ddb }, id) {
      await ddb.putItem(put(id, { n: { N: '9'.repeat(38) } }));
      return (await ddb.getItem({ TableName, Key: key(id) })).Item.n.N;
    },
    shows: '9'.repeat(38),
  },
  {
    name: 'a number may not have 39 digits',
    run: ({ ddb }, id) => outcome(ddb.putItem(put(id, { n: { N: '9'.repeat(39) } }))),
    shows: INVALID,
    moto: { shows: 'ok', settledBy: 'DynamoDB guide, data types: more than 38 digits is an exception' },
  },
  {
    name: 'a set may not be empty',
    run: ({ ddb }, id) => outcome(ddb.putItem(put(id, { v: { SS: [] } }))),
    shows: INVALID,
  },
  {
    name: 'an index key may not be empty, or of another type',
    run: async ({ ddb }, id) => [
      await outcome(ddb.putItem(put(id, indexed('', 1)))),
      await outcome(ddb.putItem(put(id, { ...indexed(id, 1), due: { S: '1' } }))),
    ],
    shows: [INVALID, INVALID],
    moto: { shows: [INVALID, 'ok'], settledBy: 'PutItem, Item: an index key must have its defined type' },
  },
  {
    name: 'an index is sparse, sorted by number, and holds only what it projects',
    async run({ ddb }, id) {
      for (const due of [10, 9, 100]) await ddb.putItem(put(id + due, { ...indexed(id, due), shown: ONE, other: ONE }));
      await ddb.updateItem({ TableName, Key: key(id + 100), UpdateExpression: 'REMOVE due' });
      return (await ddb.query(inShard(id))).Items.map((item) => `${item.due.N}: ${Object.keys(item).sort()}`);
    },
    shows: ['9: due,pk,shard,shown', '10: due,pk,shard,shown'],
  },
  {
    name: 'a query goes on after the last key, even if that item has left the index',
    async run({ ddb }, id) {
      for (const due of [1, 2, 3, 4]) await ddb.putItem(put(id + due, indexed(id, due)));
      const { LastEvaluatedKey } = await ddb.query({ ...inShard(id), Limit: 2 });
      await ddb.putItem(put(id + 2));
      return (await ddb.query({ ...inShard(id), ExclusiveStartKey: LastEvaluatedKey })).Items.map(({ due }) => due.N);
    },
    shows: ['3', '4'],
  },
  {
    name: 'a limit counts items before the filter',
    async run({ ddb }, id) {
      for (const due of [1, 2, 3]) await ddb.putItem(put(id + due, indexed(id, due)));
      const page = await ddb.query({ ...inShard(id), Limit: 2, FilterExpression: 'attribute_exists(shown)' });
      return [page.Count, page.ScannedCount, page.LastEvaluatedKey?.due];
    },
    shows: [0, 2, { N: '2' }],
  },
  {
    name: 'a query that ends at its limit gives a last key',
    async run({ ddb }, id) {
      await ddb.putItem(put(id, indexed(id, 1)));
      return (await ddb.query({ ...inShard(id), Limit: 1 })).LastEvaluatedKey !== undefined;
    },
    shows: true,
    moto: { shows: false, settledBy: 'Query, Limit: at the limit it stops and returns LastEvaluatedKey' },
  },
  {
    name: 'an index takes no consistent read',
    run: ({ ddb }, id) => outcome(ddb.query({ ...inShard(id), ConsistentRead: true })),
    shows: INVALID,
  },
  {
    name: 'a batch writes at most 25 items',
    async run({ ddb }, id) {
      const Large = (count: number) => times(count, (n) => ({ PutRequest: { Item: key(id + n) } }));
      const write = (count: number) => outcome(ddb.batchWriteItem({ RequestItems: { Large: Large(count) } }));
      return [await write(25), await write(26)];
    },
    shows: ['ok', INVALID],
    moto: { shows: ['ok', 'ok'], settledBy: 'BatchWriteItem: more than 25 requests reject the batch' },
  },
  {
    name: 'a batch may not name an item twice',
    async run({ ddb }, id) {
      const Table = times(2, (n) => ({ PutRequest: { Item: { ...key(id), n: { N: `${n}` } } } }));
      return outcome(ddb.batchWriteItem({ RequestItems: { Table } }));
    },
    shows: INVALID,
    moto: { shows: 'ok', settledBy: 'BatchWriteItem: two items with one key reject the batch' },
  },
  {
    name: 'a missing table is an error, and a missing item is not',
    run: async ({ ddb }, id) => [
      await outcome(ddb.getItem({ TableName: 'Missing', Key: key(id) })),
      (await ddb.getItem({ TableName, Key: key(id) })).Item,
    ],
    shows: ['ResourceNotFoundException', undefined],
  },
];
