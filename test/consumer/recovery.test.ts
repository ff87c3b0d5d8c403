// Healthy work, and faults that pass, must never need a person.
import { DynamoDBClient } from '@aws-sdk/client-dynamodb';
import { describe, expect, it, vi } from 'vitest';
import { createSystem, NO_DEADLINE } from '../../lib/base/time.js';
import { createDynamoLink } from '../../lib/store/dynamo/table.js';
import { countListed } from '../../lib/store/inbox/attention.js';
import { subscriptions } from '../support/contracts.js';
import { envelopeOf, lambdaContext, lastBackoffs, localConsumer, unique } from '../support/deliveries.js';
import { HOUR, MINUTE, SECOND, useFixture } from '../support/fixture.js';

const t = useFixture();
const fresh = () => envelopeOf(t, { id: unique() });
const unavailable = () => Promise.reject(new Error('503'));

/** A consumer of its own subscription, on a clock that only `pass` moves. */
function setUp(handle, options = {}) {
  const subscription = { ...subscriptions.plain, name: `s${unique()}` };
  let now = t.aws.now();
  const pass = async (milliseconds) => {
    now += milliseconds;
  };
  const clock = { now: () => now, sleep: pass };
  const handlers = { 'thing.changed': (_event, tx) => handle(tx, pass) };
  const link = createDynamoLink({ clientConfig: t.aws.clientConfig }, createSystem(clock));
  const inbox = { name: t.tables.inbox, subscription: subscription.name, link, deadline: NO_DEADLINE };
  const shown = async () => (await countListed(inbox, 'effect')).count;
  return { ...localConsumer(t, subscription, handlers, { clock, ...options }), pass, shown };
}

describe('an effect that may not fit in its invocation', () => {
  it('waits for the next one, with no call and no failure', async () => {
    const run = vi.fn((pass) => pass(5 * SECOND));
    const { deliver, stored } = setUp((tx, pass) => tx.effect('a', { run: () => run(pass) }), { concurrency: 1 });
    const events = Array.from({ length: 5 }, fresh);
    expect([await deliver(events), lastBackoffs(t), run.mock.calls.length]).toEqual([[3, 4], [1, 1], 3]);
    expect(await stored(events[3])).toBeUndefined();
    expect(await deliver(events.slice(3), { attempt: 2 })).toEqual([]);
  });

  it('is started on a retry, if no invocation could give it more time', async () => {
    const { deliver } = setUp((tx, pass) => pass(17_500).then(() => tx.effect('a', { run() {} })));
    const event = fresh();
    expect([await deliver(event), await deliver(event, { attempt: 2 })]).toEqual([[0], []]);
  });

  it('says why on its last delivery', async () => {
    const handle = (tx, pass) => tx.effect('a', { run: () => pass(12 * SECOND) });
    const { deliver, stored } = setUp(handle, { concurrency: 1, maxReceiveCount: 5 });
    const events = [fresh(), fresh()];
    expect(await deliver(events, { attempt: 5 })).toEqual([1]);
    expect((await stored(events[1])).lastError.message).toMatch(/was not started/);
  });

  it('is recorded if it ends just after its handler was given up', async () => {
    const run = vi.fn(
      ({ signal }) => new Promise((done) => signal.addEventListener('abort', () => setTimeout(done, 80))),
    );
    const { deliver, stored } = setUp((tx) => tx.effect('a', { run: () => run(tx) }));
    const event = fresh();
    expect(await deliver(event, { context: lambdaContext(4000) })).toEqual([0]);
    expect((await t.items('inbox', 'effect')).find(({ eventId }) => eventId === event.eventId).status).toBe('done');
    expect([await deliver(event), (await stored(event)).kind, run.mock.calls.length]).toEqual([[], 'marker', 1]);
  });
});

it('frees a lease whose answers were lost, since the provider was never called', async () => {
  const real = new DynamoDBClient(t.aws.clientConfig);
  let losing = true;
  const send = async (command) => {
    const output = await real.send(command);
    if (losing && command.input.TransactItems) throw new Error('socket hang up');
    return output;
  };
  const run = vi.fn();
  const { deliver, logs } = setUp((tx) => tx.effect('a', { run }), { client: { send } });
  const event = fresh();
  expect([await deliver(event), logs[0].category]).toEqual([[0], 'OUTCOME_UNKNOWN']);
  losing = false;
  expect([await deliver(event, { attempt: 2 }), run.mock.calls.length]).toEqual([[], 1]);
});

describe('an unknown effect', () => {
  const repeatable = { run: unavailable, repeatWithinSeconds: 86_400 };

  it.each([
    ['repeated', repeatable],
    ['reconciled', { run: unavailable, reconcile: unavailable }],
  ])('that will be %s is shown only once its retry is overdue', async (_name, effect) => {
    const { deliver, logs, pass, shown } = setUp((tx) => tx.effect('a', effect), { backoffSeconds: 600 });
    await deliver(fresh());
    expect(logs[0].reason).toMatch(/The next delivery will try again/);
    await pass(14 * MINUTE);
    expect(await shown()).toBe(0);
    await pass(2 * MINUTE);
    expect(await shown()).toBe(1);
  });

  it.each([
    ['nothing could settle it', { run: unavailable }, 1],
    ['its deliveries are used up', repeatable, 5],
  ])('is shown at once if %s', async (_name, effect, attempt) => {
    const { deliver, logs, shown } = setUp((tx) => tx.effect('a', effect), { maxReceiveCount: 5 });
    await deliver(fresh(), { attempt });
    expect([await shown(), logs[0].reason]).toEqual([1, expect.stringMatching(/outbox effect resolve/)]);
  });

  it('is not shown while its repeat is running', async () => {
    const counts = [];
    const run = async () => unavailable(counts.push(await shown()));
    const { deliver, shown } = setUp((tx) => tx.effect('a', { ...repeatable, run }));
    const event = fresh();
    for (const attempt of [1, 2]) await deliver(event, { attempt });
    expect(counts).toEqual([0, 0]);
  });

  it('comes again inside its repeat window, whatever the backoff', async () => {
    const effect = { run: unavailable, repeatWithinSeconds: 65 };
    await setUp((tx) => tx.effect('a', effect), { backoffSeconds: 600 }).deliver(fresh());
    expect(lastBackoffs(t)).toEqual([30]);
  });
});

it('with no monitor, retries for over ten minutes, and takes no backoff after the last delivery', async () => {
  const { deliver } = setUp(unavailable, { maxReceiveCount: 9 });
  const [event, waits] = [fresh(), []];
  for (let attempt = 1; attempt <= 9; attempt++) {
    await deliver(event, { attempt });
    waits.push(...lastBackoffs(t));
  }
  expect(waits.map((seconds, index) => seconds >= 2.5 * 2 ** index)).toEqual([...Array(8).fill(true), false]);
  expect(waits.at(-1)).toBe(0);
});

it('applies a fresh event under a short markerRetentionSeconds, and remembers it for two hours', async () => {
  const { deliver, stored } = setUp(() => {}, { markerRetentionSeconds: 600 });
  const event = fresh();
  expect(await deliver(event)).toEqual([]);
  const { at, expiresAt } = await stored(event);
  expect(expiresAt * SECOND - at).toBeGreaterThanOrEqual(2 * HOUR);
});
