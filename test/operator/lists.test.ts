import { describe, expect, it } from 'vitest';
import { DAY, HOUR, MINUTE, SECOND } from '../../lib/base/time.js';
import { TIMEOUT_SOURCE } from '../../lib/events/saga-timeouts.js';
import { attentionKey } from '../../lib/store/inbox/attention.js';
import { sagaKey } from '../../lib/store/inbox/sagas.js';
import { DENIED } from './records.js';
import { DAMAGED, event, NEWER, SEQUENTIAL, times, useScenes, version } from './scene.js';
import { collect } from './stack.js';

const setScene = useScenes();

const idsOf = (entries) => entries.map(({ eventId }) => eventId);

it('lists damaged and newer items as unreadable, and nothing that only the index still has', async () => {
  const { operator, stored, failure, effect, clock } = await setScene();
  await stored(event('damaged', { ago: 3 }), { status: 'parked', ...DAMAGED });
  await stored(event('gone'), { openKey: 'parked#0', dueAt: 1 });
  await failure(event('newer'), NEWER);
  await effect('running', event('e'), { status: 'running', leaseUntil: clock.now() + SECOND });
  await effect('lapsed', event('e'), { status: 'running', leaseUntil: clock.now() - SECOND });
  const unreadable = expect.any(String);
  expect(await collect(operator.list('parked'))).toMatchObject([{ eventId: 'damaged', unreadable }]);
  expect(await collect(operator.list('failed'))).toMatchObject([{ eventId: 'newer', unreadable }]);
  expect(await collect(operator.list('effects'))).toMatchObject([{ key: 'lapsed', status: 'unknown' }]);
});

it('marks a scheduled event whose time is long past', async () => {
  const { operator, stored } = await setScene();
  await Promise.all([4, 2, -9].map((n) => stored(event(`e${n}`, { ago: n * MINUTE }), { status: 'scheduled' })));
  expect((await collect(operator.list('scheduled'))).map(({ overdue }) => overdue)).toEqual([
    true,
    undefined,
    undefined,
  ]);
});

it('refuses a page token that was changed, or is of another list', async () => {
  const { operator, failure } = await setScene();
  await Promise.all(times(2, (n) => failure(event(`e${n}`))));
  const { nextPageToken } = await operator.listPage('failed', { limit: 1 });
  const parts = JSON.parse(Buffer.from(nextPageToken, 'base64url').toString());
  const changed = ['other', 9, 99, 'soon', 7].map((value, at) => Buffer.from(JSON.stringify(parts.with(at, value))));
  for (const pageToken of changed.map((each) => each.toString('base64url'))) {
    await expect(operator.listPage('failed', { pageToken })).rejects.toThrow('not from this list');
  }
  await expect(operator.listPage('held', { pageToken: nextPageToken })).rejects.toThrow('not from this list');
});

describe('held events', () => {
  it('name every missing version of their aggregate, whatever the page', async () => {
    const { operator, held, cursor, clock } = await setScene(SEQUENTIAL);
    await cursor('a', 1);
    // The highest is held first, so the first page has none of the lowest.
    await Promise.all([5, 6, 8, 9].map((n) => held(version('a', n), { since: clock.now() - n })));
    const { entries } = await operator.listPage('held', { limit: 1 });
    const missing = [
      { from: 2, to: 4 },
      { from: 7, to: 7 },
    ];
    expect(entries).toMatchObject([{ eventId: 'a9', waitsFor: 8, cursor: 1, gap: { missing } }]);
    expect(entries[0].gap.hint).toContain('outbox skip order/a --subscription sub --to 4');
  });

  it('miss no number that the producer left out', async () => {
    const { operator, held, cursor } = await setScene(SEQUENTIAL);
    await cursor('a', 10);
    const after = (previousVersion, n) =>
      event(`a${n}`, { aggregate: { type: 'order', id: 'a', version: n, previousVersion } });
    await Promise.all([held(after(10, 20)), held(after(20, 30))]);
    const [{ gap }] = await collect(operator.list('held'));
    expect(gap).toMatchObject({ missing: [], advice: { code: 'gap-none' } });
  });

  it('say where the first missing version is', async () => {
    const scene = await setScene(SEQUENTIAL);
    const places = ['parked', 'pending', 'discarded', 'failed', 'waiting', 'not-seen', 'not-found'];
    await Promise.all(places.map((id) => scene.held(version(id, 3))));
    for (const status of places.slice(0, 3)) await scene.stored(version(status, 1), { status });
    for (const id of places.slice(3, 6)) await scene.stored(version(id, 1));
    await scene.failure(version('failed', 1));
    await scene.waiting(version('waiting', 1));
    await scene.stored(version('not-found', 1, { source: 'other' }));
    const entries = await collect(scene.operator.list('held'));
    expect(entries).toHaveLength(places.length);
    for (const { aggregate, gap } of entries) {
      const found = aggregate.id !== 'not-found';
      expect([gap.advice.code, gap.next?.eventId, gap.missing]).toEqual([
        `gap-${aggregate.id}`,
        found ? `${aggregate.id}1` : undefined,
        [{ from: found ? 1 : undefined, to: 2 }],
      ]);
    }
  });
});

describe('sagas', () => {
  const SAGA = { saga: { maxAgeSeconds: DAY / SECOND } };
  function putSaga({ put, clock }, subscription, key, { ago = HOUR, ...fields } = {}) {
    const pk = sagaKey(subscription, key);
    const listed = { attentionKey: attentionKey(subscription, 'saga', pk), since: clock.now() - ago };
    return put('inbox', 'saga', {
      pk,
      status: 'open',
      state: '{"card":7}',
      steps: 1,
      history: [],
      timeouts: [],
      ...listed,
      ...fields,
    });
  }

  it('come oldest first across subscriptions, and across pages', async () => {
    const scene = await setScene(SAGA);
    const operator = scene.operatorOf(scene.consumer, { ...scene.consumer, path: 'Two', subscription: 'two' });
    await Promise.all(times(4, (n) => putSaga(scene, n % 2 ? 'sub' : 'two', `s${n}`, { ago: n * 7 * HOUR })));
    const first = await operator.listPage('sagas', { limit: 3 });
    const second = await operator.listPage('sagas', { limit: 3, pageToken: first.nextPageToken });
    const entries = [...first.entries, ...second.entries];
    expect(entries.map(({ key, overdue }) => `${key}${overdue ? '!' : ''}`)).toEqual(['s4!', 's3', 's2', 's1']);
  });

  it('show what has become of each timeout, and their state only on request', async () => {
    const scene = await setScene(SAGA);
    const minutesAgo = { failed: 1440, waiting: 60, overdue: 4, due: 1, later: -5 };
    const timeouts = Object.entries(minutesAgo).map(([name, n]) => ({
      name,
      token: name,
      dueAt: scene.clock.now() - n * MINUTE,
    }));
    await putSaga(scene, 'sub', 's', { timeouts });
    await scene.failure(event('failed', { source: TIMEOUT_SOURCE }));
    await scene.waiting(event('waiting', { source: TIMEOUT_SOURCE }));
    const id = { subscription: 'sub', key: 's' };
    const saga = await scene.operator.showSaga(id);
    expect(saga.timeouts.map(({ state }) => state)).toEqual(['failed', 'waiting', 'overdue', 'set', 'set']);
    expect(saga).toMatchObject({ omissions: [{ advice: { code: 'steps-not-kept', count: 1 } }] });
    expect([saga.timeouts[0].lastError.category, saga.state]).toEqual(['HANDLER_ERROR', undefined]);
    expect((await scene.operator.showSaga({ ...id, state: true })).state).toEqual({ card: 7 });
  });
});

describe('failure groups', () => {
  it('count waiting events with the failed ones of their cause, and select both', async () => {
    const scene = await setScene();
    const { operator, failure, waiting, clock } = scene;
    await Promise.all([failure(event('f')), waiting(event('w1')), waiting(event('w2'))]);
    await failure(event('slow'), { error: { category: 'TIMEOUT' } });
    const { groups } = await operator.failureGroups();
    expect(groups).toMatchObject([
      { count: 3, waiting: 2 },
      { category: 'TIMEOUT', count: 1, waiting: 0 },
    ]);
    await clock.sleep(MINUTE);
    await Promise.all([failure(event('later')), waiting(event('later too'))]);
    const listed = async (kind) => idsOf(await collect(operator.list(kind, { group: groups[0].group }))).sort();
    expect([await listed('failed'), await listed('waiting')]).toEqual([['f'], ['w1', 'w2']]);
    const recent = await operator.failureGroups({ since: clock.now() - 10 * MINUTE });
    expect(recent.groups).toMatchObject([{ count: 2, waiting: 1 }]);
  });

  it('name a subscription whose waiting events were not all counted, and fail if nothing can be read', async () => {
    const { aws, operator, waiting, clock } = await setScene();
    for (const id of ['w1', 'w2']) await waiting(event(id)).then(() => clock.sleep(1));
    const { groups, omissions } = await operator.failureGroups({ limit: 1 });
    expect([groups, omissions]).toMatchObject([[{ count: 1 }], [{ where: 'sub', advice: { code: 'count-partial' } }]]);
    aws.faults.fail({ action: 'Query', times: Infinity }, DENIED);
    await expect(operator.failureGroups()).rejects.toThrow('Access was denied');
  });
});
