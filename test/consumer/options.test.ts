import { DynamoDBClient } from '@aws-sdk/client-dynamodb';
import { expect, it } from 'vitest';
import { createConsumer, createOutbox, defineSubscription } from '../../lib/index.js';
import { runHandler } from '../../lib/testing/index.js';
import { Changed, subscriptions } from '../support/contracts.js';

const consumer = (options) => createConsumer(subscriptions.plain, { 'thing.changed': () => {} }, options);
const refusal = (code, name) => expect.objectContaining({ code, message: expect.stringContaining(name) });

const WRONG_CLIENTS = [
  ['client', { region: 'eu-west-1' }],
  ['s3Client', 'S3'],
  ['clientConfig', 'eu-west-1'],
  ['clientConfig', new DynamoDBClient({ region: 'eu-west-1' })],
  ['clock', Date.now],
  ['clock', { now: 0 }],
  ['requestTimeoutMs', '3000'],
];

it.each([
  ...WRONG_CLIENTS,
  ['inboxTableName', { tableName: 'inbox' }],
  ['queueUrl', 'arn:aws:sqs:eu-west-1:000000000000:queue'],
  ['sqsClient', {}],
  ['outbox', 'outbox'],
  ['outbox', { table: 'outbox' }],
  ['logger', console.log],
  ['logger', { error() {} }],
  ['onError', true],
  ['concurrency', '10'],
  ['maxHops', null],
])('createConsumer refuses a wrong %s (%#)', (name, value) => {
  expect(() => consumer({ [name]: value })).toThrow(refusal('INVALID_CONFIG', name));
});

it.each([...WRONG_CLIENTS, ['tableName', 1], ['name', {}], ['payloadBucket', {}], ['trace', true], ['logger', {}]])(
  'createOutbox refuses a wrong %s (%#), also as the outbox of a consumer',
  (name, value) => {
    expect(() => createOutbox({ [name]: value })).toThrow(refusal('INVALID_CONFIG', name));
    expect(() => consumer({ outbox: { [name]: value } })).toThrow(refusal('INVALID_CONFIG', name));
  },
);

it.each([
  ['attempt', 0],
  ['backfill', 'false'],
  ['artifacts', { 's3://a/b': { text: 'a' } }],
  ['unknownEffects', 'charge'],
  ['timedOutJobs', [{}]],
])('runHandler refuses a wrong %s', async (name, value) => {
  const run = runHandler(consumer({}), Changed.create({ id: 'a' }), { [name]: value });
  await expect(run).rejects.toEqual(refusal('INVALID_ARGUMENT', name));
});

it('takes an option that is undefined for one that is absent, and the console for a logger', () => {
  expect(consumer({ client: undefined, logger: console, outbox: createOutbox({ tableName: '' }) })).toBeTypeOf(
    'function',
  );
});

it('defineSubscription refuses snapshots that is no boolean', () => {
  const ordering = { aggregate: 'thing', mode: 'latest', snapshots: 'false' };
  expect(() => defineSubscription({ name: 'a', events: [Changed], ordering })).toThrow(
    /snapshots of a must be true or/,
  );
});
