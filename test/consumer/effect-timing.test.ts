// When an effect is started, and when it is held back: by the time that is left, or by its last outcomes.
import { describe, expect, it, vi } from 'vitest';
import { createSystem } from '../../lib/base/time.js';
import { EffectRestraint } from '../../lib/consumer/effects/restraint.js';
import { envelopeOf, lambdaContext, unique } from '../support/deliveries.js';
import { HOUR, MINUTE, SECOND, useFixture } from '../support/fixture.js';
import { waitingConsumer } from '../support/waiting.js';

const t = useFixture();
const fresh = () => envelopeOf(t, { id: unique() });
const noAnswer = () => Promise.reject(new Error('socket hang up'));
const recordOf = async ({ eventId }) => (await t.items('inbox', 'effect')).find((item) => item.eventId === eventId);

describe('a worker that stalls', () => {
  it.each([
    ['until its invocation is nearly over', 20 * SECOND, 17_500],
    ['past its lease, with hours still left', 5 * HOUR, 15 * MINUTE],
  ])('%s gives its lease back, with no call', async (_name, remainingMs, stall) => {
    const [event, run] = [fresh(), vi.fn()];
    const { deliver, pass } = waitingConsumer(t, (tx) => tx.effect('charge', { run }));
    const lease = t.aws.faults.hold({ action: 'TransactWriteItems' });
    const delivering = deliver(event, { context: lambdaContext(remainingMs) });
    await lease.reached;
    await pass(stall);
    lease.release();
    expect([await delivering, run.mock.calls, (await recordOf(event)).status]).toEqual([[0], [], 'absent']);
  });

  it('while it asks the provider repeats nothing, and leaves the effect unknown', async () => {
    const [event, run] = [fresh(), vi.fn(noAnswer)];
    const effect = { run, repeatWithinSeconds: 86_400, reconcile: () => pass(17_500) };
    const { deliver, pass } = waitingConsumer(t, (tx) => tx.effect('charge', effect));
    await deliver(event);
    await deliver(event);
    expect([run.mock.calls.length, (await recordOf(event)).status]).toEqual([1, 'unknown']);
  });
});

it('takes a lease of 15 minutes however long its process has, so that a crash holds the effect no longer', async () => {
  const event = fresh();
  const run = async () => (await recordOf(event)).leaseUntil - clock.now();
  const { deliver, clock } = waitingConsumer(t, (tx) => tx.effect('charge', { run }));
  await deliver(event, { context: lambdaContext(11 * HOUR) });
  expect(Number((await recordOf(event)).result)).toBe(15 * MINUTE + 10 * SECOND);
});

it('needs time in step with its own slow calls, but no more than half of an invocation', async () => {
  const run = vi.fn(() => pass(8000));
  const after = { milliseconds: 0 };
  const { deliver, pass } = waitingConsumer(t, async (tx) => {
    await pass(after.milliseconds);
    await tx.effect('slow', { run });
  });
  const failedAfter = (milliseconds) => Object.assign(after, { milliseconds }) && deliver(fresh());
  expect([await failedAfter(0), await failedAfter(8500), await failedAfter(9500)]).toEqual([[], [], [0]]);
  expect(run).toHaveBeenCalledTimes(2);
});

it('may be tried again in the same run after a definite failure, and then commits', async () => {
  const event = fresh();
  const effect = { run: vi.fn().mockImplementationOnce(noAnswer).mockReturnValue(1), isDefiniteFailure: () => true };
  const { deliver, state } = waitingConsumer(t, (tx) =>
    tx.effect('charge', effect).catch(() => tx.effect('charge', effect)),
  );
  expect([await deliver(event), await state(event), effect.run.mock.calls.length]).toEqual([[], 'applied', 2]);
});

describe('the breaker for effects that cannot be repeated', () => {
  function breaker() {
    let now = 0;
    const timers = new Set();
    const setTimer = (callback) => timers.add(callback) && (() => timers.delete(callback));
    const restraint = new EffectRestraint(createSystem({ now: () => now, setTimer }));
    /** Has a run end so, and gives 'ran', or else the seconds for which it was held back. */
    const attempt = (end, name = 'charge') =>
      restraint.admit(name).then(
        (report) => report(end) ?? 'ran',
        (error) => error.afterSeconds,
      );
    const pass = (milliseconds) => {
      now += milliseconds;
      for (const callback of timers) callback();
    };
    return { restraint, attempt, pass };
  }

  it('pauses after three unknown outcomes, for 1, 4 and then 13 minutes, until a run succeeds', async () => {
    const { attempt, pass } = breaker();
    expect([await attempt('unknown'), await attempt('unknown')]).toEqual(['ran', 'ran']);
    for (const minutes of [1, 4, 13, 13]) {
      expect([await attempt('unknown'), await attempt('done')]).toEqual(['ran', minutes * 60]);
      expect(await attempt('done', 'mail')).toBe('ran');
      pass(minutes * MINUTE);
    }
    // A definite failure does not show that the provider is back.
    expect([await attempt('other'), await attempt('unknown'), await attempt('done')]).toEqual(['ran', 'ran', 780]);
    pass(13 * MINUTE);
    expect([await attempt('done'), await attempt('unknown'), await attempt('done')]).toEqual(['ran', 'ran', 'ran']);
  });

  it('takes runs that fail together for one pause', async () => {
    const { restraint, attempt } = breaker();
    const reports = await Promise.all(Array.from({ length: 6 }, () => restraint.admit('charge')));
    for (const report of reports) report('unknown');
    expect(await attempt('done')).toBe(60);
  });

  it('lets one run at a time after an unknown outcome, and puts the others off if it is slow', async () => {
    const { restraint, attempt, pass } = breaker();
    await attempt('unknown');
    const report = await restraint.admit('charge');
    const impatient = attempt('done');
    pass(3 * SECOND);
    expect(await impatient).toBe(10);
    const patient = attempt('done');
    report('done');
    expect(await patient).toBe('ran');
  });

  it("does not hide another effect's unknown outcome behind its wait", async () => {
    const both = (tx) => Promise.allSettled(names.map((name) => tx.effect(name, { run: noAnswer })));
    const names = ['charge'];
    const { deliver, stored } = waitingConsumer(t, both, { settings: { maxRetrySeconds: 86_400 } });
    await deliver([fresh(), fresh(), fresh()]);
    const [held, mailed] = [fresh(), fresh()];
    await deliver(held);
    names.push('mail');
    await deliver(mailed);
    const categoryOf = async (event) => (await stored(event)).lastError.category;
    expect([await categoryOf(held), await categoryOf(mailed)]).toEqual(['RETRY_LATER', 'EFFECT_UNKNOWN']);
  });
});
