import { join } from 'node:path';
import { EventBridgeClient, PutEventsCommand } from '@aws-sdk/client-eventbridge';
import { PutObjectCommand, S3Client } from '@aws-sdk/client-s3';
import { App, Duration, Stack } from 'aws-cdk-lib';
import { AttributeType, Table } from 'aws-cdk-lib/aws-dynamodb';
import { EventBus } from 'aws-cdk-lib/aws-events';
import { Code, Function as LambdaFunction, Runtime } from 'aws-cdk-lib/aws-lambda';
import { Bucket } from 'aws-cdk-lib/aws-s3';
import { afterEach, beforeAll, describe, expect, it, vi } from 'vitest';
import { Consumer, Inbox, Outbox } from '../../lib/cdk/index.js';
import { createConsumer, defineSubscription } from '../../lib/index.js';
import { createOperator } from '../../lib/operator/index.js';
import { runHandler } from '../../lib/testing/index.js';
import { cliOf } from '../cli/support.js';
import { collect, hurriedSqs } from '../operator/stack.js';
import sample from '../release/format-1-external.json' with { type: 'json' };
import { bundleInto } from '../support/bundles.js';
import { Changed } from '../support/contracts.js';
import { objectCreated, onBus, Paid, paymentSucceeded, Shipped, STRIPE_SOURCE } from '../support/external-events.js';
import { DAY, MINUTE, scratchFolder, startFixture } from '../support/fixture.js';
import { intake, intakeHandler, parcels } from './external-handlers.js';

function synth() {
  const outdir = bundleInto(scratchFolder(), { index: join(__dirname, 'external-handlers.ts') });
  const app = new App({ outdir: scratchFolder() });
  const stack = new Stack(app, 'Test');
  const outbox = new Outbox(stack, 'Outbox');
  const inbox = new Inbox(stack, 'Inbox');
  const domain = new Table(stack, 'Domain', { partitionKey: { name: 'pk', type: AttributeType.STRING } });
  const [photos] = ['Photos', 'Logs'].map((id) => new Bucket(stack, id, { eventBridgeEnabled: true }));
  const defaultBus = EventBus.fromEventBusName(stack, 'Default', 'default');
  const stripe = new EventBus(stack, 'Stripe', { eventSourceName: STRIPE_SOURCE });
  const handlerOf = (name) => {
    const handler = new LambdaFunction(stack, `${name}Handler`, {
      code: Code.fromAsset(outdir),
      handler: `index.${name}Handler`,
      runtime: Runtime.NODEJS_24_X,
      timeout: Duration.seconds(20),
      environment: { TABLE_NAME: domain.tableName },
    });
    domain.grantReadWriteData(handler);
    return handler;
  };
  new Consumer(stack, 'intake', {
    subscription: intake,
    bus: [defaultBus, stripe, outbox.bus],
    detailPatterns: { 'Object Created': { bucket: { name: [photos.bucketName] } } },
    handler: handlerOf('intake'),
    ...{ inbox, outbox, maxReceiveCount: 5 },
  });
  const other = new EventBus(stack, 'Other');
  new Consumer(stack, 'parcels', { subscription: parcels, bus: other, inbox, handler: handlerOf('parcels') });
  return app.synth().directory;
}

const t = {};
let operator = {};
let settings = {};
beforeAll(async () => {
  Object.assign(t, await startFixture(synth()));
  const { aws } = t;
  const clock = { now: aws.now, sleep: () => aws.settle() };
  settings = { outputs: aws.outputs, clientConfig: aws.clientConfig, clients: { sqs: hurriedSqs(aws) }, clock };
  operator = createOperator(settings);
  return () => aws.stop();
});
afterEach(() => t.aws.faults.clear());

const subscription = 'intake';
const reason = 'a test';
const set = (flag, id, on = true) => t.put('domain', { pk: `${flag}#${id}`, on });
const list = (kind) => collect(operator.list(kind, { subscription }));
const timesApplied = async (id) => (await t.seen('intake', id)).length;
async function settled(work) {
  const result = await work;
  await t.aws.settle();
  return result;
}
const fromStripe = (...ids) => settled(ids.map((id) => t.aws.emit(paymentSucceeded(id), 'Test/Stripe')));
function ship(detail, entry = {}) {
  const Entries = [{ Source: Shipped.source, DetailType: Shipped.type, Detail: JSON.stringify(detail), ...entry }];
  return settled(new EventBridgeClient(t.aws.clientConfig).send(new PutEventsCommand({ Entries })));
}

describe('a consumer on three buses', () => {
  it('applies each upload to its bucket once, beside the events of an outbox', async () => {
    const s3 = new S3Client({ ...t.aws.clientConfig, forcePathStyle: true });
    const upload = (bucket) =>
      settled(s3.send(new PutObjectCommand({ Bucket: t.aws.resource(bucket).name, Key: 'cat.png', Body: 'meow' })));
    await upload('Test/Photos');
    await upload('Test/Logs');
    await settled(t.aws.emit(t.aws.events.find((event) => event.source === 'aws.s3')));
    expect(await timesApplied('cat.png')).toBe(1);
    await upload('Test/Photos');
    await settled(t.commit(Changed.create({ id: 'own' })));
    expect([await timesApplied('cat.png'), await timesApplied('own')]).toEqual([2, 1]);
  });

  it('applies a Stripe event once, and hands its id and metadata on to what it emits', async () => {
    await fromStripe('evt_1', 'evt_1');
    await fromStripe('evt_1');
    expect(await t.seen('intake', 'evt_1')).toEqual(['evt_1']);
    expect(t.published('thing.echoed')).toMatchObject([{ causationId: 'evt_1', metadata: { tenant: 't7' } }]);
    expect((await operator.show('evt_1')).deliveries).toContainEqual(expect.objectContaining({ state: 'applied' }));
  });

  it('applies an event once when its producer loses the answer and sends it again', async () => {
    t.aws.faults.dropResponse({ action: 'PutEvents', where: (input) => input.Entries[0].Source === Shipped.source });
    await ship({ parcelId: 'retried' });
    const copies = t.aws.events.filter((event) => event.detail.parcelId === 'retried');
    expect(new Set(copies.map(({ id }) => id)).size).toBe(2);
    expect(await timesApplied('retried')).toBe(1);
  });

  it('keeps the identity of an event that waits in the inbox and is sent again', async () => {
    await set('busy', 'evt_busy');
    await fromStripe('evt_busy');
    expect(await t.depth('intake')).toBe(0);
    await set('busy', 'evt_busy', false);
    await t.aws.advanceTime(4 * MINUTE);
    expect(await timesApplied('evt_busy')).toBe(1);
    await fromStripe('evt_busy');
    expect(await timesApplied('evt_busy')).toBe(1);
  });

  it("refuses another producer's envelope that claims to be Stripe's", async () => {
    const forged = Paid.external.wrap(paymentSucceeded('evt_forged'));
    await ship(forged, { Source: Changed.source, DetailType: Changed.type });
    expect(await timesApplied('evt_forged')).toBe(0);
    const [{ messageId }] = await list('dead-letters');
    await operator.discard({ ids: [messageId], subscription, reason });
  });
});

describe('an operator', () => {
  it('finds a failed event and both of its dead letters by its id, and redrives it', async () => {
    await set('broken', 'evt_2');
    await fromStripe('evt_2', 'evt_2');
    const heading = { eventId: 'evt_2', source: Paid.source, eventType: Paid.type };
    expect(await list('failed')).toMatchObject([heading]);
    expect(await list('dead-letters')).toMatchObject([heading, heading]);
    expect((await operator.show('evt_2', { payload: true })).payload).toEqual(paymentSucceeded('evt_2').detail);
    const [arrival] = await t.items('inbox', 'arrival');
    expect(Object.keys(arrival).sort()).toEqual(Object.keys(sample.inbox[0]).sort());
    await set('broken', 'evt_2', false);
    expect(await settled(operator.redrive({ ids: ['evt_2'] }))).toMatchObject({ changed: 1, refused: 0 });
    expect([await timesApplied('evt_2'), await list('failed'), await list('dead-letters')]).toEqual([1, [], []]);
  });

  it('sends a failure on under the same identity, so that its dead letter is then a duplicate', async () => {
    await set('broken', 'p3');
    await ship({ parcelId: 'p3' });
    await set('broken', 'p3', false);
    await settled(operator.redrive({ all: true, subscription, from: 'failures' }));
    expect(await timesApplied('p3')).toBe(1);
    await settled(operator.retry({ all: true, subscription }));
    expect([await timesApplied('p3'), await list('dead-letters')]).toEqual([1, []]);
  });

  it('discards an event with its dead letter, for good', async () => {
    await set('broken', 'p4');
    await ship({ parcelId: 'p4' });
    expect(await operator.discard({ ids: ['p4'], reason })).toMatchObject({ changed: 1, refused: 0 });
    await set('broken', 'p4', false);
    await ship({ parcelId: 'p4' });
    expect([await timesApplied('p4'), await list('dead-letters')]).toEqual([0, []]);
  });

  it('resolves an unknown effect, which ends its event and its dead letter', async () => {
    await set('silent', 'evt_5');
    await fromStripe('evt_5');
    const [{ key, eventId }] = await list('effects');
    await settled(operator.resolveEffects({ keys: [key], outcome: 'done', result: 'sent', reason }));
    expect([eventId, await timesApplied('evt_5'), await list('dead-letters')]).toEqual(['evt_5', 1, []]);
  });

  it('needs force for an event that is older than the inbox remembers', async () => {
    const time = new Date(t.aws.now() - 50 * DAY).toISOString();
    await settled(t.send('intake', JSON.stringify({ ...paymentSucceeded('evt_old'), time })));
    expect(await operator.redrive({ ids: ['evt_old'] })).toMatchObject({ changed: 0, refused: 1 });
    await settled(operator.redrive({ ids: ['evt_old'], force: true }));
    expect(t.published('thing.echoed').at(-1)).toMatchObject({ causationId: 'evt_old', metadata: { tenant: 't7' } });
  });

  it('sees an event with no id fail alone, and one that never arrived, and retries both', async () => {
    await ship({ parcel: 'misnamed' });
    const where = (input) => input.QueueUrl === t.queueUrl('intake');
    t.aws.faults.fail({ caller: 'events', where }, { error: 'AccessDenied', status: 403 });
    await ship({ parcelId: 'p6' });
    const letter = {
      source: Shipped.source,
      eventType: Shipped.type,
      unreadable: expect.stringContaining('no id yet'),
    };
    expect(await list('dead-letters')).toMatchObject([letter, { ...letter, queue: 'delivery' }]);
    expect(t.aws.logs('Test/intakeHandler').join()).toContain('The id of Parcel Shipped gave a result that is missing');
    await settled(operator.redrive({ types: [Shipped.type], subscription }));
    expect(await timesApplied('p6')).toBe(1);
    const [{ messageId }] = await list('dead-letters');
    expect(await operator.discard({ ids: [messageId], subscription, reason })).toMatchObject({ changed: 1 });
  });

  it('erases a failed event by its metadata', async () => {
    await set('broken', 'evt_7');
    await settled(t.aws.emit(paymentSucceeded('evt_7', { metadata: { tenant: 'gone' } }), 'Test/Stripe'));
    await settled(operator.erase({ metadata: { tenant: 'gone' }, reason }));
    await set('broken', 'evt_7', false);
    await settled(operator.redrive({ all: true, subscription }));
    expect(JSON.stringify(await t.items('inbox'))).not.toContain('pi_evt_7');
    expect([await timesApplied('evt_7'), await list('failed')]).toEqual([0, []]);
  });

  it('is told that verify and replay do not cover external events', async () => {
    const sources = ['aws.s3', Paid.source, Shipped.source];
    const omission = { where: 'intake', advice: { code: 'external-not-covered', sources }, needsAttention: false };
    const report = await operator.verify({ graceSeconds: 0 });
    expect(report).toMatchObject({ ok: true, subscriptions: [{ counts: { done: 1 } }, { outboxes: [] }] });
    expect(report.omissions).toMatchObject([omission, { where: 'parcels' }]);
    expect(await settled(operator.replay({ subscription }))).toMatchObject({ unchanged: 1, omissions: [omission] });
    const cli = cliOf({ aws: t.aws, clock: settings.clock });
    for (const line of ['verify --subscription intake --grace 0s', 'replay --to intake --dry-run']) {
      const stdout = expect.stringContaining(`intake: Its external events, of ${sources.join(', ')}, are not covered`);
      expect(await cli(line)).toMatchObject({ code: 0, stdout });
    }
    for (const command of ['replay', 'backfill']) {
      await expect(operator[command]({ subscription: 'parcels' })).rejects.toThrow('takes only external events');
    }
  });

  it('sees every bus and checks every rule', async () => {
    const [{ busArns, externalSources }] = (await operator.topology()).subscriptions;
    expect(busArns.map((arn) => arn.split('event-bus/')[1])).toEqual(['default', STRIPE_SOURCE, expect.any(String)]);
    expect(externalSources).toHaveLength(3);
    const { checks } = await operator.doctor({ subscription, heartbeat: false });
    const rules = checks.filter(({ where, check }) => where === 'intake' && check === 'rule');
    // One on each bus, the inbox's schedule, and the rule that takes that to the monitor.
    expect(rules.map(({ ok }) => ok)).toEqual([true, true, true, true, true]);
  });
});

it('runs in runHandler, from as little as a source, a type and a detail', async () => {
  const { source, 'detail-type': type, detail } = objectCreated('a.png');
  const handle = vi.fn();
  const consumer = createConsumer(defineSubscription({ name: 's', events: [Shipped] }), { 'Parcel Shipped': handle });
  await runHandler(consumer, { source: Shipped.source, 'detail-type': Shipped.type, detail: { parcelId: 'p' } });
  expect(handle.mock.calls[0][0]).toMatchObject({ eventId: 'p', schemaVersion: 1, data: { parcelId: 'p' } });
  await expect(
    runHandler(intakeHandler, onBus(source, type, { ...detail, object: { key: 'a', sequencer: '1' } })),
  ).rejects.toThrow('data.object.size breaks the schema');
});
