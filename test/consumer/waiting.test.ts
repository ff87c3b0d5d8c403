import { DynamoDBClient } from '@aws-sdk/client-dynamodb';
import { afterEach, describe, expect, it, vi } from 'vitest';
import { PermanentError, RetryLaterError } from '../../lib/index.js';
import { envelopeOf, lambdaContext, unique, versionOf } from '../support/deliveries.js';
import { DAY, HOUR, MINUTE, SECOND, useFixture } from '../support/fixture.js';
import { waitingConsumer } from '../support/waiting.js';

const t = useFixture();
afterEach(() => vi.unstubAllEnvs());

const fresh = (data = {}) => envelopeOf(t, { id: unique(), ...data });
const later = (afterSeconds?) => () => Promise.reject(new RetryLaterError('Not yet.', { afterSeconds }));
const down = () => Promise.reject(new Error('503'));
const broken = () => Promise.reject(new PermanentError('No.'));
const retrying = { settings: { maxRetrySeconds: 7200 } };
const named = (name, more = {}) =>
  Object.assign(new Error(name), { name, $metadata: { httpStatusCode: 400 }, ...more });

/** A client for DynamoDB whose requests go through `intercept`. */
function through(intercept) {
  const real = new DynamoDBClient(t.aws.clientConfig);
  return { send: (command) => intercept(command.input, () => real.send(command)) };
}

describe('a message that two workers have at once', () => {
  it('is not relied on after the other has stored a wait and acknowledged it', async () => {
    const c = waitingConsumer(t, (tx) => (tx.attempt === 2 ? later(600)() : broken()));
    const event = fresh();
    const messageId = unique();
    expect(await c.deliver(event, { messageId, attempt: 2 })).toEqual([]);
    await c.deliver(event, { messageId, attempt: 1 });
    expect([await c.state(event), (await c.monitor(10 * MINUTE)).length]).toEqual(['waiting', 1]);
  });

  it('leaves alone a wait that was stored while its handler ran', async () => {
    const event = fresh();
    const c = waitingConsumer(t, async (tx) => {
      if (tx.attempt === 2) return later(600)();
      await c.pass(SECOND);
      await c.deliver(event, { attempt: 2 });
      return broken();
    });
    expect([await c.deliver(event), await c.state(event)]).toEqual([[0], 'waiting']);
  });

  it('still ends a short wait of its own, for which it stayed in the queue', async () => {
    const c = waitingConsumer(t, (tx) => (tx.attempt === 1 ? later(3)() : broken()));
    const event = fresh();
    const messageId = unique();
    await c.deliver(event, { messageId });
    expect([await c.deliver(event, { messageId, attempt: 2 }), await c.state(event)]).toEqual([[0], 'failure']);
  });
});

describe('RetryLaterError', () => {
  it('takes the event out of the queue, until the monitor sends it when it is due', async () => {
    const attempts = [];
    const onError = vi.fn();
    const c = waitingConsumer(t, (tx) => attempts.push(tx.attempt) < 3 && later(600)(), { onError });
    const event = fresh();
    expect([await c.deliver(event), await c.state(event)]).toEqual([[], 'waiting']);
    expect(await c.monitor(599 * SECOND)).toEqual([]);
    await c.deliver(await c.monitor(SECOND));
    await c.deliver(await c.monitor(10 * MINUTE));
    expect([attempts, await c.state(event), await c.monitor(HOUR)]).toEqual([[1, 2, 3], 'applied', []]);
    expect(onError).not.toHaveBeenCalled();
  });

  it('keeps a short wait in the queue, but not until it is dead-lettered', async () => {
    const c = waitingConsumer(t, later(3));
    const event = fresh();
    expect([await c.deliver(event), c.queue.backoffs, await c.state(event)]).toEqual([[0], [3], 'waiting']);
    expect([await c.deliver(event, { attempt: 7 }), (await c.monitor(MINUTE)).length]).toEqual([[], 1]);
  });

  it.each([undefined, Number.NaN])('takes the usual backoff for afterSeconds of %s', async (afterSeconds) => {
    const c = waitingConsumer(t, later(afterSeconds), { backoffSeconds: 400 });
    expect([await c.deliver(fresh()), await c.monitor(199 * SECOND)]).toEqual([[], []]);
    expect(await c.monitor(201 * SECOND)).toHaveLength(1);
  });

  it('is stored without the payload that it quotes', async () => {
    const handle = (_tx, { data }) => Promise.reject(new RetryLaterError(`No ${data.id}.`, { afterSeconds: 90 }));
    const c = waitingConsumer(t, handle);
    const event = fresh();
    await c.deliver(event);
    expect(await c.stored(event)).toMatchObject({
      since: c.clock.now() + 90 * SECOND,
      lastError: { category: 'RETRY_LATER', message: 'No [payload].' },
    });
  });

  it('counts towards the alarm from the time that it first asked for, however often it asks', async () => {
    const c = waitingConsumer(t, later(1200));
    await c.deliver(fresh());
    const ages = [];
    for (const minutes of [19, 1, 10, 10]) {
      await c.deliver(await c.monitor(minutes * MINUTE));
      ages.push(c.metrics.findLast((values) => 'OldestWaitingAge' in values).OldestWaitingAge);
    }
    expect(ages).toEqual([0, 0, 600, 1200]);
  });

  it('ends after a day, however long a wait it asks for', async () => {
    const c = waitingConsumer(t, later(1e9));
    const event = fresh();
    await c.deliver(event);
    expect([await c.deliver(await c.monitor(DAY)), c.queue.backoffs]).toEqual([[0], [0]]);
    expect(await c.state(event)).toBe('failure');
  });

  it.each([
    ['no construct made the function, so that it has no monitor', { settings: { subscription: 'another' } }],
    ['the queue is not the one that the monitor knows', { queueUrl: 'http://127.0.0.1/0/other' }],
  ])('stays in the queue if %s', async (_name, options) => {
    const c = waitingConsumer(t, later(600), options);
    const event = fresh();
    expect([await c.deliver(event), c.queue.backoffs, await c.state(event)]).toEqual([[0], [600], 'failure']);
  });

  it('stays in the queue if no item can hold the event', async () => {
    const c = waitingConsumer(t, later(600));
    expect(await c.deliver(fresh({ body: 'x'.repeat(420_000) }))).toEqual([0]);
  });

  it('stays in the queue if the wait cannot be stored', async () => {
    const client = through((input, send) => (input.UpdateExpression ? Promise.reject(named('AccessDenied')) : send()));
    expect(await waitingConsumer(t, later(600), { client }).deliver(fresh())).toEqual([0]);
  });
});

describe('a failure that may pass', () => {
  it('waits after three deliveries, unless no monitor would send it', async () => {
    const failures = async (options) => {
      const { deliver } = waitingConsumer(t, down, options);
      const event = fresh();
      const counts = [];
      for (const attempt of [1, 2, 3, 9]) counts.push((await deliver(event, { attempt })).length);
      return counts;
    };
    expect([await failures({}), await failures({ settings: { subscription: 'another' } })]).toEqual([
      [1, 1, 0, 0],
      [1, 1, 1, 1],
    ]);
  });

  it('is dead-lettered after maxRetryTime with no further run, and a redrive starts the time again', async () => {
    const handle = vi.fn(down);
    const c = waitingConsumer(t, handle, retrying);
    const event = fresh();
    await c.deliver(event, { attempt: 3 });
    const began = c.clock.now();
    expect(await c.deliver(await c.monitor(2 * HOUR - SECOND))).toEqual([]);
    const last = await c.monitor(SECOND);
    for (const attempt of [1, 2, 7]) expect(await c.deliver(last, { attempt, messageId: 'last' })).toEqual([0]);
    expect([c.queue.backoffs, handle.mock.calls.length]).toEqual([[0, 0, 0], 3]);
    expect([await c.state(event), (await c.stored(event)).since]).toEqual(['failure', began]);
    expect([await c.deliver(last), (await c.stored(event)).wait.until]).toEqual([[], c.clock.now() + 2 * HOUR]);
  });

  it('does not start the time again for a duplicate, or lose that it was admitted', async () => {
    const c = waitingConsumer(t, down, retrying);
    const event = fresh();
    await c.deliver(event, { attempt: 3, admitted: true });
    const { until } = (await c.stored(event)).wait;
    await c.pass(HOUR);
    expect([await c.deliver(event), (await c.stored(event)).wait.until]).toEqual([[], until]);
    expect(JSON.parse((await c.monitor(15 * MINUTE))[0])['outbox-admitted']).toBe(true);
  });

  it.each([
    ['a day', {}, DAY],
    ['half of a short marker retention', { markerRetentionSeconds: 86_400 }, DAY / 2],
  ])('waits by default for %s', async (_name, settings, time) => {
    const c = waitingConsumer(t, down, { settings });
    const event = fresh();
    await c.deliver(event, { attempt: 3 });
    expect((await c.stored(event)).wait.until).toBe(c.clock.now() + time);
  });

  it('stops waiting once it fails permanently', async () => {
    const handle = (tx) => (tx.attempt > 3 ? Promise.reject(new PermanentError('No.')) : down());
    const c = waitingConsumer(t, handle, retrying);
    const event = fresh();
    await c.deliver(event, { attempt: 3 });
    expect([await c.deliver(await c.monitor(MINUTE)), await c.state(event)]).toEqual([[0], 'failure']);
    expect(await c.monitor(HOUR)).toEqual([]);
  });

  it('still waits after the write of an earlier failure lands late', async () => {
    const late = [];
    const client = through((input, send) => {
      if (!input.UpdateExpression || late.length > 0) return send();
      late.push(send);
      return Promise.reject(named('AccessDenied'));
    });
    const c = waitingConsumer(t, down, { ...retrying, client });
    const event = fresh();
    for (const attempt of [2, 3]) await c.deliver(event, { attempt });
    await expect(late[0]()).rejects.toThrow(/condition/i);
    expect(await c.state(event)).toBe('waiting');
  });

  it("stays in the queue near the end of an effect's repeat window, where the monitor could be too late", async () => {
    const c = waitingConsumer(t, (tx) => tx.effect('a', { run: down, repeatWithinSeconds: 25 }), retrying);
    expect([await c.deliver(fresh(), { attempt: 4 }), c.queue.backoffs]).toEqual([[0], [10]]);
  });
});

describe('an event with no fault of its own', () => {
  const cancelled = named('TransactionCanceledException', { CancellationReasons: [{ Code: 'TransactionConflict' }] });
  const contended = () => through((input, send) => (input.TransactItems ? Promise.reject(cancelled) : send()));

  it.each([
    ['contention', () => {}, () => ({ client: contended() }), lambdaContext],
    ['throttling', () => Promise.reject(named('ThrottlingException')), () => ({}), lambdaContext],
    ['no turn', () => {}, () => ({}), (times = [20_000]) => ({ getRemainingTimeInMillis: () => times.pop() ?? 0 })],
  ])('waits in place of its last deliveries, after %s', async (_name, handle, options, context) => {
    const c = waitingConsumer(t, handle, options());
    const event = fresh();
    expect(await c.deliver(event, { attempt: 6, context: context() })).toEqual([0]);
    expect([await c.deliver(event, { attempt: 7, context: context() }), await c.state(event)]).toEqual([[], 'waiting']);
  });

  it('costs one request if it is healthy', async () => {
    const { deliver } = waitingConsumer(t, () => {});
    await deliver(fresh());
    const since = t.aws.calls.length;
    await deliver(fresh());
    expect(t.aws.calls.slice(since).map(({ action }) => action)).toEqual(['TransactWriteItems']);
  });
});

describe('in a sequential subscription', () => {
  const kind = 'first';
  const versions = (id = unique()) => [1, 2, 3].map((version) => versionOf(t, id, version));

  it('later versions are held behind one that waits, and follow it', async () => {
    const applied = [];
    const handle = (tx, { aggregate }) =>
      aggregate.version === 2 && tx.attempt === 1 ? later(90)() : void applied.push(aggregate.version);
    const c = waitingConsumer(t, handle, { kind });
    const [first, ...rest] = versions();
    expect([await c.deliver(rest), await c.deliver(first), applied, c.queue.sent]).toEqual([[], [], [1], []]);
    expect([await c.deliver(await c.monitor(2 * MINUTE)), applied]).toEqual([[], [1, 2, 3]]);
  });

  it.each([
    ['asks for a short wait', later(45), {}, [45, 45]],
    ['fails', down, { backoffSeconds: 40 }, [20, 40]],
    ['asks for more than SQS can delay, with no monitor', later(5000), { settings: { subscription: 'x' } }, [900, 900]],
  ])('a held event that %s gets a message that is as late', async (_name, second, options, [least, most]) => {
    const attempts = [];
    const handle = (tx, { aggregate }) => aggregate.version === 2 && attempts.push(tx.attempt) && second();
    const c = waitingConsumer(t, handle, { kind, ...options });
    const [first, held] = versions();
    for (const message of [held, first]) await c.deliver(message);
    expect(c.queue.delays).toEqual([expect.toSatisfy((seconds) => seconds >= least && seconds <= most)]);
    await c.deliver(c.queue.sent);
    expect(attempts).toEqual([1, 2]);
  });

  it.each([1, 2])('delivery %i of a duplicate does not wake the held event that waits behind it', async (attempt) => {
    const second = vi.fn(later(600));
    const c = waitingConsumer(t, (_tx, { aggregate }) => aggregate.version === 2 && second(), { kind });
    const [first, held] = versions();
    for (const message of [held, first]) await c.deliver(message);
    expect([await c.deliver(first, { attempt }), second.mock.calls.length, c.queue.sent]).toEqual([[], 1, []]);
  });

  const timeIsUp = (times = [20_000]) => ({ getRemainingTimeInMillis: () => times.pop() ?? 0 });

  it('a hold ends the wait', async () => {
    const c = waitingConsumer(t, () => {}, { kind });
    const [, second] = versions();
    await c.deliver(second, { attempt: 7, context: timeIsUp() });
    expect(await c.state(second)).toBe('waiting');
    expect([await c.deliver(await c.monitor(15 * MINUTE)), await c.state(second)]).toEqual([[], undefined]);
  });

  it('a hold ends an earlier failure, which would keep the monitor from waking the event', async () => {
    let cut = true;
    const client = through((input, send) =>
      cut && input.TransactItems ? Promise.reject(new Error('hang up')) : send(),
    );
    const c = waitingConsumer(t, () => {}, { kind, client });
    const [, second] = versions();
    expect([await c.deliver(second), await c.state(second)]).toEqual([[0], 'failure']);
    cut = false;
    expect([await c.deliver(second, { attempt: 2 }), await c.state(second)]).toEqual([[], undefined]);
  });

  it('a message that may owe a drain of held events stays queued', async () => {
    const client = through((input, send) => (input.TransactItems ? Promise.reject(new Error('hang up')) : send()));
    const [first] = versions();
    const unsure = waitingConsumer(t, () => {}, { kind, client, ...retrying });
    expect(await unsure.deliver(first, { attempt: 4 })).toEqual([0]);
    const c = waitingConsumer(t, () => {}, { kind });
    await c.deliver(first);
    expect(await c.deliver(first, { attempt: 7, context: timeIsUp() })).toEqual([0]);
  });
});

describe('the monitor', () => {
  async function withOneDue() {
    const c = waitingConsumer(t, later(60), retrying);
    const event = fresh();
    await c.deliver(event);
    await c.pass(MINUTE);
    return { ...c, event };
  }

  it('repeats a lost send less and less often, and hands it to a person once its time is over', async () => {
    const c = await withOneDue();
    const counts = [];
    for (const minutes of [0, 4, 1, 9, 1, 20, 120]) counts.push((await c.monitor(minutes * MINUTE)).length);
    expect([counts, await c.state(c.event)]).toEqual([[1, 0, 1, 0, 1, 1, 0], 'failure']);
  });

  it.each([
    ['is paused', { state: 'Disabled' }],
    ['refuses', { down: true }],
  ])('keeps an event while the queue %s, and still measures', async (_name, trouble) => {
    const c = await withOneDue();
    const before = { ...c.queue };
    Object.assign(c.queue, trouble);
    expect([await c.monitor(DAY), c.metrics.at(-1)]).toMatchObject([
      [],
      { WaitingEvents: 1, OldestWaitingAge: 86_400 },
    ]);
    Object.assign(c.queue, before);
    expect(await c.monitor()).toHaveLength(1);
  });

  it("sends under monitoring 'none'", async () => {
    const c = await withOneDue();
    expect([(await c.monitor(0, { monitoring: 'none' })).length, c.metrics]).toEqual([1, []]);
  });

  it("keeps a backfill's mark", async () => {
    const marks = [];
    const c = waitingConsumer(t, (tx) => marks.push(Boolean(tx.backfill)) < 2 && later(60)());
    await c.deliver(JSON.stringify({ 'outbox-backfill': { until: t.aws.now() + DAY, envelope: fresh() } }));
    await c.deliver(await c.monitor(MINUTE));
    expect(marks).toEqual([true, true]);
  });
});

describe('an effect that cannot be repeated, in an outage', () => {
  const tenEvents = () => Array.from({ length: 10 }, () => fresh());

  it('is only probed, and all its waiting events follow the probe that succeeds', async () => {
    const run = vi.fn(down);
    const c = waitingConsumer(t, (tx) => tx.effect('mail', { run }), retrying);
    await c.deliver(fresh());
    expect([(await c.deliver(tenEvents(), { attempt: 7 })).length, run.mock.calls.length]).toEqual([2, 3]);
    await c.deliver(await c.monitor(MINUTE));
    expect([run.mock.calls.length, await c.monitor(3 * MINUTE)]).toEqual([4, []]);
    run.mockImplementation(async () => {});
    expect([await c.deliver(await c.monitor(MINUTE)), run.mock.calls.length]).toEqual([[], 11]);
    expect(await c.monitor(HOUR)).toEqual([]);
  });

  it.each([
    ['with no monitor', {}, { settings: { subscription: 'another' } }],
    ['if it can be repeated', { repeatWithinSeconds: 3600 }, retrying],
    ['if it fails definitely', { isDefiniteFailure: () => true }, retrying],
  ])('is not held back %s', async (_name, effect, options) => {
    const run = vi.fn(down);
    const c = waitingConsumer(t, (tx) => tx.effect('mail', { run, ...effect }), { ...options, concurrency: 1 });
    await c.deliver(tenEvents().slice(5));
    expect(run).toHaveBeenCalledTimes(5);
  });
});
