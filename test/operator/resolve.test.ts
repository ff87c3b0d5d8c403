import { expect, it } from 'vitest';
import { HOUR, MINUTE } from '../../lib/base/time.js';
import { changedIn, event, NEWER, reason, times, useScenes, verdicts } from './scene.js';

const setScene = useScenes();

it('done needs a result, or the word that there is none', async () => {
  const { operator, effect, get, requests } = await setScene();
  const { pk } = await effect('k', event('e'));
  const resolve = (options) => operator.resolveEffects({ keys: ['k'], outcome: 'done', reason, ...options });
  for (const [options, words] of [
    [{}, '--no-result'],
    [{ result: undefined, noResult: false }, '--no-result'],
    [{ result: 1, noResult: true }, 'not both'],
    [{ noResult: 'yes' }, 'noResult must be'],
    [{ outcome: 'absent', result: 1 }, 'has no result'],
    [{ outcome: 'maybe' }, 'outcome must be'],
    [{ result: 1n }, 'JSON'],
    [{ result: () => {} }, 'JSON'],
    [{ result: 'x'.repeat(65_535) }, '65,536|65536'],
  ]) {
    await expect(resolve(options)).rejects.toThrow(new RegExp(words));
  }
  expect(requests('PutItem')).toEqual([]);
  for (const result of [null, false, 'x'.repeat(65_534)])
    expect((await resolve({ result, dryRun: true })).changed).toBe(1);
  await resolve({ noResult: true });
  const { status, result } = await get('inbox', pk);
  expect([status, result]).toEqual(['done', undefined]);
});

it('leaves a result that the consumer recorded, and an effect that a worker takes up, and sends only its event', async () => {
  const { operator, effect, failure, letter, before, sent, take } = await setScene();
  const resolve = async (key, options) => verdicts(await operator.resolveEffects({ keys: [key], reason, ...options }));
  await effect('own', event('e1'), { status: 'done', result: '1' });
  await failure(event('e1'));
  expect(await resolve('own', { outcome: 'done', result: 2 })).toEqual({ own: 'refused effect-final' });

  await effect('k', event('e2'));
  await failure(event('e2'), { error: { category: 'EFFECT_UNKNOWN' } });
  for (const source of ['shop', 'bank']) await letter('handler', event('e2', { source }));
  before('PutItem', /effect#/, () => effect('k', event('e2'), { fence: 'f1' }));
  expect([await resolve('k', { outcome: 'absent' }), await sent()]).toEqual([{ k: 'refused effect-taken-up' }, []]);
  expect(await resolve('k', { outcome: 'absent' })).toEqual({ k: 'changed effect-recorded', e2: 'changed sent' });
  expect(await sent()).toMatchObject([{ envelope: { source: 'shop' } }]);
  expect(await take('handler')).toEqual([expect.stringContaining('bank')]);
});

it('all takes the effects that need a person and pass the filters', async () => {
  const { operator, effect, clock } = await setScene();
  const now = clock.now();
  await effect('old', event('e1'), { firstAttemptAt: now - HOUR });
  await effect('mail', event('e2', { source: 'bank' }), { name: 'mail', needsPersonAt: now });
  await effect('later', event('e3'), { firstAttemptAt: now + 1 });
  await effect('running', event('e4'), { status: 'running', leaseUntil: now + MINUTE });
  await effect('retrying', event('e5'), { needsPersonAt: now + MINUTE });
  await effect('newer', event('e6'), NEWER);
  const resolve = (options) => operator.resolveEffects({ outcome: 'absent', reason, dryRun: true, ...options });
  expect(verdicts(await resolve({ all: true }))).toEqual({
    old: 'changed effect-recorded',
    mail: 'changed effect-recorded',
    retrying: 'unchanged effect-retrying',
    newer: 'refused unreadable',
  });
  for (const [filter, key] of [
    [{ name: 'mail' }, 'mail'],
    [{ source: 'shop' }, 'old'],
    [{ since: now - HOUR + 1 }, 'mail'],
    [{ until: now - HOUR }, 'old'],
  ]) {
    expect(changedIn(await resolve({ all: true, ...filter }))).toEqual([key]);
  }
  for (const bad of [{}, { all: true, keys: ['old'] }, { keys: [] }, { keys: ['old'], name: 'mail' }]) {
    await expect(resolve(bad)).rejects.toMatchObject({ code: 'INVALID_ARGUMENT' });
  }
});

it('resolves many with one pass through the dead letters, and sends each event once', async () => {
  const { operator, effect, failure, letter, requests, sentIds, take } = await setScene();
  const events = times(30, (n) => event(`e${n}`));
  await Promise.all(
    events.flatMap((each) => [effect(`k-${each.eventId}`, each), failure(each), letter('handler', each)]),
  );
  expect(await operator.resolveEffects({ all: true, outcome: 'absent', reason })).toMatchObject({
    changed: 60,
    refused: 0,
  });
  expect(requests('ReceiveMessage').length).toBeLessThan(8);
  expect([(await sentIds()).length, await take('handler')]).toEqual([30, []]);
});

it('a saga is ended only as it was read', async () => {
  const { operator, put, before, get } = await setScene({ saga: { maxAgeSeconds: 3600 } });
  const pk = 'saga#sub#s1';
  const step = (revision) =>
    put('inbox', 'saga', { pk, status: 'open', revision, state: '{}', timeouts: [], history: [], steps: 1, since: 1 });
  const end = async () => verdicts(await operator.endSaga({ subscription: 'sub', key: 's1', reason })).s1;
  await step(1);
  before('PutItem', /"pk":\{"S":"saga#/, () => step(2));
  expect([await end(), (await get('inbox', pk)).status]).toEqual(['refused saga-changed', 'open']);
  expect([await end(), await end()]).toEqual(['changed saga-ended', 'unchanged saga-over']);
});
