import { describe, expect, it } from 'vitest';
import { formatMessage } from '../../lib/events/message.js';
import { createConsumer, defineSubscription, PermanentError } from '../../lib/index.js';
import { runHandler } from '../../lib/testing/index.js';
import { Changed, Echoed, Noted, subscriptions } from '../support/contracts.js';
import { envelopeOf } from '../support/deliveries.js';
import { HOUR } from '../support/fixture.js';
import { deploy } from './app.js';

const plain = defineSubscription({ name: 'sub', events: [Changed, Noted] });
const changed = (id) => Changed.create({ id }, { eventId: id });
const version = (id, number) =>
  Changed.create({ id }, { eventId: `${id}${number}`, aggregate: { type: 'thing', id, version: number } });
const usual = { 'thing.changed': () => {}, [Noted.type]: () => {} };
const fixing = (handler, more = {}) => [
  { subscription: plain, handlers: usual, options: { reprocess: { fix: { 'thing.changed': handler } } }, ...more },
];
const endless = { subscription: 'sub', name: 'fix' };
const aim = { ...endless, appliedUntil: { secondsAgo: 0 } };

it('corrects once what was applied in that time, however often it runs, and nothing that came later', async () => {
  const seen = [];
  const app = await deploy(fixing(({ eventId }, tx) => seen.push(`${eventId} ${tx.backfill}`)));
  await app.emit(changed('before'));
  await app.operator().pause({ subscription: 'sub' });
  await app.emit(changed('published-before'));
  await app.pass(6);
  const appliedSince = app.aws.now();
  await app.operator().resume({ subscription: 'sub' });
  await app.emit(changed('during'), Noted.create({ id: 'other-type' }));

  const mark = app.aws.calls.length;
  expect(await app.operator().reprocess({ ...aim, appliedSince, dryRun: true })).toMatchObject({ changed: 2 });
  expect(app.aws.calls.slice(mark).filter(({ action }) => /^(Put|Send|Update|Transact)/.test(action))).toEqual([]);
  const report = await app.operator().reprocess({ ...aim, appliedSince, reason: 'ticket 7' });
  await app.pass(1, 1);
  expect(report).toMatchObject({ changed: 2, refused: 0, progress: { state: 'done', correction: 'fix' } });

  await app.emit(changed('after-the-fix'));
  expect(await app.owner().reprocess({ ...endless, appliedSince })).toMatchObject({ changed: 0, unchanged: 2 });
  await app.aws.settle();
  expect(seen.sort()).toEqual(['during true', 'published-before true']);
  expect(await app.operator().backfills()).toMatchObject([{ correction: 'fix', state: 'done' }]);
  const correctionsOf = async (eventId) => (await app.operator().show(eventId)).corrections;
  expect(await correctionsOf('during')).toMatchObject([{ subscription: 'sub', correction: 'fix', state: 'applied' }]);
  expect(await correctionsOf('before')).toEqual([]);
  expect((await app.list('audit')).find(({ reason }) => reason)).toMatchObject({ action: 'reprocess', changed: 2 });
});

describe('with no end given', () => {
  it('asks for one if a deploy lies in that time, since the fix may have come before the correction', async () => {
    const seen = [];
    const app = await deploy([{ subscription: plain, handlers: usual }]);
    await app.emit(changed('wrong'));
    await app.pass(3);
    const fixedAt = app.aws.now();
    await app.redeploy([{ subscription: plain, handlers: usual, code: 'hotfix' }]);
    await app.emit(changed('right'));
    await app.redeploy(fixing(({ eventId }) => seen.push(eventId), { code: 'correction' }));
    await expect(app.owner().reprocess(endless)).rejects.toThrow(/was last deployed at .*--applied-until/);
    await app.owner().reprocess({ ...endless, appliedUntil: fixedAt });
    await expect(app.owner().reprocess(endless)).rejects.toMatchObject({ advice: { code: 'needs-time-of-fix' } });
    await app.aws.settle();
    expect(seen).toEqual(['wrong']);
  });

  it('takes a time that is after the last deploy, unless there is another while it asks', async () => {
    const coded = (code) => fixing(() => {}, { code });
    const app = await deploy(coded('first'));
    await app.pass(3);
    await app.redeploy(coded('second'));
    await app.pass(3);
    const since = { ...endless, appliedSince: app.aws.now() };
    await app.emit(changed('a'));
    await app.redeploy(coded('second'));
    expect(await app.owner().reprocess({ ...since, dryRun: true })).toMatchObject({ changed: 1 });
    const confirm = () => app.redeploy(coded('third')).then(() => true);
    await expect(app.owner().reprocess({ ...since, confirm })).rejects.toThrow('--applied-until');
  });

  it('takes all that was applied if the code has never changed', async () => {
    const app = await deploy(fixing(() => {}));
    await app.emit(changed('a'));
    expect(await app.owner().reprocess(endless)).toMatchObject({ changed: 1 });
  });

  it('asks for one, and sends nothing, if the role may not read when the function was deployed', async () => {
    const app = await deploy(fixing(() => {}));
    await app.emit(changed('a'));
    const mark = app.aws.calls.length;
    await expect(app.operator().reprocess(endless)).rejects.toMatchObject({ advice: { code: 'needs-time-of-fix' } });
    expect(app.aws.calls.slice(mark).filter(({ action }) => /^(Put|Send|Update|Transact)/.test(action))).toEqual([]);
  });
});

it('takes all that it counted, however long the answer takes', async () => {
  const app = await deploy(fixing(() => {}));
  await app.emit(changed('a'));
  const confirm = () => app.pass(3).then(() => true);
  const report = await app.operator().reprocess({ ...aim, appliedSince: { secondsAgo: 60 }, confirm });
  expect(report).toMatchObject({ changed: 1 });
});

it('refuses bad input, a name that the function lacks and a function of release 1.1, and changes nothing', async () => {
  const app = await deploy(fixing(() => {}));
  await app.emit(changed('a'));
  const mark = app.aws.calls.length;
  const refusal = (options) =>
    app
      .operator()
      .reprocess({ ...aim, ...options })
      .then(JSON.stringify, ({ message }) => message);
  const now = app.aws.now();
  expect(await refusal({ name: 'fxi' })).toContain('has no correction fxi. It has: fix.');
  expect(await refusal({ name: 'constructor' })).toContain('has no correction');
  expect(await refusal({ name: 'a#b' })).toContain('1 to 64 letters');
  expect(await refusal({ appliedUntil: now + HOUR })).toContain('appliedUntil is in the future');
  expect(await refusal({ appliedSince: now, appliedUntil: now - 1 })).toContain('appliedSince is after');
  expect(await refusal({ appliedSince: '2h' })).toContain('appliedSince must be a valid Date');
  expect(await refusal({ types: [Noted.type] })).toContain('fix has no handler for');
  const unreadable = ({ Records }) => ({ batchItemFailures: [{ itemIdentifier: Records[0].messageId }] });
  app.recode(fixing(() => {}, { wrap: () => unreadable }));
  expect(await refusal({})).toContain('a release before 2.0');
  expect(app.aws.calls.slice(mark).filter(({ action }) => /^(Put|Send|Update|Transact)/.test(action))).toEqual([]);
});

it('gives release 1.1 nothing that it could take for the event or for history', () => {
  const backfill = { until: 1, effects: false, emits: false, correction: 'fix' };
  const envelope = envelopeOf({ aws: Date }, {});
  const members = Object.keys(JSON.parse(formatMessage({ envelope, admitted: false, backfill })));
  expect(members.filter((name) => ['detail', 'outbox-backfill'].includes(name))).toEqual([]);
});

it('resumes, and lets a failed or waiting correction be retried, discarded and erased', async () => {
  let broken = true;
  const seen = [];
  const app = await deploy(
    fixing(({ eventId }) => {
      if (broken) throw eventId === 'waits' ? new Error('down') : new PermanentError('no');
      seen.push(eventId);
    }),
  );
  await app.emit(...['retried', 'discarded', 'erased', 'waits'].map(changed));
  const stop = new AbortController();
  const onProgress = ({ sent }) => sent > 0 && stop.abort();
  const first = await app.operator().reprocess({ ...aim, ratePerSecond: 1, signal: stop.signal, onProgress });
  const second = await app.operator().reprocess(aim);
  expect([first, second]).toMatchObject([
    { changed: 1, interrupted: true },
    { changed: 3, resumed: true },
  ]);
  await app.pass(2, 0.5);
  expect((await app.list('failed')).map(({ correction }) => correction)).toEqual(['fix', 'fix', 'fix']);
  expect(await app.list('waiting')).toMatchObject([{ eventId: 'waits', correction: 'fix' }]);

  await app.pass(6);
  await app.owner().erase({ ids: ['erased'], reason: 'asked' });
  broken = false;
  expect(await app.operator().discard({ ids: ['discarded'], reason: 'by hand' })).toMatchObject({ changed: 1 });
  await app.operator().retry({ all: true });
  await app.pass(3);
  expect([seen.sort(), await app.list('failed'), await app.list('waiting')]).toEqual([['retried', 'waits'], [], []]);
  expect((await app.operator().show('discarded')).deliveries).toMatchObject([{ state: 'applied' }]);
});

it('shows no handler a correction that was in the queue when its event was erased', async () => {
  const seen = [];
  const app = await deploy(fixing(({ eventId }) => seen.push(eventId)));
  await app.emit(changed('kept'), changed('erased'));
  await app.pass(6);
  await app.operator().pause({ subscription: 'sub' });
  await app.operator().reprocess(aim);
  await app.owner().erase({ ids: ['erased'], reason: 'asked' });
  await app.operator().resume({ subscription: 'sub' });
  await app.aws.settle();
  expect(seen).toEqual(['kept']);
  expect((await app.operator().reprocess(aim)).changes).toContainEqual(
    expect.objectContaining({ id: 'erased', advice: { code: 'erased-since' } }),
  );
});

it('runs the usual handlers again with no second charge, and only with leave to', async () => {
  const [charges, receipts] = [[], []];
  async function pay({ eventId }, tx) {
    receipts.push(await tx.effect('charge', { run: () => `receipt ${charges.push(eventId)}` }));
    if (!tx.backfill) tx.emit(Echoed.create({ id: eventId }));
  }
  const app = await deploy(fixing(pay, { handlers: { ...usual, 'thing.changed': pay } }));
  await app.emit(changed('a'));
  await app.operator().reprocess(aim);
  await app.aws.settle();
  expect((await app.list('failed'))[0].lastError.message).toContain('reprocess again with --allow-effects');
  await app.operator().reprocess({ ...aim, allowEffects: true });
  await app.aws.settle();
  expect([charges, receipts, await app.list('failed')]).toEqual([['a'], ['receipt 1', 'receipt 1'], []]);
});

it.each(['first', 'latest'])('needs a pause under %s, and goes in version order before live events', async (mode) => {
  const seen = [];
  let stumbles = true;
  const note = ({ aggregate }, tx) => {
    if (tx.backfill && aggregate.version === 2 && stumbles) throw new PermanentError('no');
    seen.push(aggregate.version);
  };
  const subscription = defineSubscription({ name: 'sub', events: [Changed], ordering: subscriptions[mode].ordering });
  const handlers = { 'thing.changed': note };
  const app = await deploy([{ subscription, handlers, options: { reprocess: { fix: handlers } } }]);
  const numbers = Array.from({ length: 14 }, (_, index) => index + 1);
  for (const number of numbers) await app.emit(version('a', number));
  await expect(app.operator().reprocess(aim)).rejects.toThrow('outbox pause sub');
  await app.operator().pause({ subscription: 'sub' });
  await app.emit(version('a', 15));
  seen.length = 0;
  expect(await app.operator().reprocess(aim)).toMatchObject({ changed: 14, refused: 0 });
  await app.operator().resume({ subscription: 'sub' });
  await app.aws.settle();
  expect(seen).toEqual([1]);

  stumbles = false;
  await app.operator().retry({ only: 'failed', all: true });
  await app.aws.settle();
  expect(seen).toEqual(numbers);
  await app.pass(3);
  expect([seen, await app.list('waiting')]).toEqual([[...numbers, 15], []]);
});

describe('createConsumer and runHandler', () => {
  const make = (reprocess) => createConsumer(plain, usual, { reprocess });

  it.each([
    [{ 'two words': usual }, '1 to 64 letters'],
    [{ fix: {} }, 'has no handlers'],
    [{ fix: { 'thing.chnaged': () => {} } }, 'what it has for thing.chnaged'],
    [{ fix: { 'thing.changed': 'later' } }, 'what it has for thing.changed'],
    [[usual], 'reprocess'],
  ])('refuses the corrections %j', (reprocess, message) => {
    expect(() => make(reprocess)).toThrow(message);
  });

  it('runs a correction under the rules of history', async () => {
    const handler = make({ fix: { 'thing.changed': ({ data }, tx) => tx.emit(Echoed.create(data)) } });
    const run = (options) => runHandler(handler, changed('a'), options);
    expect((await run({})).events).toEqual([]);
    expect((await run({ reprocess: 'fix', allowEmits: true })).events).toMatchObject([{ data: { id: 'a' } }]);
    await expect(run({ reprocess: 'fix' })).rejects.toThrow('The correction fix may not emit');
    await expect(run({ reprocess: 'other' })).rejects.toMatchObject({ code: 'UNKNOWN_CORRECTION' });
  });
});
