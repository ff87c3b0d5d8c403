import { describe, expect, it, vi } from 'vitest';
import { createConsumer, defineEvent, defineSubscription } from '../../lib/index.js';
import { appendSeen, Changed, Echoed, subscriptions } from '../support/contracts.js';
import { envelopeOf, lambdaContext, lastBackoffs, localConsumer, unique } from '../support/deliveries.js';
import { DAY, HOUR, MINUTE, useFixture } from '../support/fixture.js';

const t = useFixture();
const COMMIT = { action: 'TransactWriteItems' };
const record = (event, tx) => tx.write(appendSeen(t.tables.domain, 'plain', event));
const consumer = (handle = record, options = {}) =>
  localConsumer(t, subscriptions.plain, { 'thing.changed': handle }, options);
const fresh = (fields = {}) => envelopeOf(t, { id: unique() }, fields);
const seen = (envelope) => t.seen('plain', envelope.data.id);
async function emittedBy(envelope) {
  await t.aws.settle();
  return t.published('thing.echoed').filter((event) => event.causationId === envelope.eventId);
}
const echo = (event, tx) => {
  record(event, tx);
  tx.emit(Echoed.create({ id: event.data.id }));
};

describe('an event is applied once', () => {
  it.each([
    ['in turn', async (deliver, event) => [await deliver(event), await deliver(event)]],
    ['in one batch', async (deliver, event) => [await deliver([event, event])]],
    ['to two workers at once', (deliver, event) => Promise.all([deliver(event), deliver(event)])],
  ])('delivered twice %s', async (_name, twice) => {
    const event = fresh();
    expect((await twice(consumer(echo).deliver, event)).flat()).toEqual([]);
    expect(await seen(event)).toEqual([event.eventId]);
    expect(await emittedBy(event)).toHaveLength(1);
  });

  it('the consumer is killed between its transaction and its answer', async () => {
    const killed = t.aws.faults.kill({ ...COMMIT, caller: 'Test/plainHandler' }, 'after');
    const event = Changed.create({ id: unique(), echo: true });
    await t.commit(event);
    await t.aws.settle();
    expect([killed.hits, await t.depth('plain')]).toEqual([1, 1]);
    await t.aws.advanceTime(3 * MINUTE);
    expect([await t.depth('plain'), await seen(event)]).toEqual([0, [event.eventId]]);
    expect(await emittedBy(event)).toHaveLength(1);
  });

  it('takes one request for a first delivery, and keeps the marker for 45 days', async () => {
    const event = fresh();
    const { deliver, stored } = consumer();
    const before = t.aws.calls.length;
    await deliver(event);
    expect(
      t.aws.calls
        .slice(before)
        .filter((call) => !call.caller)
        .map((call) => call.action),
    ).toEqual(['TransactWriteItems']);
    expect((await stored(event)).expiresAt * 1000 - Date.parse(event.occurredAt)).toBeGreaterThanOrEqual(45 * DAY);
  });

  it('is a duplicate, and no failure, when the handler throws on what it has applied', async () => {
    const event = fresh();
    await consumer().deliver(event);
    const { deliver, stored } = consumer(() => Promise.reject(new Error('already shipped')));
    expect([await deliver(event), (await stored(event)).kind]).toEqual([[], 'marker']);
  });

  it('two sources with one event id and one aggregate id have two effects and two cursors', async () => {
    const Other = defineEvent({
      source: 'test#other',
      type: 'thing.changed',
      schemaVersion: 1,
      schema: Changed.schema,
    });
    const ordering = { aggregate: 'thing', mode: 'sequential', start: 'first' };
    const both = defineSubscription({ name: 'both', events: [Changed, Other], ordering });
    const event = fresh({ aggregate: { type: 'thing', id: 'same', version: 1, previousVersion: null } });
    await localConsumer(t, both, { 'thing.changed': record }).deliver([event, { ...event, source: Other.source }]);
    expect(await seen(event)).toEqual([1, 1]);
    expect((await t.items('inbox', 'cursor')).map((item) => item.pk).sort()).toEqual([
      'cursor#both#test%23other#thing#same',
      'cursor#both#test.things#thing#same',
    ]);
  });

  it('fails an event that is older than the inbox remembers, until it is admitted', async () => {
    const event = fresh({ occurredAt: new Date(t.aws.now() - 46 * DAY).toISOString() });
    const { deliver, stored } = consumer();
    expect(await deliver(event)).toEqual([0]);
    expect((await stored(event)).lastError.category).toBe('EVENT_TOO_OLD');
    // Its failure says only that it was refused, and not that it was never applied.
    expect([await deliver(event), await seen(event)]).toEqual([[0], []]);
    expect([await deliver(event, { admitted: true }), await deliver(event)]).toEqual([[], []]);
    expect(await seen(event)).toHaveLength(1);
  });
});

describe('a cancellation is read by position', () => {
  it.each([
    [['TransactionConflict', 'None'], 1, 'applied'],
    [['ThrottlingError', 'TransactionConflict'], 2, 'applied'],
    [['TransactionConflict', 'ConditionalCheckFailed'], 1, 'applied'],
    [['ConditionalCheckFailed', 'ConditionalCheckFailed'], 1, 'duplicate'],
  ])('%j', async (reasons, times, outcome) => {
    const event = fresh();
    const handle = vi.fn(record);
    const { deliver, logs } = consumer(handle);
    t.aws.faults.cancelTransaction({ ...COMMIT, times }, reasons);
    expect(await deliver(event)).toEqual([]);
    expect([logs.at(-1).outcome, handle.mock.calls.length]).toEqual([outcome, 1]);
    expect(await seen(event)).toHaveLength(outcome === 'applied' ? 1 : 0);
  });

  it("the handler's own condition reruns it, and then is a failure and never a duplicate", async () => {
    const event = fresh();
    const handle = vi.fn(record);
    const { deliver, stored } = consumer(handle);
    t.aws.faults.cancelTransaction({ ...COMMIT, times: 7 }, ['None', 'ConditionalCheckFailed']);
    expect([await deliver(event), handle.mock.calls.length]).toEqual([[0], 5]);
    expect(await stored(event)).toMatchObject({ kind: 'failure', lastError: { category: 'CONDITION_FAILED' } });
    expect([await deliver(event, { attempt: 2 }), handle.mock.calls.length]).toEqual([[], 8]);
    expect(await stored(event)).toMatchObject({ kind: 'marker' });
    expect((await stored(event)).attentionKey).toBeUndefined();
  });
});

describe('the deadline', () => {
  it('the messages that were not started are reported as failed', async () => {
    const events = Array.from({ length: 10 }, () => fresh());
    let handled = 0;
    const { deliver } = consumer((event, tx) => void [handled++, record(event, tx)], { concurrency: 1 });
    const context = { getRemainingTimeInMillis: () => (handled < 4 ? 20_000 : 100) };
    expect(await deliver(events, { context })).toEqual([4, 5, 6, 7, 8, 9]);
    expect((await Promise.all(events.map(seen))).flat()).toHaveLength(4);
  });

  it('handlers that hang are abandoned in time, and what they stage later is not committed', async () => {
    const events = Array.from({ length: 10 }, (_, index) => fresh({ correlationId: `${index}` }));
    const aborted = [];
    const { deliver, stored } = consumer(async (event, tx) => {
      // Not at the signal itself, whose timer can fire a millisecond before the deadline.
      if (event.correlationId > '3')
        await new Promise((go) => tx.signal.addEventListener('abort', () => aborted.push(go)));
      record(event, tx);
    });
    expect(await deliver(events, { context: lambdaContext(3000) })).toEqual([4, 5, 6, 7, 8, 9]);
    expect(aborted).toHaveLength(6);
    for (const go of aborted) go();
    await t.aws.settle();
    expect((await Promise.all(events.map(seen))).flat()).toHaveLength(4);
    expect((await stored(events[9])).kind).toBe('failure');
  });

  it('handles a batch concurrently', async () => {
    let release = () => {};
    let arrived = 0;
    const all = new Promise((resolve) => {
      release = resolve;
    });
    const { deliver } = consumer(() => (++arrived === 10 ? release() : all));
    expect(await deliver(Array.from({ length: 10 }, () => fresh()))).toEqual([]);
  });
});

describe('context', () => {
  it('each handler has its own, and what it emits keeps it', async () => {
    vi.stubEnv('_X_AMZN_TRACE_ID', 'Root=1-of-the-batch');
    const events = ['a', 'b'].map((id) =>
      fresh({ trace: { traceparent: id }, correlationId: id, workflowId: id, operationId: id, hops: 2 }),
    );
    events.push(fresh());
    const { deliver } = consumer((event, tx) => {
      if (event.correlationId === 'a' && tx.attempt === 1) throw new Error('once');
      echo(event, tx);
    });
    expect([await deliver(events), await deliver(events[0], { attempt: 2 })]).toEqual([[0], []]);
    vi.unstubAllEnvs();

    const contexts = [];
    for (const event of events) {
      const [{ trace, correlationId, workflowId, operationId, hops }] = await emittedBy(event);
      contexts.push({ trace, correlationId, workflowId, operationId, hops });
    }
    const inherited = (id) => ({ trace: { traceparent: id }, correlationId: id, workflowId: id, hops: 3 });
    expect(contexts).toEqual([inherited('a'), inherited('b'), { hops: 1 }]);
  });

  it('ends a feedback loop, unless the event is scheduled', async () => {
    const [looping, timer] = [fresh({ hops: 25 }), fresh({ hops: 25 })];
    const { deliver, stored } = consumer(echo);
    expect([await deliver(looping), lastBackoffs(t)]).toEqual([[0], [0]]);
    expect((await stored(looping)).lastError.message).toContain('26 hops; the limit is 25');

    const later = Echoed.create({ id: 'timer' }, { availableAt: new Date(t.aws.now() + HOUR) });
    expect(await consumer((_event, tx) => tx.emit(later)).deliver(timer)).toEqual([]);
    expect(JSON.parse((await t.event(later.eventId)).envelope).hops).toBe(0);
  });

  it('emits through a writer that it is given, and says what is missing without one', async () => {
    const event = fresh();
    const lacking = consumer(echo, { outbox: undefined });
    await lacking.deliver(event);
    expect(lacking.logs[0].reason).toMatch(/which outbox.*`outbox` prop/);
    await consumer(echo, { outbox: t.writer() }).deliver(event);
    expect(await emittedBy(event)).toHaveLength(1);
  });
});

it('refuses a missing or a stray handler, and a missing inbox', async () => {
  expect(() => createConsumer(subscriptions.plain, {})).toThrow(/no handler for thing.changed/);
  expect(() => createConsumer(subscriptions.plain, { 'thing.changed': record, typo: record })).toThrow(
    /does not list typo/,
  );
  await expect(
    createConsumer(subscriptions.plain, { 'thing.changed': record })({ Records: [] }, lambdaContext()),
  ).rejects.toThrow(/has no inbox/);
});
