// These samples hold what release 1.1.0 added to format 1. Never edit them: later code must go on reading them.
// Those of sagas and external events are read in test/saga/commits.test.ts and test/scenarios/external.test.ts.
import { DynamoDB } from '@aws-sdk/client-dynamodb';
import { SQS } from '@aws-sdk/client-sqs';
import { expect, it, vi } from 'vitest';
import { dayInKey, decodeLines } from '../../lib/archive/format.js';
import { createSystem } from '../../lib/base/time.js';
import { DEFAULTS } from '../../lib/deployment/settings.js';
import { isErased } from '../../lib/events/erased.js';
import { createInboxMonitor } from '../../lib/monitor/monitor.js';
import { createOperator } from '../../lib/operator/index.js';
import { createTimerHandler, Timers } from '../../lib/relay/timers.js';
import { createDynamoLink } from '../../lib/store/dynamo/table.js';
import { draftRecord } from '../../lib/store/inbox/subscriptions.js';
import { createEventBridgeLink, createEventBridgePublisher } from '../../lib/transport/eventbridge.js';
import { createSqsLink } from '../../lib/transport/queue.js';
import { subscriptions } from '../support/contracts.js';
import { lambdaContext, localConsumer, versionOf } from '../support/deliveries.js';
import { DAY, SWEEPER, useFixture } from '../support/fixture.js';
import first from './format-1.json' with { type: 'json' };
import archive from './format-1-archive.json' with { type: 'json' };
import history from './format-1-history.json' with { type: 'json' };
import timers from './format-1-timers.json' with { type: 'json' };
import waiting from './format-1-waiting.json' with { type: 'json' };

const t = useFixture({ consumers: ['first'] });
const clock = { now: () => first.writtenAt + 2 * DAY };
const system = createSystem(clock);
const consumer = (name, handle) =>
  localConsumer(
    { ...t, queueUrl: () => t.queueUrl('first') },
    subscriptions[name],
    { 'thing.changed': handle },
    { clock },
  );

async function store(table, items) {
  for (const Item of items) await new DynamoDB(t.aws.clientConfig).putItem({ TableName: t.tables[table], Item });
}

function links() {
  const { clientConfig } = t.aws;
  return { dynamo: createDynamoLink({ clientConfig }, system), sqs: createSqsLink({ clientConfig }, system) };
}

it('sends a waiting event as its message, whose deliveries count on', async () => {
  await store('inbox', waiting.inbox);
  const { QueueUrl } = await new SQS(t.aws.clientConfig).createQueue({ QueueName: 'unpolled' });
  const { dynamo, sqs } = links();
  const monitor = createInboxMonitor({ dynamo, sqs: () => sqs, lambda: vi.fn(), logger: console }, vi.fn());
  await monitor({ subscription: 'plain', inboxTableName: t.tables.inbox, queueUrl: QueueUrl }, lambdaContext(50_000));
  expect(t.calls('SendMessageBatch').map(({ input }) => JSON.parse(input.Entries[0].MessageBody))).toEqual([
    { ...JSON.parse(waiting.message), 'outbox-resent': true },
  ]);

  const seen = [];
  await consumer('plain', ({ metadata }, { attempt }) => seen.push({ metadata, attempt })).deliver(waiting.message);
  expect(seen).toEqual([{ metadata: { tenant: 't7' }, attempt: 2 }]);
});

it('keeps the mark on history, whether queued or held, and passes over an erased event', async () => {
  await store('inbox', history.inbox);
  const seen = [];
  const handle = ({ eventId }, { backfill }) => seen.push(`${eventId} ${backfill}`);
  await consumer('plain', handle).deliver(archive.backfillMessage);
  await consumer('first', handle).deliver(versionOf(t, 'a', 1));
  expect(seen).toEqual(['archived true', 'a-1 false', 'history true']);
  expect(await t.get('inbox', 'cursor#first#test.things#thing#a')).toMatchObject({ version: 3 });
});

it("reads a subscription's birth, and its backfill's progress", async () => {
  await store('inbox', history.inbox.slice(0, 2));
  const inbox = { name: t.tables.inbox, subscription: 'first', link: links().dynamo, deadline: { at: Infinity } };
  const deployed = { routing: { types: {} }, markerRetentionSeconds: 9_000_000, queue: { url: 'q', createdAt: 1 } };
  expect(await draftRecord(inbox, deployed)).toMatchObject({
    bornAt: 1_798_189_200_000,
    usedBefore: false,
    retentions: [{ seconds: 3_888_000 }, { seconds: 9_000_000 }],
  });
  const { outputs, clientConfig } = t.aws;
  expect(await createOperator({ outputs, clientConfig, clock }).backfills()).toMatchObject([
    { state: 'stopped', actor: 'ada', sent: 250, source: 'archive', objectsRead: 1, objects: 4, day: '2026-09-02' },
  ]);
});

it("reads an archive's object", () => {
  expect(dayInKey({ prefix: '' }, archive.key)).toBe('2026-12-25');
  const events = Array.from(decodeLines(Buffer.from(archive.base64, 'base64')), ({ event }) => event);
  expect(events.map(({ envelope, publishedAt }) => [envelope.eventId, isErased(envelope), publishedAt])).toEqual([
    ['archived', false, first.writtenAt + 50],
    ['gone', true, first.writtenAt + 50],
  ]);
});

it("publishes the event that a timer's message names", async () => {
  t.aws.faults.stopSchedule(SWEEPER);
  await store('outbox', timers.outbox);
  const { dynamo, sqs } = links();
  const settings = { ...DEFAULTS, tableName: t.tables.outbox, busArn: t.aws.resource('Test/Outbox/Bus').arn };
  const bus = createEventBridgeLink({ clientConfig: t.aws.clientConfig }, system);
  const handler = createTimerHandler({
    settings,
    dynamo,
    publisher: createEventBridgePublisher(bus, settings.busArn),
    timers: new Timers(sqs, 'unused', console),
    logger: console,
    emitMetrics: vi.fn(),
  });
  await handler({ Records: [{ body: timers.message, messageId: 'm' }] }, lambdaContext());
  expect(t.published()).toEqual([JSON.parse(timers.outbox[0].envelope.S)]);
});
