// The one sender: what it refuses, what a message carries, and how it batches.
import { describe, expect, it } from 'vitest';
import { DAY, HOUR, SECOND } from '../../lib/base/time.js';
import { erasedFrom } from '../../lib/events/erased.js';
import { changedIn, DAMAGED, event, reason, SEQUENTIAL, times, useScenes, verdicts, version } from './scene.js';

const setScene = useScenes();
const all = true;
const OLD = { ago: 46 * DAY };
const backfill = { until: Date.now() + DAY, effects: false, emits: false };

it('sends what may be applied twice or out of order only with force', async () => {
  const { operator, letter, failure, cursor, marker, sent } = await setScene(SEQUENTIAL);
  await cursor('a', 2);
  await letter('handler', version('a', 1));
  await failure(event('old', OLD));
  await failure(version('ordered', 1, OLD));
  await failure(erasedFrom(event('erased', OLD)));
  await failure(event('history', OLD), { backfill });
  await failure(event('lapsed', OLD), { backfill: { ...backfill, until: 1 } });
  await letter('handler', event('admitted', OLD), { admitted: true });
  await letter('handler', event('applied', OLD));
  await marker(event('applied'));

  expect(verdicts(await operator.retry({ all }))).toEqual({
    a1: 'refused was-skipped',
    old: 'refused too-old-to-send',
    lapsed: 'refused too-old-to-send',
    applied: 'changed only-letter-removed',
    ...Object.fromEntries(['ordered1', 'erased', 'history', 'admitted'].map((id) => [id, 'changed sent'])),
  });
  expect((await sent()).flatMap(({ id, admitted }) => (admitted ? id : []))).toEqual(['admitted']);
  await operator.retry({ ids: ['a1', 'lapsed', 'old'], force: true });
  expect(await sent()).toMatchObject([
    { id: 'a1', admitted: true },
    { id: 'lapsed', admitted: true, backfill: { until: 1 } },
    { id: 'old', admitted: true, backfill: undefined },
  ]);
});

it('keeps the marks that the inbox has of an event, whichever copy it sends', async () => {
  const { operator, stored, failure, held, waiting, letter, sent, askedSince } = await setScene(SEQUENTIAL);
  await askedSince(0);
  for (const each of [event('failed'), version('held', 2), event('live'), event('waiting')]) await stored(each);
  await failure(event('failed'), { backfill });
  await held(version('held', 2), { backfill });
  await waiting(event('waiting'), { admitted: true });
  for (const send of [
    () => operator.replay({ subscription: 'sub' }),
    () => operator.verify({ repair: true, since: 0 }),
  ]) {
    await send();
    expect(await sent()).toMatchObject([
      { id: 'failed', admitted: false, backfill },
      { id: 'held2', admitted: false, backfill },
      { id: 'live', admitted: false, backfill: undefined },
      { id: 'waiting', admitted: true, earlierAttempts: 3 },
    ]);
  }
  await letter('handler', event('letter'), { backfill });
  await operator.redrive({ ids: ['letter'], force: true });
  expect(await sent()).toMatchObject([{ admitted: true, backfill }]);
});

it.each(['retry', 'redrive'])(
  '%s allows history what it was refused, and leaves live events live',
  async (operation) => {
    const { operator, failure, letter, sent } = await setScene();
    const replay = { publishedAt: new Date(0).toISOString() };
    await failure(event('failed'), { backfill: { ...backfill, emits: true } });
    await failure(event('lettered'), { backfill });
    await letter('handler', event('lettered'), { backfill });
    await failure({ ...event('replayed'), replay }, { backfill });
    await letter('handler', { ...event('replayed'), replay });
    await failure(event('live'));
    await operator[operation]({ all, allowEffects: true });
    expect(await sent()).toMatchObject([
      { id: 'failed', backfill: { ...backfill, effects: true, emits: true } },
      { id: 'lettered', backfill: { ...backfill, effects: true } },
      { id: 'live', backfill: undefined },
      { id: 'replayed', backfill: { ...backfill, effects: true } },
    ]);
  },
);

describe.each([
  ['numbers that JavaScript cannot hold', '{"id":731204655120987141,"price":1.10,"far":1e400}'],
  ['data nested 10,000 deep', '['.repeat(10_000) + ']'.repeat(10_000)],
])('an event with %s', (_name, data) => {
  const textOf = (envelope) => JSON.stringify(envelope).replace('"data":{}', `"data":${data}`);
  const odd = version('odd', 2);
  const envelope = textOf(odd);
  const letter = (scene) => scene.letter('handler', `{"detail":${envelope}}\n`);
  const stored = (scene) => scene.stored(odd, { envelope });
  const aggregate = { type: 'order', id: 'odd' };

  it.each([
    ['redrive', { all, force: true }, letter],
    ['retry', { all, force: true }, (scene) => scene.failure(odd, { envelope })],
    ['discard', { all, reason }, letter],
    ['replay', { subscription: 'sub' }, stored],
    ['verify', { repair: true, since: 0 }, stored],
    ['backfill', { subscription: 'sub' }, stored],
    ['skip', { subscription: 'sub', aggregate, force: true, reason }, (scene) => scene.held(odd, { envelope })],
  ])('goes through %s as it is', async (operation, options, store) => {
    const scene = await setScene(SEQUENTIAL);
    await store(scene);
    await scene.operator[operation](options);
    const bodies = await scene.take('queue');
    expect(bodies.map((body) => body.includes(envelope))).toEqual([true]);
    expect(JSON.parse(bodies[0])['outbox-admitted']).toBe(options.force && operation !== 'skip' ? true : undefined);
  });
});

it("forces another producer's dead letter without writing it again", async () => {
  const external = [{ source: 'aws.s3', type: 'Created' }];
  const { operator, letter, take } = await setScene({ types: { 'aws.s3': ['Created'] }, external });
  const fields = `"id":"b1","source":"aws.s3","detail-type":"Created","time":"2027-01-01T00:00:00Z","detail":{"n":731204655120987141}`;
  await letter('handler', `{${fields}}`);
  await operator.retry({ all, source: 'aws.s3', force: true });
  expect(await take('queue')).toEqual([`{${fields},"outbox-admitted":true,"outbox-resent":true}`]);
});

it('refuses by its id a message that SQS will not take, keeps its letter, and sends the others', async () => {
  const { operator, letter, intercept, sentIds, take, stored } = await setScene();
  const isOdd = ({ MessageBody }) => MessageBody.includes('"odd"');
  const byEntry = async (send, input) => {
    const Failed = input.Entries.filter(isOdd).map(({ Id }) => ({ Id, Code: 'InvalidMessageContents' }));
    return { ...(await send({ ...input, Entries: input.Entries.filter((entry) => !isOdd(entry)) })), Failed };
  };
  const tooLong = Object.assign(new Error('Too long'), { name: 'BatchRequestTooLong', $fault: 'client' });
  for (const [refuse, count] of [
    [byEntry, 1],
    [() => Promise.reject(tooLong), 2],
  ]) {
    for (const id of ['a', 'odd', 'z']) await letter('handler', event(id));
    intercept('SendMessageBatch', refuse, { where: /odd/, times: count });
    const report = await operator.redrive({ all });
    expect(verdicts(report)).toEqual({ a: 'changed sent', odd: 'refused queue-refused', z: 'changed sent' });
    expect([await sentIds(), await take('handler')]).toEqual([['a', 'z'], [expect.stringContaining('odd')]]);
  }
  await stored(event('e', { data: { text: '\uffff' } }));
  await operator.replay({ subscription: 'sub' });
  expect(await take('queue')).toEqual([expect.stringContaining('"text":"\\uffff"')]);
});

describe('of 250 events', () => {
  async function many(routing?) {
    const scene = await setScene(routing);
    await Promise.all(times(250, (n) => scene.stored(version(`o${n % 5}-`, n))));
    return scene;
  }

  it.each([
    ['an unordered', undefined, 3],
    ['a sequential', SEQUENTIAL, 12],
  ])('a replay to %s consumer sends ten in a request, and reads a hundred', async (_name, routing, reads) => {
    const { operator, requests } = await many(routing);
    let told = 0;
    const report = await operator.replay({ subscription: 'sub', ratePerSecond: Infinity, onChange: () => told++ });
    expect([report.changed, report.changes.length, told]).toEqual([250, 100, 250]);
    expect(requests('SendMessageBatch')).toHaveLength(25);
    expect(requests('BatchGetItem').length + requests('GetItem').length).toBeLessThanOrEqual(reads + 3);
  });

  it('a run keeps to its rate, stops within a second when asked, and writes nothing without its audit entry', async () => {
    const { aws, operator, clock, sentIds } = await many();
    const start = clock.now();
    await operator.replay({ subscription: 'sub', ratePerSecond: 50 });
    expect((clock.now() - start) / SECOND).toBeGreaterThanOrEqual(4.8);
    await sentIds();

    const stop = new AbortController();
    const options = { subscription: 'sub', ratePerSecond: 20, signal: stop.signal, onChange: () => stop.abort() };
    expect(await operator.replay(options)).toMatchObject({ changed: 20, interrupted: true });
    expect(await sentIds()).toHaveLength(20);
    aws.faults.fail({ action: 'PutItem' }, { error: 'AccessDeniedException', status: 400 });
    await expect(operator.replay({ subscription: 'sub' })).rejects.toThrow('Access was denied');
    expect(await sentIds()).toEqual([]);
  });
});

it('large events go in batches that SQS takes', async () => {
  const { operator, stored, requests } = await setScene();
  await Promise.all(times(6, (n) => stored(event(`e${n}`, { data: { text: 'é'.repeat(140_000) } }))));
  expect(await operator.replay({ subscription: 'sub' })).toMatchObject({ changed: 6, refused: 0 });
  expect(Math.max(...requests('SendMessageBatch').map(({ Entries }) => Entries.length))).toBe(3);
});

describe('what was published before the subscription asked for it', () => {
  async function withHistory() {
    const scene = await setScene();
    await scene.askedSince(Date.now() - 2 * HOUR);
    for (const each of [event('live'), event('old', { ago: 3 * HOUR })]) await scene.stored(each);
    return scene;
  }

  it.each([
    ['replay', { subscription: 'sub' }],
    ['verify', { repair: true, since: 0 }],
  ])('goes through %s as history, which may do only what is allowed', async (operation, options) => {
    const { operator, sent, failure } = await withHistory();
    const marks = async (more) => {
      await operator[operation]({ ...options, ...more });
      return (await sent()).map(({ backfill }) => backfill && [backfill.effects, backfill.emits]);
    };
    expect(await marks({})).toEqual([undefined, [false, false]]);
    expect(await marks({ allowEmits: true })).toEqual([undefined, [false, true]]);
    await failure(event('old', { ago: 3 * HOUR }), { backfill });
    expect(await marks({ allowEffects: true })).toEqual([undefined, [true, false]]);
    await expect(marks({ allowEffects: 'no' })).rejects.toThrow('allowEffects');
  });

  it('is known to every rule on the bus by when it was first published', async () => {
    const { operator, requests, get } = await withHistory();
    await operator.replay({ toAll: true, ids: ['old'], allowEmits: true });
    const { replay } = JSON.parse(requests('PutEvents').at(-1).Entries[0].Detail);
    expect([Date.parse(replay.publishedAt), replay.allowEffects, replay.allowEmits]).toEqual([
      (await get('outbox', 'event#old')).publishedAt,
      undefined,
      true,
    ]);
  });
});

describe('replay', () => {
  it.each([
    ['an unordered', undefined, []],
    ['a sequential', SEQUENTIAL, ['a1', 'a2']],
  ])('sends %s consumer what it is done with only to wake what is held', async (_name, routing, ids) => {
    const { operator, stored, marker, sentIds } = await setScene(routing);
    for (const each of [version('a', 1), version('a', 2)]) await stored(each);
    await marker(version('a', 1));
    await marker(version('a', 2), 'discarded');
    expect(await operator.replay({ subscription: 'sub' })).toMatchObject({ changed: 0, unchanged: 2 });
    expect(await sentIds()).toEqual(ids);
  });

  it('sends an event that only moved the cursor, of a type that is now taken, with force and as history', async () => {
    const { operator, stored, marker, askedSince, sent } = await setScene(SEQUENTIAL);
    await askedSince(0, { types: { shop: ['paid'] }, ...SEQUENTIAL });
    await stored(version('a', 1));
    await marker(version('a', 1), 'passed');
    expect([(await operator.replay({ subscription: 'sub' })).refused, await sent()]).toEqual([1, []]);
    await operator.replay({ subscription: 'sub', force: true });
    expect(await sent()).toMatchObject([{ admitted: true, backfill: { effects: false } }]);
  });

  it('says that it begins later than it was asked to', async () => {
    const { operator } = await setScene();
    const { omissions } = await operator.replay({ subscription: 'sub', since: Date.now() - 30 * DAY });
    expect(omissions.map(({ advice }) => advice.code)).toContain('no-archive');
  });

  it('selects by key, index or scan, and names what it cannot send', async () => {
    const { operator, stored } = await setScene({ types: { shop: ['placed', 'paid'], bank: ['placed'] } });
    const second = version('a', 2, { workflowId: 'w2', ago: 2 * HOUR, eventType: 'paid' });
    const at = Date.parse(second.occurredAt);
    for (const each of [version('a', 1, { workflowId: 'w1', ago: 3 * HOUR }), second]) await stored(each);
    await stored(version('b', 1, { workflowId: 'w1', source: 'bank' }));
    await stored(event('unrouted', { eventType: 'shipped' }));
    await stored(event('parked', { workflowId: 'w1' }), { status: 'parked' });
    await stored(event('bad'), DAMAGED);
    const replay = (filter) => operator.replay({ subscription: 'sub', dryRun: true, ...filter });
    const aggregate = { type: 'order', id: 'a' };
    for (const [filter, taken] of [
      [{}, 'a1 a2 b1'],
      [{ workflowId: 'w1' }, 'a1 b1'],
      [{ aggregate, workflowId: 'w1' }, 'a1'],
      [{ source: 'bank' }, 'b1'],
      [{ types: ['paid'] }, 'a2'],
      [{ since: at, until: at }, 'a2'],
      [{ ids: ['a1', 'a1', 'b1'], aggregate }, 'a1'],
    ]) {
      expect(changedIn(await replay(filter)).join(' '), JSON.stringify(filter)).toBe(taken);
    }
    expect(verdicts(await replay({ ids: ['unrouted', 'parked', 'bad', 'none'] }))).toEqual({
      bad: 'refused unreadable',
      ...Object.fromEntries(['unrouted', 'parked', 'none'].map((id) => [id, 'refused not-replayable'])),
    });
  });

  it('to all goes on past an event that the bus refuses', async () => {
    const { aws, operator, stored } = await setScene();
    for (const id of ['a', 'odd', 'z']) await stored(event(id));
    const refusal = ({ Detail }) => (Detail.includes('"odd"') ? 'InvalidArgument' : undefined);
    aws.faults.failEntries({ action: 'PutEvents', times: Infinity }, refusal);
    const report = await operator.replay({ toAll: true });
    expect([changedIn(report), verdicts(report).odd]).toEqual([['a', 'z'], 'refused bus-refused']);
  });
});
