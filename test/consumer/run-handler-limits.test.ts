// What a deployed consumer fails for good, a test must not pass. Each case runs both ways.
import { DynamoDBClient } from '@aws-sdk/client-dynamodb';
import { DynamoDBDocumentClient } from '@aws-sdk/lib-dynamodb';
import { expect, it } from 'vitest';
import * as z from 'zod';
import { createConsumer, createSaga, defineSaga } from '../../lib/index.js';
import { runHandler, runSaga } from '../../lib/testing/index.js';
import { Changed, subscriptions } from '../support/contracts.js';
import { localConsumer, unique, versionOf } from '../support/deliveries.js';
import { useFixture } from '../support/fixture.js';

const t = useFixture();

const put = (fields = {}, pk = unique()) => ({ Put: { TableName: t.tables.domain, Item: { pk, ...fields } } });
const puts = (count, fields = {}) => Array.from({ length: count }, () => put(fields));
const update = (UpdateExpression, ExpressionAttributeValues, pk = unique()) => ({
  Update: { TableName: t.tables.domain, Key: { pk }, UpdateExpression, ExpressionAttributeValues },
});
const writing = (make) => (_event, tx) => tx.write(...make());
const declined = { run: () => Promise.reject(new Error('no')), isDefiniteFailure: () => true };

/** How the handler ends under `runHandler`, and how when it is deployed. */
async function bothWays(handle, { kind = 'plain', ...options } = {}) {
  const subscription = { ...subscriptions[kind], name: `s${unique()}` };
  const handlers = { 'thing.changed': handle };
  const event = versionOf(t, unique(), 1);
  const tested = await runHandler(createConsumer(subscription, handlers, options), event).then(
    () => 'applied',
    ({ code }) => code,
  );
  const { deliver, stored } = localConsumer(t, subscription, handlers, options);
  await deliver(event);
  const { outcome, lastError } = await stored(event);
  return [tested, outcome ?? lastError.category];
}

it.each([
  ['undefined in a map', () => [put({ address: { line2: undefined } })], 'INVALID_WRITE'],
  [
    'a class instance',
    () => [
      put({
        total: new (class Money {
          minor = 1;
        })(),
      }),
    ],
    'INVALID_WRITE',
  ],
  ['an imprecise number', () => [put({ id: 2 ** 60 })], 'INVALID_WRITE'],
  ['an empty set', () => [put({ tags: new Set() })], 'INVALID_WRITE'],
  ['a put and an update of one item', () => [put({}, 'a'), update('SET n = :n', { ':n': 1 }, 'a')], 'INVALID_WRITE'],
  ['the same put twice', () => [put({}, 'a'), put({}, 'a')], 'INVALID_WRITE'],
  ['a reserved word', () => [update('SET status = :s', { ':s': 'paid' })], 'INVALID_WRITE'],
  ['a value that is not used', () => [update('SET n = :n', { ':n': 1, ':m': 2 })], 'INVALID_WRITE'],
  ['a value that is not given', () => [update('SET n = :n')], 'INVALID_WRITE'],
  ['bad syntax', () => [update('SET n :n', { ':n': 1 })], 'INVALID_WRITE'],
  ['more than 4 MB', () => puts(11, { text: 'x'.repeat(390_000) }), 'LIMIT_EXCEEDED'],
  ['bytes, and as many writes as fit', () => [...puts(98), put({ bytes: Buffer.from([255]) })], 'applied'],
])('agrees with a deployed consumer on %s', async (_name, make, expected) => {
  expect(await bothWays(writing(make))).toEqual([expected, expected]);
});

it("marshals as the consumer's own client does", async () => {
  const marshallOptions = { removeUndefinedValues: true };
  const client = DynamoDBDocumentClient.from(new DynamoDBClient(t.aws.clientConfig), { marshallOptions });
  const handle = writing(() => [put({ address: { line2: undefined } })]);
  expect(await bothWays(handle, { client })).toEqual(['applied', 'applied']);
});

it('counts the actions of a cursor, and of an effect that failed definitely', async () => {
  const refused = ['LIMIT_EXCEEDED', 'LIMIT_EXCEEDED'];
  const handle = writing(() => puts(99));
  expect(await bothWays(handle, { kind: 'first' })).toEqual(refused);
  expect(await bothWays((event, tx) => tx.effect('charge', declined).catch(() => handle(event, tx)))).toEqual(refused);
});

it("counts a saga's own item", async () => {
  const definition = defineSaga({ name: 'limits', state: z.object({}), startedBy: [Changed], key: () => 'a' });
  const run = (count) => {
    const on = { 'thing.changed': writing(() => puts(count)) };
    return runSaga(createSaga(definition, { initial: () => ({}), on }), [Changed.create({ id: 'a' })]);
  };
  expect((await run(98)).writes).toHaveLength(98);
  await expect(run(99)).rejects.toMatchObject({ code: 'LIMIT_EXCEEDED' });
});

it('names the write that DynamoDB would refuse', async () => {
  const handle = writing(() => [put(), update('SET status = :s', { ':s': 'paid' })]);
  const run = runHandler(createConsumer(subscriptions.plain, { 'thing.changed': handle }), Changed.create({ id: 'a' }));
  await expect(run).rejects.toThrow(/^writes\[1\].*reserved keyword: status/);
});
