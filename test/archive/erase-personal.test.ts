import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import * as z from 'zod';
import { checkContracts, exportContracts } from '../../lib/contracts/contracts.js';
import { fixturesFolder } from '../../lib/contracts/files.js';
import { createConsumer, createSaga, defineEvent, defineSaga, defineSubscription } from '../../lib/index.js';
import { runHandler, runSaga } from '../../lib/testing/index.js';
import { scratchFolder } from '../support/fixture.js';

const shape = z.object({ amount: z.number(), email: z.string().optional(), phone: z.string().optional() });
const define = (personal, more = {}) =>
  defineEvent({ source: 'shop', type: 'sold', schemaVersion: 1, schema: shape, personal, ...more });
const Sold = define(['email']);
const sale = { amount: 5, email: 'ada@example.com' };
const upcastWith = (upcast) => {
  const schema = z.object({ cents: z.number(), contact: z.string().optional() });
  return define(['contact'], { schemaVersion: 2, schema, previous: { event: Sold, upcast } });
};

async function seenBy(definition, event, options) {
  let seen = {};
  const consumer = createConsumer(defineSubscription({ name: 'ledger', events: [definition] }), {
    sold({ data, redacted }) {
      seen = { data, redacted };
    },
  });
  await runHandler(consumer, event, options);
  return seen;
}

it('gives a handler, an upcast and a saga the event without its personal fields', async () => {
  const Newer = upcastWith(({ amount, email }) => ({ cents: amount * 100, contact: email }));
  expect(await seenBy(Sold, Sold.create(sale))).toEqual({ data: sale });
  expect(await seenBy(Newer, Sold.create(sale), { redacted: true })).toEqual({ data: { cents: 500 }, redacted: true });
  const Plain = define(undefined);
  await expect(seenBy(Plain, Plain.create(sale), { redacted: true })).rejects.toThrow('lists no personal fields');

  const sales = defineSaga({ name: 'sales', state: shape, startedBy: [Sold], events: [], key: () => 'k' });
  const saga = createSaga(sales, { initial: ({ data }) => data, on: { sold() {} } });
  expect((await runSaga(saga, [Sold.create(sale)], { redacted: true })).state).toEqual({ amount: 5 });
});

it('refuses to commit an event that an erasure would break, or would not clean', async () => {
  const commit = (definition, data = sale) => seenBy(definition, definition.create(data));
  await expect(commit(define(['amount']))).rejects.toThrow(/data\.amount .*Make them optional/);
  await expect(commit(define(['to.email'], { schema: z.any() }), { to: sale })).rejects.toThrow('List to instead');
  await expect(commit(define(['email'], { schema: z.any() }), [sale])).rejects.toThrow('must be an object');
  expect(() => define('email')).toThrow('defineEvent.personal must be an array');
});

it('records the fields as part of the contract, and tries each fixture without them', async () => {
  const folder = scratchFolder();
  const [file] = exportContracts([Sold], folder).files;
  expect(JSON.parse(readFileSync(file, 'utf8'))['x-personal']).toEqual(['email']);
  const check = (personal) => checkContracts([define(personal)], folder);
  expect(await check(['email'])).toMatchObject({ problems: [], warnings: [] });
  expect(await check(['email', 'phone'])).toMatchObject({ problems: [], warnings: [expect.stringContaining('phone')] });
  for (const [personal, problem] of [
    [['phone'], 'email is no longer personal'],
    [undefined, 'no longer lists personal'],
    [['email', 'emial'], 'not a field'],
    [['email', 'amount'], 'make it optional'],
  ])
    expect((await check(personal)).problems).toEqual([expect.stringContaining(problem)]);

  mkdirSync(fixturesFolder(folder, 'shop'), { recursive: true });
  const header = { format: 1, source: 'shop', eventId: 'e', eventType: 'sold', schemaVersion: 1 };
  const fixture = JSON.stringify({ ...header, occurredAt: '2027-01-01T00:00:00Z', data: sale });
  writeFileSync(join(fixturesFolder(folder, 'shop'), 'sold.json'), fixture);
  const Careless = upcastWith(({ amount, email }) => ({ cents: amount, contact: email.trim() }));
  expect((await checkContracts([Sold, Careless], folder)).problems).toEqual([expect.stringContaining('(redacted)')]);
});
