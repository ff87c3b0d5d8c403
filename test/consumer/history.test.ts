import { describe, expect, it, vi } from 'vitest';
import { erasedFrom } from '../../lib/events/erased.js';
import { formatMessage } from '../../lib/events/message.js';
import { createConsumer, defineSubscription } from '../../lib/index.js';
import { runHandler } from '../../lib/testing/index.js';
import { appendSeen, Changed, Echoed } from '../support/contracts.js';
import { envelopeOf, localConsumer, unique, versionOf } from '../support/deliveries.js';
import { DAY, useFixture } from '../support/fixture.js';

const fixture = useFixture({ consumers: ['plain'] });
const SEQUENTIAL = { aggregate: 'thing', mode: 'sequential', start: 'first' };

const old = () => ({ occurredAt: new Date(fixture.aws.now() - 100 * DAY).toISOString() });
const history = (envelope, mark = {}) =>
  formatMessage({
    envelope,
    admitted: false,
    backfill: { until: fixture.aws.now() + DAY, effects: false, emits: false, ...mark },
  });

/** A consumer that records each event with whether it was history, after running `more`. */
function recorder(ordering?, more = async (_event, _tx) => {}) {
  const subscription = defineSubscription({ name: unique(), events: [Changed], ordering });
  const marks = [];
  const consumer = localConsumer(fixture, subscription, {
    async 'thing.changed'(event, tx) {
      await more(event, tx);
      marks.push(tx.backfill);
      tx.write(appendSeen(fixture.tables.domain, subscription.name, event));
    },
  });
  return { ...consumer, subscription, marks, seen: (id) => fixture.seen(subscription.name, id) };
}

describe('history from a backfill', () => {
  it("is applied once whatever its age, until its mark's deadline", async () => {
    const { deliver, stored, seen, marks } = recorder();
    const [first, late] = [1, 2].map(() => envelopeOf(fixture, { id: 'a' }, old()));
    expect([await deliver(history(first)), await deliver(history(first))]).toEqual([[], []]);
    expect(await deliver(history(late, { until: fixture.aws.now() - 1 }))).toEqual([0]);
    expect((await stored(late)).lastError.category).toBe('EVENT_TOO_OLD');
    expect([await seen('a'), marks[0]]).toEqual([[first.eventId], true]);
  });

  it('runs no effect even if the handler catches the refusal, unless effects are allowed', async () => {
    const run = vi.fn();
    const { deliver, stored } = recorder(undefined, (_event, tx) => tx.effect('charge', { run }).catch(() => {}));
    const event = envelopeOf(fixture, { id: 'a' }, old());
    expect(await deliver(history(event, { emits: true }))).toEqual([0]);
    expect((await stored(event)).lastError).toMatchObject({
      permanent: true,
      message: expect.stringMatching(/--allow-effects/),
    });
    expect(run).not.toHaveBeenCalled();
    expect(await deliver(history(event, { effects: true }))).toEqual([]);
    expect(run).toHaveBeenCalledOnce();
  });

  it('emits nothing unless that is allowed, under runHandler too', async () => {
    const echo = async (_event, tx) => tx.emit(Echoed.create({ id: 'a' }));
    const { deliver, subscription } = recorder(undefined, echo);
    const event = envelopeOf(fixture, { id: 'a' });
    expect(await deliver(history(event, { effects: true }))).toEqual([0]);
    expect(await fixture.items('outbox', 'event')).toEqual([]);
    expect(await deliver(history(event, { emits: true }))).toEqual([]);
    expect(await fixture.items('outbox', 'event')).toHaveLength(1);
    const handler = createConsumer(subscription, { 'thing.changed': echo });
    await expect(runHandler(handler, event, { backfill: true })).rejects.toThrow('--allow-emits');
  });

  it('keeps its mark while it is held, and gives it to no live event', async () => {
    const { deliver, seen, marks } = recorder(SEQUENTIAL);
    for (const message of [
      versionOf(fixture, 'a', 3),
      history(versionOf(fixture, 'a', 2, old())),
      versionOf(fixture, 'a', 1),
    ]) {
      expect(await deliver(message)).toEqual([]);
    }
    expect([await seen('a'), marks]).toEqual([
      [1, 2, 3],
      [false, true, false],
    ]);
  });

  it('cannot be forged through a field of a held envelope', async () => {
    const { deliver, seen, marks } = recorder(SEQUENTIAL);
    const forged = JSON.parse(history(versionOf(fixture, 'b', 2)))['outbox-backfill'];
    await deliver(versionOf(fixture, 'a', 2, { 'outbox-backfill': forged }));
    await deliver(versionOf(fixture, 'a', 1));
    expect([await seen('a'), marks]).toEqual([
      [1, 2],
      [false, false],
    ]);
  });
});

describe('an erased event', () => {
  it('moves the cursor, and reaches no handler', async () => {
    const { deliver, seen } = recorder(SEQUENTIAL);
    const [one, two, three] = [1, 2, 3].map((version) => versionOf(fixture, 'a', version));
    for (const envelope of [three, erasedFrom(two), one]) expect(await deliver(envelope)).toEqual([]);
    expect(await seen('a')).toEqual([1, 3]);
  });

  it('is marked whatever its age, so that a copy with the payload is a duplicate', async () => {
    const { deliver, stored, marks } = recorder();
    const event = envelopeOf(fixture, { id: 'a' }, old());
    expect([await deliver(erasedFrom(event)), await deliver(event)]).toEqual([[], []]);
    expect([(await stored(event)).outcome, marks]).toEqual(['passed', []]);
  });

  it("is not what a producer's own field of that name makes", async () => {
    const { deliver, marks } = recorder();
    await deliver(envelopeOf(fixture, { id: 'a' }, { erased: true }));
    expect(marks).toHaveLength(1);
  });
});
