import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { Parser } from '@asyncapi/parser';
import Ajv from 'ajv';
import { beforeAll, expect, test } from 'vitest';
import { createConsumer, defineSubscription } from '../../lib/index.js';
import { runHandler } from '../../lib/testing/index.js';
import { startCli, words } from '../cli/support.js';
import { Changed } from '../support/contracts.js';
import { scratchFolder } from '../support/fixture.js';

const MODULE = `
import { defineEvent, defineExternalEvent, defineSaga, defineSubscription } from ${JSON.stringify(resolve('dist/lib/index.js'))};
import * as z from ${JSON.stringify(require.resolve('zod'))};
import * as v from ${JSON.stringify(require.resolve('valibot'))};

const event = (type, schema, more) => defineEvent({ source: 'shop', type, schemaVersion: 1, schema, ...more });
const Money = z.object({ minor: z.int() }).meta({ id: 'Money' });
const Tree = z.object({ at: z.tuple([z.int(), z.int()]), get parts() { return z.array(Tree); } });
const PaidV1 = event('paid', z.object({ pence: z.int() }));
export const Paid = event('paid', z.object({ net: Money, tax: Money.nullable() }), {
  schemaVersion: 2,
  previous: { event: PaidV1, upcast: ({ pence }) => ({ net: { minor: pence }, tax: null }) },
});
export const Packed = event('packed', Tree);
export const odd = [event('a b', z.string()), event('a/b', z.string()), event('a{b}?#', v.string())];
const Changed = event('thing.changed', z.object({ id: z.string() }), { source: 'test.things' });
const schema = z.object({ id: z.string() });
export const Uploaded = defineExternalEvent({ source: 'aws.s3', type: 'Object Created', schema, id: ({ detail }) => detail.id });
const Charged = defineExternalEvent({ source: { prefix: 'aws.partner/stripe.com' }, type: 'charge.succeeded', schema, id: ({ detail }) => detail.id });

export const billing = defineSubscription({ name: 'eu-billing', storedAs: 'billing', events: [Paid], where: { tenant: ['t7'] } });
export const audit = defineSubscription({ name: 'audit', events: [Changed, Uploaded, Charged] });
export const shipping = defineSaga({ name: 'shipping', startedBy: [Paid], events: [Packed], key: () => 'k', state: z.object({}) });
`;

const cwd = scratchFolder();
const run = (line) => startCli(words(`contracts export ${line}`), { cwd }).ended;
const read = (name) => readFileSync(join(cwd, name), 'utf8');
const exported = {};

async function parse(name) {
  const { document, diagnostics } = await new Parser().parse(read(name));
  // Errors and warnings. The rest only suggests the latest version.
  expect(diagnostics.filter(({ severity }) => severity <= 1).map(({ message, path }) => `${path}: ${message}`)).toEqual(
    [],
  );
  return document;
}

beforeAll(async () => {
  writeFileSync(join(cwd, 'events.ts'), MODULE);
  Object.assign(exported, await run('events.ts --asyncapi docs/api.json'));
});

test("AsyncAPI's parser accepts it, and finds who sends and receives each version", async () => {
  expect(exported).toMatchObject({ code: 0, stdout: expect.stringContaining('docs/api.json') });
  expect(exported.stdout).toContain('lets shop a{b}?#@1 have any payload');
  const document = await parse('docs/api.json');
  const operations = document.operations().map((operation) => {
    const titles = operation.messages().map((message) => message.title());
    return `${operation.tags()[0].name()} ${operation.action()}: ${titles.join('; ')}`;
  });
  expect(operations.sort()).toEqual([
    'audit receive: Object Created',
    'audit receive: charge.succeeded',
    'audit receive: thing.changed, version 1',
    'eu-billing receive: paid, version 1; paid, version 2',
    'shipping receive: packed, version 1',
    'shipping receive: paid, version 1; paid, version 2',
    'shop send: a b, version 1',
    'shop send: a/b, version 1',
    'shop send: a{b}?#, version 1',
    'shop send: packed, version 1',
    'shop send: paid, version 2',
  ]);
  expect(JSON.parse(read('docs/api.json')).operations['eu-billing_receives_shop_paid']['x-subscription']).toEqual({
    name: 'eu-billing',
    storedAs: 'billing',
    where: { tenant: ['t7'] },
  });
});

test('its schemas accept a real envelope, and follow references within a payload', async () => {
  const { components } = JSON.parse(read('docs/api.json'));
  const schemas = JSON.parse(JSON.stringify(components), (key, value) =>
    key === 'id' && value === 'Money' ? undefined : value,
  );
  const ajv = new Ajv({ strict: false, validateFormats: false }).addSchema({ components: schemas }, 'api');
  const accepts = (pointer, value) => ajv.validate(`api#/components/${pointer}`, value);

  const handlers = {
    'thing.changed': (_event, tx) => tx.emit(Changed.create({ id: 'b' }, { metadata: { tenant: 't7' } })),
  };
  const handler = createConsumer(defineSubscription({ name: 'echo', events: [Changed] }), handlers);
  const [envelope] = (await runHandler(handler, Changed.create({ id: 'a' }))).events;
  const payload = 'messages/test.things_thing.changed_v1/payload';
  expect([envelope, { ...envelope, data: { id: 1 } }].map((each) => accepts(payload, each))).toEqual([true, false]);

  const tree = (at) => ({ at: [0, 0], parts: [{ at, parts: [] }] });
  expect([tree([1, 2]), tree(['1', 2])].map((each) => accepts('schemas/shop_packed_v1', each))).toEqual([true, false]);
  expect(accepts('schemas/shop_paid_v2', { net: { minor: 'one' }, tax: null })).toBe(false);

  const charged = Object.keys(components.messages).find((key) => key.includes('charge'));
  const from = (source) => accepts(`messages/${charged}/headers`, { source, 'detail-type': 'charge.succeeded' });
  expect([from('aws.partner/stripe.com/ed_1'), from('aws.partner/stripeXcom')]).toEqual([true, false]);
  expect(accepts(`messages/${charged}/payload`, { id: 'evt_1' })).toBe(true);
});

test("a second export keeps the user's info, and no other file is written over", async () => {
  const info = { title: 'Shop', version: '2.1.0' };
  writeFileSync(
    join(cwd, 'own.json'),
    `\uFEFF${JSON.stringify({ ...JSON.parse(read('docs/api.json')), info, channels: {} })}`,
  );
  expect((await run('events.ts --asyncapi own.json')).code).toBe(0);
  expect(JSON.parse(read('own.json'))).toEqual({ ...JSON.parse(read('docs/api.json')), info });

  writeFileSync(join(cwd, 'other.json'), '{}');
  for (const name of ['other.json', 'events.ts', 'docs']) {
    expect(await run(`events.ts --asyncapi ${name}`)).toMatchObject({
      code: 1,
      stdout: expect.stringContaining('Name another file'),
    });
  }
  expect([read('other.json'), read('events.ts')]).toEqual(['{}', MODULE]);
});

test('a refused change writes no document', async () => {
  writeFileSync(join(cwd, 'changed.ts'), MODULE.replace('pence: z.int()', 'pence: z.string()'));
  expect(await run('changed.ts --asyncapi new.json')).toMatchObject({
    code: 1,
    stdout: expect.stringContaining('was not written'),
  });
  expect(existsSync(join(cwd, 'new.json'))).toBe(false);
});

test.each(['orders', 'approvals'])('the parser accepts the %s example', async (name) => {
  const module = resolve('examples', name, 'src/contracts.ts');
  expect((await run(`${module} --dir ${name} --asyncapi ${name}.json`)).code).toBe(0);
  expect((await parse(`${name}.json`)).operations().filterByReceive().length).toBeGreaterThan(1);
});
