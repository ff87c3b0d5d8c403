import { vi } from 'vitest';
import * as z from 'zod';
import { sha256 } from '../../lib/base/hash.js';
import { DAY, HOUR, SECOND } from '../../lib/base/time.js';
import type { HandlerTransaction } from '../../lib/consumer/handler/handlers.js';
import { TxCalls } from '../../lib/consumer/handler/tx-calls.js';
import { erasedFrom } from '../../lib/events/erased.js';
import {
  createConsumer,
  createOutbox,
  defineEvent,
  defineExternalEvent,
  defineSubscription,
  PermanentError,
} from '../../lib/index.js';
import { consume, feed, optionsOf, Paid, Placed, put, settingsOf, UNUSED } from './support/consumer.js';
import { event, HISTORY, message, NEWER, times, version } from './support/items.js';
import { upload } from './support/operator.js';
import { T } from './support/print.js';
import { awsError, placed, transcript } from './support/world.js';

const LONG_AGO = { at: T - 46 * DAY };
const bug = () => placed(new TypeError('secret'));

transcript('an event is applied once, with what its handler staged', async (w) => {
  const c = consume(w, 'plain', { options: { logger: w.logger } });
  c.stored(event('timer'), { status: 'scheduled' });
  c.handle = (tx, given) => {
    w.note('handle', given, {
      attempt: tx.attempt,
      backfill: tx.backfill,
      left: tx.lambdaContext.getRemainingTimeInMillis(),
    });
    tx.write(put('a'));
    tx.increment({ TableName: 'domain', Key: { pk: 'count' }, by: { n: 2 } });
    tx.emit(Paid.create({}, { eventId: 'paid' }));
    tx.cancel('timer');
  };
  const e1 = version('a', 1, {
    workflowId: 'w1',
    correlationId: 'c1',
    hops: 3,
    trace: { xray: 'Root=1' },
    metadata: { tenant: 'a' },
  });
  await c.deliver('first', e1);
  await w.step('what it emitted', async () => JSON.parse((await w.get('outbox', 'event#paid')).envelope));
  await c.deliver('again', e1, { attempt: 2 });
  c.handle = (_, { eventId, data }) => w.note(`handle ${eventId}`, data);
  await c.deliver('as a new message', e1);
  await c.deliver('twice in a batch, from a clock ahead', [event('e2', { at: T + HOUR }), event('e2')]);
  await c.deliver('erased', erasedFrom(event('e3')));
  await c.deliver('with its payload in S3', [event('e4', c.payload('{"large":1}')), event('e5', c.payload('{'))]);
  await w.step('an empty batch', () => c.handler({ Records: [] }, w.context()));
  const parsed = { messageId: 'm', body: JSON.parse(message(event('e6'))) };
  await w.step('a record that a middleware has parsed', () => c.handler({ Records: [parsed] }, w.context()));
  for (const args of [[undefined, w.context()], [{}, w.context()], [{ Records: [] }], [{ Records: [] }, {}]])
    await w.step('no event, or no context', () => c.handler(...args));
});

transcript('a failure is recorded, and its message backs off until it is given up', async (w) => {
  const c = consume(w, 'plain');
  c.throws(bug());
  for (const attempt of [1, 3, 9, 10]) await c.deliver(`delivery ${attempt}`, event('e1'), { attempt, id: 'same' });
  await c.deliver('two copies', [event('e2'), event('e2')]);
  c.throws(placed(new PermanentError('No.')));
  await c.deliver('for good', event('e3'), { id: 'given-up' });
  await c.deliver('the same receive again', event('e3'), { id: 'given-up' });
  await c.deliver('on its way to the dead letters', event('e3'), { id: 'given-up', attempt: 2 });
  await c.deliver('redriven', event('e3'), { attempt: 2 });
  c.marker('plain', event('e4'));
  await c.deliver('of a duplicate', event('e4'));
  c.marker('plain', event('e5'), 'applied', NEWER);
  await c.deliver('with a marker of a newer format', event('e5'));
  w.fail('UpdateItem', 'AccessDenied');
  w.fail('ChangeMessageVisibilityBatch', 'AccessDenied');
  await c.deliver('with no way to record it', event('e6'));
  await c.deliver('too large to keep', event('e7', { data: 'x'.repeat(401_408) }));
  await c.deliver('unreadable', ['junk', message({ ...event('e8'), format: 2 })]);
  await c.deliver(
    'of an unknown type, source or version',
    [{ eventType: 'paid' }, { source: 'bank' }, { schemaVersion: 2 }].map((fields, at) => event(`u${at}`, fields)),
  );
  c.handle = () => {};
  await c.deliver('healed', event('e1'), { attempt: 2 });
  const tuned = consume(w, 'plain', {
    options: {
      backoffSeconds: 100,
      maxBackoffSeconds: 400,
      maxReceiveCount: 5,
      describeError: ({ message }) => message,
      onError: undefined,
    },
  });
  tuned.throws(bug());
  for (const attempt of [1, 4, 5]) await tuned.deliver(`with options, delivery ${attempt}`, event('e9'), { attempt });
});

transcript('an event older than the markers needs a person, unless it is history', async (w) => {
  const c = consume(w, 'plain');
  await c.deliver('just young enough', event('e1', { at: T - 45 * DAY + HOUR }));
  await c.deliver('too old', event('e2', { at: T - 45 * DAY + HOUR - 1 }));
  await c.deliver('admitted', event('e2', LONG_AGO), { admitted: true });
  await c.deliver('with its marker still there', event('e2', LONG_AGO));
  await c.deliver('history', event('e3', LONG_AGO), { backfill: HISTORY });
  await c.deliver('history whose proof has run out', event('e4', LONG_AGO), { backfill: { ...HISTORY, until: T } });
  for (const [what, handle, allowed] of [
    ['emits', (tx) => tx.emit(Paid.create({}, { eventId: 'paid' })), { emits: true }],
    ['cancels', (tx) => tx.cancel('none', { ifTooLate: 'ignore' }), { emits: true }],
    ['acts', (tx) => tx.effect('charge', { run() {} }), { effects: true }],
  ]) {
    c.handle = handle;
    await c.deliver(`history that ${what}`, event(what, LONG_AGO), { backfill: HISTORY });
    await c.deliver('and may', event(what, LONG_AGO), { backfill: { ...HISTORY, ...allowed } });
  }
  c.handle = (tx) => {
    tx.emit(Paid.create({}, { eventId: 'both' }));
    tx.cancel('none');
  };
  await c.deliver('history that does both', event('both'), { backfill: HISTORY });
  await consume(w, 'plain', { options: { markerRetentionSeconds: 1 } }).deliver(
    'with the shortest retention',
    event('e5', { at: T }),
  );
});

transcript('a handler runs again after a conflict, and a loop is cut', async (w) => {
  const c = consume(w, 'plain', { options: { maxHops: 2 } });
  w.put('domain', { pk: 'taken' });
  const keys = ['taken', 'free'];
  c.handle = (tx) => tx.write(put(keys.shift() ?? 'taken', UNUSED));
  await c.deliver('once', event('e1'));
  await c.deliver('every time', event('e2'));
  c.handle = (tx, { eventId }) => tx.emit(Paid.create({}, { eventId: `after-${eventId}` }));
  await c.deliver('at the last hop, and beyond', [event('e3', { hops: 1 }), event('e4', { hops: 2 })]);
  c.handle = (tx) => tx.write(put('a'));
  w.cancel(['TransactionConflict'], { times: Infinity });
  await c.deliver('with its marker contested', event('e5'));
  w.lose('TransactWriteItems');
  await c.deliver('with an answer lost', event('e6'));
  w.fail('TransactWriteItems', 'InternalFailure', { status: 500 });
  await c.deliver('with no answer at all', event('e7'));
  w.cancel(['TransactionConflict'], { times: Infinity });
  await c.deliver('erased, with its marker contested', erasedFrom(event('e8')));
  w.cancel(['None', { Code: 'ValidationError', Message: 'Too deep.' }]);
  await c.deliver('with a write refused', event('e9'));
  c.handle = (tx) => tx.write(...times(100, (n) => put(`p${n}`)));
  await c.deliver('with no room for its marker', event('e10'));
});

transcript('an invocation keeps time back, to record what it could not finish', async (w) => {
  const c = consume(w, 'plain', { options: { concurrency: 1 } });
  for (const [remainingMs, usable] of [
    [20_000, 18_000],
    [5000, 4000],
  ]) {
    c.handle = () => w.pass(usable - 1);
    await c.deliver(`a handler that takes ${usable - 1} of ${remainingMs} ms`, event(`a${usable}`), { remainingMs });
    c.handle = ({ signal }) => {
      signal.addEventListener('abort', () => w.note('abort', signal.reason));
      return w.stall(usable);
    };
    await c.deliver('one that takes longer, and an event behind it', [event(`b${usable}`), event('untried')], {
      remainingMs,
    });
  }
  for (const took of [4749, 4750]) {
    c.handle = () => w.stall(took);
    await c.deliver(`a process that stalls for ${took} ms`, event(`c${took}`), { remainingMs: 5000 });
  }
  const left = [20_000, 2001, 2000];
  c.handle = (_, { eventId }) => w.note(`handle ${eventId}`);
  const Records = ['d1', 'd2'].map((id) => ({ messageId: id, receiptHandle: id, body: message(event(id)) }));
  await w.step("Lambda's own clock runs ahead", () =>
    c.handler({ Records }, { getRemainingTimeInMillis: () => left.shift() }),
  );
});

transcript('work that a handler leaves behind fails its event, or is reported as lost', async (w) => {
  const c = consume(w, 'plain');
  let kept: HandlerTransaction;
  const late =
    (use = () => kept.write(put('late'))) =>
    () => {
      try {
        return use();
      } catch (error) {
        w.note('the late caller gets', error);
      }
    };
  c.handle = (tx) => {
    kept = tx;
  };
  await c.deliver('an event', event('e1'));
  for (const title of ['a write after its commit', 'another']) await w.step(title, late());
  for (const use of [
    () => kept.emit(),
    () => kept.cancel('a'),
    () => kept.increment({}),
    () => kept.effect('a', {}),
    () => kept.readArtifact({}),
  ])
    await w.step('any other call', late(use));
  w.before('TransactWriteItems', late());
  await c.deliver('a write while the commit is on its way', event('e2'));
  w.before('TransactWriteItems', late());
  await c.deliver('and it is a duplicate', event('e2'));
  await w.step('a write after that', late());
  const lateAnd = (error) =>
    w.intercept(
      'TransactWriteItems',
      () => {
        late()();
        return Promise.reject(error);
      },
      { times: Infinity },
    );
  lateAnd(awsError('InternalFailure', 500));
  await c.deliver('and it gets no answer', event('e3'));
  lateAnd(awsError('AccessDenied'));
  await c.deliver('and it is refused', event('e4'));
  await w.step('a write after that', late());
  c.handle = (tx) => {
    kept = tx;
    return w.stall(18_000);
  };
  await c.deliver('a handler that is given up', event('e5'));
  await w.step('stages on, for nothing', late());
});

transcript('a failed call on tx must be seen by its handler', async (w) => {
  const c = consume(w, 'plain');
  w.objects.put('files/a', 'text');
  const [found, missing] = ['a', 'b'].map((key) => ({ uri: `s3://files/${key}`, sha256: sha256('text') }));
  for (const [title, handle] of Object.entries({
    read: async (tx) => w.note(`${await tx.readArtifact(found)}`),
    'of another hash': (tx) => tx.readArtifact({ ...found, sha256: sha256('other') }),
    caught: (tx) => tx.readArtifact(missing).catch(() => {}),
    'caught, and not awaited': (tx) => void tx.readArtifact(missing).catch(() => {}),
    'not awaited': (tx) => void tx.readArtifact(missing),
    'followed, and not awaited': (tx) => void tx.readArtifact(missing).then(() => {}),
    'failed before the handler ended': (tx) =>
      Promise.all([void tx.readArtifact(missing), tx.readArtifact(missing).catch(() => w.clock.sleep(1))]),
  })) {
    c.handle = handle;
    await c.deliver(title, event(title.replaceAll(/\W/g, '')));
  }
  let refuse: (error: Error) => void;
  c.handle = (tx) =>
    void tx
      .readArtifact(found)
      .then(() => new Promise((_, reject) => (refuse = reject)))
      .finally(() => {})
      .catch(() => w.note('caught late'));
  await c.deliver('work that fails after the commit, and is caught', event('e1'));
  await w.step('when it does', () => {
    refuse(bug());
    return w.clock.sleep(1);
  });
  // A consumer would throw this one on, as an unhandled rejection.
  const calls = new TxCalls((error) => w.note(error.message));
  calls.watch('tx.effect', Promise.resolve()).then(() => new Promise((_, reject) => (refuse = reject)));
  await w.step('work that nothing catches', () => calls.finish());
  await w.step('when that fails', () => {
    refuse(bug());
    return w.clock.sleep(1);
  });
});

transcript('where drops an event, unless a handler has begun on it', async (w) => {
  const c = consume(w, 'plain', { where: { tenant: ['a'] } });
  c.failure('plain', event('begun'));
  c.marker('plain', event('done'));
  await c.deliver('a batch', [
    event('ours', { metadata: { tenant: 'a' } }),
    event('theirs', { metadata: { tenant: 'b' } }),
    event('done'),
    event('begun'),
    erasedFrom(event('erased')),
  ]);
  w.fail('GetItem', 'AccessDenied');
  await c.deliver('with the inbox denied', event('theirs'));
});

transcript('an external event gets its identity from the consumer, which records it on failure', async (w) => {
  const Created = defineExternalEvent({
    source: 'aws.s3',
    type: 'Created',
    schema: z.any(),
    id: ({ id }) => `u-${id}`,
  });
  const c = consume(w, 'plain', { events: [Placed, Created] });
  c.handle = (_, { eventId }) => eventId.includes('bad') && Promise.reject(bug());
  const forged = { ...event('forged'), source: 'aws.s3', eventType: 'Created' };
  const viaBus = (detail) => upload('b0', { source: 'shop', 'detail-type': 'placed', detail });
  await c.deliver('a batch', [
    upload('good'),
    upload('bad'),
    viaBus(event('own')),
    viaBus(forged),
    message(event('bad', { external: { id: 'b9' } })),
    '{',
  ]);
  await c.deliver('old, and admitted', upload('old', { time: '2026-01-01T00:00:00Z', 'outbox-admitted': true }));
  await c.deliver('sent on by the package', message({ ...forged, eventId: 'resent' }));
  await consume(w, 'plain').deliver('to a consumer that takes none', viaBus(event('own2')));
});

transcript('each version goes to its own handler, or is upcast to the next', async (w) => {
  const v1 = defineEvent({ source: 'shop', type: 'placed', schemaVersion: 1, schema: z.any() });
  const next = (previous) =>
    defineEvent({
      ...previous,
      create: undefined,
      schemaVersion: previous.schemaVersion + 1,
      previous: { event: previous, upcast: (data) => ({ from: data }) },
    });
  const [v2, subscribe] = [next(v1), (...events) => defineSubscription({ name: 'plain', events })];
  const handle =
    (name) =>
    ({ schemaVersion, data }) =>
      w.note(name, { schemaVersion, data });
  const options = { ...optionsOf(w), inboxTableName: 'inbox' };
  const handlers = { 'placed@1': handle('the first'), 'placed@3': handle('the third'), paid: handle('paid') };
  const handler = createConsumer(subscribe(next(v2), v1, Paid), handlers, options);
  await feed(
    w,
    handler,
    'plain',
  )(
    'four versions',
    times(4, (schemaVersion) => event(`e${schemaVersion}`, { schemaVersion })),
  );
  for (const bad of [
    {},
    { paid: 1, placed() {} },
    { paid() {}, placed() {}, a() {}, b() {} },
    { a() {}, b() {} },
    Object.create({ paid() {}, placed() {} }),
    undefined,
  ]) {
    await w.step(`handlers ${Object.keys(bad ?? {})}`, () => createConsumer(subscribe(v1, Paid), bad));
  }
  await w.step('no subscription', () => createConsumer({}, {}));
  await w.step('a saga', () => createConsumer({ ...subscribe(v1), startedBy: [] }, {}));
});

transcript("a consumer's options go over its construct's settings", async (w) => {
  const subscription = defineSubscription({ name: 'renamed', storedAs: 'plain', events: [Placed] });
  const make = (options) =>
    createConsumer(
      subscription,
      { placed: ({ eventId }, tx) => tx.emit(Paid.create({ large: 'xx' }, { eventId })) },
      options,
    );
  const deploy = (...settings) => vi.stubEnv('OUTBOX_CONSUMERS', JSON.stringify(settings));
  const { client, s3Client, ...rest } = optionsOf(w);
  await feed(w, make(optionsOf(w)), 'plain')('with neither', event('e0'));
  deploy(
    settingsOf('other', { inboxTableName: 'inbox2' }),
    settingsOf('plain', { monitoring: 'none' }),
    settingsOf('queueless', { queueUrl: undefined }),
  );
  await feed(w, make(optionsOf(w)), 'other')("with another's messages", event('e0'));
  await feed(
    w,
    make({ ...optionsOf(w), queueUrl: 'https://sqs/other' }),
    'other',
  )('which its options call its own', event('e1'));
  await feed(
    w,
    make({ ...optionsOf(w), queueUrl: 'https://sqs/third', inboxTableName: 'inbox2' }),
    'plain',
  )("with its construct's, and other options", event('e2'));
  const outbox = { tableName: 'outbox2', client, s3Client, payloadBucket: 'payloads', payloadThresholdBytes: 1 };
  await feed(w, make({ ...rest, outbox }), 'unknown')("with an outbox's options and clients", event('e3'));
  await feed(w, make({ ...rest, outbox: createOutbox(outbox) }), 'plain')('with a writer', event('e4'));
  const counts = [
    'markerRetentionSeconds',
    'concurrency',
    'maxHops',
    'backoffSeconds',
    'maxBackoffSeconds',
    'maxReceiveCount',
    'requestTimeoutMs',
  ];
  for (const options of [
    { other: 1 },
    { middleware: () => {} },
    { middleware: [() => {}, 1] },
    { describeError: 1 },
    { maxBackoffSeconds: 42 * SECOND },
    { maxBackoffSeconds: 42_001 },
    ...counts.map((name) => ({ [name]: 0 })),
  ]) {
    await w.step(`${Object.keys(options)}`, () => make(options));
  }
});

transcript('middleware wraps the handler, and calls next or skip once', async (w) => {
  const log = (name) => async (_, tx, next) => {
    w.note(`${name} for ${tx.subscription}`);
    await next({ ...tx, from: name });
    w.note(`${name} is done`);
  };
  let later: () => unknown;
  for (const [title, middleware, handle] of [
    ['nested', [log('outer'), log('inner')]],
    ['skipped', [(_, tx) => tx.skip()]],
    ['forgotten', [log('outer'), () => {}]],
    ['twice', [(_, __, next) => Promise.all([next(), next()])]],
    [
      'both',
      [
        (_, tx, next) => {
          next();
          tx.skip();
        },
      ],
    ],
    ['swallowed', [(_, __, next) => next().catch(() => {})], () => Promise.reject(bug())],
    [
      'unawaited',
      [
        (_, __, next) => {
          next();
          return Promise.reject(bug());
        },
      ],
      () => w.clock.sleep(1).then(() => w.note('the handler ends first')),
    ],
    [
      'late',
      [
        (_, __, next) => {
          later = next;
        },
      ],
    ],
  ]) {
    const c = consume(w, 'plain', { options: { middleware }, settings: { monitoring: 'none' } });
    c.handle = handle ?? (({ from }) => w.note('handle', from));
    await c.deliver(title, event(title));
  }
  await w.step('next, once it is too late', () => Promise.race([later().then(() => 'ended'), w.clock.sleep(1)]));
});

transcript('events that add to one item commit together, and part when one is at fault', async (w) => {
  const c = consume(w, 'plain', { settings: { monitoring: 'none' } });
  let batch = 0;
  const add = (tx, pk = 'count', by = { n: 1 }) => tx.increment({ TableName: 'domain', Key: { pk }, by });
  async function sizes(title, count, handle, prepare = () => {}) {
    const sent = [];
    batch++;
    c.handle = (tx, { data }) => handle(tx, data);
    prepare();
    const send = w.client.send;
    vi.spyOn(w.client, 'send').mockImplementation(async (command) => {
      if (command.input.TransactItems) sent.push(command.input.TransactItems.length);
      await w.clock.sleep(0);
      return send(command);
    });
    const Records = times(count, (n) => ({
      messageId: `m${n}`,
      receiptHandle: `m${n}`,
      body: message(event(`${batch}.${n}`, { data: n })),
    }));
    const { batchItemFailures } = await c.handler({ Records }, w.context());
    vi.mocked(w.client.send).mockRestore();
    await w.step(title, async () => ({
      sent,
      failed: batchItemFailures.map(({ itemIdentifier }) => itemIdentifier),
      count: (await w.get('domain', 'count'))?.n,
    }));
    w.remove('domain', 'count');
  }
  const merged = { where: /\.2".*\.3"/ };
  await sizes('four', 4, (tx) => add(tx));
  await sizes('more than a transaction holds', 102, (tx) => add(tx));
  await sizes('each with an item of its own', 52, (tx, n) => {
    add(tx);
    return add(tx, `own${n}`);
  });
  await sizes('a hundred attributes', 4, (tx, n) =>
    add(tx, 'count', Object.fromEntries(times(50, (at) => [`a${n}.${at}`, 1]))),
  );
  await sizes('over 4 MB', 14, (tx, n) => {
    add(tx);
    tx.write({ Put: { TableName: 'domain', Item: { pk: `large${n}`, text: 'x'.repeat(400_000) } } });
  });
  await sizes('that write one item too', 4, (tx) => {
    add(tx);
    tx.write(put('shared'));
  });
  await sizes('that emit under one id', 4, (tx, n) => {
    add(tx);
    return n > 1 && tx.emit(Placed.create({}, { eventId: 'one-id' }));
  });
  await sizes('where one writes what another adds to', 4, (tx, n) => {
    add(tx);
    return n === 2 ? add(tx, 'other') : n === 3 && tx.write(put('other'));
  });
  await sizes('and the other way round', 4, (tx, n) => {
    add(tx);
    return n === 3 ? add(tx, 'other') : n === 2 && tx.write(put('other'));
  });
  await sizes(
    'with a duplicate',
    4,
    (tx) => add(tx),
    () => c.marker('plain', event(`${batch}.3`)),
  );
  await sizes('with a condition that fails', 4, (tx, n) => {
    add(tx);
    return n === 3 && tx.write(put('shared', UNUSED));
  });
  await sizes(
    'with a marker contested',
    4,
    (tx) => add(tx),
    () => w.cancel(['None', 'TransactionConflict'], merged),
  );
  await sizes(
    'and its condition failed',
    4,
    (tx, n) => {
      add(tx);
      tx.write(put(`own${n}`));
    },
    () => w.cancel(['TransactionConflict', 'ConditionalCheckFailed'], merged),
  );
  await sizes(
    'or its write contested, as a duplicate',
    4,
    (tx, n) => {
      add(tx);
      tx.write(put(`own${n}`));
    },
    () => w.cancel(['ConditionalCheckFailed', 'TransactionConflict'], merged),
  );
  await sizes(
    'with the sum contested',
    4,
    (tx) => add(tx),
    () => w.cancel(['None', 'None', 'None', 'TransactionConflict'], { ...merged, times: 16 }),
  );
  await sizes(
    'with one refused',
    4,
    (tx) => add(tx),
    () => w.cancel(['None', 'ValidationError'], merged),
  );
  await sizes(
    'with the sum refused',
    4,
    (tx) => add(tx),
    () => w.cancel(['None', 'None', 'None', 'ValidationError'], merged),
  );
  await sizes(
    'with the request denied',
    4,
    (tx) => add(tx),
    () => w.fail('TransactWriteItems', 'AccessDenied', merged),
  );
  let kept: HandlerTransaction;
  await sizes(
    'with late work in one that waits',
    102,
    (tx, n) => {
      add(tx);
      if (n === 100) kept = tx;
    },
    () => w.before('TransactWriteItems', () => kept.write(put('late'))),
  );
  await sizes(
    'puts on a table whose key is not known',
    3,
    (tx) => tx.write({ Put: { TableName: 'inbox2', Item: { pk: 'a' } } }),
    () => w.cancel(['None', 'TransactionConflict'], { times: 3 }),
  );
  await sizes('versions of one aggregate', 3, (tx) =>
    tx.emit(Paid.create({}, { aggregate: { type: 'order', id: 'a', version: 'next' } })),
  );
  w.put('domain', { pk: 'row', n: 0 });
  await sizes('a read, and then a write on its condition', 4, async (tx) => {
    const { n } = await w.get('domain', 'row');
    tx.write({
      Put: {
        TableName: 'domain',
        Item: { pk: 'row', n: n + 1 },
        ConditionExpression: 'n = :seen',
        ExpressionAttributeValues: { ':seen': n },
      },
    });
  });
});
