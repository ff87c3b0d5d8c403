import { Stack } from 'aws-cdk-lib';
import { AttributeType, Table } from 'aws-cdk-lib/aws-dynamodb';
import { beforeAll, describe, expect, it, vi } from 'vitest';
import { Consumer, Inbox, Outbox } from '../../lib/cdk/index.js';
import { createConsumer, defineSubscription, PermanentError } from '../../lib/index.js';
import { createOperator } from '../../lib/operator/index.js';
import { runHandler } from '../../lib/testing/index.js';
import { newApp, newFunction } from '../cdk/support.js';
import { collect, hurriedSqs } from '../operator/stack.js';
import { Changed } from '../support/contracts.js';
import { envelopeOf, localConsumer, versionOf } from '../support/deliveries.js';
import { MINUTE, startFixture } from '../support/fixture.js';

const where = { tenant: ['t7', 't9'] };
const billing = defineSubscription({ name: 'billing', events: [Changed] });
const renamed = defineSubscription({ ...billing, name: 'eu-billing', storedAs: 'billing', where });
const later = defineSubscription({ name: 'later', events: [Changed], where });

function synth(consumers) {
  const app = newApp();
  const stack = new Stack(app, 'Test');
  const { bus } = new Outbox(stack, 'Outbox');
  const inbox = new Inbox(stack, 'Inbox');
  new Table(stack, 'Domain', { partitionKey: { name: 'pk', type: AttributeType.STRING } });
  for (const [id, subscription] of Object.entries(consumers)) {
    new Consumer(stack, id, { subscription, bus, inbox, handler: newFunction(stack, `${id}Handler`) });
  }
  return app.synth().directory;
}

const t = {};
/** What each function runs just now, and the provider's record of `id` and key. */
const code = { plain: { subscription: billing }, later: { subscription: later } };
const charges = [];
const broken = new Set();

const standIn = (id) => (event, context) => {
  const { subscription } = code[id];
  vi.stubEnv('OUTBOX_CONSUMERS', context.environment.OUTBOX_CONSUMERS);
  const handle = async ({ data }, tx) => {
    if (id === 'later') return charges.push([`later ${data.id}`]);
    await tx.effect('charge', { run: (key) => charges.push([data.id, key]) });
    if (broken.has(data.id)) throw new PermanentError('It is broken.');
  };
  const options = {
    clientConfig: t.aws.clientConfig,
    clock: { now: t.aws.now },
    logger: { debug() {}, warn() {}, error() {} },
  };
  return createConsumer(subscription, { 'thing.changed': handle }, options)(event, context);
};

function operatorOf() {
  const { aws } = t;
  const clock = { now: aws.now, sleep: () => aws.settle() };
  return createOperator({
    outputs: aws.outputs,
    clientConfig: aws.clientConfig,
    clients: { sqs: hurriedSqs(aws) },
    clock,
  });
}
const charged = () =>
  charges
    .splice(0)
    .map(([id]) => id)
    .sort();
async function settled(work) {
  const result = await work;
  await t.aws.settle();
  return result;
}
const publish = (tenants) =>
  settled(
    t.commit(
      ...Object.entries(tenants).map(([id, tenant]) => Changed.create({ id }, { metadata: tenant && { tenant } })),
    ),
  );

beforeAll(async () => {
  const functions = { 'Test/plainHandler': standIn('plain'), 'Test/laterHandler': standIn('later') };
  Object.assign(
    t,
    await startFixture(
      synth({ plain: billing, later: defineSubscription({ ...later, where: { tenant: ['none'] } }) }),
      { functions },
    ),
  );
  return () => t.aws.stop();
});

// These take one deployment through its life, in order.
describe('a subscription that is renamed, and given a where', () => {
  it('charges nothing again when its history is replayed or redriven', async () => {
    broken.add('b');
    await publish({ a: 't7', b: 't7' });
    expect(charged()).toEqual(['a', 'b']);
    broken.clear();
    await t.aws.update(synth({ plain: renamed, later }));
    // The construct is ahead of the function.
    await publish({ c: 't9' });
    expect(charged()).toEqual(['c', 'later c']);

    code.plain = { subscription: renamed };
    expect(await collect(operatorOf().list('failed'))).toMatchObject([{ subscription: 'eu-billing' }]);
    const report = await settled(operatorOf().replay({ subscription: 'eu-billing' }));
    expect(report).toMatchObject({ changed: 1, unchanged: 2 });
    await settled(operatorOf().redrive({ all: true, subscription: 'billing' }));
    expect([charged(), await collect(operatorOf().list('failed', { subscription: 'billing' }))]).toEqual([[], []]);
  });

  it('gets only its tenants, and verify counts the events that name none', async () => {
    const since = t.aws.calls.length;
    await publish({ d: 't9', e: 't8', f: undefined });
    expect(charged()).toEqual(['d', 'later d']);
    expect(t.calls('SendMessage', since)).toHaveLength(2);
    expect(await operatorOf().verify({ subscription: 'eu-billing', graceSeconds: 0 })).toMatchObject({
      ok: true,
      subscriptions: [{ counts: { done: 4, missing: 0 }, withoutMetadata: 1 }],
      omissions: [{ advice: { code: 'metadata-lacking', count: 1, keys: ['tenant'] } }],
    });
    expect((await operatorOf().doctor({ heartbeat: false })).ok).toBe(true);
  });

  it('lets verify repair what older code dropped while the rule was wider', async () => {
    code.plain.subscription = defineSubscription({ ...renamed, where: { tenant: ['t7'] } });
    await publish({ g: 't9' });
    code.plain.subscription = renamed;
    expect(charged()).toEqual(['later g']);
    await settled(operatorOf().verify({ subscription: 'eu-billing', graceSeconds: 0, repair: true }));
    expect(charged()).toEqual(['g']);
  });

  it('is backfilled with only its tenants, from a birth under its stored name', async () => {
    await t.aws.advanceTime(MINUTE);
    const rebuilt = defineSubscription({
      name: 'model',
      storedAs: 'model-2',
      events: [Changed],
      where: { tenant: ['t9'] },
    });
    await t.aws.update(synth({ plain: renamed, later, rebuilt }));
    const { progress } = await operatorOf().backfill({ subscription: 'model', force: true });
    expect([progress.sent, (await t.get('inbox', 'subscription#model-2')).usedBefore]).toEqual([3, true]);
  });
});

describe('a consumer with a where', () => {
  const ofTenant = (tenant) => ({ metadata: { tenant } });

  it('moves no cursor for an event that it leaves out', async () => {
    const latest = defineSubscription({
      name: 'newest',
      events: [Changed],
      where,
      ordering: { aggregate: 'thing', mode: 'latest' },
    });
    const handle = vi.fn();
    const { deliver } = localConsumer(t, latest, { 'thing.changed': handle });
    expect(await deliver([versionOf(t, 'x', 2, ofTenant('t8')), versionOf(t, 'x', 1, ofTenant('t7'))])).toEqual([]);
    expect(handle.mock.calls.map(([event]) => event.aggregate.version)).toEqual([1]);
  });

  it('does not silently drop an event that failed before where left it out', async () => {
    const event = envelopeOf(t, { id: 'y' }, ofTenant('t8'));
    const handlers = { 'thing.changed': () => Promise.reject(new Error('Down')) };
    const wide = defineSubscription({ name: 'narrowed', events: [Changed] });
    await localConsumer(t, wide, handlers).deliver(event);
    const narrow = localConsumer(t, defineSubscription({ ...wide, where }), handlers);
    expect(await narrow.deliver(event, { attempt: 2 })).toEqual([0]);
    expect((await narrow.stored(event)).lastError.message).toMatch(/where leaves it out. Discard it/);
  });

  it('has the same effect keys and the same where in runHandler', async () => {
    const handlers = { 'thing.changed': (_event, tx) => tx.effect('charge', { run: () => 1 }) };
    const event = Changed.create({ id: 'a' }, ofTenant('t7'));
    const effectsOf = async (subscription) => (await runHandler(createConsumer(subscription, handlers), event)).effects;
    expect(await effectsOf(renamed)).toEqual(await effectsOf(billing));
    expect(await effectsOf(later)).not.toEqual(await effectsOf(billing));
    await expect(runHandler(createConsumer(renamed, handlers), Changed.create({ id: 'a' }))).rejects.toThrow(
      /where of eu-billing/,
    );
  });
});
