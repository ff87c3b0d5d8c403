import { afterEach, describe, expect, it, vi } from 'vitest';
import { createOutbox, defineSubscription, RetryLaterError } from '../../lib/index.js';
import { Changed, Echoed, source, subscriptions } from '../support/contracts.js';
import { envelopeOf, localConsumer, unique, versionOf } from '../support/deliveries.js';
import { DAY, HOUR, MINUTE, SECOND, useFixture } from '../support/fixture.js';
import { waitingConsumer } from '../support/waiting.js';

const t = useFixture();
afterEach(() => vi.unstubAllEnvs());

const DENIED = { error: 'AccessDeniedException', status: 400 };
const fresh = (fields = {}) => envelopeOf(t, { id: unique() }, fields);
const later = (afterSeconds) => Promise.reject(new RetryLaterError('Not yet.', { afterSeconds }));

/** A sequential consumer of one aggregate, and the versions that its handler was run for. */
function sequential(handle = () => {}, options = {}) {
  const [id, runs] = [unique(), []];
  const c = waitingConsumer(t, (tx, event) => runs.push(event.aggregate.version) && handle(tx, event), {
    kind: 'first',
    ...options,
  });
  const keyOf = (kind, ...more) => [kind, c.subscription.name, source, 'thing', id, ...more].join('#');
  return { ...c, runs, keyOf, version: (number, fields?) => versionOf(t, id, number, fields) };
}

describe('at its limit, and one past it', () => {
  it('an event is too old an hour before its marker would expire', async () => {
    const c = waitingConsumer(t, () => {});
    const aged = (age) => fresh({ occurredAt: new Date(c.clock.now() - age).toISOString() });
    const [young, old] = [aged(45 * DAY - HOUR), aged(45 * DAY - HOUR + 1)];
    expect([await c.deliver([young, old]), (await c.stored(old)).lastError.category]).toEqual([[1], 'EVENT_TOO_OLD']);
  });

  it("a marker lasts from its event's time, if the producer's clock is ahead", async () => {
    const c = waitingConsumer(t, () => {});
    const event = fresh({ occurredAt: new Date(c.clock.now() + HOUR).toISOString() });
    await c.deliver(event);
    expect((await c.stored(event)).expiresAt).toBe(Math.ceil((c.clock.now() + HOUR + 45 * DAY) / SECOND));
  });

  it('a wait of a minute leaves the queue', async () => {
    const c = waitingConsumer(t, (_tx, { data }) => later(data.body));
    const events = [0, 59, 60].map((body) => envelopeOf(t, { id: 'a', body }));
    expect([await c.deliver(events), c.queue.backoffs.toSorted()]).toEqual([
      [0, 1],
      [1, 59],
    ]);
  });

  it.each([
    [20_000, 18_000],
    [5000, 4000],
  ])('of %i ms, handlers have %i, and the rest is for recording failures', async (remaining, usable) => {
    const started = [];
    const c = waitingConsumer(
      t,
      (_tx, { data }) => started.push(data.id) && Promise.reject(new Error()).finally(() => c.pass(data.body)),
      { concurrency: 1 },
    );
    const events = Object.entries({ a: usable - 1, b: 1, c: 0 }).map(([id, body]) => envelopeOf(t, { id, body }));
    await c.deliver(events, { context: { getRemainingTimeInMillis: () => remaining } });
    expect([started, await c.state(events[1])]).toEqual([['a', 'b'], 'failure']);
  });
});

describe('an item that this release cannot read', () => {
  it.each([
    ['a held event of a newer format', (json) => ({ format: 99, envelope: json })],
    ['a held event that is damaged', () => ({ format: 1, envelope: '{' })],
  ])('%s stays, and so does the message before it', async (_name, fieldsOf) => {
    const c = sequential();
    const item = { pk: c.keyOf('held', 1), kind: 'held', ...fieldsOf(JSON.stringify(c.version(2))) };
    await t.put('inbox', item);
    expect([await c.deliver(c.version(1)), c.runs, await t.get('inbox', item.pk)]).toEqual([[0], [1], item]);
  });

  it('a held event of a newer format is not replaced by a copy', async () => {
    const c = sequential();
    const item = { pk: c.keyOf('held', 1), kind: 'held', format: 99 };
    await t.put('inbox', item);
    expect([await c.deliver(c.version(2)), await t.get('inbox', item.pk)]).toEqual([[0], item]);
  });

  it('a damaged held event is made whole by its own message', async () => {
    const c = sequential();
    await t.put('inbox', { pk: c.keyOf('held', 1), kind: 'held', format: 1, envelope: '{' });
    await c.deliver(c.version(1));
    expect([await c.deliver(c.version(2)), c.runs, await t.get('inbox', c.keyOf('held', 1))]).toEqual([
      [],
      [1, 2],
      undefined,
    ]);
  });

  it('a cursor of a newer format stops its aggregate', async () => {
    const c = sequential();
    await t.put('inbox', { pk: c.keyOf('cursor'), kind: 'cursor', format: 99, version: 0 });
    expect([await c.deliver(c.version(1)), c.runs]).toEqual([[0], []]);
    expect((await c.stored(c.version(1))).lastError.category).toBe('UNSUPPORTED_FORMAT');
  });

  it("a subscription's record that is damaged stops no live event", async () => {
    const c = waitingConsumer(t, () => {});
    await t.put('inbox', { pk: `subscription#${c.subscription.name}`, kind: 'subscription', format: 1, routings: '{' });
    expect([await c.deliver(fresh()), c.logs[0].message]).toEqual([[], "Could not read the subscription's record"]);
  });
});

describe('a sequential consumer', () => {
  it('hands a held event to the queue when time runs out before it', async () => {
    const times = [20_000, 20_000];
    const c = sequential();
    await c.deliver(c.version(2));
    const context = { getRemainingTimeInMillis: () => times.pop() ?? 0 };
    expect([await c.deliver(c.version(1), { context }), c.runs, c.queue.delays]).toEqual([[], [1], []]);
    expect([await c.deliver(c.queue.sent), c.runs]).toEqual([[], [1, 2]]);
  });

  it('runs a held event once in a batch where its own message has just failed', async () => {
    const c = sequential((_tx, { aggregate }) => aggregate.version === 2 && Promise.reject(new Error()));
    await c.deliver(c.version(2));
    expect([await c.deliver([c.version(1), c.version(2)]), c.runs, c.queue.sent]).toEqual([[1], [1, 2], []]);
  });

  it('keeps a message if the cursor cannot be read after its hold', async () => {
    const c = sequential();
    const hold = t.aws.faults.hold({ action: 'TransactWriteItems' });
    const failed = c.deliver(c.version(2));
    await hold.reached;
    t.aws.faults.fail({ action: 'GetItem', times: Infinity }, DENIED);
    hold.release();
    expect(await failed).toEqual([0]);
  });

  it('holds a waiting event whose wait cannot be ended, and ends that at the next send', async () => {
    const c = sequential();
    const noTime = { getRemainingTimeInMillis: vi.fn(() => 0).mockReturnValueOnce(20_000) };
    await c.deliver(c.version(2), { attempt: 7, context: noTime });
    t.aws.faults.fail({ action: 'DeleteItem' }, DENIED);
    expect([await c.deliver(await c.monitor(15 * MINUTE)), await c.state(c.version(2))]).toEqual([[], 'waiting']);
    expect([await c.deliver(await c.monitor(15 * MINUTE)), await c.state(c.version(2))]).toEqual([[], undefined]);
  });

  it('goes past a discarded version to what is held behind it', async () => {
    const c = sequential();
    await c.deliver(c.version(2));
    const pk = `marker#${c.subscription.name}#${source}#${c.version(1).eventId}`;
    await t.put('inbox', { pk, kind: 'marker', format: 1, outcome: 'discarded', at: t.aws.now() });
    expect([await c.deliver(c.version(1)), await c.state(c.version(1))]).toEqual([[], 'discarded']);
    expect(await c.state(c.version(2))).toBe('applied');
  });
});

describe('a commit whose answer is lost', () => {
  it('is applied once, with what it emitted', async () => {
    const eventId = unique();
    const c = waitingConsumer(t, (tx, { data }) => tx.emit(Echoed.create(data, { eventId })));
    const lost = t.aws.faults.dropResponse({ action: 'TransactWriteItems' });
    const event = fresh();
    expect([await c.deliver(event), lost.hits, await c.state(event)]).toEqual([[], 1, 'applied']);
    expect(JSON.parse((await t.event(eventId)).envelope).causationId).toBe(event.eventId);
  });
});

it('takes its clients from the outbox that it is given, and goes by its stored name', async () => {
  const [storedAs, eventId] = [unique(), unique()];
  const outbox = createOutbox({ tableName: t.tables.outbox, clientConfig: t.aws.clientConfig });
  const subscription = defineSubscription({ name: 'renamed', storedAs, events: [Changed] });
  const handlers = { 'thing.changed': ({ data }, tx) => tx.emit(Echoed.create(data, { eventId })) };
  const event = fresh();
  expect(await localConsumer(t, subscription, handlers, { outbox, clientConfig: undefined }).deliver(event)).toEqual(
    [],
  );
  expect([await t.event(eventId), await t.get('inbox', `marker#${storedAs}#${source}#${event.eventId}`)]).not.toContain(
    undefined,
  );
});

it('answers an empty batch', async () => {
  expect(await localConsumer(t, subscriptions.plain, { 'thing.changed': () => {} }).deliver([])).toEqual([]);
});
