// What retry, redrive and discard take, and that a run is held to its count.
import { describe, expect, it } from 'vitest';
import { MINUTE } from '../../lib/base/time.js';
import { changedIn, DAMAGED, event, NEWER, reason, times, useScenes, verdicts } from './scene.js';

const setScene = useScenes();
const all = true;

async function oneOfEach(suffix = '', given?) {
  const scene = given ?? (await setScene());
  const dead = event(`dead${suffix}`, { eventType: 'paid' });
  await scene.stored(event(`parked${suffix}`), { status: 'parked' });
  await scene.failure(event(`failed${suffix}`));
  await scene.failure(dead, { error: { category: 'TIMEOUT' } });
  await scene.letter('handler', dead);
  await scene.letter('delivery', event(`undelivered${suffix}`));
  await scene.waiting(event(`waiting${suffix}`));
  return scene;
}

it('each operation takes what its options select', async () => {
  const { operator } = await oneOfEach();
  const [{ group }] = (await operator.failureGroups({ types: ['paid'] })).groups;
  const ids = ['dead', 'failed', 'parked', 'undelivered', 'waiting'];
  for (const [operation, options, taken] of [
    ['retry', { all }, 'dead failed parked undelivered waiting'],
    ['retry', { all, subscription: 'sub' }, 'dead failed undelivered waiting'],
    ['retry', { all, only: 'parked' }, 'parked'],
    ['retry', { all, only: 'failed' }, 'dead failed'],
    ['retry', { all, only: 'undelivered' }, 'undelivered'],
    ['retry', { all, only: 'waiting' }, 'waiting'],
    ['retry', { all, source: 'bank' }, ''],
    ['retry', { types: ['placed'] }, 'failed parked undelivered waiting'],
    ['retry', { category: 'timeout' }, 'dead'],
    ['retry', { group }, 'dead'],
    ['retry', { ids }, ids.join(' ')],
    ['redrive', { all }, 'dead failed undelivered'],
    ['redrive', { all, from: 'handler' }, 'dead'],
    ['redrive', { all, from: 'delivery' }, 'undelivered'],
    ['redrive', { all, from: 'failures' }, 'dead failed'],
    ['redrive', { ids }, 'dead failed undelivered waiting'],
    ['discard', { all }, 'dead failed parked'],
    ['discard', { all, only: 'waiting' }, 'waiting'],
    ['discard', { all, only: 'undelivered' }, 'undelivered'],
    ['discard', { group }, 'dead'],
    ['discard', { ids }, ids.join(' ')],
  ]) {
    const report = await operator[operation]({ ...options, reason, dryRun: true });
    expect(changedIn(report).join(' '), `${operation} ${JSON.stringify(options)}`).toBe(taken);
  }
  const { omissions } = await operator.discard({ all, reason, dryRun: true });
  expect(omissions.map(({ advice }) => advice.state)).toEqual(['undelivered', 'waiting']);
});

it('retry --all leaves nothing stuck, and sends each event once', async () => {
  const scene = await oneOfEach();
  await scene.letter('handler', event('dead', { eventType: 'paid' }));
  await scene.letter('handler', 'junk');
  expect(await scene.operator.retry({ all })).toMatchObject({ changed: 6, refused: 0, omissions: [] });
  const ids = (await scene.take('queue')).map((body) => /"eventId":"(\w+)"/.exec(body)?.[1] ?? body);
  expect(ids.sort()).toEqual(['dead', 'failed', 'junk', 'undelivered', 'waiting']);
  expect([await scene.take('handler'), await scene.take('delivery')]).toEqual([[], []]);
  expect((await scene.get('outbox', 'event#parked')).status).toBe('pending');
});

it('a selection that is empty, doubled or misspelt is refused', async () => {
  const { operator } = await setScene();
  for (const options of [
    {},
    { all: false },
    { all: 'yes' },
    { ids: [] },
    { ids: ['a'], all },
    { ids: ['a'], types: ['paid'] },
    { all, only: 'held' },
    { all, only: 'parked', subscription: 'sub' },
    { all, force: 'no' },
    { all, confirm: true },
  ]) {
    await expect(operator.retry(options), JSON.stringify(options)).rejects.toMatchObject({ code: 'INVALID_ARGUMENT' });
  }
  for (const bad of [undefined, ' ', 7]) await expect(operator.discard({ all, reason: bad })).rejects.toThrow('reason');
});

it('an item that cannot be read is refused by its id, and only a damaged one can be discarded', async () => {
  const { operator, stored, failure } = await setScene();
  await stored(event('parked'), { status: 'parked', ...NEWER });
  await failure(event('damaged'), DAMAGED);
  await failure(event('newer'), NEWER);
  await failure(event('huge'), { envelope: undefined });
  await failure(event('sound'));
  expect(verdicts(await operator.retry({ all }))).toEqual({
    parked: 'refused unpublishable',
    damaged: 'refused unreadable',
    newer: 'refused unreadable',
    huge: 'refused too-large-to-keep',
    sound: 'changed sent',
  });
  expect(changedIn(await operator.discard({ all, reason }))).toEqual(['damaged', 'huge', 'sound']);
});

describe('with confirm', () => {
  it.each([
    ['retry', 'dead failed parked undelivered waiting'],
    ['redrive', 'dead failed undelivered'],
    ['discard', 'dead failed parked'],
  ])('%s takes only what it counted, and names the rest', async (operation, counted) => {
    const scene = await oneOfEach();
    async function confirm(count) {
      expect([count.dryRun, changedIn(count).join(' '), scene.requests('PutItem')]).toEqual([true, counted, []]);
      await oneOfEach('-later', scene);
      return true;
    }
    const report = await scene.operator[operation]({ all, reason, confirm });
    expect([report.dryRun, changedIn(report).join(' ')]).toEqual([false, counted]);
    expect(report.omissions.at(-1).advice).toEqual({ code: 'came-later', count: report.changed });
  });

  it.each([
    ['replay', { subscription: 'sub' }],
    ['replay', { toAll: true }],
    ['verify', { repair: true, since: 0 }],
  ])('%s %j leaves what was published after the count', async (operation, options) => {
    const { operator, stored } = await setScene();
    await stored(event('first'));
    const confirm = () => stored(event('later')).then(() => true);
    const report = await operator[operation]({ ...options, confirm });
    expect(changedIn(report.repair ?? report)).toEqual(['first']);
  });

  it('effect resolve leaves an effect that was attempted again after the count', async () => {
    const { operator, effect } = await setScene();
    await effect('k1', event('e1'));
    await effect('k2', event('e2'));
    const confirm = () => effect('k2', event('e2'), { fence: 'f1' }).then(() => true);
    expect(changedIn(await operator.resolveEffects({ all, outcome: 'absent', reason, confirm }))).toEqual(['k1']);
  });

  it('nothing changes unless the answer is yes, which can bring a reason and no wider selection', async () => {
    const scene = await oneOfEach();
    const discard = (answer, more = {}) => scene.operator.discard({ all, confirm: () => answer, ...more });
    for (const answer of [false, undefined, 'no']) expect(await discard(answer)).toMatchObject({ dryRun: true });
    expect(await discard(true, { signal: AbortSignal.abort() })).toMatchObject({ dryRun: true, interrupted: true });
    await expect(discard(true)).rejects.toThrow('Give a reason');
    await expect(discard({ reason, only: 'waiting' })).rejects.toThrow('only');
    expect(scene.requests('PutItem')).toEqual([]);
    await discard({ reason });
    expect((await scene.get('outbox', 'event#parked')).audit).toMatchObject({ reason });
  });
});

it('the audit log says what was changed, what it had failed with, and how many ids it leaves off', async () => {
  const { operator, failure } = await setScene();
  const ids = times(53, (n) => `e${n}`);
  await Promise.all(ids.map((id, at) => failure(event(id), { error: { category: at < 3 ? 'TIMEOUT' : 'PERMANENT' } })));
  const stop = new AbortController();
  await operator.retry({ all, ratePerSecond: 2, signal: stop.signal, onChange: () => stop.abort() });
  await operator.discard({ ids, reason });
  const { entries } = await operator.listPage('audit');
  const [retried, discarded] = ['retry', 'discard'].map((name) => entries.find(({ action }) => action === name));
  expect(retried).toMatchObject({ ended: 'stopped', changed: 2, idsLeftOff: 0 });
  expect(discarded).toMatchObject({ ended: 'finished', changed: 53, refused: 0, idsLeftOff: 3 });
  expect(discarded.causes).toMatchObject([{ eventType: 'placed', category: 'PERMANENT', count: 50 }, { count: 3 }]);
  expect(JSON.parse(discarded.target)).toEqual({ ids: ids.slice(0, 50), idsLeftOff: 3 });
});

describe('when it races', () => {
  it.each(['retry', 'discard'])('%s changes a parked event only while it is parked', async (operation) => {
    const { aws, operator, stored, before, remove } = await setScene();
    const outcome = async (disturb) => {
      await stored(event('e'), { status: 'parked' });
      disturb();
      return verdicts(await operator[operation]({ all, only: 'parked', reason })).e;
    };
    expect(await outcome(() => before('UpdateItem', /./, () => stored(event('e'))))).toMatch(/^unchanged/);
    expect(await outcome(() => before('UpdateItem', /./, () => remove('outbox', 'event#e')))).toMatch(/^unchanged/);
    expect(await outcome(() => aws.faults.dropResponse({ action: 'UpdateItem' }))).toMatch(/^changed/);
  });

  it('a discard yields to a delivery, and knows its own write when the answer is lost', async () => {
    const { aws, operator, failure, marker, before, get } = await setScene();
    const { pk } = await failure(event('e1'));
    before('PutItem', /marker#/, () => marker(event('e1')));
    expect(verdicts(await operator.discard({ all, reason }))).toEqual({ e1: 'unchanged settled-meanwhile' });
    expect((await get('inbox', pk)).outcome).toBe('applied');
    await failure(event('e2'));
    aws.faults.dropResponse({ action: 'PutItem', where: ({ Item }) => Item.kind.S === 'marker' });
    expect(verdicts(await operator.discard({ all, reason }))).toEqual({ e2: 'changed discarded' });
  });

  it('a filter takes every letter of an event, though its failure goes with the first', async () => {
    const { operator, failure, letter, take } = await setScene();
    await failure(event('e'), { error: { category: 'TIMEOUT' } });
    await Promise.all(times(12, () => letter('handler', event('e'))));
    expect(await operator.discard({ category: 'TIMEOUT', reason })).toMatchObject({ changed: 1 });
    expect(await take('handler')).toEqual([]);
  });

  it('a discard waits for an effect that runs, and names one that stays unknown', async () => {
    const { operator, failure, effect, clock } = await setScene();
    for (const id of ['e1', 'e2']) await failure(event(id));
    await effect('k1', event('e1'));
    await effect('k2', event('e2'));
    await effect('k3', event('e2'), { status: 'running', leaseUntil: clock.now() + MINUTE });
    const report = await operator.discard({ all, reason });
    expect(verdicts(report)).toEqual({ e1: 'changed discarded', e2: 'refused effect-running' });
    expect(report.changes.find(({ id }) => id === 'e1').advice.unknownEffectKey).toBe('k1');
  });
});
