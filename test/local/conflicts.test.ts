import { expect, test } from 'vitest';
import { createDynamoEngine } from '../../lib/local/dynamodb/engine.js';
import { addTable, key, put, rejection, start } from './support.js';

const add = (pk) => ({
  TableName: 'Table',
  Key: key(pk),
  UpdateExpression: 'ADD n :one',
  ExpressionAttributeValues: { ':one': { N: '1' } },
});
const check = (pk) => ({ TableName: 'Table', Key: key(pk), ConditionExpression: 'attribute_not_exists(pk)' });
const codes = ({ fields }) => fields.CancellationReasons.map(({ Code }) => Code);

test('a transaction in flight holds its items against every kind of write', async () => {
  let end = () => {};
  const transactionTime = () =>
    new Promise((resolve) => {
      end = resolve;
    });
  const engine = createDynamoEngine({ now: () => 0, transactionTime });
  await engine.call('CreateTable', {
    TableName: 'Table',
    BillingMode: 'PAY_PER_REQUEST',
    KeySchema: [{ AttributeName: 'pk', KeyType: 'HASH' }],
    AttributeDefinitions: [{ AttributeName: 'pk', AttributeType: 'S' }],
  });
  const get = (pk) => ({ TableName: 'Table', Key: key(pk) });
  const request = {
    ClientRequestToken: 't',
    TransactItems: [{ Update: add('hot') }, { ConditionCheck: check('seen') }],
  };
  const first = engine.call('TransactWriteItems', request);

  const rival = { TransactItems: [{ Put: put('free') }, { Update: add('hot') }] };
  expect(codes(await rejection(engine.call('TransactWriteItems', rival)))).toEqual(['None', 'TransactionConflict']);
  const reader = { TransactItems: [{ Get: get('hot') }] };
  expect(codes(await rejection(engine.call('TransactGetItems', reader)))).toEqual(['TransactionConflict']);
  expect((await rejection(engine.call('PutItem', put('seen')))).name).toBe('TransactionConflictException');
  expect((await rejection(engine.call('TransactWriteItems', request))).name).toBe('TransactionInProgressException');
  const [held, free] = ['hot', 'other'].map((pk) => ({ PutRequest: { Item: key(pk) } }));
  expect(await engine.call('BatchWriteItem', { RequestItems: { Table: [held, free] } })).toEqual({
    UnprocessedItems: { Table: [held] },
  });
  expect((await engine.call('Scan', { TableName: 'Table' })).Items).toEqual([key('other')]);

  end();
  await first;
  await engine.call('TransactWriteItems', request);
  await engine.call('UpdateItem', add('hot'));
  expect((await engine.call('GetItem', get('hot'))).Item.n).toEqual({ N: '2' });
});

test.each([true, false])(
  'with conflicts: %s, the total counts just the transactions that succeeded',
  async (conflicts) => {
    const { ddb } = await start(addTable, { conflicts });
    const results = await Promise.allSettled(
      Array.from({ length: 30 }, () => ddb.transactWriteItems({ TransactItems: [{ Update: add('hot') }] })),
    );
    const reasons = results.flatMap(({ reason }) => reason?.CancellationReasons[0].Code ?? []);
    expect([...new Set(reasons)]).toEqual(conflicts ? ['TransactionConflict'] : []);
    expect((await ddb.getItem({ TableName: 'Table', Key: key('hot') })).Item.n.N).toBe(String(30 - reasons.length));
  },
);
