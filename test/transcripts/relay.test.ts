import { marshall } from '@aws-sdk/util-dynamodb';
import { createArchiver } from '../../lib/archive/archiver.js';
import { DAY, HOUR, MINUTE, SECOND } from '../../lib/base/time.js';
import { DEFAULTS } from '../../lib/deployment/settings.js';
import { createHeartbeatReceiver } from '../../lib/relay/heartbeat.js';
import { createRelay } from '../../lib/relay/relay.js';
import { createSweeper } from '../../lib/relay/sweeper.js';
import { createTimerHandler, Timers } from '../../lib/relay/timers.js';
import { createBuckets } from '../../lib/transport/bucket.js';
import { createEventBridgePublisher } from '../../lib/transport/eventbridge.js';
import { DAMAGED, event, itemsOf, NEWER, times } from './support/items.js';
import { T } from './support/print.js';
import { transcript } from './support/world.js';

const record = (item, index = 0, eventName = 'INSERT') => ({
  eventName,
  dynamodb: {
    SequenceNumber: `s${index}`,
    NewImage: marshall({ kind: 'event', format: 1, ...item }, { removeUndefinedValues: true }),
  },
});

function relays(w, { precise = false, ...settings } = {}) {
  const link = { client: w.client, own: true, timeoutMs: 8000, system: w.clock };
  const dependencies = {
    settings: { ...DEFAULTS, tableName: 'outbox', busArn: 'bus', ...settings },
    dynamo: link,
    publisher: createEventBridgePublisher(link, 'bus'),
    logger: w.logger,
    emitMetrics: w.metrics,
    timers: precise ? new Timers(link, 'timers', w.logger) : undefined,
  };
  const { stored } = itemsOf(w);
  const stream = (Records, remainingMs = 50_000) => createRelay(dependencies)({ Records }, w.context(remainingMs));
  return {
    dependencies,
    stream,
    /** A second old, under its initial lease. */
    fresh: (id, fields = {}) =>
      stored(event(id, { at: T - SECOND }), { status: 'pending', dueAt: T + MINUTE, ...fields }),
    due: (id, fields = {}) => stored(event(id), { status: 'pending', ...fields }),
    scheduled: (id, at, fields = {}) => stored(event(id, { at }), { status: 'scheduled', ...fields }),
    relay: (title, items, remainingMs?) =>
      w.step(title, () =>
        stream(
          items.map((item, index) => record(item, index)),
          remainingMs,
        ),
      ),
    sweep: (title, remainingMs = 50_000) =>
      w.step(title, () => createSweeper(dependencies)({}, w.context(remainingMs))),
    refuse(codes) {
      w.bus.refuses = ({ Detail }) => codes[JSON.parse(Detail).eventId ?? 'probe'] ?? codes.all;
    },
  };
}

transcript('the relay publishes under the initial lease, and claims what has lapsed', async (w) => {
  const r = relays(w);
  await r.relay('fresh', [r.fresh('e1'), r.fresh('edge', { dueAt: T + 15 * SECOND, extra: 'kept' })]);
  await r.relay('lapsed', [r.fresh('e2', { dueAt: T + 15 * SECOND - 1 })]);
  const [published, claimed, gone] = ['published', 'claimed', 'gone'].map((id) => r.due(id));
  r.due('published', { status: 'published' });
  r.due('claimed', { dueAt: T + 1, attempts: 1, leaseToken: 'theirs' });
  w.remove('outbox', gone.pk);
  await r.relay('in the hands of others', [published, claimed, gone]);
  await r.relay('a clock ahead, and odd numbers', [
    r.fresh('ahead', { availableAt: T + 1 }),
    r.fresh('odd', { availableAt: Number.MAX_SAFE_INTEGER }),
    r.fresh('undue', { dueAt: undefined, openKey: undefined }),
  ]);
  await r.relay('scheduled', [r.scheduled('s1', T + SECOND)]);
  const e3 = r.fresh('e3');
  const others = [
    { eventName: 'INSERT' },
    { eventName: 'INSERT', dynamodb: {} },
    record({ kind: 'receipt', pk: 'r', sentAt: T }),
    record({ kind: undefined }),
  ];
  await w.step('records that are no new event', () =>
    r.stream([record(r.fresh('e4'), 0, 'MODIFY'), ...others, record(e3), record(e3)]),
  );
  const image = record(r.fresh('binary'));
  Object.assign(image.dynamodb.NewImage, {
    one: { B: 'AQI=' },
    set: { BS: ['AQ=='] },
    deep: { L: [{ M: { in: { B: 'Aw==' } } }, { BOOL: true }] },
  });
  w.intercept('BatchWriteItem', (_, { RequestItems }) => {
    const { one, set, deep } = RequestItems.outbox[0].PutRequest.Item;
    w.note('mark with', { one, set, deep });
    return {};
  });
  await w.step('binary attributes', () => r.stream([image]));
});

transcript('a failure to publish is recorded, and parks the event only by its own fault', async (w) => {
  const r = relays(w);
  r.refuse({ rejected: 'InvalidArgument', unexplained: 'InternalFailure', throttled: 'ThrottlingException' });
  await r.relay(
    'beside one that passes',
    ['good', 'rejected', 'unexplained', 'throttled'].map((id) => r.fresh(id)),
  );
  await r.relay('alone', [r.fresh('unexplained', { dueAt: T + 16 * SECOND })]);
  await r.relay('alone and lapsed', [r.due('unexplained')]);
  await r.relay('unreadable', [
    r.fresh('bad', DAMAGED),
    r.fresh('empty', { envelope: undefined }),
    r.fresh('new', NEWER),
    r.fresh('new-envelope', { envelope: '{"format":2}' }),
  ]);
  const old = r.due('upgraded');
  r.due('upgraded', NEWER);
  await r.relay('of a newer format by now', [old]);
  w.before('UpdateItem', () => r.due('rejected', { status: 'published' }));
  await r.relay('published by another meanwhile', [r.fresh('rejected')]);
  w.fail('UpdateItem', 'AccessDenied');
  await r.relay('with updates denied', [r.fresh('rejected'), r.due('e1')]);
  w.lose('UpdateItem');
  await r.relay("with a claim's answer lost", [r.due('e2')]);
  w.intercept('PutEvents', () => ({ Entries: [{ ErrorCode: 'ThrottlingException' }] }));
  await r.relay('throttled once', [r.fresh('e3')]);
  w.intercept('BatchWriteItem', (_, { RequestItems }) => ({ UnprocessedItems: RequestItems }), { times: 4 });
  await r.relay('marked at the fifth try', [r.fresh('e4')]);
  w.intercept('BatchWriteItem', (_, { RequestItems }) => ({ UnprocessedItems: RequestItems }), { times: 5 });
  await r.relay('never marked', [r.fresh('e5')]);
  w.intercept('BatchWriteItem', () => ({ UnprocessedItems: { other: [] } }));
  await r.relay('with nothing of its own unprocessed', [r.fresh('e6')]);
});

transcript('the relay keeps time back for its marks, and hands back what it did not try', async (w) => {
  const r = relays(w);
  const throttledFor = (milliseconds) =>
    w.intercept('PutEvents', () => {
      w.pass(milliseconds);
      return { Entries: [{ ErrorCode: 'ThrottlingException' }] };
    });
  const fresh = (id, leaseMs = HOUR) => r.fresh(id, { dueAt: w.clock.now() + leaseMs, availableAt: w.clock.now() });
  for (const [what, remainingMs, leaseMs, last] of [
    ['a short invocation', 4000, HOUR, 3000],
    ['a long one', 20_000, HOUR, 17_000],
    ['a short lease', 50_000, 15_000, 10_000],
  ]) {
    for (const spare of [16, 15]) {
      const timed = { ...r.dependencies.dynamo, timeoutMs: HOUR };
      const relay = createRelay({ ...r.dependencies, publisher: createEventBridgePublisher(timed, 'bus') });
      throttledFor(last - spare);
      await w.step(`${what}, with ${spare} ms for a retry`, () =>
        relay({ Records: [record(fresh(`${remainingMs}-${spare}`, leaseMs))] }, w.context(remainingMs)),
      );
    }
  }
  for (const took of [3749, 3750]) {
    w.intercept('BatchWriteItem', (_, { RequestItems }) => {
      w.pass(took - 15);
      return { UnprocessedItems: RequestItems };
    });
    await r.relay(`a second try at marking after ${took} ms`, [fresh(`m${took}`)], 4000);
  }
  await r.relay(
    'no time at all',
    times(51, (n) => fresh(`e${n}`)),
    0,
  );
  const sizes = [];
  w.intercept('BatchWriteItem', (_, { RequestItems }) => sizes.push(RequestItems.outbox.length), { times: Infinity });
  w.intercept('PutEvents', (_, { Entries }) => ({ Entries: Entries.map(() => ({ EventId: 'accepted' })) }), {
    times: Infinity,
  });
  const large = (n) =>
    record({
      ...fresh('large'),
      pk: `event#l${n}`,
      envelope: JSON.stringify(event(`l${n}`, { data: 'x'.repeat(390_000) })),
    });
  await w.step('marks go by 25, or by 2 MB', async () => {
    const quiet = createRelay({ ...r.dependencies, emitMetrics() {} });
    for (const Records of [times(51, (n) => record(fresh(`e${n}`))), times(6, large)])
      await quiet({ Records }, w.context());
    return sizes;
  });
});

transcript('a heartbeat goes through only while it is fresh, and counts once', async (w) => {
  const r = relays(w);
  const beat = (heartbeatId, sentAt) => ({
    pk: `heartbeat#${heartbeatId}`,
    kind: 'heartbeat',
    format: 1,
    heartbeatId,
    sentAt,
  });
  await r.relay('fresh, old and damaged', [
    beat('h1', T - MINUTE + 1),
    beat('h2', T - MINUTE),
    beat('h3', undefined),
    beat(undefined, T),
  ]);
  const receive = (title, heartbeatId, sentAt) =>
    w.step(title, () => createHeartbeatReceiver(r.dependencies)({ detail: { heartbeatId, sentAt } }, w.context()));
  for (const id of ['h1', 'h2']) w.put('outbox', beat(id, T));
  w.lose('UpdateItem');
  await receive('received, with an answer lost', 'h1', T - 7);
  w.pass(1);
  await receive('again', 'h1', T - 7);
  await receive('from a clock ahead', 'h2', T + HOUR);
  await receive('unknown', 'none', T);
});

transcript('a sweep publishes what is due, and counts what is left', async (w) => {
  const r = relays(w);
  await r.sweep('nothing');
  r.fresh('leased');
  r.due('parked', { status: 'parked' });
  r.scheduled('later', T + 1);
  await r.sweep('nothing due');
  r.scheduled('now', T);
  await r.sweep('one just due');
  r.due('unmonitored');
  await relays(w, { monitoring: 'none' }).sweep('unmonitored');
  r.due('e1');
  w.bus.exists = false;
  await r.sweep('with no bus');
  w.bus.exists = true;
  w.fail('Query', 'AccessDenied', { where: /"Limit":200/ });
  await r.sweep('with its read denied');
  w.fail('Query', 'AccessDenied', { where: /parked#[12]"/ });
  w.fail('PutItem', 'ValidationException');
  await r.sweep('with counts and the heartbeat denied');
  r.due('e2');
  w.before('BatchWriteItem', () => w.fail('Query', 'AccessDenied', { where: /"Limit":1000/ }));
  await r.sweep('with the second count denied');
  r.due('e3');
  w.intercept('Query', () => w.stall(3000), { where: /"Limit":200/ });
  await r.sweep('out of time', 4000);
});

transcript("a sweep backs off, and parks when an event's budget is spent", async (w) => {
  const r = relays(w, { monitoring: 'none' });
  const sweepOne = async (title, fields) => {
    const { pk } = r.due('e1', fields);
    await r.sweep(title);
    w.remove('outbox', pk);
  };
  r.refuse({ e1: 'InternalFailure' });
  await sweepOne('its first strike', {});
  await sweepOne('its ninth', { attempts: 2, strikes: 8, failingSince: T - HOUR });
  await sweepOne('its tenth', { attempts: 20, strikes: 9 });
  r.refuse({ all: 'InternalFailure' });
  await sweepOne('when the probe fails too', { attempts: 20, strikes: 9 });
  r.refuse({ all: 'ThrottlingException' });
  for (const spare of [1, 0])
    await sweepOne(`${spare} ms short of three days`, { failingSince: w.clock.now() + 45 - 3 * DAY + spare });
});

transcript('a sweep tests the bus with a few events, and keeps to its budget', async (w) => {
  const sweep = async (title, settings = {}) => {
    const r = relays(w, { monitoring: 'none', ...settings });
    const calls = [];
    const logger = { warn() {}, error() {} };
    const publish = async (batch) => {
      calls.push(batch.length);
      return batch.map(({ detail }) => settings.answer?.(JSON.parse(detail).eventId, calls.length));
    };
    const publisher = { ...r.dependencies.publisher, limits: { count: 100, bytes: Infinity }, publish };
    for (const n of times(settings.count ?? 60, (n) => n))
      r.due(`e${n}`, { openKey: `pending#${n % (settings.shards ?? 1)}`, dueAt: T - 100 + n });
    settings.prepare?.();
    await createSweeper({ ...r.dependencies, publisher, logger, emitMetrics() {} })({}, w.context());
    await w.step(title, () => calls);
    for (const n of times(60, (n) => n)) w.remove('outbox', `event#e${n}`);
  };
  await sweep('a backlog');
  await sweep('in two partitions', { shards: 2, count: 20 });
  await sweep('a budget of 7', { maxPublishesPerSweep: 7 });
  await sweep('of which 2 are claimed by others', {
    maxPublishesPerSweep: 7,
    count: 12,
    prepare: () => w.fail('UpdateItem', 'ConditionalCheckFailedException', { times: 2 }),
  });
  await sweep('an outage', { shards: 2, count: 20, answer: () => ({ kind: 'outage', code: 'Down' }) });
  await sweep('one that begins later', {
    answer: (_, call) => (call > 1 ? { kind: 'outage', code: 'Down' } : undefined),
  });
  await sweep('one entry throttled', {
    count: 12,
    answer: (id) => (id === 'e1' ? { kind: 'outage', code: 'Down' } : undefined),
  });
  await sweep('all rejected', { count: 12, answer: () => ({ kind: 'rejected', code: 'No' }) });
});

transcript('precise timers announce what comes due before the next sweep', async (w) => {
  const r = relays(w, { precise: true, monitoring: 'none', maxPublishesPerSweep: 3 });
  await r.relay('new events', [
    r.scheduled('s1', T + 1),
    r.scheduled('s2', T + 3 * MINUTE),
    r.scheduled('s3', T + 3 * MINUTE + 1),
    r.scheduled('past', T - MINUTE),
    r.scheduled('new', T + 1, NEWER),
    r.scheduled('undue', T, { dueAt: undefined, openKey: undefined }),
    r.fresh('e1'),
  ]);
  w.fail('SendMessageBatch', 'AccessDenied');
  await r.relay('with the queue denied', [r.scheduled('s1', T + 1)]);
  for (const id of ['s1', 's2', 's3', 'past', 'new']) w.remove('outbox', `event#${id}`);
  const put = (id, at, shard) => r.scheduled(id, at, { openKey: `scheduled#${shard}` });
  put('edge', T + 90 * SECOND, 0);
  put('beyond', T + 90 * SECOND + 1, 0);
  put('far', T + HOUR, 1);
  put('due', T, 2);
  r.fresh('leased');
  await r.sweep('a sweep');
  times(2, (n) => put(`s${n}`, T + n * SECOND, 0));
  times(2, (n) => put(`t${n}`, T + n * SECOND, 3));
  await r.sweep('over its budget');
  w.fail('SendMessageBatch', 'AccessDenied');
  await r.sweep('with the queue denied');
  const endless = (dueAt) => ({
    Items: [{ pk: { S: 'event#x' }, dueAt: { N: `${dueAt}` } }],
    LastEvaluatedKey: { pk: { S: 'event#x' } },
  });
  w.intercept('Query', () => endless(T + 1), { where: /"Limit":200/, times: Infinity });
  await r.sweep('with pages that never end');
});

transcript('a timer publishes its event, or waits on if it came early', async (w) => {
  const r = relays(w, { precise: true });
  const fire = (title, ...bodies) => {
    const Records = bodies.map((body, at) => ({
      body: typeof body === 'string' ? body : JSON.stringify(body),
      messageId: `m${at}`,
      receiptHandle: `m${at}`,
    }));
    return w.step(title, () => createTimerHandler(r.dependencies)({ Records }, w.context()));
  };
  const timer = (id, at) => ({ pk: r.scheduled(id, at).pk, dueAt: at });
  await fire('due, twice', timer('s1', T), timer('s1', T));
  await fire('early', timer('s2', T + 1), timer('s3', T + 1001));
  await fire('stale and foreign', { pk: 'event#s1', dueAt: T }, '{', 'null', { pk: 1, dueAt: T }, { pk: 'event#s2' });
  w.fail('ChangeMessageVisibilityBatch', 'AccessDenied');
  await fire('early, with the queue denied', timer('s2', T + 1));
  r.refuse({ s4: 'InternalFailure' });
  await fire('refused', timer('s4', T));
});

transcript('the archiver writes each published event once, under its day', async (w) => {
  const archive = { bucket: createBuckets({ client: w.client }, w.clock)('archive'), prefix: 'events/' };
  const { stored } = itemsOf(w);
  const changed = (id, at, fields = {}) => ({
    eventName: 'MODIFY',
    dynamodb: { ...record(stored(event(id, { at }), fields)).dynamodb, ApproximateCreationDateTime: T / SECOND },
  });
  const Records = [
    changed('late', T),
    changed('early', T - HOUR),
    changed('early', T - HOUR, { publishedAt: T }),
    changed('yesterday', T - DAY),
    changed('timeless', T, { publishedAt: undefined, availableAt: undefined }),
    changed('spaced', T, { envelope: `${JSON.stringify(event('spaced'), null, 1).replace('\n', '\r\n')} ` }),
    changed('pending', T, { status: 'pending' }),
    changed('erased', T, { erasedAt: T }),
    changed('empty', T, { envelope: undefined }),
    record({ pk: 'r', kind: 'receipt', status: 'published', envelope: '{}' }),
    record({ status: 'published', envelope: '{}' }),
    record({ pk: 'event#x' }),
    { eventName: 'REMOVE', dynamodb: {} },
    { eventName: 'REMOVE' },
  ];
  for (const title of ['a batch', 'the same again']) await w.step(title, () => createArchiver(archive)({ Records }));
  w.fail('PutObject', 'AccessDenied');
  await w.step('with the bucket denied', () => createArchiver(archive)({ Records }));
});
