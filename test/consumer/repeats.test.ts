import { afterEach, describe, expect, it, vi } from 'vitest';
import { createSystem, NO_DEADLINE } from '../../lib/base/time.js';
import { formatMessage, markMessage } from '../../lib/events/message.js';
import { markReplay } from '../../lib/events/replay.js';
import { routingOf } from '../../lib/events/routing.js';
import { defineSubscription, PermanentError, RetryLaterError } from '../../lib/index.js';
import { createDynamoLink } from '../../lib/store/dynamo/table.js';
import { firstRecord, isHistory, seenDeployed } from '../../lib/store/inbox/subscription-record.js';
import { readRecord, saveRecord } from '../../lib/store/inbox/subscriptions.js';
import { Changed, Echoed, Noted, subscriptions } from '../support/contracts.js';
import { envelopeOf, localConsumer, unique, versionOf } from '../support/deliveries.js';
import { DAY, HOUR, MINUTE, SECOND, useFixture } from '../support/fixture.js';
import { waitingConsumer } from '../support/waiting.js';

const t = useFixture();
afterEach(() => vi.unstubAllEnvs());

const ago = (age) => new Date(t.aws.now() - age).toISOString();
const aged = (age) => envelopeOf(t, { id: unique() }, { occurredAt: ago(age) });
const replayed = (envelope, allowed = {}) =>
  `{"detail":${markReplay(JSON.stringify(envelope), { publishedAt: envelope.occurredAt, ...allowed })}}`;
const readsOf = (kind, since) =>
  t.aws.calls
    .slice(since)
    .filter(({ action, input }) => /GetItem/.test(action) && JSON.stringify(input).includes(kind));

const deployed = (subscription, createdAt, markerRetentionSeconds = 3_888_000) => ({
  routing: routingOf(subscription),
  markerRetentionSeconds,
  queue: { url: 'queue', createdAt },
});

/** Stores the record of a subscription that was deployed `age` ago, or changes the one that is there. */
async function record({ subscription }, age, retentionSeconds?) {
  const link = createDynamoLink({ clientConfig: t.aws.clientConfig }, createSystem());
  const inbox = { name: t.tables.inbox, subscription: subscription.name, link, deadline: NO_DEADLINE };
  const [at, before] = [t.aws.now() - age, await readRecord(inbox)];
  const now = deployed(subscription, before?.queue.createdAt ?? at, retentionSeconds);
  await saveRecord(inbox, before ? seenDeployed(before, now, at) : firstRecord(now, undefined, at));
}

describe('an event that was applied', () => {
  it.each([
    ['it is redelivered', 0, (event) => event, { attempt: 2 }],
    ['it is over a minute old', 2 * MINUTE, (event) => event, {}],
    ['an operator or the monitor sends it', 0, (envelope) => formatMessage({ envelope, admitted: false }), {}],
    ['its dead letter is redriven', 0, (event) => markMessage(JSON.stringify({ detail: event })), {}],
    ['it is replayed through the bus', 0, replayed, {}],
    ["EventBridge's archive replays it", 0, (detail) => JSON.stringify({ detail, 'replay-name': 'r' }), {}],
  ])('reaches no handler when %s', async (_name, age, again, options) => {
    const handle = vi.fn();
    const { deliver } = waitingConsumer(t, handle);
    const event = aged(age);
    expect([await deliver(event), await deliver(again(event), options)]).toEqual([[], []]);
    expect(handle).toHaveBeenCalledOnce();
  });

  it('is looked for with the rest of its batch, in one request', async () => {
    const { deliver } = waitingConsumer(t, () => {});
    const since = t.aws.calls.length;
    expect(await deliver(Array.from({ length: 20 }, () => aged(HOUR)))).toEqual([]);
    expect(readsOf('marker#', since).map(({ action }) => action)).toEqual(['BatchGetItem']);
  });

  it('is not guessed to be new while its marker cannot be read', async () => {
    const handle = vi.fn();
    t.aws.faults.fail({ action: 'GetItem', times: Infinity }, { error: 'AccessDeniedException', status: 400 });
    expect([await waitingConsumer(t, handle).deliver(aged(HOUR)), handle.mock.calls]).toEqual([[0], []]);
  });
});

it('leaves the wait that a handler asked for alone when the bus delivers a second copy', async () => {
  const handle = vi.fn(() => {
    throw new RetryLaterError('Not yet.', { afterSeconds: 3600 });
  });
  const { deliver, pass, monitor, stored } = waitingConsumer(t, handle);
  const event = aged(0);
  await deliver(event);
  const waiting = await stored(event);
  await pass(2 * MINUTE);
  expect([await deliver(event), handle.mock.calls.length, await stored(event)]).toEqual([[], 1, waiting]);
  // An operator's retry is meant to end the wait.
  await deliver(formatMessage({ envelope: event, admitted: false }));
  await deliver(await monitor(HOUR));
  expect(handle).toHaveBeenCalledTimes(3);
});

describe('a replay through the bus', () => {
  function charging() {
    const charged = [];
    const c = waitingConsumer(t, (tx, { data }) =>
      tx.effect('charge', { run: () => charged.push([data.id, tx.backfill]) }),
    );
    return { ...c, charged };
  }

  it('is live only if the subscription asked for it when it was first published', async () => {
    const c = charging();
    await record(c, HOUR);
    const [before, after] = [aged(HOUR + SECOND), aged(HOUR - SECOND)];
    expect([await c.deliver([replayed(before), replayed(after)]), c.charged]).toEqual([[0], [[after.data.id, false]]]);
    expect((await c.stored(before)).lastError.message).toMatch(/--allow-effects/);
    expect(await c.deliver(replayed(before, { allowEffects: true }))).toEqual([]);
    expect(c.charged[1]).toEqual([before.data.id, true]);
  });

  it("is history when EventBridge's archive sends it, whatever an earlier replay allowed", async () => {
    const c = charging();
    await record(c, HOUR);
    const message = { ...JSON.parse(replayed(aged(DAY), { allowEffects: true })), 'replay-name': 'r' };
    expect([await c.deliver(JSON.stringify(message)), c.charged]).toEqual([[0], []]);
  });

  it('is history with no record, and is judged by one that was written since the process last looked', async () => {
    const c = charging();
    const event = aged(MINUTE);
    expect(await c.deliver(replayed(event))).toEqual([0]);
    await record(c, HOUR);
    expect([await c.deliver(replayed(event)), c.charged]).toEqual([[], [[event.data.id, false]]]);
  });

  it('waits while the record cannot be read, and holds up no live event', async () => {
    const c = charging();
    const [old, live] = [aged(HOUR), aged(0)];
    const where = ({ Key }) => Key.pk.S.startsWith('subscription#');
    t.aws.faults.fail({ action: 'GetItem', where, times: Infinity }, { error: 'AccessDeniedException', status: 400 });
    expect([await c.deliver([replayed(old), live]), c.charged]).toEqual([[0], [[live.data.id, false]]]);
  });

  it('waits in the inbox if that goes on, and is judged when it comes again', async () => {
    const c = charging();
    const old = aged(HOUR);
    t.aws.faults.fail({ action: 'GetItem' }, { error: 'AccessDeniedException', status: 400 });
    expect([await c.deliver(replayed(old), { attempt: 7 }), await c.state(old)]).toEqual([[], 'waiting']);
    expect([await c.deliver(await c.monitor(15 * MINUTE)), c.charged]).toEqual([[0], []]);
  });

  it('stays history through a wait, and emits only if that was allowed', async () => {
    const c = waitingConsumer(t, (tx, { data }) =>
      tx.attempt === 3 ? Promise.reject(new Error()) : tx.emit(Echoed.create(data)),
    );
    const [refused, allowed] = [aged(DAY), aged(DAY)];
    await c.deliver([replayed(refused), replayed(allowed, { allowEmits: true })], { attempt: 3 });
    await c.deliver(await c.monitor(MINUTE));
    expect([await c.state(refused), await c.state(allowed)]).toEqual(['failure', 'applied']);
  });

  it.each([
    ['failed', 1],
    ['is held', 2],
  ])('makes no history of an event that came live and %s', async (_name, version) => {
    const marks = [];
    const handle = (tx, event) =>
      event.aggregate.version === version && (tx.attempt === 2 ? Promise.reject(new Error()) : marks.push(tx.backfill));
    const c = waitingConsumer(t, handle, { kind: 'first' });
    const event = versionOf(t, unique(), version);
    await c.deliver(event, { attempt: 2 });
    await c.deliver(replayed(event));
    if (version > 1) await c.deliver(versionOf(t, event.data.id, 1));
    expect(marks).toEqual([false]);
  });

  it("is not what a producer's own field of that name makes", async () => {
    const c = charging();
    expect(await c.deliver({ ...aged(0), replay: true })).toEqual([]);
  });
});

describe("the subscription's record", () => {
  it('is read by the first batch, and again after five minutes', async () => {
    const c = waitingConsumer(t, () => {});
    const counts = [];
    for (const minutes of [0, 0, 4, 1, 0]) {
      await c.pass(minutes * MINUTE);
      const since = t.aws.calls.length;
      await c.deliver([aged(0), aged(0)]);
      counts.push(readsOf('subscription#', since).length);
    }
    expect(counts).toEqual([1, 0, 0, 1, 0]);
  });

  it('shows that a marker may have expired under an earlier retention', async () => {
    const c = waitingConsumer(t, () => {});
    await record(c, 30 * DAY, 2 * 86_400);
    await record(c, 5 * DAY);
    const [forgotten, remembered] = [aged(10 * DAY), aged(3 * DAY)];
    expect(await c.deliver([forgotten, remembered])).toEqual([0]);
    expect((await c.stored(forgotten)).lastError.category).toBe('EVENT_TOO_OLD');
  });
});

describe('an event that a sequential consumer passed', () => {
  /** The same subscription in two releases, of which the second lists `thing.noted`. */
  async function rolledOut(noted, options = {}) {
    const before = { ...subscriptions.first, name: unique() };
    const after = defineSubscription({ ...before, events: [Changed, Noted] });
    const event = versionOf(t, unique(), 1, { eventType: 'thing.noted' });
    const changed = vi.fn();
    const [old, next] = [
      localConsumer(t, before, { 'thing.changed': changed }),
      localConsumer(t, after, { 'thing.changed': changed, 'thing.noted': noted }, options),
    ];
    await (options.middleware ? next : old).deliver([event, versionOf(t, event.data.id, 2)]);
    const cursor = async () =>
      (await t.get('inbox', `cursor#${before.name}#${event.source}#thing#${event.data.id}`)).version;
    return { before, after, event, old, ...next, cursor };
  }

  it('is applied once when it is forced, and moves no cursor back', async () => {
    const noted = vi.fn();
    const { deliver, old, event, stored, cursor } = await rolledOut(noted);
    await deliver(event);
    await old.deliver(event, { admitted: true });
    expect([noted.mock.calls.length, (await stored(event)).outcome]).toEqual([0, 'passed']);
    expect([await deliver(event, { admitted: true }), await deliver(event, { admitted: true })]).toEqual([[], []]);
    expect([noted.mock.calls.length, (await stored(event)).outcome, await cursor()]).toEqual([1, 'applied', 2]);
  });

  it('is listed as failed if its handler then fails', async () => {
    const { deliver, event, stored } = await rolledOut(() => Promise.reject(new PermanentError('No.')));
    expect([await deliver(event, { admitted: true }), (await stored(event)).kind]).toEqual([[0], 'failure']);
  });

  it('is not one that a middleware skipped', async () => {
    const skip = vi.fn((_event, tx) => tx.skip());
    const { deliver, event } = await rolledOut(() => {}, { middleware: [skip] });
    expect([await deliver(event, { admitted: true }), skip.mock.calls.length]).toEqual([[], 2]);
  });

  it('is history, since its type was not asked for', async () => {
    const { before, after, event } = await rolledOut(() => {});
    const first = firstRecord(deployed(before, 1000), undefined, 1000);
    const both = seenDeployed(first, deployed(after, 1000), 3000);
    expect([isHistory(first, event, 2000), isHistory(both, event, 2000), isHistory(both, event, 4000)]).toEqual([
      false,
      true,
      false,
    ]);
  });
});
