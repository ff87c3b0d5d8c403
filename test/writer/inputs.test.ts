// Input that would commit something other than what the caller meant.
import { expect, it } from 'vitest';
import * as z from 'zod';
import { defineEvent } from '../../lib/index.js';
import { Changed, source } from '../support/contracts.js';
import { unique } from '../support/deliveries.js';
import { useFixture } from '../support/fixture.js';

const t = useFixture({ consumers: [] });

it('refuses a misplaced or misspelt condition, which DynamoDB would never see', async () => {
  const pk = unique();
  const Put = { TableName: t.tables.domain, Item: { pk } };
  const condition = 'attribute_exists(pk)';
  const mistakes = {
    'writes[0].ConditionExpression': { Put, ConditionExpression: condition },
    'writes[0].Put.conditionExpression': { Put: { ...Put, conditionExpression: condition } },
    'writes[0].Put.Expected': { Put: { ...Put, Expected: { pk: { Exists: true } } } },
  };
  for (const [path, write] of Object.entries(mistakes)) {
    await expect(t.writer().commit({ writes: [write] })).rejects.toMatchObject({ code: 'INVALID_WRITE', path });
  }
  expect(await t.get('domain', pk)).toBeUndefined();
});

it.each([
  ['URLSearchParams', (text) => new URLSearchParams({ amount: text })],
  ['ArrayBuffer', (text) => new TextEncoder().encode(text).buffer],
  ['Map', (text) => new Map([['amount', text]])],
  ['Date', (text) => new Date(Number(text))],
])('tells two requests apart by what their %s holds', async (_name, wrap) => {
  const idempotencyKey = unique();
  const send = (text) => t.writer().transact({ idempotencyKey, request: { body: wrap(text) } }, () => text);
  await send('1');
  expect(await send('1')).toMatchObject({ duplicate: true });
  await expect(send('999')).rejects.toMatchObject({ code: 'IDEMPOTENCY_MISMATCH' });
});

it.each([
  ['Promise', Promise.resolve(1)],
  ['Blob', new Blob(['1'])],
  ['FormData', new FormData()],
  ['Function', () => 1],
])('refuses a request whose %s it cannot see into', async (name, request) => {
  await expect(t.writer().transact({ idempotencyKey: unique(), request }, () => 1)).rejects.toMatchObject({
    code: 'INVALID_ARGUMENT',
    message: expect.stringContaining(`holds a ${name}`),
  });
});

it('commits events and writes as they were when they were made, whatever is changed later', async () => {
  const id = unique();
  const { eventIds } = await t.writer().transact({}, (tx) => {
    const account = { id, body: { balance: 0 } };
    const aggregate = { type: 'account', id, version: 0 };
    const Item = { pk: '', tags: new Set() };
    for (const amount of [10, 20]) {
      account.body.balance += amount;
      aggregate.version++;
      Object.assign(Item, { pk: id + amount }).tags.add(amount);
      tx.emit(Changed.create(account, { aggregate }));
      tx.write({ Put: { TableName: t.tables.domain, Item } });
    }
  });
  const envelopes = await Promise.all(eventIds.map(async (each) => JSON.parse((await t.event(each)).envelope)));
  expect(envelopes.map(({ data, aggregate }) => [aggregate.version, data.body.balance])).toEqual([
    [1, 10],
    [2, 30],
  ]);
  expect((await t.get('domain', `${id}10`)).tags).toEqual(new Set([10]));
});

it('keeps a map key that looks like data out of the error', async () => {
  const schema = z.object({ iso8601: z.record(z.string(), z.number()) });
  const Listed = defineEvent({ source, type: 'listed', schemaVersion: 1, schema });
  const commit = t.commit(Listed.create({ iso8601: { DE89370400440532013000: 'x' } }));
  await expect(commit).rejects.toMatchObject({ path: 'events[0].data.iso8601.*' });
});

it("names the field and the rule of DynamoDB's refusal, and not the value", async () => {
  const client = {
    send() {
      const message =
        "1 validation error detected: Value 'a b' at 'transactItems.1.member.put.tableName' failed to satisfy " +
        'constraint: Member must satisfy regular expression pattern: [a-zA-Z0-9_.-]+';
      return Promise.reject(Object.assign(new Error(message), { name: 'ValidationException' }));
    },
  };
  const commit = t.writer({ client }).commit({ writes: [{ Put: { TableName: 'a b', Item: { pk: 'a' } } }] });
  await expect(commit).rejects.toThrow('written: transactItems.1.member.put.tableName must satisfy regular');
});

it('commits increments once for a key, in any order of fields, and refuses another amount', async () => {
  const [idempotencyKey, pk] = [unique(), unique()];
  const add = (by) =>
    t.writer().commit({ idempotencyKey, increments: [{ TableName: t.tables.domain, Key: { pk }, by }] });
  await add({ orders: 1, total: 5 });
  expect(await add({ total: 5, orders: 1 })).toMatchObject({ duplicate: true });
  await expect(add({ orders: 1, total: 6 })).rejects.toMatchObject({ code: 'IDEMPOTENCY_MISMATCH' });
  expect(await t.get('domain', pk)).toEqual({ pk, orders: 1, total: 5 });
});
