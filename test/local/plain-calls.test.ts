import { DynamoDB } from '@aws-sdk/client-dynamodb';
import { expect, test } from 'vitest';
import { createDynamoEngine } from '../../lib/local/dynamodb/engine.js';
import { shortenPlainCalls } from '../../lib/local/lambda/plain-calls.js';
import { key, put } from '../support/requests.js';

const TableName = 'Table';
const query = (S) => ({ TableName, KeyConditionExpression: 'pk = :pk', ExpressionAttributeValues: { ':pk': { S } } });
const CALLS = [
  ['putItem', put('a', { list: { L: [{ NULL: true }, { N: '1.5' }, { SS: ['é'] }] } })],
  ['putItem', put('binary', { bytes: { B: new Uint8Array([0, 255]) } })],
  [
    'putItem',
    { ...put('a'), ConditionExpression: 'attribute_not_exists(pk)', ReturnValuesOnConditionCheckFailure: 'ALL_OLD' },
  ],
  [
    'updateItem',
    {
      TableName,
      Key: key('b'),
      UpdateExpression: 'ADD n :n',
      ExpressionAttributeValues: { ':n': { N: '1' } },
      ReturnValues: 'ALL_NEW',
    },
  ],
  ['getItem', { TableName, Key: key('a'), ConsistentRead: undefined, ProjectionExpression: null }],
  ['getItem', { TableName, Key: key('binary') }],
  ['getItem', { TableName: 'Missing', Key: key('a') }],
  ['batchGetItem', { RequestItems: { Table: { Keys: [key('a'), key('b')] } } }],
  ['query', query('a')],
  ['query', query('none')],
];

async function transcript(shortened) {
  const engine = createDynamoEngine({ now: () => 0 });
  const schema = { KeySchema: [{ AttributeName: 'pk', KeyType: 'HASH' }], BillingMode: 'PAY_PER_REQUEST' };
  engine.defineTable({ TableName, ...schema, AttributeDefinitions: [{ AttributeName: 'pk', AttributeType: 'S' }] })();
  const seen = { requests: [], results: [], written: 0 };
  const handle = async ({ method, headers, body }) => {
    if (method) seen.written++;
    const request = [
      headers['x-amz-target'].split('.')[1],
      JSON.parse(typeof body === 'string' ? body : new TextDecoder().decode(body)),
    ];
    seen.requests.push(structuredClone(request));
    const [statusCode, output] = await engine.call(...request).then(
      (answer) => [200, answer],
      ({ name, message, fields }) => [400, { __type: name, message, ...fields }],
    );
    return { response: { statusCode, headers: {}, body: Buffer.from(JSON.stringify(output)) } };
  };
  const credentials = { accessKeyId: 'local', secretAccessKey: 'local' };
  const client = new DynamoDB({
    region: 'us-east-1',
    endpoint: 'http://127.0.0.1',
    credentials,
    requestHandler: { handle },
  });
  if (shortened) shortenPlainCalls(client.middlewareStack, handle);
  for (const [method, input] of CALLS) {
    const { $metadata, ...result } = await client[method](input).catch(({ name, Item }) => ({ name, Item }));
    seen.results.push(result);
  }
  return seen;
}

test("a shortened client sends each request once, and gives the SDK's own results and errors", async () => {
  const [sdk, shortened] = [await transcript(false), await transcript(true)];
  expect(sdk.results[2]).toMatchObject({ name: 'ConditionalCheckFailedException', Item: key('a') });
  // Only the requests with a binary value or a null are left to the SDK.
  expect(shortened).toEqual({ ...sdk, written: 2 });
});
