import fc from 'fast-check';
import { expect, test } from 'vitest';
import { createDynamoEngine } from '../../lib/local/dynamodb/engine.js';

const TableName = 'Table';
const Key = { pk: { S: 'a' } };

const scalar = fc.constantFrom(
  ...['', 'a'].map((S) => ({ S })),
  ...['0', '-0', '7', '07', '1.5', '1.50', '1e2', '-0.5', '9'.repeat(39), 'x'].map((N) => ({ N })),
  ...[{ BOOL: true }, { BOOL: 'no' }, { NULL: true }, { NULL: false }, { S: 1 }, { S: 'a', N: '1' }, {}],
  ...[{ SS: ['a'] }, { SS: ['a', 'a'] }, { L: [] }],
);
const value = fc.oneof(
  { arbitrary: scalar, weight: 4 },
  scalar.map((member) => ({ L: [member] })),
  scalar.map((member) => ({ M: { member } })),
);
const UPDATES = ['SET a = :v', 'ADD a :v', 'SET b = a, a = :v', 'SET a = if_not_exists(a, :v)', 'SET a = a + :v'];

const RANGES = ['sk BETWEEN :v AND :w', 'sk between :w and :v', ':v < sk AND sk < :w'];
const bound = fc.oneof(
  fc.integer({ min: -1, max: 3 }).map((n) => ({ N: `${n}` })),
  value,
);
const SORTED = { TableName: 'Sorted' };

const request = fc.oneof(
  fc.tuple(fc.constantFrom(...RANGES), bound, bound).map(([range, v, w]) => [
    'Query',
    {
      ...SORTED,
      KeyConditionExpression: `pk = :pk AND ${range}`,
      ExpressionAttributeValues: { ':pk': Key.pk, ':v': v, ':w': w },
    },
  ]),
  fc
    .tuple(value, bound)
    .map(([pk, v]) => [
      'Query',
      { ...SORTED, KeyConditionExpression: 'pk = :pk AND :v <= sk', ExpressionAttributeValues: { ':pk': pk, ':v': v } },
    ]),
  value.map((a) => ['PutItem', { Item: { ...Key, a } }]),
  value.map((pk) => ['GetItem', { Key: { pk } }]),
  value.map((v) => ['DeleteItem', { Key, ConditionExpression: 'a = :v', ExpressionAttributeValues: { ':v': v } }]),
  fc
    .tuple(fc.constantFrom(...UPDATES), value)
    .map(([UpdateExpression, v]) => [
      'UpdateItem',
      { Key, UpdateExpression, ExpressionAttributeValues: { ':v': v }, ReturnValues: 'ALL_NEW' },
    ]),
);

function startEngine() {
  const engine = createDynamoEngine({ now: () => 0 });
  engine.defineTable(
    {
      TableName,
      BillingMode: 'PAY_PER_REQUEST',
      KeySchema: [{ AttributeName: 'pk', KeyType: 'HASH' }],
      AttributeDefinitions: [{ AttributeName: 'pk', AttributeType: 'S' }],
    },
    undefined,
  )();
  void engine.call('CreateTable', {
    ...SORTED,
    BillingMode: 'PAY_PER_REQUEST',
    KeySchema: [
      { AttributeName: 'pk', KeyType: 'HASH' },
      { AttributeName: 'sk', KeyType: 'RANGE' },
    ],
    AttributeDefinitions: [
      { AttributeName: 'pk', AttributeType: 'S' },
      { AttributeName: 'sk', AttributeType: 'N' },
    ],
  });
  for (const N of ['0', '2']) void engine.call('PutItem', { ...SORTED, Item: { ...Key, sk: { N } } });
  return (action, input) => engine.call(action, { TableName, ...structuredClone(input) }).catch(String);
}

test('an engine that has seen a request of the same shape answers as a new one does', async () => {
  const used = startEngine();
  const property = fc.asyncProperty(request, async ([action, input]) => {
    const fresh = startEngine();
    const { Item } = await used('GetItem', { Key });
    if (Item) await fresh('PutItem', { Item });
    expect(await used(action, input)).toEqual(await fresh(action, input));
    expect(await used('Scan', {})).toEqual(await fresh('Scan', {}));
  });
  await fc.assert(property, { seed: 1, numRuns: 900, endOnFailure: true });
});
