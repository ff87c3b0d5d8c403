import { describe, expect, it } from 'vitest';
import { MINUTE } from '../../lib/base/time.js';
import { DAMAGED, NEWER, reason, SEQUENTIAL, useScenes, verdicts, version } from './scene.js';

const setScene = useScenes();
const gap = { subscription: 'sub', aggregate: { type: 'order', id: 'a' }, reason };

/** The cursor is at 1, and version 4 is held. */
async function withGap(outbox?, fields?) {
  const scene = await setScene(SEQUENTIAL, outbox);
  await scene.cursor('a', 1);
  await scene.head('a', 4);
  await scene.stored(version('a', 1));
  await scene.stored(version('a', 4));
  await scene.held(version('a', 4, fields));
  return Object.assign(scene, {
    skip: async (options = {}, operator = scene.operator) =>
      verdicts(await operator.skip({ ...gap, ...options }))['order/a'],
    at: async () => (await scene.get('inbox', 'cursor#sub#shop#order#a')).version,
  });
}

const discardBoth = ({ stored }) => Promise.all([2, 3].map((n) => stored(version('a', n), { status: 'discarded' })));
const ARCHIVE = { archive: { bucket: 'archive', prefix: '', mappingId: 'archiver' } };

describe('a version that can still come is skipped only with force', () => {
  const inOutbox = (fields) => (scene) => scene.stored(version('a', 3), fields);
  it.each([
    ['published', inOutbox({}), 'version-kept'],
    ['pending', inOutbox({ status: 'pending' }), 'version-kept'],
    ['scheduled', inOutbox({ status: 'scheduled' }), 'version-kept'],
    ['parked', inOutbox({ status: 'parked' }), 'version-kept'],
    ['of a newer format', inOutbox(NEWER), 'version-kept'],
    ['failed, and expired from the outbox', (scene) => scene.failure(version('a', 2)), 'version-kept'],
    ['waiting', (scene) => scene.waiting(version('a', 3)), 'version-kept'],
    ["in another producer's outbox", (scene) => scene.remove('outbox', 'head#shop#order#a'), 'outbox-unseen'],
  ])('%s', async (_name, store, code) => {
    const scene = await withGap();
    await store(scene);
    expect([await scene.skip(), await scene.at(), await scene.sent()]).toEqual([`refused ${code}`, 1, []]);
    expect([await scene.skip({ force: true }), await scene.at()]).toEqual(['changed skipped', 3]);
    expect(await scene.sent()).toMatchObject([{ id: 'a4', admitted: false }]);
  });

  it('in an outbox that is not in view, or is denied', async () => {
    const scene = await withGap();
    expect(await scene.skip({}, scene.operatorOf(scene.consumer))).toBe('refused outbox-unseen');
    const where = ({ IndexName }) => IndexName === 'aggregate';
    scene.aws.faults.fail({ action: 'Query', where }, { error: 'AccessDeniedException', status: 400 });
    expect(await scene.skip()).toBe('refused outbox-unseen');
  });

  it.each([
    ['perhaps in the archive', ARCHIVE, {}, 'version-archived'],
    ['too new for the index', {}, { ago: MINUTE }, 'gap-too-new'],
  ])('%s, unless the table shows it discarded', async (_name, outbox, fields, code) => {
    const scene = await withGap(outbox, fields);
    await scene.stored(version('a', 3), { status: 'discarded' });
    expect(await scene.skip()).toBe(`refused ${code}`);
    await discardBoth(scene);
    expect(await scene.skip()).toBe('changed skipped');
  });
});

it('skips what has expired, whatever other sources and aggregates have, and stops short of what is kept', async () => {
  const scene = await withGap();
  await scene.stored(version('a', 2, { source: 'bank' }));
  await scene.failure(version('a', 2, { source: 'bank' }));
  await scene.failure(version('b', 2));
  await scene.stored(version('a', 3));
  expect([await scene.skip({ toVersion: 2 }), await scene.at(), await scene.sent()]).toEqual([
    'changed skipped',
    2,
    [],
  ]);
  expect(await scene.skip({ toVersion: 2 })).toBe('unchanged already-at-version');
  const [{ advice, hint }] = (await scene.operator.skip(gap)).changes;
  expect([advice.version, hint]).toEqual([3, expect.stringContaining('outbox replay --to sub --aggregate order/a')]);
});

it('says what it releases, and what is still held', async () => {
  const scene = await withGap();
  for (const number of [5, 6, 9]) await scene.held(version('a', number));
  const [{ advice }] = (await scene.operator.skip(gap)).changes;
  const released = { released: 3, releasedUpTo: 6, eventIds: ['a4', 'a5', 'a6'] };
  expect(advice).toEqual({ code: 'skipped', after: 1, upTo: 3, ...released, waitsFor: 8 });
});

it('yields to a cursor that moves, and knows its own write when the answer is lost', async () => {
  const scene = await withGap();
  scene.before('PutItem', /cursor#/, () => scene.cursor('a', 2));
  expect([await scene.skip(), await scene.at()]).toEqual(['refused cursor-moved', 2]);
  scene.aws.faults.dropResponse({ action: 'PutItem', where: ({ Item }) => Item.kind.S === 'cursor' });
  expect([await scene.skip(), await scene.sentIds()]).toEqual(['changed skipped', ['a4']]);
});

it('passes no event that is held at the cursor, though the index does not list it yet', async () => {
  const scene = await withGap();
  await scene.held(version('a', 2), { attentionKey: 'not yet' });
  expect([await scene.skip(), await scene.at(), await scene.sentIds()]).toEqual(['changed no-gap', 1, ['a2']]);
});

it('passes only the gap that it counted', async () => {
  const scene = await withGap();
  async function confirm() {
    await scene.remove('inbox', 'held#sub#shop#order#a#3');
    await Promise.all([scene.cursor('a', 4), scene.held(version('a', 6))]);
    return true;
  }
  expect([await scene.skip({ confirm }), await scene.at()]).toEqual(['refused cursor-moved', 4]);
});

it('refuses a held event that is damaged or being applied, and two sources until one is named', async () => {
  const scene = await withGap();
  const { pk } = await scene.held(version('a', 4), DAMAGED);
  expect(await scene.skip()).toBe('refused unreadable');
  scene.before('GetItem', /held#/, () => scene.remove('inbox', pk));
  expect(await scene.skip()).toBe('refused being-applied');
  expect(await scene.skip()).toBe('unchanged nothing-held');
  for (const source of ['shop', 'bank']) await scene.held(version('a', 4, { source }));
  await expect(scene.skip()).rejects.toThrow('Give --source');
  expect(await scene.skip({ source: 'shop' })).toBe('changed skipped');
  for (const bad of [
    { toVersion: -1 },
    { toVersion: 1.5 },
    { force: 'no' },
    { aggregate: { type: 'cart', id: 'a' } },
  ]) {
    await expect(scene.skip(bad)).rejects.toMatchObject({ code: 'INVALID_ARGUMENT' });
  }
});
