import { afterEach, expect, it, vi } from 'vitest';
import { appendSeen } from '../support/contracts.js';
import { envelopeOf, lambdaContext, unique } from '../support/deliveries.js';
import { HOUR, MINUTE, useFixture } from '../support/fixture.js';
import { waitingConsumer } from '../support/waiting.js';

const t = useFixture();
afterEach(() => vi.unstubAllEnvs());

/** A consumer whose timers fire only when the test says so. */
function withTimers(handle, options = {}) {
  const timers = new Set();
  const start = t.aws.now();
  let now = start;
  const setTimer = (callback, delay) => {
    const timer = { callback, at: now + delay };
    timers.add(timer);
    return () => timers.delete(timer);
  };
  const c = waitingConsumer(t, handle, { clock: { now: () => now, setTimer }, ...options });
  /** Fires the first timer that is set for `elapsed`, with the clock `early` short of that. */
  async function fire(elapsed, early = 0) {
    now = start + elapsed - early;
    const timer = [...timers].find(({ at }) => at === start + elapsed);
    timers.delete(timer);
    await timer?.callback();
  }
  const signOf = async ({ source, eventId }) =>
    ((await t.get('inbox', `running#${c.subscription.name}#${source}#${eventId}`))?.until ?? start) - start;
  return { ...c, fire, signOf, timers };
}

const lasting = (milliseconds) => ({ context: { getRemainingTimeInMillis: () => milliseconds } });

it('commits nothing of a handler that stops on a signal which came before the deadline', async () => {
  const event = envelopeOf(t, { id: unique() });
  const c = withTimers(async (tx) => {
    tx.write(appendSeen(t.tables.domain, 'plain', event));
    await c.fire(18_000, 1);
    expect(tx.signal.aborted).toBe(true);
  });
  expect([await c.deliver(event, lasting(20_000)), await t.seen('plain', event.data.id)]).toEqual([[0], []]);
  expect((await c.stored(event)).lastError.category).toBe('TIMEOUT');
});

it('leaves a sign of life for the events that a slow batch still has, begun or not', async () => {
  const events = ['quick', 'slow', 'behind'].map((id) => envelopeOf(t, { id }));
  const c = withTimers((_tx, { data }) => data.id === 'slow' && c.fire(2 * MINUTE), { concurrency: 1 });
  expect(await c.deliver(events, lasting(10 * MINUTE))).toEqual([]);
  expect([await Promise.all(events.map(c.signOf)), c.timers.size]).toEqual([[0, 10 * MINUTE, 10 * MINUTE], 0]);
});

it("renews the sign through a worker's long batch, and repeats one that was not stored", async () => {
  const event = envelopeOf(t, { id: 'a' });
  const signs = [];
  const c = withTimers(async () => {
    t.aws.faults.fail({ action: 'PutItem' }, { error: 'AccessDeniedException', status: 400 });
    for (const minutes of [2, 2.5, 12.5]) signs.push(await c.fire(minutes * MINUTE).then(() => c.signOf(event)));
  });
  expect([await c.deliver(event, lasting(HOUR)), signs]).toEqual([[], [0, 17.5 * MINUTE, 27.5 * MINUTE]]);
  expect(c.timers.size).toBe(0);
});

it('writes no sign for a batch that is quick', async () => {
  const since = t.aws.calls.length;
  await waitingConsumer(t, () => {}).deliver(envelopeOf(t, { id: 'a' }), { context: lambdaContext(HOUR) });
  expect(t.calls('PutItem', since).map(({ input }) => input.Item.kind.S)).toEqual(['queue']);
});
