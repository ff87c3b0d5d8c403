// Versions that an ordered consumer finds behind its cursor, or whose cursor moves or cannot be read meanwhile.
import { describe, expect, it } from 'vitest';
import { createOperator } from '../../lib/operator/index.js';
import { appendSeen, source, subscriptions } from '../support/contracts.js';
import { localConsumer, unique, versionOf } from '../support/deliveries.js';
import { DAY, instantClock, useFixture } from '../support/fixture.js';
import { overtaken } from '../support/races.js';

const t = useFixture({ consumers: ['plain', 'first'] });
const COMMIT = { action: 'TransactWriteItems' };

/** One thing under the subscription `name`. */
function thing(name = 'first', fields = {}) {
  const id = unique();
  const record = (event, tx) => tx.write(appendSeen(t.tables.domain, name, event));
  const { deliver, stored } = localConsumer(t, subscriptions[name], { 'thing.changed': record });
  const version = (number) => versionOf(t, id, number, fields);
  const cursor = `cursor#${name}#${source}#thing#${id}`;
  return {
    version,
    deliver: (numbers, options?) => deliver(numbers.map(version), options),
    /** Delivers a version, and does `other` between its read of the cursor and its transaction. */
    race: (number, other) => overtaken(t, id, () => deliver(version(number)), other),
    stored: (number) => stored(version(number)),
    seen: () => t.seen(name, id),
    held: async () => (await t.items('inbox', 'held')).filter(({ pk }) => pk.includes(id)).length,
    /** As a skip does. */
    moveCursor: (number) => t.put('inbox', { pk: cursor, kind: 'cursor', format: 1, version: number }),
  };
}

it('starts an aggregate at its lowest version, whichever of two holds lands last', async () => {
  const { deliver, race, version } = thing('any');
  await deliver([6]);
  await race(4, () => deliver([2]));
  expect((await t.get('inbox', `cursor#any#${source}#thing#${version(2).aggregate.id}`)).startAfter).toBe(1);
});

describe('a version that the cursor has passed, and that was never applied', () => {
  it('fails for good, and is applied once when it is admitted', async () => {
    const { deliver, moveCursor, stored, seen, held } = thing();
    await deliver([2]);
    await moveCursor(5);
    expect([await deliver([2]), await seen()]).toEqual([[0], []]);
    expect((await stored(2)).lastError).toMatchObject({ category: 'OUT_OF_ORDER', permanent: true });
    for (const attempt of [1, 2]) expect(await deliver([2], { admitted: true, attempt })).toEqual([]);
    expect([await deliver([6]), await seen(), await held()]).toEqual([[], [2, 6], 0]);
  });

  it('leaves no held copy once it is discarded', async () => {
    const { version, deliver, moveCursor, seen, held } = thing();
    await deliver([2]);
    await moveCursor(5);
    await deliver([2]);
    const operator = createOperator({ stacks: ['Test'], clientConfig: t.aws.clientConfig, clock: instantClock(t.aws) });
    await operator.discard({ ids: [version(2).eventId], subscription: 'first', reason: 'Too late' });
    await t.aws.settle();
    expect([await deliver([2]), await seen(), await held()]).toEqual([[], [], 0]);
  });

  it('is not taken for a duplicate with an expired marker, while it is held', async () => {
    const { deliver, moveCursor, stored } = thing('first', {
      occurredAt: new Date(t.aws.now() - 50 * DAY).toISOString(),
    });
    await deliver([3]);
    await moveCursor(5);
    expect([await deliver([2, 3]), await stored(2)]).toEqual([[1], undefined]);
    expect((await stored(3)).lastError.category).toBe('OUT_OF_ORDER');
  });

  it.each(['cursor#', 'marker#'])('is kept while %s cannot be read', async (kind) => {
    const { deliver, moveCursor, seen } = thing();
    await moveCursor(5);
    t.aws.faults.fail({ action: 'GetItem', where: ({ Key }) => Key.pk.S.startsWith(kind), times: Infinity });
    t.aws.faults.fail({ action: 'BatchGetItem', where: () => kind === 'cursor#', times: Infinity });
    expect([await deliver([2]), await seen()]).toEqual([[0], []]);
  });
});

describe('a commit that another overtakes', () => {
  it('is not applied after a skip past it', async () => {
    const one = thing();
    expect([await one.race(1, () => one.moveCursor(1)), await one.seen()]).toEqual([[0], []]);
    expect((await one.stored(1)).lastError.category).toBe('OUT_OF_ORDER');
  });

  it('is a duplicate if the other applied it, and moves no cursor back', async () => {
    const one = thing();
    expect(await one.race(1, () => one.deliver([1, 2]))).toEqual([]);
    expect([await one.deliver([3]), await one.seen()]).toEqual([[], [1, 2, 3]]);
  });

  it.each([
    [6, [6, 7], 'applied'],
    [8, [8], 'stale'],
  ])('under latest, as 7 by %i, leaves %j', async (other, applied, outcome) => {
    const one = thing('latest');
    expect(await one.race(7, () => one.deliver([other]))).toEqual([]);
    expect([await one.seen(), (await one.stored(7)).outcome]).toEqual([applied, outcome]);
  });

  it.each(['ConditionalCheckFailed', 'TransactionConflict'])(
    'keeps its message if each hold meets %s',
    async (code) => {
      const { deliver, stored, held } = thing();
      t.aws.faults.cancelTransaction({ ...COMMIT, times: Infinity }, [code]);
      expect([await deliver([2]), await held()]).toEqual([[0], 0]);
      expect((await stored(2)).lastError).toMatchObject({ category: 'CONTENTION', permanent: false });
    },
  );
});

it('keeps a message while what is held cannot be read, and goes on when it comes again', async () => {
  const { deliver, seen } = thing();
  await deliver([2]);
  const where = (input) => JSON.stringify(input).includes('held#');
  const faults = ['GetItem', 'BatchGetItem'].map((action) => t.aws.faults.fail({ action, where, times: Infinity }));
  expect([await deliver([1]), await seen()]).toEqual([[0], [1]]);
  for (const fault of faults) fault.clear();
  expect([await deliver([1]), await seen()]).toEqual([[], [1, 2]]);
});
