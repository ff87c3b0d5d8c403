import { DAY, HOUR, MINUTE, SECOND } from '../../lib/base/time.js';
import { effectKey } from '../../lib/consumer/effects/key.js';
import { PermanentError, RetryLaterError } from '../../lib/index.js';
import { createInboxMonitor } from '../../lib/monitor/monitor.js';
import { consume, Placed, put, UNUSED } from './support/consumer.js';
import { DAMAGED, event, HISTORY, itemsOf, message, NEWER, times, version } from './support/items.js';
import { T } from './support/print.js';
import { awsError, placed, transcript } from './support/world.js';

const bug = () => placed(new TypeError('secret'));
const later = (afterSeconds?) => placed(new RetryLaterError('Busy.', { afterSeconds }));
const QUIET = { monitoring: 'none' };

transcript('an event that asks to wait leaves the queue, unless the wait is short', async (w) => {
  const c = consume(w, 'plain', { settings: { waits: true } });
  for (const afterSeconds of [0, 59, 60, undefined, 2 * 86_400]) {
    c.throws(later(afterSeconds));
    await c.deliver(`for ${afterSeconds} s`, event(`e${afterSeconds}`));
  }
  c.throws(later(5));
  await c.deliver('briefly, with few receives left', event('e1'), { attempt: 7, admitted: true });
  c.throws(later(600));
  await c.deliver('again, from the inbox', message(event('e1'), { earlierAttempts: 7 }));
  await c.deliver('again, as a stray copy', event('e1'));
  w.fail('UpdateItem', 'AccessDenied');
  await c.deliver('with no way to record it', event('e2'));
  await c.deliver('too large to keep', event('e3', { data: 'x'.repeat(401_408) }));
  c.marker('plain', event('e4'));
  await c.deliver('of a duplicate', event('e4'));
  w.pass(DAY);
  await c.deliver('after a day', event('e1'), { id: 'last' });
  await c.deliver('on its way to the dead letters', event('e1'), { id: 'last', attempt: 2 });
  await c.deliver('redriven', event('e1'));
  c.throws(bug());
  await c.deliver('a fault of its own ends the wait', event('e1'));
  w.before('UpdateItem', () => c.waiting('plain', event('e5')));
  await c.deliver('but not one that began meanwhile', event('e5'));
  w.fail('GetItem', 'AccessDenied');
  await c.deliver('or that it could not read', event('e5'));
  for (const [what, options] of Object.entries({
    inbox: { inboxTableName: 'inbox2' },
    queue: { queueUrl: 'https://sqs/other' },
  })) {
    const apart = consume(w, 'plain', { settings: { waits: true, ...QUIET }, options });
    apart.throws(later(50_000));
    await apart.deliver(`with another ${what} than the monitor's`, event(what));
  }
});

transcript('an event with no fault of its own waits once its receives run out', async (w) => {
  const c = consume(w, 'plain', {
    settings: { waits: true, maxReceiveCount: 5, ...QUIET },
    options: { concurrency: 1 },
  });
  c.throws(awsError('ThrottlingException'));
  for (const attempt of [2, 3])
    await c.deliver(`throttled at delivery ${attempt}`, event('e1'), { attempt, id: 'same' });
  await c.deliver('and from then on', message(event('e1'), { earlierAttempts: 3 }));
  for (const error of [
    placed(Object.assign(bug(), { name: 'Throttled' })),
    awsError('InternalFailure', 500),
    undefined,
  ]) {
    c.throws(error);
    await c.deliver(`after ${error?.name}`, event(`${error?.name}`), { attempt: 3 });
  }
  c.handle = () => {};
  w.cancel(['TransactionConflict'], { times: Infinity });
  await c.deliver('after contention', event('e2'), { attempt: 3 });
  w.put('domain', { pk: 'taken' });
  let runs = 0;
  c.handle = (tx) =>
    tx.write(put('taken', { ConditionExpression: 'n = :seen', ExpressionAttributeValues: { ':seen': runs++ } }));
  await c.deliver('after lost races', event('e3'), { attempt: 3 });
  c.handle = (tx) => tx.write(put('taken', UNUSED));
  await c.deliver('but not after a condition that never holds', event('e4'), { attempt: 3 });
  const numbered = (version) =>
    Placed.create({}, { eventId: `v${version}`, aggregate: { type: 'order', id: 'a', version } });
  c.handle = (tx) => tx.emit(numbered(Number.MAX_SAFE_INTEGER));
  await c.deliver('one takes the last version', event('last'));
  c.handle = (tx) => tx.emit(numbered('next'));
  await c.deliver('and the conflict of the next is no lost race', event('e5'), { attempt: 3 });
  const generous = consume(w, 'plain', { settings: { waits: true, maxReceiveCount: undefined, ...QUIET } });
  generous.throws(awsError('ThrottlingException'));
  for (const attempt of [6, 7])
    await generous.deliver(`with no known limit, at delivery ${attempt}`, event('e6'), { attempt });
});

transcript('an event whose turn does not come is put off', async (w) => {
  for (const name of ['plain', 'first', 'latest']) {
    const c = consume(w, name, { settings: { waits: true, ...QUIET }, options: { concurrency: 1 } });
    c.marker(name, version('done', 1));
    for (const attempt of [6, 7]) {
      w.intercept('TransactWriteItems', (answer) => answer().then(() => w.pass(4000)), { where: /slow/ });
      await c.deliver(
        `${name}, at delivery ${attempt}`,
        [event(`slow${attempt}`), version('a', 1), version('done', 1)],
        { attempt, remainingMs: 5000 },
      );
    }
  }
});

transcript('under maxRetryTime any failure waits, until the time is over', async (w) => {
  const c = consume(w, 'plain', { settings: { waits: true, maxRetrySeconds: 3600, ...QUIET } });
  c.throws(bug());
  for (const attempt of [1, 2, 3]) {
    await c.deliver(`delivery ${attempt}`, event('e1'), { attempt, id: 'same' });
    w.pass(MINUTE);
  }
  w.pass(57 * MINUTE - 1);
  await c.deliver('a millisecond before the end', message(event('e1'), { earlierAttempts: 3 }));
  w.pass(1);
  await c.deliver('at the end', message(event('e1'), { earlierAttempts: 4 }));
  c.failure('plain', event('e2'), { error: { messageId: 'same.0' } });
  await c.deliver('from a failure of release 1.0.0', event('e2'), { id: 'same', attempt: 2 });
  c.throws(placed(new PermanentError('No.')));
  await c.deliver('for good', event('e3'), { attempt: 3, id: 'given-up' });
  w.fail('GetItem', 'AccessDenied', { times: 1 });
  await c.deliver('and not recorded twice', event('e3'), { attempt: 4, id: 'given-up' });
});

function monitored(w) {
  const link = { client: w.client, own: true, timeoutMs: HOUR, system: w.clock };
  const monitor = createInboxMonitor(
    { dynamo: link, sqs: () => link, lambda: () => link, logger: w.logger },
    w.metrics,
  );
  const place = { inboxTableName: 'inbox', subscription: 'plain', queueUrl: 'plain', mappingId: 'mapping' };
  w.mappings.set('mapping', { State: 'Enabled' });
  return {
    ...itemsOf(w),
    run: (title, settings = {}) => w.step(title, () => monitor({ ...place, ...settings }, w.context(50_000))),
  };
}

transcript('the monitor sends what is due, less and less often, and then gives up', async (w) => {
  const m = monitored(w);
  const due = (id, since, fields = {}) => m.waiting('plain', event(id), { since, ...fields });
  due('now', T, { backfill: HISTORY, wait: { admitted: true } });
  due('not-yet', T + 1);
  due('lost', T - 5, { wait: { sends: 2, until: T } });
  due('often-lost', T - 4, { wait: { sends: 9, until: T + 1 }, error: { retryingSince: T - HOUR } });
  due('hopeless', T - 3, { wait: { sends: 3, until: T } });
  due('bad', T - 2, DAMAGED);
  due('new', T - 1, NEWER);
  await m.run('a run');
  for (const id of ['now', 'not-yet', 'lost', 'often-lost', 'new']) w.remove('inbox', `marker#plain#shop#${id}`);
  const sends = (title, settings = {}) => {
    due('e1', T);
    return m.run(title, { ...QUIET, ...settings });
  };
  for (const [what, change] of Object.entries({
    settled: () => m.marker('plain', event('e1')),
    'put off': () => due('e1', T + 1),
    failed: () => m.failure('plain', event('e1')),
  })) {
    w.before('GetItem', change);
    await sends(`${what} since the index was read`);
  }
  w.before('UpdateItem', () => due('e1', T, { error: { at: T } }));
  await sends('tried again since it was sent');
  await sends('with no queue', { queueUrl: undefined });
  w.mappings.get('mapping').State = 'Disabled';
  await sends('paused');
  await sends('polled by a worker', { mappingId: undefined });
  w.mappings.delete('mapping');
  await sends('with a mapping that cannot be read');
  for (const depth of [1000, 999]) {
    w.queues.queue('plain').attributes.ApproximateNumberOfMessages = `${depth}`;
    await sends(`behind ${depth} messages`, { mappingId: undefined });
  }
  w.fail('SendMessage', 'AccessDenied');
  await sends('with the queue denied', { mappingId: undefined });
  for (const took of [38_999, 39_000]) {
    w.intercept('GetQueueAttributes', (answer) => answer().finally(() => void queueMicrotask(() => w.pass(took))));
    await sends(`after ${took} ms`, { mappingId: undefined });
  }
});

transcript('the monitor measures all that is not settled', async (w) => {
  const m = monitored(w);
  await m.run('nothing');
  m.held('plain', version('a', 2));
  times(2, (n) => m.failure('plain', event(`f${n}`), { since: T - n * HOUR }));
  times(3, (n) => m.effect('plain', `k${n}`, event('e1')));
  m.effect('plain', 'retrying', event('e1'), { needsPersonAt: T + 1 });
  m.saga('plain', 's1');
  const waiting = (id, since, retryingSince) =>
    m.waiting('plain', event(id), { since, error: { retryingSince }, attentionKey: 'plain#waiting#0' });
  waiting('first', T + 1, T - MINUTE);
  waiting('unsampled', T + 2, T - DAY);
  waiting('last', T + 3, T - 2 * MINUTE);
  await m.run('some of each', { saga: true });
  waiting('first', T + 1, T - 3 * MINUTE);
  await m.run('where the first has waited longest');
  const page = {
    Items: times(600, () => ({ pk: { S: 'none' }, since: { N: `${T}` } })),
    LastEvaluatedKey: { pk: { S: 'none' } },
  };
  w.intercept('Query', () => ({ LastEvaluatedKey: { pk: { S: 'none' } } }), { where: /#(held|waiting)#0/, times: 2 });
  w.intercept('Query', () => page, { where: /#(held|waiting)#0/, times: Infinity });
  await m.run('a backlog is counted only so far', { queueUrl: undefined });
});

/** A consumer whose handler runs the effect `charge`, as the test last set it. */
function charging(w, settings = {}, name = 'plain') {
  const c = consume(w, name, { settings: { ...QUIET, ...settings }, options: { onError: undefined } });
  const charge = (effect) => {
    const run = (key) => {
      w.note('run', key);
      return effect.run ? effect.run() : { id: 7 };
    };
    c.handle = async (tx) => w.note('got', [await tx.effect('charge', { ...effect, run })]);
  };
  const record = (envelope, fields = {}) => c.effect(name, effectKey(name, 'charge', envelope), envelope, fields);
  charge({});
  return Object.assign(c, { charge, record });
}
const noAnswer = () => Promise.reject(bug());

transcript('an effect runs once under a lease, and its result is kept', async (w) => {
  const c = charging(w);
  await c.deliver('a first run', event('e1', { operationId: 'op' }));
  await c.deliver('another event of the operation', event('e2', { operationId: 'op' }));
  for (const result of [undefined, 'erased', '{']) {
    c.record(event(`r${result}`), { status: 'done', result });
    await c.deliver(`a stored result of ${result}`, event(`r${result}`));
  }
  c.record(event('e3'), { status: 'running', leaseUntil: T + MINUTE });
  await c.deliver("under another's lease", event('e3'));
  w.before('TransactWriteItems', () => c.record(event('e4')));
  await c.deliver('that it loses the race for', event('e4'));
  c.marker('plain', event('e5'));
  await c.deliver('of a duplicate', event('e5'));
  w.before('PutItem', () => c.record(event('e6'), { fence: 'theirs' }));
  await c.deliver('overtaken while it runs', event('e6'));
  w.intercept('TransactWriteItems', (answer) => answer().then(() => Promise.reject(awsError('InternalFailure', 500))), {
    times: 5,
  });
  await c.deliver('with a lease that gets no answer', event('e7'));
  w.fail('TransactWriteItems', 'AccessDenied');
  await c.deliver('or is denied', event('e8'));
  for (const [what, result] of Object.entries({
    largest: 'x'.repeat(65_534),
    larger: 'x'.repeat(65_535),
    bigint: 1n,
    nothing: undefined,
  })) {
    c.charge({ run: () => result });
    await c.deliver(`a result that is ${what}`, event(what));
  }
  const ordered = charging(w, {}, 'latest');
  await ordered.deliver('of an ordered event older than its record', version('a', 1, { at: T - 46 * DAY }));
  await ordered.deliver('admitted', version('a', 1, { at: T - 46 * DAY }), { admitted: true });
  ordered.record(version('b', 1), { status: 'absent' });
  await ordered.deliver('or with a record', version('b', 1, { at: T - 46 * DAY }));
});

transcript('an unknown outcome is reconciled, repeated within its time, or left to a person', async (w) => {
  const c = charging(w, { waits: true });
  c.charge({ run: noAnswer });
  await c.deliver('with no way to find out', event('e1'));
  await c.deliver('again', event('e1'));
  c.charge({ run: noAnswer, repeatWithinSeconds: 8, isDefiniteFailure: () => w.clock.now() > T });
  await c.deliver('that may be repeated', event('e2'));
  w.pass(2999);
  await c.deliver('in time, and refused', event('e2'), { attempt: 2 });
  w.pass(1);
  await c.deliver('too late', event('e2'), { attempt: 3 });
  for (const [what, reconcile] of Object.entries({
    done: () => ({ status: 'done', result: 8 }),
    absent: () => ({ status: 'absent' }),
    unknown: () => ({ status: 'unknown' }),
    nothing: () => {},
    thrown: noAnswer,
  })) {
    c.record(event(what), { status: 'running', leaseUntil: T });
    c.charge({ reconcile });
    await c.deliver(`reconciled as ${what}`, event(what), { attempt: 2 });
  }
  await c.deliver('at the last delivery', event('thrown'), { attempt: 9 });
  c.handle = (tx) => tx.effect('charge', { run: noAnswer }).catch(() => {});
  await c.deliver('caught by its handler', event('e3'));
  const patient = charging(w, { waits: true, maxRetrySeconds: 3600 });
  for (const repeatWithinSeconds of [139, 140]) {
    patient.charge({ run: noAnswer, repeatWithinSeconds });
    await patient.deliver(
      `under maxRetryTime, with ${repeatWithinSeconds} s to repeat`,
      event(`p${repeatWithinSeconds}`),
      { attempt: 3 },
    );
  }
});

transcript('a definite failure frees its effect, and goes to the handler', async (w) => {
  const c = charging(w);
  const declined = { run: noAnswer, isDefiniteFailure: () => true };
  c.handle = (tx) => tx.effect('charge', declined).catch(({ name }) => w.note(`caught ${name}`));
  await c.deliver('caught', event('e1'));
  w.before('TransactWriteItems', () => c.record(event('e2'), { status: 'done' }), /"outcome"/);
  await c.deliver('while another delivery runs it', event('e2'));
  c.handle = (tx) => tx.effect('charge', declined).catch(() => tx.effect('charge', { run: () => 1 }));
  await c.deliver('and tried again', event('e3'));
  c.handle = (tx) =>
    tx.effect('charge', declined).catch(() => {
      c.record(event('e4'), { status: 'done' });
      return tx.effect('charge', declined);
    });
  await c.deliver('and found done', event('e4'));
  for (const [what, isDefiniteFailure] of Object.entries({ vague: () => 1, throws: (error) => error.a.b })) {
    c.charge({ run: noAnswer, isDefiniteFailure });
    await c.deliver(`by a test that is ${what}`, event(what));
  }
  const run = () => 1;
  for (const [at, calls] of [
    [['', { run }]],
    [['a', {}]],
    [['a', { run, retries: 1 }]],
    [['a', { run, repeatWithinSeconds: 0 }]],
    [
      ['a', { run }],
      ['a', { run }],
    ],
  ].entries()) {
    c.handle = async (tx) => {
      try {
        for (const call of calls) await tx.effect(...call);
      } catch (error) {
        w.note('refused', error);
      }
    };
    c.record(event(`bad${at}`), { status: 'done' });
    await c.deliver('a wrong call', event(`bad${at}`));
  }
});

transcript('an effect is not started with too little time left', async (w) => {
  const c = charging(w);
  const after =
    (milliseconds, ...names) =>
    async (tx) => {
      w.pass(milliseconds);
      for (const name of names) await tx.effect(name, { run: () => w.pass(name === 'slow' ? 6000 : 0) });
    };
  let count = 0;
  const started = async (title, handle, options = {}, consumer = c) => {
    consumer.handle = handle;
    const id = `e${++count}`;
    const Records = [...(options.ahead ? [event(`ahead${id}`)] : []), event(id)].map((each) => ({
      messageId: id,
      receiptHandle: id,
      body: message(each),
      attributes: { ApproximateReceiveCount: `${options.attempt ?? 1}` },
    }));
    await consumer.handler({ Records }, w.context());
    await w.step(title, async () => {
      const stored = await w.get('inbox', `marker#plain#shop#${id}`);
      return stored?.outcome ?? stored?.lastError.message ?? 'put off';
    });
  };
  await started('with a second left', after(17_000, 'a'));
  await started('with less', after(17_001, 'b'));
  await started(
    'at the last delivery',
    (tx) => tx.effect('first', { run: () => {} }).then(() => after(17_500, 'c')(tx)),
    { attempt: 9 },
  );
  await started('when another delivery would have no more', after(17_999, 'd'), { attempt: 2 });
  await started('a slow one', after(0, 'slow'));
  await started('which then needs half of the time at most', after(9000, 'slow'));
  await started('and no less', after(9001, 'slow'));
  await started('as does a new one', after(9001, 'new'));
  await started('but not one that is known to be quick', after(9001, 'a'));
  const serial = consume(w, 'plain', { settings: QUIET, options: { concurrency: 1 } });
  for (const ahead of [2000, 2001]) {
    const handle = (tx, { eventId }) =>
      eventId.startsWith('ahead') ? w.pass(ahead) : after(17_500 - ahead, `z${ahead}`)(tx);
    await started(`behind ${ahead} ms of other work`, handle, { attempt: 2, ahead }, serial);
  }
  c.charge({});
  w.intercept('TransactWriteItems', (answer) => answer().then(() => w.pass(2900)));
  await c.deliver('once it has stalled under its lease', event('stalled'), { remainingMs: 4000 });
  c.record(event('doubted'));
  c.charge({ repeatWithinSeconds: DAY / SECOND, reconcile: () => w.pass(18_000) });
  await c.deliver('or while it asked the provider', event('doubted'), { attempt: 2 });
  c.charge({
    run: () =>
      w.clock
        .sleep(18_000)
        .then(() => w.clock.sleep(100))
        .then(() => 1),
  });
  await c.deliver('an answer that comes after the handler is given up', event('late'));
});

transcript('effects that cannot be repeated are held back after unknown outcomes', async (w) => {
  const c = charging(w, { waits: true, maxRetrySeconds: 86_400 });
  let count = 0;
  async function outcomes(title, run, { size = 1, ...effect } = {}) {
    let runs = 0;
    c.handle = (tx) =>
      tx.effect('charge', {
        ...effect,
        run: () => {
          runs++;
          return run();
        },
      });
    const ids = times(size, () => `e${++count}`);
    await c.handler(
      { Records: ids.map((id) => ({ messageId: id, receiptHandle: id, body: message(event(id)) })) },
      w.context(),
    );
    const stored = await Promise.all(ids.map((id) => w.get('inbox', `marker#plain#shop#${id}`)));
    const state = ({ outcome, lastError, wait, since }) =>
      outcome ?? (wait ? `waits ${(since - w.clock.now()) / SECOND} s` : lastError.category);
    await w.step(title, () => `${runs} runs: ${stored.map(state).join(', ')}`);
  }
  const succeed = () => 1;
  await outcomes('one unknown', noAnswer);
  await outcomes('then one at a time, up to three', noAnswer, { size: 3 });
  await outcomes('one that may be repeated still runs', succeed, { repeatWithinSeconds: 60 });
  for (const minutes of [1, 4, 13]) {
    w.pass(minutes * MINUTE);
    await outcomes(`a probe after ${minutes} minutes`, noAnswer, { size: 2 });
  }
  w.pass(13 * MINUTE);
  await outcomes('a definite failure shows nothing', noAnswer, { isDefiniteFailure: () => true });
  await outcomes('a slow probe', () => w.clock.sleep(3000).then(() => w.clock.sleep(1)), { size: 2 });
  await outcomes('all run again, and fail together', noAnswer, { size: 5 });
  await outcomes('which counts as one pause', succeed);
  w.pass(MINUTE);
  await outcomes('a call that hangs', () => w.clock.sleep(18_000).then(() => w.stall(1500)));
  await outcomes('counts as unknown', succeed);
  c.handle = (tx) => Promise.allSettled([tx.effect('charge', { run: succeed }), tx.effect('mail', { run: noAnswer })]);
  await c.deliver('an unknown outcome outranks a wait', event('both'));
});
