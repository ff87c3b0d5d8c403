import { randomInt } from 'node:crypto';
import { DynamoDBClient, TransactionCanceledException } from '@aws-sdk/client-dynamodb';
import { beforeAll, describe, expect, it, vi } from 'vitest';
import { createConsumer } from '../../lib/index.js';
import { runHandler } from '../../lib/testing/index.js';
import { Changed, Echoed, subscriptions } from '../support/contracts.js';
import { envelopeOf, localConsumer, unique } from '../support/deliveries.js';
import { useFixture } from '../support/fixture.js';
import { waitingConsumer } from '../support/waiting.js';

const t = useFixture({ local: { conflicts: true } });
const COMMIT = { action: 'TransactWriteItems' };
let TableName = '';
beforeAll(() => {
  TableName = t.tables.domain;
});

const batchOf = (count, data = () => ({})) =>
  Array.from({ length: count }, (_, index) => envelopeOf(t, { id: unique(), ...data(index) }));
const add = (pk, by = { total: 1 }) => ({ TableName, Key: { pk }, by });
const total = async (pk) => (await t.get('domain', pk))?.total;

/** Delivers one batch. Returns the positions that failed, and the number of actions in each transaction. */
async function deliver(events, handle, options = {}) {
  const since = t.aws.calls.length;
  const consumer = localConsumer(t, subscriptions.plain, { 'thing.changed': handle }, options);
  const failed = await consumer.deliver(events);
  const sizes = t.calls(COMMIT.action, since).map(({ input }) => input.TransactItems.length);
  return { failed, sizes, stored: consumer.stored };
}

describe('commits that share an item', () => {
  it('take turns, and none is wasted', async () => {
    const pk = unique();
    const Update = { TableName, Key: { pk }, UpdateExpression: 'ADD #t :one' };
    const values = { ExpressionAttributeNames: { '#t': 'total' }, ExpressionAttributeValues: { ':one': 1 } };
    const { failed, sizes } = await deliver(batchOf(30), (_, tx) => tx.write({ Update: { ...Update, ...values } }));
    expect([failed, sizes.length, await total(pk)]).toEqual([[], 30, 30]);
  });

  it('take turns after one conflict each, where a Put hides its key', async () => {
    const pk = unique();
    // Each first attempt is cancelled here, since which of them would meet on the server depends on timing.
    const client = new DynamoDBClient(t.aws.clientConfig);
    const markers = new Set();
    client.middlewareStack.add((next) => async (args) => {
      const marker = args.input.TransactItems?.[0].Put.Item.pk.S;
      if (!marker || markers.has(marker)) return next(args);
      markers.add(marker);
      const CancellationReasons = [{ Code: 'None' }, { Code: 'TransactionConflict' }];
      throw new TransactionCanceledException({ message: 'Cancelled', $metadata: {}, CancellationReasons });
    });
    const put = (_, tx) => tx.write({ Put: { TableName, Item: { pk } } });
    const { failed, sizes } = await deliver(batchOf(30), put, { client });
    expect([failed, markers.size, sizes.length]).toEqual([[], 30, 30]);
  });

  it('read again in turn, so that every read-modify-write lands', async () => {
    const pk = unique();
    await t.put('domain', { pk, total: 0 });
    const { failed } = await deliver(batchOf(20), async (_, tx) => {
      const seen = await total(pk);
      const values = { ExpressionAttributeNames: { '#t': 'total' }, ExpressionAttributeValues: { ':seen': seen } };
      tx.write({ Put: { TableName, Item: { pk, total: seen + 1 }, ConditionExpression: '#t = :seen', ...values } });
    });
    expect([failed, await total(pk)]).toEqual([[], 20]);
  });

  it.each([
    ['stay in the queue if other writers keep winning', (run) => run, 'failure'],
    ['leave it like any fault if their condition never changes', () => 1, 'waiting'],
  ])('%s', async (_name, expected, state) => {
    let runs = 0;
    const check = { TableName, Key: { pk: unique() }, ConditionExpression: 'revision = :seen' };
    const consumer = waitingConsumer(t, (tx) =>
      tx.write({ ConditionCheck: { ...check, ExpressionAttributeValues: { ':seen': expected(++runs) } } }),
    );
    const [event] = batchOf(1);
    await consumer.deliver(event, { attempt: 3 });
    vi.unstubAllEnvs();
    expect(await consumer.state(event)).toBe(state);
  });

  it("number one aggregate's events without a storm", async () => {
    const aggregate = { type: 'thing', id: unique(), version: 'next' };
    const { failed, sizes } = await deliver(batchOf(20), ({ data }, tx) => tx.emit(Echoed.create(data, { aggregate })));
    expect(failed).toEqual([]);
    expect(sizes.length).toBeLessThan(42);
  });
});

describe('tx.increment', () => {
  it("commits a batch's markers and writes with one update, within 100 actions", async () => {
    const pk = unique();
    const events = batchOf(100);
    const { failed, sizes } = await deliver(events, ({ data }, tx) => {
      tx.increment(add(pk, { total: 5, 'a.b c': -1 }));
      tx.increment(add(pk));
      tx.write({ Put: { TableName, Item: { pk: data.id } } });
    });
    expect([failed, await t.get('domain', pk)]).toEqual([[], { pk, total: 600, 'a.b c': -100 }]);
    expect(sizes.length).toBeLessThanOrEqual(4);
    expect(Math.max(...sizes)).toBe(99);
    expect(await t.get('domain', events[99].data.id)).toBeDefined();
  });

  it('keeps a merged commit under 4 MB', async () => {
    const pk = unique();
    const { failed, sizes } = await deliver(batchOf(14), ({ data }, tx) => {
      tx.increment(add(pk));
      tx.write({ Put: { TableName, Item: { pk: data.id, bulk: 'x'.repeat(390_000) } } });
    });
    expect([failed, await total(pk)]).toEqual([[], 14]);
    expect(sizes.length).toBeLessThanOrEqual(3);
  });

  it('adds exactly, beyond what a number holds', async () => {
    const pk = unique();
    await deliver(batchOf(3), (_, tx) => tx.increment(add(pk, { total: Number.MAX_SAFE_INTEGER })));
    expect(await total(pk)).toBe(3n * BigInt(Number.MAX_SAFE_INTEGER));
  });

  it('goes on without duplicates, and without an event whose condition fails', async () => {
    const pk = unique();
    const events = batchOf(10, (index) => ({ fail: index === 7 ? 'soft' : undefined }));
    const handle = ({ data }, tx) => {
      tx.increment(add(pk));
      const check = { TableName, Key: { pk: data.id }, ConditionExpression: 'attribute_exists(pk)' };
      if (data.fail) tx.write({ ConditionCheck: check });
    };
    await deliver(events.slice(2, 5), handle);
    const { failed, stored } = await deliver(events, handle);
    expect([failed, await total(pk)]).toEqual([[7], 9]);
    expect((await stored(events[7])).lastError).toMatchObject({ category: 'CONDITION_FAILED' });
  });

  it.each([
    ['an expression that DynamoDB refuses', (id) => ({ TableName, Key: { pk: id }, UpdateExpression: 'NONSENSE' })],
    ['a table that does not exist', (id) => ({ TableName: 'Gone', Key: { pk: id }, UpdateExpression: 'REMOVE a' })],
  ])('blames only the event with %s', async (_name, update) => {
    const pk = unique();
    const events = batchOf(6, (index) => ({ fail: index === 4 ? 'hard' : undefined }));
    const { failed } = await deliver(events, ({ data }, tx) => {
      tx.increment(add(pk));
      if (data.fail) tx.write({ Update: update(data.id) });
    });
    expect([failed, await total(pk)]).toEqual([[4], 5]);
  });

  it('blames only the event that adds to a text', async () => {
    const pk = unique();
    await t.put('domain', { pk, title: 'Revenue' });
    const events = batchOf(6, (index) => ({ fail: index === 4 ? 'hard' : undefined }));
    const handle = ({ data }, tx) => tx.increment(add(pk, data.fail ? { title: 1 } : { total: 1 }));
    const { failed, stored } = await deliver(events, handle);
    expect([failed, await total(pk)]).toEqual([[4], 5]);
    expect((await stored(events[4])).lastError.message).toMatch(/^The increment \(Update on/);
  });

  it.each([
    ['name', (pk) => ({ id: pk })],
    ['type', (pk) => ({ pk: Number(pk) })],
  ])("does not add an event whose key has the wrong %s to its neighbours' item", async (_name, wrongKey) => {
    const pk = `${randomInt(2 ** 40)}`;
    const events = batchOf(6, (index) => ({ fail: index === 4 ? 'hard' : undefined }));
    const handle = ({ data }, tx) => tx.increment({ ...add(pk), ...(data.fail && { Key: wrongKey(pk) }) });
    const { failed } = await deliver(events, handle);
    expect([failed, await total(pk)]).toEqual([[4], 5]);
  });

  it('counts once when the answers to merged commits are lost', async () => {
    const pk = unique();
    t.aws.faults.dropResponse({ ...COMMIT, times: 3 });
    const { failed } = await deliver(batchOf(10), (_, tx) => tx.increment(add(pk)));
    expect([failed, await total(pk)]).toEqual([[], 10]);
  });

  it('counts once when several instances get overlapping batches', async () => {
    const pk = unique();
    const events = batchOf(40);
    const handle = (_, tx) => tx.increment(add(pk));
    await Promise.all([0, 10, 20].map((from) => deliver(events.slice(from, from + 20), handle, { clock: undefined })));
    await deliver(events, handle);
    expect(await total(pk)).toBe(40);
  });

  it('works in transact, once for a key', async () => {
    const pk = unique();
    const count = () => t.writer().transact({ idempotencyKey: pk }, (tx) => tx.increment(add(pk, { total: 7 })));
    await count();
    await count();
    expect(await total(pk)).toBe(7);
  });

  const run = (stage) =>
    runHandler(
      createConsumer(subscriptions.plain, { 'thing.changed': (_, tx) => stage(tx) }),
      Changed.create({ id: 'a' }),
    );

  it('shows in runHandler', async () => {
    expect(await run((tx) => tx.increment(add('a')))).toMatchObject({ writes: [], increments: [add('a')] });
    expect(await run(() => {})).toEqual({ writes: [], events: [], cancelled: [], effects: [] });
  });

  it.each([
    [{ by: { total: 0.5 } }, /increments\[0\]\.by\.total must be a safe integer/],
    [{ by: { total: '1' } }, /safe integer/],
    [{ by: {} }, /must say what to add/],
    [{ by: { pk: 1 } }, /part of the key/],
    [{ by: Object.fromEntries(Array.from({ length: 101 }, (_, at) => [`a${at}`, 1])) }, /101 attributes/],
    [{ Key: { pk: { S: 'a' } } }, /plain strings/],
    [{ TableName: undefined }, /table's name/],
    [{ ConditionExpression: 'a > b' }, /use tx.write/],
  ])('refuses bad input %#', async (fields, message) => {
    await expect(run((tx) => tx.increment({ ...add('a'), ...fields }))).rejects.toThrow(message);
  });

  it('refuses an increment and a write on one item', async () => {
    const both = run((tx) => [tx.increment(add('a')), tx.write({ Put: { TableName, Item: { pk: 'a' } } })]);
    await expect(both).rejects.toThrow(/is on the item of writes\[0\]/);
  });
});
