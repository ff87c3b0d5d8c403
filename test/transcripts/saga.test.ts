import { vi } from 'vitest';
import * as z from 'zod';
import { sha256 } from '../../lib/base/hash.js';
import { HOUR, MINUTE } from '../../lib/base/time.js';
import { erasedFrom } from '../../lib/events/erased.js';
import {
  createConsumer,
  createSaga,
  defineExternalEvent,
  defineSaga,
  defineSagaState,
  defineSubscription,
  PermanentError,
  RetryLaterError,
} from '../../lib/index.js';
import type { Saga } from '../../lib/saga/handlers.js';
import { runHandler } from '../../lib/testing/run-handler.js';
import { runSaga } from '../../lib/testing/run-saga.js';
import { feed, optionsOf, Paid, Placed, put, settingsOf } from './support/consumer.js';
import { event, itemsOf, times } from './support/items.js';
import { print, T } from './support/print.js';
import { placed, transcript } from './support/world.js';

const define = (changes = {}) =>
  defineSaga({
    name: 'checkout',
    state: z.any(),
    startedBy: [Placed],
    events: [Paid],
    key: ({ data }) => data.key,
    timeouts: ['soon', 'late'],
    ...changes,
  });
const start = (key, id = `placed-${key}`, fields = {}) => event(id, { data: { key }, ...fields });
const paid = (key, id = `paid-${key}`, fields = {}) => start(key, id, { eventType: 'paid', ...fields });
const timeout = (key, name, id) =>
  event(id, { source: 'dynamodb-outbox.saga', eventType: 'checkout.timeout', data: { key, name } });

/** A saga that notes each step in its state, and then does what the test last set as `step`. */
function checkout(w, { settings = { timeouts: true }, definition = define(), options = {}, ...handlers } = {}) {
  vi.stubEnv(
    'OUTBOX_CONSUMERS',
    settings
      ? JSON.stringify([settingsOf('other'), settingsOf('checkout', settings)])
      : JSON.stringify([settingsOf('other')]),
  );
  const s = { ...itemsOf(w), step: (_saga, _name): unknown => undefined };
  const step = (name, saga) => {
    saga.state.seen.push(name);
    return s.step(saga, name);
  };
  const on = { placed: (_, saga) => step('placed', saga), paid: (_, saga) => step('paid', saga) };
  const onTimeout = Object.fromEntries(definition.timeouts.map((name) => [name, (saga) => step(name, saga)]));
  const all = { initial: () => ({ seen: [] }), on, onTimeout, ...handlers };
  const handler = createSaga(definition, all, {
    ...optionsOf(w),
    inboxTableName: 'inbox',
    outbox: { tableName: 'outbox' },
    onError: undefined,
    ...options,
  });
  return Object.assign(s, { handler, deliver: feed(w, handler, 'checkout') });
}

transcript("a saga's state, events and timeouts change together", async (w) => {
  const s = checkout(w, { afterComplete: { paid: (_, saga) => s.step(saga), placed: undefined } });
  s.step = (saga) => {
    saga.setTimeout('soon', { seconds: 0.0001 });
    saga.setTimeout('late', { at: new Date(T + HOUR) });
    saga.emit(Paid.create({}, { eventId: 'e1' }), Paid.create({}, { eventId: 'e2', workflowId: 'own' }));
  };
  await s.deliver('it starts', start('a', 'first', { hops: 5 }));
  await w.step("a timeout's event", async () => JSON.parse((await w.get('outbox', 'event#t1')).envelope));
  s.step = () => {};
  await s.deliver('timeouts that are not set', [
    timeout('a', 'soon', 'other'),
    timeout('a', 'late', 't1'),
    timeout('none', 'soon', 't9'),
  ]);
  w.remove('inbox', 'marker#checkout#dynamodb-outbox.saga#t1');
  await s.deliver('one that is', timeout('a', 'soon', 't1'));
  s.step = (saga) => {
    saga.clearTimeout('late');
    saga.setTimeout('soon', { at: '2027-03-01T11:00:00Z' });
    saga.emit(Paid.create({}, { eventId: 'e3' }));
  };
  await s.deliver('one is cleared, and one set in the past', paid('a', 'p1', { workflowId: 'theirs' }));
  s.step = (saga) => saga.complete();
  await s.deliver('it completes', paid('a', 'p2'));
  w.pass(MINUTE);
  await s.deliver('late events', [start('a'), paid('a', 'p3')]);
  s.step = (saga) => saga.setTimeout('soon', { seconds: 1 });
  await s.deliver('a timeout once it is over', paid('a', 'p4'));
  s.step = () => {};
  await s.deliver('with a workflow of its own, or a long key', [
    start('b', 'b', { workflowId: 'w1' }),
    start('x'.repeat(247), 'c'),
    start('x'.repeat(248), 'd'),
  ]);
  s.saga('checkout', 'long', { history: times(20, (n) => ({ at: T, eventId: `e${n}`, step: 's' })) });
  await s.handler({ Records: [{ body: JSON.stringify({ detail: paid('long') }) }] }, w.context());
  await w.step('its history keeps twenty steps', async () =>
    (await w.get('inbox', 'saga#checkout#long')).history.map(({ eventId }) => eventId).join(),
  );
});

transcript('the events of one saga take turns, and an early one waits', async (w) => {
  const s = checkout(w, {
    settings: { timeouts: true, waits: true, monitoring: 'none' },
    definition: define({ startedBy: [Placed, { ...Placed, type: 'imported' }] }),
    on: { placed: (_, saga) => s.step(saga), imported() {}, paid: (_, saga) => s.step(saga) },
  });
  await s.deliver('before its start', paid('a'));
  await s.deliver('ahead of it in a batch', [paid('b'), start('b'), paid('b', 'again')]);
  w.before('TransactWriteItems', () => s.saga('checkout', 'c'));
  await s.deliver('another invocation starts it first', start('c'));
  s.marker('checkout', paid('c'));
  await s.deliver('behind a duplicate', [paid('c'), paid('c', 'next')]);
  w.cancel(['None', 'ConditionalCheckFailed'], { times: Infinity });
  await s.deliver('others keep changing it', paid('c', 'unlucky'));
  w.fail('GetItem', 'AccessDenied', { where: /saga#/ });
  await s.deliver('it cannot be read', paid('c', 'unread'));
  s.step = () => w.stall(4000);
  await s.deliver('time runs out in the turn before', [paid('c', 'slow'), paid('c', 'untried')], { remainingMs: 5000 });
  const skipping = checkout(w, {
    options: { middleware: [({ eventId }, tx, next) => (eventId === 'skipped' ? tx.skip() : next())] },
    afterComplete: {},
  });
  skipping.step = (saga) => w.note(`has skip: ${'skip' in saga}`);
  await skipping.deliver('a middleware skips one', [start('d'), paid('d', 'skipped'), paid('d')]);
});

transcript('a saga fails an event that it cannot take, and says why', async (w) => {
  const s = checkout(w, { settings: { monitoring: 'none' } });
  let count = 0;
  const reason =
    (title, envelope, { handler } = s) =>
    async () => {
      const Records = [
        {
          body: JSON.stringify({
            detail: { ...envelope, eventId: envelope.source === 'shop' ? `e${++count}` : envelope.eventId },
          }),
        },
      ];
      await handler({ Records }, w.context());
      const { outcome, lastError } = await w.get(
        'inbox',
        `marker#checkout#${envelope.source}#${JSON.parse(Records[0].body).detail.eventId}`,
      );
      await w.step(title, () => outcome ?? [lastError.category, lastError.permanent, lastError.message]);
    };
  for (const key of [undefined, null, '', 7, 'x'.repeat(257)]) await reason(`a key of ${print(key)}`, start(key))();
  await reason('a key that throws', event('e', { data: null }))();
  await reason(
    'an async key',
    start('a'),
    checkout(w, { settings: { monitoring: 'none' }, definition: define({ key: () => Promise.reject(new Error()) }) }),
  )();
  await reason('a timeout with no key', timeout('', 'soon', 'keyless'))();
  s.saga('checkout', 'old', {
    timeouts: [{ name: 'gone', token: 'tg', dueAt: T }],
    state: '{"seen":["secret-value"]}',
  });
  await reason('a timeout that is gone', timeout('old', 'gone', 'tg'))();
  for (const fields of [{ state: undefined }, { state: '{' }, { stateVersion: 2 }]) {
    s.saga('checkout', 'odd', fields);
    await reason(`stored with ${Object.keys(fields)}`, paid('odd'))();
  }
  for (const due of [
    {},
    { seconds: -1 },
    { seconds: '1' },
    { seconds: 1, at: new Date(T) },
    { seconds: 3e11 },
    { at: null },
    { at: {} },
    { minutes: 1 },
    { seconds: 0 },
  ]) {
    s.step = (saga) => saga.setTimeout('soon', due);
    await reason(`a timeout of ${print(due)}`, paid('old'))();
  }
  for (const [title, step] of Object.entries({
    'an unknown timeout': (saga) => saga.setTimeout('other', { seconds: 1 }),
    'clearing one': (saga) => saga.clearTimeout('other'),
    'an effect': (saga) => saga.effect(),
    'no event': (saga) => saga.emit(null),
    'a state too large': (saga) => (saga.state = 'x'.repeat(262_144)),
    'an error that quotes the state': (saga) => Promise.reject(new PermanentError(`Not ${saga.state.seen[0]}.`)),
  })) {
    s.step = step;
    await reason(title, paid('old'))();
  }
  await reason('an error before there is any', start('new'))();
  const bare = checkout(w, {
    settings: { monitoring: 'none' },
    definition: define({ timeouts: undefined, events: undefined }),
    on: { placed: (_, saga) => saga.clearTimeout('a') },
    onTimeout: undefined,
  });
  await reason('with no timeouts listed', start('bare'), bare)();
  const unwired = checkout(w, { settings: null });
  unwired.step = (saga) => saga.setTimeout('soon', { seconds: 1 });
  await reason('a timeout with no construct', start('unwired'), unwired)();
  let kept: Saga<unknown>;
  s.step = (saga) => {
    kept = saga;
  };
  await reason('a handler that keeps its saga', paid('old'))();
  for (const use of [
    () => kept.state,
    () => (kept.state = 1),
    () => kept.setTimeout('soon', {}),
    () => kept.clearTimeout('soon'),
    () => kept.complete(),
  ])
    await w.step('and uses it later', use);
});

transcript('a saga that is defined wrongly is refused', async (w) => {
  const names = (count) => times(count, (n) => `t${n}`);
  for (const changes of [
    { other: 1 },
    { state: undefined },
    { state: {} },
    { state: { '~standard': {} } },
    { startedBy: [] },
    { startedBy: 'a' },
    { events: 'a' },
    { key: 'id' },
    { name: '' },
    { events: [1] },
    ...['a', [1], ['a', 'a'], ['a', '-a'], ['a b'], ['x'.repeat(64)], ['x'.repeat(65)], names(25), names(26)].map(
      (timeouts) => ({ timeouts }),
    ),
  ]) {
    await w.step(print(changes).slice(0, 40), () => define(changes).timeouts.length);
  }
  const run = () => {};
  const handlers = { initial: run, on: { placed: run, paid: run }, onTimeout: { soon: run, late: run } };
  for (const changes of [
    { other: 1 },
    { initial: {} },
    { on: [] },
    { on: undefined },
    { on: { ...handlers.on, a: run, b: run } },
    { onTimeout: { soon: run, late: 1 } },
    { afterComplete: { paid: 1 } },
    { afterComplete: { a: run } },
  ]) {
    await w.step(`handlers with ${Object.keys(changes)}`, () => createSaga(define(), { ...handlers, ...changes }));
  }
  await w.step('with no timeouts', () => createSaga(define({ timeouts: [] }), handlers));
  await w.step('with a subscription', () => createSaga(defineSubscription({ name: 'a', events: [Placed] }), handlers));
  await w.step('with middleware that is no list', () => createSaga(define(), handlers, { middleware: 1 }));
  const [schema, previous] = [z.any(), { state: z.any(), upcast: run }];
  for (const version of [
    { schema },
    { schemaVersion: 1 },
    { schemaVersion: 1, schema },
    { schemaVersion: 1, schema, other: 1 },
    { schemaVersion: 1, schema, previous },
    ...[null, { upcast: run }, { state: schema }].map((previous) => ({ schemaVersion: 2, schema, previous })),
  ]) {
    await w.step(`a state with ${Object.keys(version)}`, () => Object.keys(defineSagaState(version)));
  }
});

/** What a run committed, with each event by its type and data. */
const brief = async (running) => {
  const run = await running;
  const short = (envelopes) =>
    envelopes.map(({ eventType, occurredAt, aggregate, workflowId }) =>
      [eventType, occurredAt, aggregate?.version, workflowId].filter(Boolean),
    );
  return print({
    ...run,
    ...Object.fromEntries(
      ['events', 'waiting', 'dropped'].filter((name) => run[name]).map((name) => [name, short(run[name])]),
    ),
  }).replaceAll("'", '');
};

transcript('runSaga takes a saga through events and time', async (w) => {
  const s = checkout(w);
  const run = (title, inputs, options = {}, { handler } = s) =>
    w.step(title, () => brief(runSaga(handler, inputs, { now: new Date(T), ...options })));
  const steps = {
    placed: (saga) => {
      saga.setTimeout('late', { seconds: 20 });
      saga.setTimeout('soon', { seconds: 10 });
      saga.write(put('a'));
      saga.cancel('c');
      saga.increment({ TableName: 'domain', Key: { pk: 'b' }, by: { n: 1 } });
    },
    soon: (saga) => saga.emit(Paid.create({})),
    late: (saga) => saga.complete(),
  };
  s.step = (saga, name) => steps[name]?.(saga);
  await run('nothing', []);
  await run('an early event', [paid('a')]);
  await run('then its start, twice', [paid('a'), start('a'), start('a'), { seconds: 0 }]);
  await run('up to a timeout', [Placed.create({ key: 'a' }), { seconds: 9 }, { seconds: 1 }], {
    now: '2027-03-01T12:00:00Z',
  });
  await run('past both', [start('a'), { seconds: 30 }, paid('a')]);
  steps.placed = (saga) => saga.setTimeout('soon', { at: new Date(T - HOUR) });
  await run('a timeout in the past', [start('a'), { seconds: 1 }]);
  let busy = 2;
  s.step = (_, name) => name === 'paid' && busy-- > 0 && Promise.reject(new RetryLaterError('Busy.'));
  await run('a handler that asks to wait', [start('a'), paid('a'), { seconds: 1 }]);
  busy = 1;
  await run('and then goes on', [start('a'), paid('a'), { seconds: 1 }]);
  const ref = { uri: 's3://files/a', sha256: sha256('text') };
  s.step = async (saga) => saga.state.seen.push(`${await saga.readArtifact(ref)}`);
  await run('with an artifact', [start('a')], { artifacts: { [ref.uri]: 'text' } });
  const state = defineSagaState({
    schemaVersion: 3,
    schema: z.object({ seen: z.array(z.string()) }),
    previous: { state: z.number(), upcast: (old) => ({ seen: [`was ${old}`] }) },
  });
  const upgraded = checkout(w, { definition: define({ state }), initial: () => 'wrong' });
  upgraded.step = (saga) => saga.emit(Paid.create({}));
  for (const stored of [
    { stateVersion: 1, state: 7 },
    { stateVersion: 1 },
    { stateVersion: 2, state: 7 },
    { version: 1 },
  ])
    await run(`from ${print(stored)}`, [paid('a')], { stored }, upgraded);
  await run('with a wrong first state', [start('a')], {}, upgraded);
  for (const inputs of [[start('a'), start('b')], [{ seconds: -1 }], [{ seconds: '1' }], [null], 'a'])
    await run('wrong inputs', inputs, {}, checkout(w));
  for (const options of [{ other: 1 }, { now: null }, { now: {} }]) await run('wrong options', [], options);
  await w.step('no saga', () => runSaga(undefined, []));
  await w.step('a saga under runHandler', () => runHandler(s.handler, start('a')));
});

transcript('runHandler gives what a handler would commit', async (w) => {
  vi.spyOn(Date, 'now').mockReturnValue(T);
  vi.spyOn(console, 'warn').mockImplementation((text) => w.note('warn', text));
  const run = (title, handle, options?, given = event('e1'), more = {}) => {
    const handler = createConsumer(
      defineSubscription({ name: 'plain', events: [Placed], where: more.where }),
      { placed: (_, tx) => handle(tx, _) },
      { middleware: more.middleware },
    );
    return w.step(title, () => brief(runHandler(handler, given, options)));
  };
  const aggregate = { type: 'order', id: 'a', version: 'next' };
  await run(
    'all that it stages',
    (tx) => {
      const { functionName, awsRequestId, getRemainingTimeInMillis } = tx.lambdaContext;
      w.note('in', [
        tx.attempt,
        tx.backfill,
        tx.signal.aborted,
        functionName,
        awsRequestId,
        getRemainingTimeInMillis(),
      ]);
      tx.write({
        Put: {
          TableName: 'domain',
          Item: {
            pk: 'a',
            list: [
              undefined,
              new Set(),
              2 ** 60,
              new (class Point {
                x = 1;
              })(),
            ],
          },
        },
      });
      tx.increment({ TableName: 'domain', Key: { pk: 'b' }, by: { n: 1 } });
      tx.emit(Paid.create({}, { aggregate }), Paid.create({}, { aggregate }));
      tx.cancel('c');
    },
    { attempt: 2 },
  );
  await run(
    'a new event',
    (_, given) => w.note('given', given),
    undefined,
    Placed.create(1, { eventId: 'e1', aggregate }),
  );
  await run('one from the bus', (_, given) => w.note('given', given), undefined, {
    source: 'shop',
    'detail-type': 'placed',
    detail: event('e1'),
  });
  const Created = defineExternalEvent({ source: 'aws.s3', type: 'Created', schema: z.any(), id: ({ id }) => id });
  const uploads = createConsumer(defineSubscription({ name: 'uploads', events: [Created] }), {
    Created: ({ external }) => w.note('from', external),
  });
  const upload = { id: 'u1', source: 'aws.s3', 'detail-type': 'Created', detail: {} };
  await w.step('an external one', () => brief(runHandler(uploads, upload)));
  await run('skipped', () => {}, undefined, undefined, { middleware: [(_, tx) => tx.skip()] });
  await run('left out by where', () => {}, undefined, undefined, { where: { a: ['b'] } });
  await run('too many writes', (tx) => tx.write(...times(100, (n) => put(`${n}`))));
  await run('too many hops', (tx) => tx.emit(Paid.create({})), undefined, event('e1', { hops: 25 }));
  for (const handle of [(tx) => tx.emit(Paid.create({})), (tx) => tx.effect('charge', { run() {} })])
    await run('as history', handle, { backfill: true });
  await run('history is marked', (tx) => w.note(`backfill ${tx.backfill}`), { backfill: true });
  for (const given of [erasedFrom(event('e1')), event('e1', itemsOf(w).payload('1')), null])
    await run('no payload', () => {}, undefined, given);
  await run('work left behind', (tx) => void setImmediate(() => tx.write(put('a'))));
  const ref = { uri: 's3://files/a', sha256: sha256('text') };
  for (const artifacts of [undefined, { [ref.uri]: 'other' }])
    await run('an artifact', (tx) => tx.readArtifact(ref), { artifacts });
  const charge =
    (effect = {}, names = ['charge1']) =>
    async (tx) => {
      for (const name of names) w.note('got', [await tx.effect(name, { run: (key) => key, ...effect })]);
    };
  const error = placed(new RangeError('No.'));
  for (const options of [
    {},
    { effects: { charge1: 7, other: 1 } },
    { effects: { charge1: 1n } },
    { effects: { charge1: 7 }, failedEffects: { charge1: error } },
    { unknownEffects: ['charge1'] },
    { effects: { 'C-hrage_1': 7 } },
    { effects: { charge2: 7, 1: 1 } },
    { effects: [] },
    { failedEffects: [] },
    { unknownEffects: 'a' },
    { other: 1 },
  ]) {
    await run(print(options), charge(), options);
  }
  await run('a definite failure', charge({ isDefiniteFailure: () => true }), { failedEffects: { charge1: error } });
  await run('two that really run', charge({}, ['a', 'b']), { effects: { c: 1 } });
  for (const handler of [undefined, () => {}]) await w.step('no consumer', () => runHandler(handler, event('e1')));
});
