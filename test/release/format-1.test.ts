// format-1.json holds what the first release stored. Never edit it: later code must go on reading it.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { DynamoDBClient, PutItemCommand, UpdateTimeToLiveCommand } from '@aws-sdk/client-dynamodb';
import { LambdaClient, ListEventSourceMappingsCommand, UpdateEventSourceMappingCommand } from '@aws-sdk/client-lambda';
import { beforeAll, expect, it, vi } from 'vitest';
import { createSystem } from '../../lib/base/time.js';
import { DEFAULTS } from '../../lib/deployment/settings.js';
import { createSweeper } from '../../lib/relay/sweeper.js';
import { createDynamoLink } from '../../lib/store/dynamo/table.js';
import { createEventBridgeLink, createEventBridgePublisher } from '../../lib/transport/eventbridge.js';
import { Changed, subscriptions } from '../support/contracts.js';
import { lambdaContext, localConsumer, versionOf } from '../support/deliveries.js';
import { HOUR, SWEEPER, useFixture } from '../support/fixture.js';
import samples from './format-1.json' with { type: 'json' };

const t = useFixture();
const clock = { now: () => samples.writtenAt + 2 * HOUR };
const envelopeIn = (table, pkEnd) => JSON.parse(samples[table].find((item) => item.pk.S.endsWith(pkEnd)).envelope.S);
const consumer = (name, handle) => localConsumer(t, subscriptions[name], { 'thing.changed': handle }, { clock });

beforeAll(async () => {
  const client = new DynamoDBClient(t.aws.clientConfig);
  t.aws.faults.stopSchedule(SWEEPER);
  // Through the API, since the fixture ends every fault after each test.
  const lambda = new LambdaClient(t.aws.clientConfig);
  for (const { UUID } of (await lambda.send(new ListEventSourceMappingsCommand({}))).EventSourceMappings) {
    await lambda.send(new UpdateEventSourceMappingCommand({ UUID, Enabled: false }));
  }
  for (const table of ['outbox', 'inbox']) {
    const TableName = t.tables[table];
    await client.send(
      new UpdateTimeToLiveCommand({
        TableName,
        TimeToLiveSpecification: { AttributeName: 'expiresAt', Enabled: false },
      }),
    );
    for (const Item of samples[table]) await client.send(new PutItemCommand({ TableName, Item }));
  }
});

// A new kind of item needs a sample in a fixture of its own, such as format-1-sagas.json, with the same two lists.
it('has a sample of every kind of item that the store writes', () => {
  const read = (folder, pattern) =>
    readdirSync(folder, { recursive: true })
      .filter((name) => pattern.test(name))
      .map((name) => readFileSync(join(folder, name), 'utf8'));
  const written = read('lib/store', /\.ts$/).flatMap((code) => code.match(/(?<=toItem\(\s*'|\bkind: ')[\w-]+/g) ?? []);
  const sampled = read('test/release', /^format-.*\.json$/)
    .map((text) => JSON.parse(text))
    .flatMap(({ outbox = [], inbox = [] }) => [...outbox, ...inbox].map((item) => item.kind.S));
  expect(sampled).toEqual(expect.arrayContaining(written));
});

it('publishes the pending and the scheduled event as they were stored, and no other', async () => {
  const { clientConfig } = t.aws;
  const system = createSystem(clock);
  const settings = { ...DEFAULTS, tableName: t.tables.outbox, busArn: t.aws.resource('Test/Outbox/Bus').arn };
  const publisher = createEventBridgePublisher(createEventBridgeLink({ clientConfig }, system), settings.busArn);
  const emitMetrics = vi.fn();
  await createSweeper({
    settings,
    publisher,
    dynamo: createDynamoLink({ clientConfig }, system),
    logger: console,
    emitMetrics,
  })({}, lambdaContext());
  expect(t.published().sort((a, b) => a.eventId.localeCompare(b.eventId))).toEqual([
    envelopeIn('outbox', '#pending'),
    envelopeIn('outbox', '#scheduled'),
  ]);
  expect(emitMetrics.mock.lastCall[1]).toMatchObject({ PendingEvents: 0, ScheduledEvents: 0, ParkedEvents: 1 });
});

it('replays both kinds of receipt, and continues from a head', async () => {
  const aggregate = { type: 'thing', id: 'a#1', version: 7 };
  const events = [Changed.create({ id: 'pending' }, { eventId: 'pending', aggregate })];
  expect(await t.writer().commit({ idempotencyKey: ['tenant', 'key#1'], events })).toMatchObject({
    duplicate: true,
    eventIds: ['pending'],
    versions: [7],
    result: { ok: true },
  });
  expect((await t.writer().commit({ idempotencyKey: 'by-request', request: { a: 'é', b: [1] } })).duplicate).toBe(true);
  expect(
    (await t.commit(Changed.create({ id: 'a' }, { aggregate: { ...aggregate, version: 'next' } }))).versions,
  ).toEqual([8]);
});

it('reads queued messages, and drops a duplicate by its marker', async () => {
  const handle = vi.fn();
  const { deliver, logs } = consumer('plain', handle);
  expect(await deliver(samples.messages)).toEqual([]);
  expect(handle.mock.calls[0][0]).toEqual(envelopeIn('outbox', '#published'));
  await deliver({ ...envelopeIn('inbox', '#charged'), eventId: 'applied' });
  expect(logs.map((line) => line.outcome)).toEqual(['applied', 'applied', 'duplicate']);
});

it("applies a failure's envelope with its effect's stored result, and repeats no unknown effect", async () => {
  const run = vi.fn();
  const results = [];
  const { deliver } = consumer('plain', async (_event, tx) => results.push(await tx.effect('charge', { run })));
  expect(await deliver([envelopeIn('inbox', '#charged'), envelopeIn('inbox', '#unknown')])).toEqual([1]);
  expect([results, run.mock.calls]).toEqual([['ch_1'], []]);
});

it('goes on from a cursor to what is held, and starts an aggregate that was waiting', async () => {
  const versions = [];
  const handle = (event) => versions.push(event.aggregate.version);
  await consumer('first', handle).deliver(versionOf(t, 'a#1', 2));
  await consumer('any', handle).deliver(envelopeIn('inbox', '#b#49'));
  expect(versions).toEqual([2, 3, 50]);
});
