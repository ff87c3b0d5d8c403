import { aws_dynamodb as dynamodb } from 'aws-cdk-lib';
import { describe, expect, test } from 'vitest';
import { createDynamoEngine } from '../../lib/local/dynamodb/engine.js';
import { addTable, HOUR, key, MINUTE, put, rejection, start } from './support.js';

const { STRING, NUMBER } = dynamodb.AttributeType;
const absent = { ConditionExpression: 'attribute_not_exists(pk)' };
const increment = (pk) => ({
  TableName: 'Table',
  Key: key(pk),
  UpdateExpression: 'ADD n :one',
  ExpressionAttributeValues: { ':one': { N: '1' } },
});

async function startTable() {
  const local = await start((stack) =>
    addTable(stack, 'Table', { timeToLiveAttribute: 'expiresAt' }).addGlobalSecondaryIndex({
      indexName: 'open',
      partitionKey: { name: 'shard', type: STRING },
      sortKey: { name: 'dueAt', type: NUMBER },
      projectionType: dynamodb.ProjectionType.INCLUDE,
      nonKeyAttributes: ['note'],
    }),
  );
  const get = async (pk) => (await local.ddb.getItem({ TableName: 'Table', Key: key(pk) })).Item;
  return { ...local, get };
}

describe('transactions', () => {
  test('a cancelled one writes nothing and gives its reasons by position', async () => {
    const { ddb, get } = await startTable();
    await ddb.putItem(put('old', { n: { S: 'text' } }));
    await ddb.putItem(put('taken'));
    const error = await rejection(
      ddb.transactWriteItems({
        TransactItems: [
          { Put: put('new') },
          { Put: { ...put('taken'), ...absent, ReturnValuesOnConditionCheckFailure: 'ALL_OLD' } },
          { Update: increment('old') },
          { ConditionCheck: { TableName: 'Table', Key: key('none'), ConditionExpression: 'attribute_exists(pk)' } },
        ],
      }),
    );
    expect(error.name).toBe('TransactionCanceledException');
    expect(error.CancellationReasons.map(({ Code, Item }) => [Code, Item])).toEqual([
      ['None', undefined],
      ['ConditionalCheckFailed', key('taken')],
      ['ValidationError', undefined],
      ['ConditionalCheckFailed', undefined],
    ]);
    expect(await get('new')).toBeUndefined();
  });

  test('a ConditionCheck leaves its item, and a Delete removes its own', async () => {
    const { ddb } = await startTable();
    await Promise.all([ddb.putItem(put('a')), ddb.putItem(put('b'))]);
    const check = { TableName: 'Table', Key: key('a'), ConditionExpression: 'attribute_exists(pk)' };
    await ddb.transactWriteItems({
      TransactItems: [{ ConditionCheck: check }, { Delete: { ...check, Key: key('b') } }],
    });
    const TransactItems = ['a', 'b'].map((pk) => ({ Get: { TableName: 'Table', Key: key(pk) } }));
    expect((await ddb.transactGetItems({ TransactItems })).Responses).toEqual([{ Item: key('a') }, {}]);
  });

  test('the limits hold on both sides', async () => {
    const { ddb } = await startTable();
    const puts = (count, more = {}) => ({
      TransactItems: Array.from({ length: count }, (_, index) => ({ Put: put(`k${index}`, more) })),
    });
    const big = { text: { S: 'x'.repeat(400_000) } };
    await ddb.transactWriteItems(puts(100));
    await ddb.transactWriteItems(puts(10, big));
    await expect(ddb.transactWriteItems(puts(101))).rejects.toThrow(/less than or equal to 100/);
    await expect(ddb.transactWriteItems(puts(11, big))).rejects.toThrow(/4 MB/);
    const twice = { TransactItems: [{ Put: put('a') }, { Update: increment('a') }] };
    await expect(ddb.transactWriteItems(twice)).rejects.toThrow(/multiple operations on one item/);
  });

  test('a request token lasts ten minutes, and only for a transaction that committed', async () => {
    const { aws, ddb, get } = await startTable();
    const request = { ClientRequestToken: 'token', TransactItems: [{ Update: increment('a') }] };
    const doomed = [{ Update: { ...increment('a'), ConditionExpression: 'attribute_exists(pk)' } }];
    await expect(ddb.transactWriteItems({ ...request, TransactItems: doomed })).rejects.toThrow(/cancelled/);
    await ddb.transactWriteItems(request);
    await aws.advanceTime(9 * MINUTE);
    await ddb.transactWriteItems(request);
    expect((await get('a')).n.N).toBe('1');
    const other = await rejection(ddb.transactWriteItems({ ...request, TransactItems: [{ Update: increment('b') }] }));
    expect(other.name).toBe('IdempotentParameterMismatchException');
    await aws.advanceTime(MINUTE);
    await ddb.transactWriteItems(request);
    expect((await get('a')).n.N).toBe('2');
  });

  test('concurrent ones lose no update', async () => {
    const { ddb, get } = await startTable();
    const attempts = Array.from({ length: 200 }, (_, index) =>
      ddb.transactWriteItems({
        TransactItems: [{ Update: increment('total') }, { Put: { ...put(`k${index % 100}`), ...absent } }],
      }),
    );
    await Promise.allSettled(attempts);
    expect((await get('total')).n.N).toBe('100');
  });
});

test('a failed condition returns the old item only on request', async () => {
  const { ddb } = await startTable();
  await ddb.putItem(put('a'));
  const asked = await rejection(
    ddb.putItem({ ...put('a'), ...absent, ReturnValuesOnConditionCheckFailure: 'ALL_OLD' }),
  );
  expect([asked.name, asked.Item]).toEqual(['ConditionalCheckFailedException', key('a')]);
  expect((await rejection(ddb.putItem({ ...put('a'), ...absent }))).Item).toBeUndefined();
});

test('sizes count UTF-8 bytes', async () => {
  const { ddb } = await startTable();
  const sized = (euros, tail) => put('a', { t: { S: '€'.repeat(euros) + tail } });
  await ddb.putItem(sized(136_532, ''));
  await expect(ddb.putItem(sized(136_532, 'x'))).rejects.toThrow(/Item size has exceeded/);
  await expect(ddb.putItem(put('€'.repeat(683)))).rejects.toThrow(/2049 bytes/);
  await expect(ddb.putItem(put('a', { shard: { S: '' } }))).rejects.toThrow(/key shard has 0 bytes/);
});

test('capacity counts index writes, and doubles for a transaction', async () => {
  const { aws, ddb } = await startTable();
  const open = (dueAt) => put('a', { shard: { S: 's' }, dueAt: { N: dueAt }, text: { S: 'x'.repeat(4500) } });
  await ddb.putItem(open('1'));
  await ddb.putItem(open('1'));
  await ddb.putItem(open('2'));
  await ddb.transactWriteItems({ TransactItems: [{ Put: open('3') }] });
  await rejection(ddb.putItem({ ...open('3'), ...absent }));
  await ddb.getItem({ TableName: 'Table', Key: key('a'), ConsistentRead: true });
  const { ConsumedCapacity } = await ddb.scan({ TableName: 'Table', ReturnConsumedCapacity: 'TOTAL' });
  expect(aws.calls.map(({ writeUnits, readUnits, scanned }) => [writeUnits, readUnits, scanned])).toEqual([
    [6, 0, 0],
    [5, 0, 0],
    [7, 0, 0],
    [12, 0, 0],
    [5, 0, 0],
    [0, 2, 0],
    [0, 1, 1],
  ]);
  expect(ConsumedCapacity).toEqual({ TableName: 'Table', CapacityUnits: 1 });
});

test('batches, segments and pages each cover every item once', async () => {
  const { ddb } = await startTable();
  const names = Array.from({ length: 25 }, (_, index) => `k${index}`).sort();
  const more = { shard: { S: 's' }, dueAt: { N: '1' }, text: { S: 'x'.repeat(100_000) } };
  await ddb.batchWriteItem({
    RequestItems: { Table: names.map((pk) => ({ PutRequest: { Item: put(pk, more).Item } })) },
  });
  const pages = async (method, input) => {
    const found = [];
    let ExclusiveStartKey: Record<string, { S: string }> | undefined;
    do {
      const page = await ddb[method]({ TableName: 'Table', ...input, ExclusiveStartKey });
      found.push(page.Items.map(({ pk }) => pk.S));
      ExclusiveStartKey = page.LastEvaluatedKey;
    } while (ExclusiveStartKey);
    return found;
  };
  const query = {
    IndexName: 'open',
    Limit: 4,
    KeyConditionExpression: '#s = :s AND dueAt <= :t',
    ExpressionAttributeNames: { '#s': 'shard' },
    ExpressionAttributeValues: { ':s': { S: 's' }, ':t': { N: '1' } },
  };
  const segments = await Promise.all(
    [0, 1, 2].map((Segment) => pages('scan', { Segment, TotalSegments: 3, Limit: 2 })),
  );
  expect(segments.flat(2).sort()).toEqual(names);
  expect((await pages('scan', {})).map((page) => page.length)).toEqual([11, 11, 3]);
  expect((await pages('scan', { IndexName: 'open', Limit: 3 })).flat().sort()).toEqual(names);
  const forward = (await pages('query', query)).flat();
  expect(forward.toSorted()).toEqual(names);
  expect((await pages('query', { ...query, ScanIndexForward: false })).flat()).toEqual(forward.toReversed());
  const { Responses } = await ddb.batchGetItem({ RequestItems: { Table: { Keys: [...names, 'none'].map(key) } } });
  expect(Responses.Table.map(({ pk }) => pk.S).sort()).toEqual(names);
});

test('TTL removes an item once its time has passed', async () => {
  const { aws, ddb } = await startTable();
  const seconds = String(Math.floor((aws.now() + HOUR) / 1000));
  await ddb.putItem(put('due', { expiresAt: { N: seconds } }));
  await ddb.putItem(put('text', { expiresAt: { S: seconds } }));
  await aws.advanceTime(HOUR - MINUTE);
  expect((await ddb.scan({ TableName: 'Table' })).Count).toBe(2);
  await aws.advanceTime(MINUTE);
  expect((await ddb.scan({ TableName: 'Table' })).Items.map(({ pk }) => pk.S)).toEqual(['text']);
  expect((await ddb.describeTimeToLive({ TableName: 'Table' })).TimeToLiveDescription.AttributeName).toBe('expiresAt');
});

test('a TableV2 runs, and answers to its ARN', async () => {
  const { aws, ddb } = await start((stack) => {
    const partitionKey = { name: 'pk', type: STRING };
    new dynamodb.TableV2(stack, 'Table', { partitionKey, dynamoStream: dynamodb.StreamViewType.KEYS_ONLY });
  });
  const { arn, name } = aws.resource('S/Table');
  await ddb.putItem({ TableName: arn, Item: key('a') });
  expect((await ddb.describeTable({ TableName: name })).Table).toMatchObject({
    TableArn: arn,
    ItemCount: 1,
    LatestStreamArn: expect.stringContaining(`${arn}/stream/`),
  });
  await expect(ddb.executeStatement({ Statement: 'x' })).rejects.toThrow('does not support DynamoDB ExecuteStatement');
});

describe('the engine alone', () => {
  async function engineWithTable() {
    const engine = createDynamoEngine({ now: () => 5000 });
    await engine.call('CreateTable', {
      TableName: 'Table',
      BillingMode: 'PAY_PER_REQUEST',
      AttributeDefinitions: ['pk', 'kind'].map((AttributeName) => ({ AttributeName, AttributeType: 'S' })),
      KeySchema: [{ AttributeName: 'pk', KeyType: 'HASH' }],
      GlobalSecondaryIndexes: [
        {
          IndexName: 'kind',
          KeySchema: [{ AttributeName: 'kind', KeyType: 'HASH' }],
          Projection: { ProjectionType: 'KEYS_ONLY' },
        },
      ],
    });
    return engine;
  }

  test('reports committed changes only, and expires items only when told', async () => {
    const engine = await engineWithTable();
    await engine.call('UpdateTimeToLive', {
      TableName: 'Table',
      TimeToLiveSpecification: { Enabled: true, AttributeName: 'n' },
    });
    const changes = [];
    engine.onChange(({ oldItem, newItem, expired }) => changes.push([oldItem?.n.N, newItem?.n.N, expired]));
    await engine.call('UpdateItem', increment('a'));
    await engine.call('PutItem', put('a', { n: { N: '1' } }));
    await engine.call('DeleteItem', { TableName: 'Table', Key: key('none') });
    await rejection(
      engine.call('TransactWriteItems', {
        TransactItems: [{ Update: increment('b') }, { Put: { ...put('a'), ...absent } }],
      }),
    );
    await engine.call('UpdateItem', increment('a'));
    expect([engine.expireItems(() => false), engine.expireItems()]).toEqual([0, 1]);
    expect(changes).toEqual([
      [undefined, '1', false],
      ['1', '2', false],
      ['2', undefined, true],
    ]);
  });

  test('a repeated expression uses and checks the values of each request', async () => {
    const engine = await engineWithTable();
    const update = (value) =>
      engine.call('UpdateItem', {
        ...increment('a'),
        UpdateExpression: 'SET n = if_not_exists(n, :v) + :v',
        ConditionExpression: 'attribute_not_exists(n) OR (n < :v)',
        ExpressionAttributeValues: { ':v': value },
        ReturnValues: 'ALL_NEW',
      });
    expect((await update({ N: '1' })).Attributes.n.N).toBe('2');
    expect((await update({ N: '5.0' })).Attributes.n.N).toBe('7');
    await expect(update({ N: '7' })).rejects.toThrow('The conditional request failed');
    await expect(update({ N: 'seven' })).rejects.toThrow('cannot be converted to a numeric value');
    await expect(update({ S: '8' })).rejects.toThrow('Incorrect operand type');
  });

  test('shares no object with its caller', async () => {
    const engine = await engineWithTable();
    const input = put('a', { list: { L: [{ S: 'x' }] } });
    const read = async () => (await engine.call('GetItem', { TableName: 'Table', Key: key('a') })).Item;
    await engine.call('PutItem', input);
    input.Item.list.L.pop();
    (await read()).list.L.pop();
    expect((await read()).list.L).toEqual([{ S: 'x' }]);
  });

  // With this many items, some pairs share the 24-bit hash by which dynalite alone would tell them apart.
  test('keeps every one of 20,000 items that share an index key', async () => {
    const engine = await engineWithTable();
    for (let index = 0; index < 20_000; index++) await engine.call('PutItem', put(`k${index}`, { kind: { S: 'x' } }));
    expect((await engine.call('Scan', { TableName: 'Table', IndexName: 'kind', Select: 'COUNT' })).Count).toBe(20_000);
  });
});

test('the indexes in an update all mean the list as it was before', async () => {
  const { ddb } = await start(addTable);
  const list = (text) => ({ L: [...text].map((S) => ({ S })) });
  await ddb.putItem(put('a', { tags: { L: [...list('abc').L, list('xyz'), { S: 'e' }] } }));
  const { Attributes } = await ddb.updateItem({
    TableName: 'Table',
    Key: key('a'),
    UpdateExpression: 'REMOVE tags[0], tags[1], tags[3][0], tags[3][2] SET tags[4] = :v',
    ExpressionAttributeValues: { ':v': { S: 'E' } },
    ReturnValues: 'ALL_NEW',
  });
  expect(Attributes.tags).toEqual({ L: [{ S: 'c' }, list('y'), { S: 'E' }] });
});
