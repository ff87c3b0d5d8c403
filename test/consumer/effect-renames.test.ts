// An effect that may have happened is not made again under another name, or in place of one that is unsettled.
import { expect, it, vi } from 'vitest';
import { subscriptions } from '../support/contracts.js';
import { envelopeOf, lambdaContext, localConsumer, unique } from '../support/deliveries.js';
import { useFixture } from '../support/fixture.js';

const t = useFixture();
const noAnswer = () => Promise.reject(new Error('socket hang up'));
const bug = () => Promise.reject(new Error('a bug'));

/** One event, and a function that delivers it to a handler as if that had just been deployed. */
function deployments() {
  const event = envelopeOf(t, { id: unique() });
  async function deliverTo(handle, attempt = 1) {
    const consumer = localConsumer(t, subscriptions.plain, { 'thing.changed': (_event, tx) => handle(tx) });
    await consumer.deliver(event, { attempt, context: lambdaContext(4000) });
    const { outcome, lastError } = await consumer.stored(event);
    return outcome ?? `${lastError.category}: ${lastError.message}`;
  }
  return { event, deliverTo, run: vi.fn(() => 'ch_1') };
}

it('holds a renamed effect back, on a redrive too, until storedAs gives it its result', async () => {
  const { deliverTo, run } = deployments();
  await deliverTo((tx) => tx.effect('charge', { run }).then(bug));
  expect(await deliverTo((tx) => tx.effect('charge-card', { run }))).toMatch(/^EFFECT_RENAMED.*storedAs: 'charge'/);
  const misspelt = (tx) => tx.effect('charge-card', { run, storedAs: 'chrage' }).catch(() => {});
  expect(await deliverTo(misspelt, 2)).toMatch(/^EFFECT_RENAMED/);

  const got = vi.fn();
  expect(await deliverTo((tx) => tx.effect('charge-card', { run, storedAs: 'charge' }).then(got), 3)).toBe('applied');
  expect([run.mock.calls.length, got.mock.calls]).toEqual([1, [['ch_1']]]);
});

it('holds it back after an unknown outcome that left no failure, as a crash does', async () => {
  const { deliverTo, run, event } = deployments();
  t.aws.faults.fail({ action: 'UpdateItem' }, { error: 'AccessDeniedException', times: Infinity });
  const old = localConsumer(t, subscriptions.plain, { 'thing.changed': (_, tx) => tx.effect('a', { run: noAnswer }) });
  expect([await old.deliver(event), await old.stored(event)]).toEqual([[0], undefined]);
  t.aws.faults.clear();
  const renamed = (tx) => tx.effect('b', { run, reconcile: () => ({ status: 'absent' }) });
  expect([await deliverTo(renamed, 2), run.mock.calls]).toEqual([expect.stringMatching(/^EFFECT_RENAMED/), []]);
});

it('lets only one of two names start, where old and new code have the event at once', async () => {
  const { deliverTo, run } = deployments();
  const lease = t.aws.faults.hold({ action: 'TransactWriteItems' });
  const slow = deliverTo((tx) => tx.effect('charge-card', { run }), 2);
  await lease.reached;
  await deliverTo((tx) => tx.effect('charge', { run }).then(bug));
  lease.release();
  expect([await slow, run.mock.calls.length]).toEqual([expect.stringMatching(/^EFFECT_RENAMED/), 1]);
});

const later = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));
it.each([
  ['follows the old one', (tx, run) => tx.effect('old', { run }).then(() => tx.effect('new', { run }))],
  ['says that it is new', (tx, run) => tx.effect('new', { run, storedAs: 'new' })],
  [
    'is reached first by a concurrent branch',
    (tx, run) => Promise.all([tx.effect('new', { run }), later(200).then(() => tx.effect('old', { run }))]),
  ],
])('starts a new effect that %s', async (_name, handle) => {
  const { deliverTo, run } = deployments();
  await deliverTo((tx) => tx.effect('old', { run }).then(bug));
  expect([await deliverTo((tx) => handle(tx, run), 2), run.mock.calls.length]).toEqual(['applied', 2]);
});

it('starts a new effect where the old one surely failed, or was inside one that is asked for', async () => {
  const { deliverTo, run } = deployments();
  const outer = (tx) => tx.effect('outer', { run: () => tx.effect('inner', { run }) });
  await deliverTo((tx) => outer(tx).then(() => tx.effect('old', { run: bug, isDefiniteFailure: () => true })));
  expect(await deliverTo((tx) => outer(tx).then(() => tx.effect('new', { run })), 2)).toBe('applied');
  expect(run).toHaveBeenCalledTimes(2);
});

it('reads nothing more on a first delivery, and remembers no more than a hundred names', async () => {
  const { event, run } = deployments();
  const names = Array.from({ length: 103 }, (_, index) => `mail-${index}`);
  const { deliver } = localConsumer(t, subscriptions.plain, {
    'thing.changed': (_event, tx) => Promise.all(names.map((name) => tx.effect(name, { run }))),
  });
  const before = t.aws.calls.length;
  expect([await deliver(event, { context: lambdaContext(60_000) }), run.mock.calls.length]).toEqual([[], 103]);
  expect(t.calls('GetItem', before).filter(({ input }) => input.Key.pk.S.startsWith('roll#'))).toEqual([]);
  const roll = await t.get('inbox', `roll#plain#${event.source}#${event.eventId}`);
  expect([roll.names.length, roll.expiresAt > t.aws.now() / 1000]).toEqual([100, true]);
});

it('tries no second card after the first has an unknown outcome', async () => {
  const { deliverTo, run } = deployments();
  const handle = (tx) => tx.effect('visa', { run: noAnswer }).catch(() => tx.effect('amex', { run }));
  expect([await deliverTo(handle), run.mock.calls]).toEqual([expect.stringMatching(/^EFFECT_UNKNOWN.* visa /), []]);
});

it('refuses what is staged inside run, which a repeat would lose, but not what is staged beside it', async () => {
  const { deliverTo, run, event } = deployments();
  const write = (tx) => tx.write({ Put: { TableName: t.tables.domain, Item: { pk: event.data.id } } });
  const within = (tx) => tx.effect('charge', { run: () => later(1).then(() => run(write(tx))) });
  expect(await deliverTo(within)).toMatch(/^INVALID_ARGUMENT: tx.write was called inside charge/);
  expect(await t.get('domain', event.data.id)).toBeUndefined();

  const beside = (tx) =>
    Promise.all([tx.effect('charge', { run }).then(() => write(tx)), tx.effect('mail', { run: () => later(100) })]);
  expect([await deliverTo(beside), run.mock.calls.length]).toEqual(['applied', 1]);
});

it.each([
  [{ reconcile: 'yes' }, 'a function as reconcile'],
  [{ isDefiniteFailure: true }, 'a function as isDefiniteFailure'],
  [{ run: undefined }, 'a function as run'],
  [{ storedAs: '' }, 'storedAs'],
  [{ storedAs: 7 }, 'storedAs'],
  [{ repeatWithinSeconds: '60' }, 'repeatWithinSeconds must be a whole number'],
  [{ retries: 3 }, 'no option "retries"'],
])('refuses %o before any call', async (options, message) => {
  const { deliverTo, run } = deployments();
  expect(await deliverTo((tx) => tx.effect('charge', { run, ...options }))).toContain(message);
  expect(run).not.toHaveBeenCalled();
});

it('refuses two effects that are stored as one', async () => {
  const { deliverTo, run } = deployments();
  const handle = (tx) => tx.effect('a', { run }).then(() => tx.effect('b', { run, storedAs: 'a' }));
  expect(await deliverTo(handle)).toContain('The effect a was already used');
});
