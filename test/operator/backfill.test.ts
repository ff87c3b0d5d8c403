// A backfill's report, its places and its pace. test/archive has its walk through an archive.
import { describe, expect, it } from 'vitest';
import { DAY, HOUR, MINUTE } from '../../lib/base/time.js';
import { recordIn } from './records.js';
import { changedIn, event, times, useScenes } from './scene.js';

const setScene = useScenes();
const codesOf = ({ omissions }) => omissions.map(({ advice }) => advice.code);

async function withHistory(count) {
  const scene = await setScene();
  await Promise.all(times(count, (n) => scene.stored(event(`e${n}`, { eventType: n % 2 ? 'placed' : 'paid' }))));
  await scene.clock.sleep(5 * MINUTE);
  const backfill = (options = {}) => scene.operator.backfill({ subscription: 'sub', ...options });
  /** Stops once it has saved a round of two. */
  function begin(options) {
    const stop = new AbortController();
    const onProgress = ({ sent }) => sent > 0 && stop.abort();
    return backfill({ ...options, ratePerSecond: 2, signal: stop.signal, onProgress });
  }
  return Object.assign(scene, { backfill, begin });
}

it('says which events the consumer has applied, and does not send them', async () => {
  const { backfill, marker, sentIds } = await withHistory(3);
  expect(codesOf(await backfill({ dryRun: true }))).not.toContain('already-applied');
  for (const id of ['e1', 'e2']) await marker(event(id));
  const report = await backfill();
  expect(report).toMatchObject({ changed: 1, unchanged: 2, progress: { state: 'done', sent: 1 } });
  expect([codesOf(report), await sentIds()]).toEqual([expect.arrayContaining(['already-applied']), ['e3']]);
});

describe('history from after the birth', () => {
  const paidToo = { types: { shop: ['placed', 'paid'], bank: ['placed'] } };
  const placed = { types: { shop: ['placed'], bank: ['placed'] } };

  it.each([
    [
      'a type was added',
      [
        [7 * DAY, placed],
        [HOUR, paidToo],
      ],
      ['paid'],
    ],
    ['the monitor has yet to see the new type', [[7 * DAY, placed]], ['paid']],
    ['it was not deployed', [[7 * DAY, paidToo], [DAY], [HOUR, paidToo]], ['paid', 'placed']],
    ['it was only upgraded', [[HOUR, paidToo]], []],
  ])('is sent where %s', async (_, dated, ids) => {
    const scene = await setScene();
    const { operator, clock, stored, failure, sent } = scene;
    await recordIn(scene, { routings: dated.map(([ago, routing]) => ({ since: clock.now() - ago, routing })) });
    for (const eventType of ['placed', 'paid']) await stored(event(eventType, { eventType, ago: 2 * HOUR }));
    // The rule had the type a moment before the monitor saw that.
    const live = event('live', { eventType: 'paid', ago: HOUR + 10_000 });
    await Promise.all([stored(live), failure(live)]);
    await operator.backfill({ subscription: 'sub' });
    const history = (await sent()).filter(({ backfill }) => backfill);
    expect(history.map(({ id }) => id)).toEqual(ids);
  });
});

describe('resumes', () => {
  it('from a time that was given as how long ago, and keeps that time', async () => {
    const { backfill, begin, clock, sentIds } = await withHistory(8);
    const since = { secondsAgo: 2 * 3600 };
    await begin({ since });
    await clock.sleep(DAY);
    expect(await backfill({ since: { secondsAgo: 3600 }, dryRun: true })).toMatchObject({ resumed: false, changed: 0 });
    expect(await backfill({ since })).toMatchObject({ resumed: true, changed: 6 });
    expect(await sentIds()).toEqual(times(8, (n) => `e${n}`));
    for (const bad of [{ secondsAgo: -1 }, { secondsAgo: '1' }, { daysAgo: 1 }]) {
      await expect(backfill({ since: bad })).rejects.toMatchObject({ code: 'INVALID_ARGUMENT' });
    }
  });

  it('from its own place, whatever ran in between', async () => {
    const { backfill, begin, sentIds } = await withHistory(8);
    const filters = [{ types: ['placed'] }, { types: ['paid'] }];
    for (const filter of filters) await begin(filter);
    for (const filter of filters) expect(await backfill(filter)).toMatchObject({ resumed: true, changed: 2 });
    expect(await sentIds()).toEqual(times(8, (n) => `e${n}`));
  });

  it('only while it has something left: one with no filter leaves the others nothing', async () => {
    const { operator, backfill, begin } = await withHistory(8);
    await begin({ types: ['placed'] });
    await backfill({ types: ['paid'] });
    expect(await operator.backfills()).toMatchObject([
      { state: 'done' },
      { state: 'stopped', filters: '{"types":["placed"]}' },
    ]);
    await backfill();
    expect(await operator.backfills()).toMatchObject([{ state: 'done' }]);
  });

  it('from its own place when another saves in the same moment', async () => {
    const { operator, begin, before } = await withHistory(8);
    before('PutItem', /backfill#sub/, () => begin({ types: ['paid'] }));
    await begin({ types: ['placed'] });
    expect(await operator.backfills()).toMatchObject([{ sent: 2 }, { sent: 2 }]);
  });

  it.each([[false], [true]])('from the one place that release 1.1 kept (after another backfill: %s)', async (other) => {
    const { backfill, begin, get, put, sentIds } = await withHistory(8);
    await begin({ types: ['placed'] });
    const { countsFrom, filters, others, writer, ...released } = await get('inbox', 'backfill#sub');
    await put('inbox', 'backfill', released);
    if (other) await backfill({ since: Date.now() + HOUR });
    expect(await backfill({ types: ['placed'] })).toMatchObject({ resumed: true, changed: 2 });
    expect(await sentIds()).toEqual(['e1', 'e3', 'e5', 'e7']);
  });
});

describe('while SQS counts none of its messages', () => {
  async function lagging(count) {
    const scene = await withHistory(count);
    await scene.backfill({ signal: AbortSignal.abort() });
    scene.intercept('GetQueueAttributes', async () => ({ Attributes: {} }), { times: Infinity });
    return scene;
  }

  it('it fills a queue that nobody reads only to its depth', async () => {
    const scene = await lagging(30);
    const stop = new AbortController();
    const start = scene.clock.now();
    scene.onSleep = () => scene.clock.now() - start > 50_000 && stop.abort();
    const report = await scene.backfill({ maxQueueDepth: 10, signal: stop.signal });
    expect([changedIn(report).length, (await scene.sent()).length]).toEqual([10, 10]);
  });

  it.each([
    ['applies', (scene, envelope) => scene.marker(envelope), 30],
    ['fails and will retry', (scene, envelope) => scene.failure(envelope, { error: { at: scene.clock.now() } }), 10],
  ])('it goes on only as the consumer empties the queue (it %s)', async (_name, handle, count) => {
    const scene = await lagging(30);
    const stop = new AbortController();
    const start = scene.clock.now();
    const depths = [];
    scene.onSleep = async (milliseconds) => {
      if (milliseconds < 1000) return;
      const queued = await scene.sent();
      depths.push(queued.length);
      for (const { envelope } of queued) await handle(scene, envelope);
      if (scene.clock.now() - start > 5000) stop.abort();
    };
    const { changed } = await scene.backfill({ maxQueueDepth: 10, signal: stop.signal });
    expect([changed, Math.max(...depths)]).toEqual([count, 10]);
  });

  it('it stops for a consumer that refuses its history', async () => {
    const scene = await lagging(160);
    scene.onSleep = async (milliseconds) => {
      const queued = milliseconds < 1000 ? [] : await scene.sent();
      await Promise.all(
        queued.map(({ envelope }) => scene.failure(envelope, { error: { permanent: true, at: scene.clock.now() } })),
      );
    };
    const report = await scene.backfill({ maxQueueDepth: 40 });
    expect([report.progress.state, codesOf(report)[0]]).toEqual(['stopped', 'backfill-failing']);
  });
});
