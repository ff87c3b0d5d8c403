// Vitest fails a run on an unhandled rejection, so these also show that none would end a Lambda's process.
import { setImmediate as nextTurn } from 'node:timers/promises';
import { expect, it, onTestFinished, vi } from 'vitest';
import { appendSeen, subscriptions } from '../support/contracts.js';
import { envelopeOf, localConsumer, unique } from '../support/deliveries.js';
import { useFixture } from '../support/fixture.js';

const t = useFixture();
const charged = { run: () => 'ch_1' };
const declined = { run: () => Promise.reject(new Error('declined')), isDefiniteFailure: () => true };
const LOST = 'An event was applied without work that its handler left running';

/** Starts a delivery whose handler writes, and does `more`. */
function start(more, options = {}) {
  const event = envelopeOf(t, { id: unique() });
  const write = appendSeen(t.tables.domain, 'plain', event);
  const handle = (_event, tx) => {
    tx.write(write);
    return more(tx, write);
  };
  const { deliver, logs, stored } = localConsumer(t, subscriptions.plain, { 'thing.changed': handle }, options);
  return { event, logs, failed: deliver(event), stored: () => stored(event) };
}

it.each([
  ['a write after an effect', (tx, write) => void tx.effect('a', charged).then(() => tx.write(write)), /tx.write/],
  ['an effect after an effect', (tx) => void tx.effect('a', charged).then(() => tx.effect('b', charged)), /tx.effect/],
  [
    'async callbacks of forEach',
    (tx, write) =>
      ['a', 'b'].forEach(async (name) => {
        await tx.effect(name, charged);
        tx.write(write);
      }),
    /tx.write was called after/,
  ],
])('fails for good, and commits nothing, on %s that is not awaited', async (_name, more, reason) => {
  const { failed, stored } = start(more);
  expect(await failed).toEqual([0]);
  expect((await stored()).lastError).toMatchObject({ permanent: true, message: expect.stringMatching(reason) });
});

/** Lets the effect `a` fail while the handler is still running. */
const outlasting = (use) => async (tx) => {
  let failing = Promise.resolve();
  const run = () => (failing = declined.run());
  use(tx.effect('a', { ...declined, run }));
  await vi.waitFor(() => expect(failing).rejects.toThrow());
  await tx.effect('b', charged);
};

it.each([
  ['is not awaited', (tx) => void tx.effect('a', declined)],
  ['only a forgotten function awaits', (tx) => void (async () => await tx.effect('a', declined))()],
  ['is caught and thrown again', (tx) => void tx.effect('a', declined).catch((error) => Promise.reject(error))],
  ['comes while the handler runs', outlasting(() => {})],
  ['passes a then and a finally', outlasting((effect) => effect.then(String).finally(String))],
  ['is of an artifact', (tx) => void tx.readArtifact({ uri: 'nowhere', sha256: '0'.repeat(64) })],
])('commits nothing over a failure that %s', async (_name, more) => {
  const { failed, stored } = start(more);
  expect([await failed, (await stored()).lastError.message]).toEqual([[0], expect.stringMatching(/never saw/)]);
});

it.each([
  ['an effect that succeeds unawaited', (tx) => void tx.effect('a', charged)],
  ['a failure with a catch of its own', (tx) => void tx.effect('a', declined).catch(() => {})],
  ['a failure that allSettled takes', (tx) => Promise.allSettled([tx.effect('a', declined)])],
  [
    'a failure that is awaited after it came',
    async (tx) => {
      const early = tx.effect('a', declined);
      await tx.effect('b', charged).then(() => tx.effect('c', charged));
      await Promise.allSettled([early]);
    },
  ],
])('commits over %s', async (_name, more) => {
  const { failed, stored, logs } = start(more);
  expect([await failed, (await stored()).kind, logs.length]).toEqual([[], 'marker', 1]);
});

it('logs and counts a write that comes while the commit is on its way', async () => {
  const stdout = vi.spyOn(process.stdout, 'write').mockReturnValue(true);
  vi.stubEnv('POWERTOOLS_METRICS_DISABLED', 'false');
  onTestFinished(() => void [stdout.mockRestore(), vi.unstubAllEnvs()]);
  const commit = t.aws.faults.hold({ action: 'TransactWriteItems' });
  const onError = vi.fn();
  const more = (tx, write) => void commit.reached.then(() => tx.write(write)).then(commit.release);
  const { event, failed, logs } = start(more, { onError });
  expect(await failed).toEqual([]);
  expect(logs[0]).toMatchObject({ message: LOST, eventId: event.eventId, reason: expect.stringMatching(/tx.write/) });
  expect(stdout.mock.calls.join()).toContain('"LostWork":1');
  expect(onError).toHaveBeenCalledOnce();
});

it('throws for each use after the commit, and logs the event once', async () => {
  let kept = {};
  const { event, failed, logs } = start((tx) => {
    kept = tx;
  });
  await failed;
  expect(() => kept.cancel('timeout')).toThrow(/tx.cancel was called after/);
  expect(() => kept.effect('a', charged)).toThrow(/tx.effect was called after/);
  expect(logs.filter(({ message }) => message === LOST)).toMatchObject([{ eventId: event.eventId }]);
});

it('survives an onError that rejects', async () => {
  const { failed } = start(() => Promise.reject(new Error()), { onError: () => Promise.reject(new Error()) });
  expect(await failed).toEqual([0]);
  await nextTurn();
});
