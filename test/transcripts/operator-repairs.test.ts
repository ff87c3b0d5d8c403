import { hostname } from 'node:os';
import { vi } from 'vitest';
import { DAY, HOUR, MINUTE, SECOND } from '../../lib/base/time.js';
import { erasedFrom } from '../../lib/events/erased.js';
import { createOperator } from '../../lib/operator/index.js';
import { DAMAGED, event, HISTORY, NEWER, STAMP, times, version } from './support/items.js';
import { BIRTH, BUS, consumer, deploy, OTHER_BUS, outbox, stopper, upload } from './support/operator.js';
import { T } from './support/print.js';
import { transcript } from './support/world.js';

const LONG_AGO = { at: T - 46 * DAY };
const reason = 'why';
const dryRun = true;

/** One of each thing that `retry`, `redrive` and `discard` can act on. */
function oneOfEach(w) {
  const o = deploy(w, 'outbox', 'plain');
  o.stored(event('parked'), { status: 'parked', strikes: 3, failingSince: T - DAY, attempts: 4 });
  o.failure('plain', event('failed'));
  o.failure('plain', event('dead', { eventType: 'paid' }));
  o.letter('plain-dlq', event('dead', { eventType: 'paid' }), {
    attributes: { 'outbox-redrives': { StringValue: 'run0' } },
  });
  o.letter('plain-dlq', 'junk');
  o.letter('plain-undelivered', event('undelivered'));
  o.waiting('plain', event('waiting'), { wait: { admitted: true } });
  return o;
}

for (const operation of ['retry', 'redrive', 'discard']) {
  transcript(`${operation} takes what its options select`, async (w) => {
    const o = oneOfEach(w);
    const { groups } = await o.operator.failureGroups({ types: ['paid'] });
    const parts =
      operation === 'redrive'
        ? ['handler', 'delivery', 'failures', 'x'].map((from) => ({ from }))
        : ['parked', 'failed', 'waiting', 'x'].map((only) => ({ only }));
    const ids = ['parked', 'failed', 'dead', 'undelivered', 'waiting', 'm2'];
    for (const options of [
      ...[{}, ...parts, { subscription: 'plain' }, { source: 'shop' }, { source: 'bank' }].map((each) => ({
        all: true,
        ...each,
      })),
      ...parts.slice(0, 3).map((part) => ({ ids: ['parked', 'waiting'], ...part })),
      ...parts.slice(0, 3).map((part) => ({ all: true, subscription: 'plain', ...part })),
      ...[{}, ...parts.slice(1, 3)].map((part) => ({ group: groups[0].group, ...part })),
      { ids },
      { ids: ['parked'], subscription: 'plain' },
      { types: ['placed'] },
      { since: T - 6 * MINUTE },
      {},
      { all: false },
      { ids, all: true },
      { ids, types: ['paid'] },
      { all: 'yes' },
      { ids: [] },
    ]) {
      await w.step(JSON.stringify(options).replaceAll('"', ''), async () => {
        const { changes } = await o.operator[operation]({ ...options, reason, dryRun });
        return changes.map(({ id, advice }) => [id, advice.code, advice.wanted].filter(Boolean).join(' ')).join(', ');
      });
    }
  });

  transcript(`${operation} changes each thing once, after an entry in the audit log`, async (w) => {
    const o = oneOfEach(w);
    o.letter('plain-dlq', event('dead', { eventType: 'paid' }));
    await o.call(operation, { all: true, reason });
    await o.call(operation, { ids: ['waiting', 'undelivered', 'm2'], reason, actor: 'eve' });
  });

  transcript(`${operation} says why a name led to nothing`, async (w) => {
    const o = deploy(w, 'outbox', 'outbox2', 'first');
    for (const status of ['scheduled', 'pending', 'discarded']) o.stored(event(status), { status, table: 'outbox2' });
    for (const id of ['applied', 'unseen']) o.stored(event(id));
    o.marker('first', event('applied'));
    o.stored(version('a', 2));
    o.held('first', version('a', 2));
    o.stored(event('bad'), DAMAGED);
    o.stored(event('new'), NEWER);
    await o.call(operation, {
      ids: ['scheduled', 'pending', 'discarded', 'applied', 'unseen', 'a2', 'bad', 'new', 'none'],
      reason,
    });
    o.stored(event('failed'));
    o.failure('first', event('failed'));
    await o.call(operation, {
      ids: ['failed'],
      reason,
      ...(operation === 'redrive' ? { from: 'delivery' } : { only: 'parked' }),
    });
  });

  transcript(`${operation} refuses what it cannot read, and an id of two sources`, async (w) => {
    const o = deploy(w, 'outbox', 'plain', consumer('other', { types: { shop: ['placed'], bank: ['placed'] } }));
    o.stored(event('x1'), { status: 'parked', ...DAMAGED });
    o.stored(event('x2'), { status: 'parked', ...NEWER });
    o.failure('plain', event('bad'), DAMAGED);
    o.failure('plain', event('new'), NEWER);
    o.letter('plain-dlq', event('new'));
    o.failure('plain', event('huge'), { envelope: undefined });
    await o.call(operation, { all: true, reason, dryRun });
    for (const [name, id] of [
      ['other', 'listed'],
      ['plain', 'unlisted'],
    ]) {
      for (const source of ['shop', 'bank']) o.failure(name, event(id, { source }));
      await o.call(operation, { ids: [id], subscription: name, reason, dryRun });
    }
    await o.call(operation, { ids: ['listed'], source: 'bank', reason, dryRun });
  });
}

transcript('a parked event may change while it is retried or discarded', async (w) => {
  const o = deploy(w, 'outbox', 'first', 'latest', consumer('any', { types: { bank: ['placed'] } }));
  for (const operation of ['retry', 'discard']) {
    const options = { all: true, only: 'parked', reason };
    o.stored(version('a', 1), { status: 'parked' });
    w.before('UpdateItem', () => o.stored(version('a', 1), { audit: STAMP }));
    await o.when('another got there first', operation, options);
    o.stored(version('a', 1), { status: 'parked' });
    w.before('UpdateItem', () => w.remove('outbox', 'event#a1'));
    await o.when('it is gone', operation, options);
    o.stored(version('a', 1), { status: 'parked' });
    w.lose('UpdateItem');
    await o.when('its answer is lost', operation, options);
  }
});

transcript('what may be applied twice or out of order is sent only with force', async (w) => {
  const o = deploy(w, 'first', 'latest');
  for (const name of ['first', 'latest']) {
    o.letter(`${name}-dlq`, version('a', 1));
    o.cursor(name, 'a', { version: 2 });
  }
  o.letter('first-dlq', version('a', 2, LONG_AGO));
  o.failure('first', event('old', LONG_AGO));
  o.failure('first', version('b', 1, LONG_AGO));
  o.failure('first', erasedFrom(event('erased', LONG_AGO)));
  o.failure('first', event('history', LONG_AGO), { backfill: HISTORY });
  o.failure('first', event('stale-history', LONG_AGO), { backfill: { ...HISTORY, until: T } });
  o.letter('first-dlq', event('letter', LONG_AGO), { backfill: HISTORY });
  o.letter('first-dlq', event('admitted', LONG_AGO), { admitted: true });
  for (const outcome of ['applied', 'passed', 'stale', 'discarded']) {
    o.letter('first-dlq', event(outcome, LONG_AGO));
    o.marker('first', event(outcome), outcome);
  }
  await o.call('redrive', { all: true, dryRun });
  await o.call('redrive', { all: true, force: true });
  await o.call('retry', { ids: ['old'], force: true });
  o.letter('first-dlq', event('kept', LONG_AGO));
  await o.when('a refused letter must stay', 'redrive', { ids: ['kept'] });
  for (const operation of ['retry', 'redrive']) await o.call(operation, { all: true, force: 'no' });
});

transcript('external dead letters go back as they came', async (w) => {
  const o = deploy(w, 'uploads');
  const fill = () => ['b1', 'b2'].map((id) => o.letter('uploads-dlq', upload(id)));
  w.put('inbox', { pk: 'arrival#uploads#b1', kind: 'arrival', format: 1, source: 'aws.s3', eventId: 'u1' });
  fill();
  await o.call('retry', { all: true, source: 'aws.s3' });
  fill();
  await o.call('redrive', { all: true, force: true });
  o.letter('uploads-dlq', upload('b1', { time: '2026-12-01T00:00:00Z', 'outbox-admitted': true }));
  await o.when('it is old and was admitted', 'redrive', { all: true, dryRun });
});

transcript("an event's open effects bear on its repair", async (w) => {
  const o = deploy(w, 'plain');
  const unknown = { error: { category: 'EFFECT_UNKNOWN' } };
  for (const id of ['e1', 'e2', 'e3', 'e4']) o.failure('plain', event(id), unknown);
  o.failure('plain', event('e5'));
  o.effect('plain', 'k1', event('e1'));
  o.effect('plain', 'k2', event('e2'), { needsPersonAt: T + HOUR });
  o.effect('plain', 'k3', event('e3'), { status: 'running', leaseUntil: T + HOUR, name: 'mail' });
  o.effect('plain', 'k3b', event('e3'), { since: T + 2 * HOUR });
  o.effect('plain', 'k3c', event('e3'));
  o.effect('plain', 'k5', event('e5'));
  o.effect('plain', 'newer', event('e4'), NEWER);
  await o.call('retry', { all: true, dryRun });
  await o.call('discard', { all: true, reason, dryRun });
  const slowly = (pause) => ({
    all: true,
    reason,
    dryRun,
    ratePerSecond: 1,
    only: 'failed',
    onChange: () => w.pass(pause),
  });
  const counts = (options) => async () => (await o.operator.discard(options)).refused;
  await w.step('the effects are read again after a second', counts(slowly(500)));
  w.before('Query', () => w.pass(200), /#effect#/);
  await w.step('or after ten times what it took', counts(slowly(600)));
});

transcript('a discard lets a sequential consumer go on, and yields to a delivery', async (w) => {
  const o = deploy(w, 'first');
  o.failure('first', version('a', 2), { backfill: HISTORY });
  o.letter('first-dlq', version('b', 2));
  o.marker('first', version('b', 2));
  o.letter('first-dlq', version('c', 2));
  o.held('first', version('c', 2), { backfill: HISTORY });
  await o.call('discard', { all: true, reason });
  o.failure('first', event('e1'));
  o.letter('first-dlq', event('e1'));
  w.before('PutItem', () => o.marker('first', event('e1')), /marker#/);
  await o.when('it is applied meanwhile', 'discard', { all: true, reason });
  o.failure('first', event('e2', { at: T + HOUR }));
  w.lose('PutItem', /marker#/);
  await o.when('an answer is lost', 'discard', { all: true, reason });
  o.failure('first', event('e3'), { error: { category: 'TIMEOUT' } });
  times(2, () => o.letter('first-dlq', event('e3')));
  await o.when('the failure goes with the first of two letters', 'discard', {
    category: 'TIMEOUT',
    reason,
    ratePerSecond: 1,
  });
  for (const bad of [undefined, ' ', 7]) await o.call('discard', { all: true, reason: bad });
});

transcript('a search of dead letters ends early, and never takes its own again', async (w) => {
  const o = deploy(w, 'plain');
  const from = 'handler';
  times(30, (n) => o.letter('plain-dlq', event(`e${n}`)));
  const brief = (options) => async () => (await o.operator.redrive({ from, dryRun, ...options })).changed;
  await w.step('with 20 behind it', brief({ ids: ['e1'] }));
  o.letter('plain-dlq', event('e31'));
  await w.step('with 21 behind it', brief({ ids: ['m1'] }));
  await w.step('at one a second', brief({ ids: ['e1', 'e11'], ratePerSecond: 1 }));
  o.letter('plain-undelivered', event('e0'));
  w.intercept('SendMessage', (send, { MessageBody, MessageAttributes }) => {
    o.letter('plain-undelivered', MessageBody, { attributes: MessageAttributes });
    return send();
  });
  await o.when('it fails again at once', 'redrive', { all: true, from: 'delivery' });
  w.queues.queue('plain-undelivered').attributes.ApproximateNumberOfMessagesNotVisible = '2';
  await o.when('some are hidden', 'redrive', { all: true, from: 'delivery', dryRun });
  await o.when('some are hidden', 'redrive', { ids: ['e9'], from: 'delivery', dryRun });
});

transcript('a run keeps its pace, stops when asked, and reports the first hundred', async (w) => {
  const o = deploy(w, 'plain');
  times(3, (n) => o.failure('plain', event(`e${n}`)));
  await o.call('retry', { all: true, ratePerSecond: 2 });
  await o.call('retry', { all: true, ratePerSecond: 2000 });
  const { signal, stop } = stopper();
  await o.call('retry', { all: true, ratePerSecond: 1, signal, onChange: stop });
  await o.call('retry', { all: true, signal });
  w.fail('SendMessage', 'AccessDenied');
  await o.when('a send is denied', 'retry', { all: true, ratePerSecond: 10 });
  w.fail('PutItem', 'AccessDenied');
  await o.when('the audit log is', 'retry', { all: true });
  times(101, (n) => o.failure('plain', event(`e${n}`), { since: T - n }));
  await w.step('101 changes', async () => {
    let told = 0;
    const { changed, changes } = await o.operator.retry({ all: true, dryRun, onChange: () => told++ });
    return { changed, listed: changes.length, told };
  });
  await w.step(
    'a long target',
    async () => void (await o.operator.retry({ ids: ['e1', ...times(5, (n) => `${n}${'x'.repeat(250)}`)] })),
  );
});

transcript('the actor is the function, or the user at the host', async (w) => {
  const { actor, ...settings } = deploy(w, 'plain').settings;
  for (const names of [['AWS_LAMBDA_FUNCTION_NAME', 'USER'], ['USER', 'USERNAME'], ['USERNAME'], []]) {
    for (const name of ['AWS_LAMBDA_FUNCTION_NAME', 'USER', 'USERNAME'])
      vi.stubEnv(name, names.includes(name) ? name : undefined);
    w.mappings.get('plain-mapping').State = 'Enabled';
    const operator = createOperator(settings);
    w.pass(1);
    await operator.pause({ subscription: 'plain' });
    await w.step(`with ${names}`, async () =>
      (await operator.listPage('audit', { limit: 1 })).entries[0].actor.replace(`@${hostname()}`, '@host'),
    );
  }
});

transcript('skip passes one gap, no further than told', async (w) => {
  const o = deploy(w, 'first', 'latest', 'plain');
  const skip = (id, options = {}) => ({ subscription: 'first', aggregate: { type: 'order', id }, reason, ...options });
  await o.call('skip', skip('a'));
  o.held('first', version('a', 9), { since: T - 3 });
  o.held('first', version('a', 6), { since: T - 2, backfill: HISTORY });
  o.held('first', version('a', 12), { since: T - 1 });
  for (const toVersion of [0, 2, 2]) await o.call('skip', skip('a', { toVersion }));
  w.before('PutItem', () => o.cursor('first', 'a', { version: 3 }), /cursor#/);
  await o.when('the cursor moves', 'skip', skip('a'));
  w.lose('PutItem', /cursor#/);
  await o.when('an answer is lost', 'skip', skip('a', { toVersion: 7 }));
  await o.call('skip', skip('a'));

  const unlisted = { attentionKey: 'not yet' };
  o.cursor('first', 'b', { version: 0 });
  o.held('first', version('b', 6));
  o.held('first', version('b', 3), unlisted);
  await o.when('the index lacks the version after', 'skip', skip('b', { toVersion: 2 }));
  await o.when('it lacks the next', 'skip', skip('b', { dryRun }));
  o.cursor('first', 'b', { version: 0 });
  o.held('first', version('b', 1, { previousVersion: 0 }), unlisted);
  await o.when('it lacks the first', 'skip', skip('b', { dryRun }));
  const { pk } = o.held('first', version('c', 3));
  w.before('GetItem', () => w.remove('inbox', pk));
  await o.when('it is being applied', 'skip', skip('c'));
  o.held('first', version('d', 3, { source: 'bank' }), { since: T - 1 });
  o.held('first', version('d', 5), { since: T });
  await o.call('skip', skip('d'));
  await o.call('skip', skip('d', { source: 'shop', dryRun }));
  times(20, (n) => o.held('first', version(`n${n}`, 3)));
  times(20, (n) =>
    o.held('first', event('e', { aggregate: { type: `cart${n}`, id: 'e', version: 3, previousVersion: 2 } })),
  );
  await o.when('others share its shard', 'skip', skip('e'));
  for (const bad of [
    { toVersion: -1 },
    { toVersion: 1.5 },
    { subscription: 'latest' },
    { subscription: 'plain' },
    { subscription: undefined },
    { aggregate: { type: 'cart', id: 'a' } },
    { aggregate: 'a' },
    { reason: '' },
  ]) {
    await o.call('skip', skip('a', bad));
  }
});

transcript('an effect is resolved unless it is running or final', async (w) => {
  const o = deploy(w, 'plain', 'first');
  const resolve = (key, outcome, options = {}) => ({ key, outcome, reason, ...options });
  o.effect('plain', 'k1', event('e1'), { unknownSince: T - MINUTE });
  o.failure('plain', event('e1'), { error: { category: 'EFFECT_UNKNOWN' } });
  o.letter('plain-dlq', event('e1'));
  o.letter('plain-dlq', event('e1', { source: 'bank' }));
  await o.call('resolveEffect', resolve('k1', 'done', { result: { id: 1 } }));
  for (const result of [{ id: 1 }, { id: 2 }]) await o.call('resolveEffect', resolve('k1', 'done', { result, dryRun }));
  await o.call('resolveEffect', resolve('k1', 'absent'));
  o.marker('plain', event('e1'));
  await o.when('the event has used its result', 'resolveEffect', resolve('k1', 'done'));
  o.effect('plain', 'own', event('e2'), { status: 'done', result: '1' });
  o.failure('plain', event('e2'));
  await o.call('resolveEffect', resolve('own', 'done'));
  o.effect('first', 'running', event('e3'), { status: 'running', leaseUntil: T + HOUR });
  await o.call('resolveEffect', resolve('running', 'absent'));
  o.effect('first', 'k4', event('e4'));
  w.before('PutItem', () => o.effect('first', 'k4', event('e4'), { fence: 'f1' }), /effect#/);
  await o.when('a worker takes it up', 'resolveEffect', resolve('k4', 'absent'));
  await o.call('resolveEffect', resolve('k4', 'absent'));
  for (const bad of [
    resolve('', 'done'),
    resolve('k4', 'maybe'),
    resolve('k4', 'absent', { result: 1 }),
    resolve('k4', 'done', { result: 1n }),
    resolve('k4', 'done', { result: () => {} }),
    resolve('k4', 'done', { reason: '' }),
  ]) {
    await o.call('resolveEffect', bad);
  }
  for (const length of [65_534, 65_535])
    await o.call('resolveEffect', resolve('k4', 'done', { result: 'x'.repeat(length), dryRun }));
});

transcript('many effects are resolved by key or by filter', async (w) => {
  const o = deploy(w, 'plain');
  o.effect('plain', 'k1', event('e1'), { firstAttemptAt: T - HOUR, since: T - 9 });
  o.effect('plain', 'k2', event('e2', { source: 'bank' }), { name: 'mail', needsPersonAt: T });
  o.effect('plain', 'k3', event('e3'), { firstAttemptAt: T });
  o.effect('plain', 'later', event('e4'), { firstAttemptAt: T + 1 });
  o.effect('plain', 'running', event('e5'), { status: 'running', leaseUntil: T + 1 });
  o.effect('plain', 'retrying', event('e6'), { needsPersonAt: T + 2 });
  o.effect('plain', 'newer', event('e7'), { since: T + 3, ...NEWER });
  o.effect('plain', 'lagging', event('e8'));
  w.before('GetItem', () => o.effect('plain', 'lagging', event('e8'), { status: 'done' }));
  const all = true;
  for (const options of [
    { all },
    { all, name: 'mail' },
    { all, source: 'shop' },
    { all, since: T },
    { all, until: T - HOUR },
    { keys: ['retrying', 'k1', 'k1'] },
    { keys: ['k1', 'none'] },
    {},
    { all, keys: ['k1'] },
    { all: 1 },
    { keys: [] },
    { all, name: '' },
    { keys: ['k1'], name: 'mail' },
    { keys: ['k1'], since: 0 },
  ]) {
    await w.step(JSON.stringify(options).replaceAll('"', ''), async () => {
      const { changes } = await o.operator.resolveEffects({ ...options, outcome: 'absent', reason, dryRun });
      return changes.map(({ outcome, id, advice }) => `${id} ${outcome} ${advice.code}`).join(', ');
    });
  }
  for (const id of ['e1', 'e3']) o.letter('plain-dlq', event(id));
  o.letter('plain-undelivered', event('e1'));
  await o.call('resolveEffects', { keys: ['k1', 'k3'], outcome: 'absent', reason });
});

transcript('a saga is ended only as it was read', async (w) => {
  const o = deploy(w, 'checkout');
  const end = (key, options = {}) => ({ subscription: 'checkout', key, reason, ...options });
  o.saga('checkout', 's1', { timeouts: [{ name: 'payment', token: 't', dueAt: T }] });
  w.before(
    'PutItem',
    () => o.saga('checkout', 's1', { revision: 2, timeouts: [{ name: 'shipping', token: 't', dueAt: T }] }),
    /saga#/,
  );
  await o.when('it takes a step', 'endSaga', end('s1'));
  for (const options of [end('s1'), end('s1'), end('none'), end('s1', { reason: '' })])
    await o.call('endSaga', options);
  await o.call('erase', { sagas: [null], reason });
});

transcript('pause and resume wait for Lambda', async (w) => {
  const o = deploy(w, 'plain', consumer('polled', { mappingId: undefined }));
  const subscription = 'plain';
  const states = (...list) =>
    w.intercept('GetEventSourceMapping', () => ({ State: list.length > 1 ? list.shift() : list[0] }), {
      times: Infinity,
    });
  for (const operation of ['pause', 'pause', 'resume', 'resume']) await o.call(operation, { subscription });
  await o.call('pause', { subscription, dryRun });
  for (const [operation, options, ...list] of [
    ['pause', {}, 'Creating', 'Updating', 'Enabling', 'Enabled', 'Disabling', 'Disabled'],
    ['pause', { waitSeconds: 1 }, 'Updating', 'Updating', 'Updating', 'Enabled', 'Disabling'],
    ['pause', { waitSeconds: 0 }, 'Disabling'],
    ['pause', { waitSeconds: 0 }, 'Enabling'],
    ['resume', { dryRun }, 'Enabling'],
    ['resume', {}, 'Disabling'],
    ['resume', {}, 'Deleting'],
  ]) {
    states(...list);
    await o.when(list.join(), operation, { subscription, ...options });
  }
  const { signal, stop } = stopper();
  stop();
  for (const state of ['Enabled', 'Updating']) {
    states(state);
    await o.when(state, 'pause', { subscription, signal });
  }
  states('Updating');
  const still = createOperator({ ...o.settings, clock: { now: () => T, sleep: async () => {} } });
  await w.step(
    'on a clock that stands still',
    async () => (await still.pause({ subscription, waitSeconds: 3 })).refused,
  );
  w.fail('GetEventSourceMapping', 'AccessDenied');
  await o.when('it is denied', 'pause', { subscription });
  await o.call('pause', { subscription: 'polled' });
  for (const waitSeconds of [-1, 3600, 3601]) await o.call('resume', { subscription: 'polled', waitSeconds });
});

transcript('replay selects published events by key, index or scan', async (w) => {
  const o = deploy(w, 'outbox', consumer('plain', { types: { shop: ['placed', 'paid'], bank: ['placed'] } }));
  o.stored(version('a', 1, { workflowId: 'w1', at: T - 3 }));
  o.stored(version('a', 2, { workflowId: 'w2', at: T - 2, eventType: 'paid' }));
  o.stored(version('b', 1, { workflowId: 'w1', at: T - 1, source: 'bank' }));
  o.stored(event('cart', { workflowId: 'w1', aggregate: { type: 'cart', id: 'a' } }));
  o.stored(event('unrouted', { eventType: 'shipped' }));
  o.stored(event('loose'));
  o.stored(event('parked', { workflowId: 'w1' }), { status: 'parked' });
  o.stored(event('bad', { workflowId: 'w1' }), DAMAGED);
  o.stored(event('new'), NEWER);
  const ids = ['a1', 'a1', 'a2', 'b1', 'cart', 'loose'];
  const aggregate = { type: 'order', id: 'a' };
  for (const filter of [
    {},
    { workflowId: 'w1' },
    { aggregate },
    { aggregate, workflowId: 'w1' },
    { source: 'bank' },
    { types: ['paid'] },
    { since: T - 2, until: T - 2 },
    { ids, since: T - 2, until: T - 2 },
    { ids, aggregate },
    { ids, workflowId: 'w2' },
    { ids: ['unrouted', 'parked', 'bad', 'none'] },
    { types: [] },
    { ids: 'a1' },
    { since: 2, until: 1 },
    { workflowId: 1 },
  ]) {
    await w.step(JSON.stringify(filter).replaceAll('"', ''), async () => {
      const { changes } = await o.operator.replay({ subscription: 'plain', dryRun, ...filter });
      return changes
        .map(({ id, advice }) => (advice.code === 'sent' ? id : `${id} ${advice.code}`))
        .sort()
        .join(', ');
    });
  }
  o.marker('plain', version('a', 1));
  await o.call('replay', { subscription: 'plain', ids: ['a1', 'a2', 'bad', 'none'] });
  w.fail('Scan', 'AccessDenied');
  await o.when('the table is denied', 'replay', { subscription: 'plain' });
});

transcript('replay needs force for what is too old, and a target that has history', async (w) => {
  const mixed = consumer('mixed', {
    types: { shop: ['paid'], 'aws.s3': ['Created', 'Deleted'] },
    external: ['Created', 'Deleted'].map((type) => ({ source: 'aws.s3', type })),
    markerRetentionSeconds: 86_400,
  });
  const o = deploy(w, 'outbox', 'plain', 'first', mixed, 'uploads');
  o.stored(event('young', { at: T - 45 * DAY + HOUR }));
  await o.call('replay', { subscription: 'plain', dryRun });
  o.stored(version('a', 1, { at: T - 45 * DAY + HOUR - 1 }));
  o.stored(event('paid', { eventType: 'paid', at: T - DAY }));
  for (const options of [
    {},
    { since: T - 45 * DAY + HOUR - 1, until: T - 45 * DAY + HOUR - 1 },
    { since: T - DAY, dryRun },
    { force: true, ids: ['a1'] },
  ])
    await o.call('replay', { subscription: 'plain', ...options });
  await o.call('replay', { toAll: true, types: ['paid'] });
  await o.call('replay', { toAll: true, force: true, source: 'shop' });
  for (const filter of [{}, { types: ['Created'] }, { types: ['placed'] }, { source: 'aws.s3' }, { ids: ['none'] }])
    await o.call('replay', { subscription: 'mixed', since: T, ...filter });
  for (const options of [
    {},
    { toAll: false },
    { toAll: true, subscription: 'plain' },
    { toAll: 'yes' },
    { toAll: true, force: 1 },
    { subscription: 'uploads' },
  ])
    await o.call('replay', options);
  await deploy(w, 'plain').call('replay', { subscription: 'plain' });
  await deploy(w, 'outbox', 'outbox2').call('replay', { toAll: true });
});

transcript('a replay to all publishes in batches, and stops at an outage', async (w) => {
  const o = deploy(w, 'outbox', 'plain', 'first', 'tenant', 'uploads', consumer('elsewhere', { busArn: OTHER_BUS }));
  const ids = times(3, (n) => `e${n}`);
  for (const id of ids) o.stored(event(id, { trace: { xray: 'Root=1' } }));
  for (const name of ['plain', 'tenant', 'elsewhere']) o.marker(name, event('e1'));
  await o.call('replay', { toAll: true, ids, dryRun });
  w.bus.refuses = ({ Detail }) => (Detail.includes('e2') ? 'InvalidArgument' : undefined);
  w.fail('GetItem', 'AccessDenied', { where: /marker#first/ });
  await o.when('one is refused', 'replay', { toAll: true, ids, ratePerSecond: 2.5 });
  w.bus.refuses = () => 'ThrottlingException';
  await o.when('the bus is throttled', 'replay', { toAll: true, ids: ['e1'] });
  const { signal, stop } = stopper();
  await w.step('when stopped', async () => {
    const many = [...ids, ...times(100, (n) => `none${n}`)];
    const { changed, refused } = await o.operator.replay({
      toAll: true,
      ids: many,
      dryRun,
      signal,
      onChange: stop,
      force: true,
    });
    return { changed, refused };
  });
  w.bus.exists = false;
  await o.when('the bus is gone', 'replay', { toAll: true });
});

transcript('verify judges each event, and repairs what is safe', async (w) => {
  const o = deploy(w, 'outbox', 'first');
  const put = (envelope, fields?) => {
    o.stored(envelope, fields);
    return envelope;
  };
  o.marker('first', put(event('applied')));
  put(event('missing', { at: T - 5 * MINUTE }));
  put(event('in-flight', { at: T - 5 * MINUTE + 1 }));
  put(event('at-birth', { at: BIRTH }));
  put(event('before-birth', { at: BIRTH - 1 }));
  put(event('forgotten', LONG_AGO));
  put(event('unrouted', { eventType: 'shipped' }));
  put(event('bad'), DAMAGED);
  put(event('new'), NEWER);
  o.failure('first', put(event('failed')));
  o.failure('first', put(event('too-old', LONG_AGO)));
  o.waiting('first', put(event('waiting')));
  o.marker('first', put(event('unreadable')), 'applied', NEWER);
  o.held('first', put(version('a', 3)));
  put(version('b', 1));
  o.cursor('first', 'b', { version: 2 });
  put(version('never-seen', 1));
  Object.assign(w.queues.queue('first').attributes, {
    ApproximateNumberOfMessages: '1',
    ApproximateNumberOfMessagesNotVisible: '2',
    ApproximateNumberOfMessagesDelayed: '4',
  });
  const heard = { findings: 0, checked: 0 };
  await o.call('verify', {
    onFinding: () => heard.findings++,
    onProgress: (checked) => Object.assign(heard, { checked }),
  });
  await w.step('its callbacks heard', () => heard);
  const brief = (options) => async () => {
    const { findings, ...report } = await o.operator.verify(options);
    return report;
  };
  await w.step('a repair from the start', brief({ since: 0, repair: true, dryRun }));
  await w.step('with force and no grace', brief({ since: 0, repair: true, force: true, graceSeconds: 0 }));
  for (const bad of [{ graceSeconds: -1 }, { graceSeconds: '1' }, { repair: 'yes' }, { force: 'yes' }])
    await o.call('verify', bad);
  await deploy(w, 'outbox').call('verify');
});

transcript('verify is ok only if it compared everything', async (w) => {
  const o = deploy(
    w,
    'outbox',
    outbox('outbox2', { busArn: OTHER_BUS, eventRetentionSeconds: 1 }),
    'latest',
    'tenant',
    'uploads',
  );
  const brief =
    (options = {}, { operator } = o) =>
    async () => {
      const { subscriptions, findings, ...report } = await operator.verify(options);
      const counted = ({ counts }) =>
        Object.entries(counts).flatMap(([state, count]) => (count ? `${count} ${state}` : []));
      const lacking = subscriptions.flatMap(({ withoutMetadata }) => withoutMetadata ?? []);
      return {
        ...report,
        counts: subscriptions.map((each) => `${each.outboxes}: ${counted(each)}`),
        lacking,
        findings: findings.length,
      };
    };
  for (const envelope of [
    event('other', { metadata: { tenant: 'b' } }),
    event('lacking'),
    event('lacking2'),
    erasedFrom(event('erased')),
    event('ours', { metadata: { tenant: 'a' } }),
  ]) {
    o.stored(envelope);
    o.marker('latest', envelope, 'stale');
  }
  o.stored(event('unheard'), { table: 'outbox2' });
  o.marker('tenant', event('ours'));
  await w.step('all applied', brief());
  await w.step('as far back as the table goes', brief({ since: T - 14 * DAY, subscription: 'latest' }));
  await w.step('further', brief({ since: T - 14 * DAY - 1, subscription: 'latest' }));
  const { signal, stop } = stopper();
  await w.step('stopped', brief({ signal, onProgress: stop, ratePerSecond: 1, subscription: 'latest' }));
  w.fail('GetItem', 'AccessDenied', { where: /#latest#/ });
  w.fail('GetQueueAttributes', 'QueueDoesNotExist', { where: /tenant/ });
  await w.step('with an inbox and a queue unreadable', brief({ source: 'shop' }));
  w.fail('Scan', 'AccessDenied');
  await w.step('with the table unreadable', brief({ subscription: 'latest' }));
  w.fail('GetQueueAttributes', 'AccessDenied');
  await w.step('with no queue readable', brief());
  const two = deploy(
    w,
    'outbox',
    outbox('outbox2', { busArn: OTHER_BUS, eventRetentionSeconds: 1 }),
    'latest',
    consumer('elsewhere', { busArn: OTHER_BUS }),
  );
  await w.step('each consumer against its own outbox', brief({}, two));
  o.stored(version('a', 1));
  o.cursor('latest', 'a', { version: 2 });
  o.stored(event('ahead', { at: T + SECOND }));
  await w.step(
    'a version that latest has passed, and a clock ahead',
    brief({ subscription: 'latest', graceSeconds: 0 }),
  );
  times(100, (n) => o.stored(event(`e${n}`)));
  await w.step('over a hundred findings', brief({ subscription: 'latest' }));
});

transcript('verify names the sources that no outbox in view accounts for', async (w) => {
  const types = { shop: ['placed'], bank: ['paid', 'refunded'], 'dynamodb-outbox.saga': ['timeout'] };
  const o = deploy(w, 'outbox', consumer('plain', { types }));
  const gaps =
    (options = {}, { operator } = o) =>
    async () =>
      (await operator.verify({ since: T, ...options })).omissions;
  const stranger = (busArn) =>
    w.rules.set('stranger', {
      busArn,
      EventPattern: '{"source":["dynamodb-outbox"],"detail":{"tableName":["theirs"]}}',
    });
  o.stored(event('e1'));
  o.stored(event('bad'), DAMAGED);
  await w.step('quiet sources', gaps());
  await w.step('one that has events', gaps({ since: T - DAY, source: 'shop' }));
  await w.step('of some types', gaps({ types: ['paid'] }));
  for (const options of [{}, { source: 'shop' }]) {
    w.fail('ListRules', 'AccessDenied');
    await w.step(`on a bus that cannot be searched, for ${options.source ?? 'all'}`, gaps(options));
  }
  stranger(BUS);
  await w.step('beside another outbox', gaps());
  await w.step('for one source', gaps({ source: 'bank' }));
  w.intercept('Scan', () => ({ LastEvaluatedKey: { pk: { S: 'more' } } }), {
    where: /9007199254740991/,
    times: Infinity,
  });
  await w.step('in a large table', gaps());
  w.fail('Scan', 'AccessDenied', { where: /9007199254740991/ });
  await w.step('in one that cannot be sampled', gaps());

  const wide = deploy(
    w,
    'outbox',
    consumer('plain', { busArns: [BUS, OTHER_BUS] }),
    consumer('alone', { busArn: 'third', types: { bank: ['paid'] } }),
  );
  w.rules.delete('stranger');
  await w.step('with a second bus, and a consumer with no outbox', gaps({}, wide));
  stranger(OTHER_BUS);
  await w.step('with an outbox on that bus', gaps({ source: 'shop', since: T - DAY }, wide));
  await w.step('and no event seen', gaps({ source: 'shop' }, wide));
  await w.step('in scope of one outbox', gaps({ outbox: 'outbox' }, deploy(w, 'outbox', 'outbox2', 'plain')));
});

transcript('a discard leaves a failure that is applied just after it was listed', async (w) => {
  const o = deploy(w, 'plain');
  o.failure('plain', event('e1'));
  w.intercept('GetItem', async (answer) => {
    const listed = await answer();
    o.marker('plain', event('e1'));
    return listed;
  });
  await o.call('discard', { all: true, reason });
});
