// Events that add to one item commit in one transaction. Each must still count once, or fail alone.
import { describe, expect, it } from 'vitest';
import { Echoed, subscriptions } from '../support/contracts.js';
import { envelopeOf, localConsumer, unique } from '../support/deliveries.js';
import { useFixture } from '../support/fixture.js';
import { times } from '../support/times.js';

const t = useFixture();
const COMMIT = { action: 'TransactWriteItems' };
const put = (pk) => ({ Put: { TableName: t.tables.domain, Item: { pk } } });
const add = (pk, by = { total: 1 }) => ({ TableName: t.tables.domain, Key: { pk }, by });

/** Delivers four events that each add 1 to an item and do `more`, which gets the event's position and the item's key. */
async function deliverFour(more) {
  const pk = unique();
  const events = times(4, (index) => envelopeOf(t, { id: pk, body: index }));
  const { deliver, stored } = localConsumer(t, subscriptions.plain, {
    'thing.changed': ({ data }, tx) => {
      tx.increment(add(pk));
      return more(tx, data.body, pk);
    },
  });
  const failed = await deliver(events);
  const items = await Promise.all(events.map(stored));
  const ends = items.map((item) => item?.outcome ?? item?.lastError.category);
  return { pk, failed, ends, items, total: (await t.get('domain', pk))?.total };
}
const ALL_APPLIED = { failed: [], ends: times(4, () => 'applied'), total: 4 };

describe('a merged commit that is cancelled', () => {
  // Each event has a marker and then a write. The sum comes last.
  const merged = { ...COMMIT, where: ({ TransactItems }) => TransactItems.length === 9 };
  const writeOwn = (tx, index, pk) => tx.write(put(`${pk}#${index}`));
  const reasons = (codes) => times(9, (position) => codes[position] ?? 'None');

  it.each([
    ['a conflict on the first marker', { 0: 'TransactionConflict' }],
    ['a conflict on a later marker', { 4: 'TransactionConflict' }],
    ["a conflict on one event's write", { 5: 'TransactionConflict' }],
    ['a conflict on the sum', { 8: 'TransactionConflict' }],
    [
      'a conflict on a marker whose write fails its condition',
      { 2: 'TransactionConflict', 3: 'ConditionalCheckFailed' },
    ],
    ["a refusal of one event's write", { 3: 'ValidationError' }],
    ['a refusal of the sum', { 8: 'ValidationError' }],
    ['throttling', { 6: 'ThrottlingError' }],
  ])('by %s is made again, in full', async (_name, codes) => {
    const fault = t.aws.faults.cancelTransaction(merged, reasons(codes));
    const result = await deliverFour(writeOwn);
    expect([fault.hits, result]).toMatchObject([1, ALL_APPLIED]);
    expect(await Promise.all(times(4, (index) => t.get('domain', `${result.pk}#${index}`)))).not.toContain(undefined);
  });

  it('leaves out only the event whose marker is there, though its write met a conflict', async () => {
    t.aws.faults.cancelTransaction(merged, reasons({ 2: 'ConditionalCheckFailed', 3: 'TransactionConflict' }));
    expect(await deliverFour(writeOwn)).toMatchObject({ failed: [], total: 3 });
  });

  it('acknowledges none of its events while every marker is contested', async () => {
    t.aws.faults.cancelTransaction({ ...COMMIT, times: Infinity }, ['TransactionConflict']);
    const ends = times(4, () => 'CONTENTION');
    expect(await deliverFour(writeOwn)).toMatchObject({ failed: [0, 1, 2, 3], ends, total: undefined });
  });
});

describe('events that cannot share a transaction', () => {
  const wide = (index) => Object.fromEntries(times(50, (at) => [`a${index}.${at}`, 1]));

  it.each([
    ['all write one item', (tx, _index, pk) => tx.write(put(`${pk}#other`))],
    [
      'write what others add to',
      (tx, index, pk) => (index % 2 ? tx.write(put(`${pk}#2`)) : tx.increment(add(`${pk}#2`))),
    ],
    [
      'add to what others write',
      (tx, index, pk) => (index % 2 ? tx.increment(add(`${pk}#2`)) : tx.write(put(`${pk}#2`))),
    ],
    ['add to over 100 attributes in all', (tx, index, pk) => tx.increment(add(pk, wide(index)))],
    ['have over 100 actions in all', (tx, index, pk) => tx.write(...times(30, (at) => put(`${pk}#${index}.${at}`)))],
  ])('are each applied once when they %s', async (_name, more) => {
    expect(await deliverFour(more)).toMatchObject(ALL_APPLIED);
  });

  it('count only the first of two that emit under one id', async () => {
    const emit = (tx, index, id) => index > 1 && tx.emit(Echoed.create({ id, body: index }, { eventId: id }));
    expect(await deliverFour(emit)).toMatchObject({ failed: [3], total: 3 });
  });
});

it.each([
  ['is next to send', 1],
  ['would be merged into the next', 2],
])('fails an event that writes late while its commit waits and %s', async (_name, late) => {
  const first = t.aws.faults.hold(COMMIT);
  const { pk, failed, items, total } = await deliverFour(async (tx, index, key) => {
    if (index > 0) await first.reached;
    if (index !== late) return;
    setImmediate(() => {
      tx.write(put(`${key}#late`));
      first.release();
    });
  });
  expect([failed, total, await t.get('domain', `${pk}#late`)]).toEqual([[late], 3, undefined]);
  expect(items[late].lastError).toMatchObject({ category: 'INVALID_ARGUMENT', permanent: true });
});
