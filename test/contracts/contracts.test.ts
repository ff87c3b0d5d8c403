import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { toStandardJsonSchema } from '@valibot/to-json-schema';
import * as v from 'valibot';
import { expect, it } from 'vitest';
import * as z from 'zod';
import { checkContracts, exportContracts } from '../../lib/contracts/contracts.js';
import { loadContracts } from '../../lib/contracts/definitions.js';
import { defineEvent } from '../../lib/index.js';
import { scratchFolder } from '../support/fixture.js';

const define = (schema, more = {}) =>
  defineEvent({ source: 'shop', type: 'placed', schemaVersion: 1, schema, ...more });
const tree = (leaf) => {
  const node = z.object({ leaf, children: z.lazy(() => z.array(node)) });
  return node;
};
const fields = {
  id: z.string(),
  note: z.string().optional(),
  currency: z.string().default('GBP'),
  status: z.enum(['new', 'paid']),
  lines: z.array(z.object({ sku: z.string() })),
  payer: z.object({ iban: z.string() }).nullable(),
  tree: tree(z.string()),
};
const { id: _id, ...withoutId } = fields;

function published(definitions = [define(z.object(fields))]) {
  const directory = scratchFolder();
  exportContracts(definitions, directory);
  return directory;
}

it.each([
  [withoutId, 'data.id was removed'],
  [{ ...fields, id: z.number() }, 'data.id changed its type from "string" to "number"'],
  [{ ...fields, id: z.string().max(5) }, 'data.id changed its maxLength'],
  [{ ...fields, id: z.string().optional() }, 'data.id became optional'],
  [{ ...fields, note: z.string() }, 'data.note became required'],
  [{ ...fields, currency: z.string().default('USD') }, 'data.currency changed its default from "GBP" to "USD"'],
  [{ ...fields, currency: z.string().optional() }, 'data.currency changed its default'],
  [{ ...fields, total: z.number() }, 'data.total is new and required'],
  [{ ...fields, status: z.enum(['new', 'paid', 'void']) }, 'data.status changed its enum'],
  [{ ...fields, lines: z.array(z.object({ sku: z.number() })) }, 'data.lines[].sku changed its type'],
  [{ ...fields, payer: z.object({}).nullable() }, 'data.payer.iban was removed'],
  [{ ...fields, tree: tree(z.number()) }, 'data.tree.leaf changed its type'],
])('fails change %#, naming the field', async (changed, problem) => {
  const { problems } = await checkContracts([define(z.object(changed))], published());
  expect(problems).toEqual([expect.stringContaining(`shop placed@1: ${problem}`)]);
});

it('passes an optional or defaulted field, a description, and another order', async () => {
  const changed = {
    ...fields,
    id: z.string().describe('An id'),
    status: z.enum(['paid', 'new']),
    a: z.int().optional(),
    b: z.int().default(0),
  };
  const [definitions, directory] = [[define(z.object(changed))], published()];
  expect(await checkContracts(definitions, directory)).toMatchObject({
    problems: [],
    warnings: ['a', 'b'].map((name) => expect.stringMatching(`data.${name} is new.* until it is exported`)),
  });
  exportContracts(definitions, directory);
  expect(await checkContracts(definitions, directory)).toMatchObject({ problems: [], warnings: [] });
});

it.each([
  [
    'zod',
    (changed) =>
      z.object({ at: z.coerce.date(), id: z.string().refine(Boolean), total: changed ? z.string() : z.number() }),
  ],
  [
    'valibot',
    (changed) =>
      toStandardJsonSchema(
        v.object({ id: v.pipe(v.string(), v.check(Boolean)), total: changed ? v.string() : v.number() }),
      ),
  ],
])('guards the other fields beside a custom rule of %s, and says what it cannot see', async (_, schemaWith) => {
  expect(await checkContracts([define(schemaWith(true))], published([define(schemaWith(false))]))).toMatchObject({
    problems: [expect.stringContaining('data.total changed its type')],
    warnings: [expect.stringMatching(/cannot describe \((custom|check)\)/)],
  });
});

it('names every file that it could not check, and goes on to the others', async () => {
  const definitions = [define(z.string()), define(z.string(), { type: 'paid' })];
  const directory = published([...definitions, define(z.string(), { source: 'renamed' })]);
  const fixtures = join(directory, 'shop', 'fixtures');
  mkdirSync(join(fixtures, 'old'), { recursive: true });
  writeFileSync(join(directory, 'shop', 'placed.v1.schema.json'), '<<<<<<< HEAD');
  writeFileSync(join(fixtures, 'old', 'wide.json'), Buffer.from('\ufeff{}', 'utf16le'));
  for (const name of ['many.jsonl', '.gitkeep']) writeFileSync(join(fixtures, name), '');
  expect(await checkContracts(definitions, directory)).toEqual({
    files: [expect.stringContaining('paid.v1')],
    problems: [
      expect.stringMatching(/placed.v1.* is not a JSON object/),
      expect.stringMatching(/wide.json is not UTF-8/),
    ],
    warnings: [
      expect.stringContaining('many.jsonl was not checked'),
      expect.stringContaining('renamed was not checked'),
    ],
  });
});

it('does not export over a published version with a break, unless forced', () => {
  const directory = published();
  const path = join(directory, 'shop', 'placed.v1.schema.json');
  const before = readFileSync(path, 'utf8');
  expect(exportContracts([define(z.object(withoutId))], directory).problems).toHaveLength(1);
  expect(readFileSync(path, 'utf8')).toBe(before);
  expect(exportContracts([define(z.object(withoutId))], directory, true).files).toEqual([path]);
});

it('fails when a published version is gone, or nothing was published', async () => {
  const v2 = define(z.object(fields), { schemaVersion: 2 });
  expect((await checkContracts([v2], published())).problems).toEqual([expect.stringContaining('no longer defined')]);
  expect((await checkContracts([v2], scratchFolder())).problems).toEqual([
    expect.stringContaining('nothing was checked'),
  ]);
});

it('reads fixtures through every upcast, also for a library with no JSON Schema', async () => {
  const v1 = define(v.object({ pounds: v.number() }));
  const v2 = (upcast) =>
    define(toStandardJsonSchema(v.object({ pence: v.number() })), {
      schemaVersion: 2,
      previous: { event: v1, upcast },
    });
  const directory = published([v1, v2(() => {})]);
  const detail = {
    format: 1,
    source: 'shop',
    eventId: 'e',
    eventType: 'placed',
    schemaVersion: 1,
    occurredAt: '2026-01-01T00:00:00Z',
    data: { pounds: 1 },
  };
  mkdirSync(join(directory, 'shop', 'fixtures'));
  writeFileSync(join(directory, 'shop', 'fixtures', 'one.JSON'), `\ufeff${JSON.stringify({ detail })}\r\n`);

  const good = await checkContracts([v1, v2(({ pounds }) => ({ pence: pounds * 100 }))], directory);
  expect([good.files.length, good.problems, good.warnings]).toEqual([
    2,
    [],
    [expect.stringContaining('placed@1 has no JSON Schema')],
  ]);
  expect((await checkContracts([v1, v2((old) => old)], directory)).problems).toEqual([
    expect.stringMatching(/one.JSON no longer reads: data.pence/),
  ]);
});

it('keeps any name inside the folder', () => {
  const directory = scratchFolder();
  const { files } = exportContracts([define(z.null(), { source: '..', type: '../a/b' })], directory);
  expect(files).toEqual([join(directory, '%2E.', '%2E.%2Fa%2Fb.v1.schema.json')]);
});

it('loads a TypeScript module, with the versions that it does not export', async () => {
  const names = (await loadContracts('examples/orders/src/contracts.ts')).definitions.map(
    ({ type, schemaVersion }) => `${type}@${schemaVersion}`,
  );
  expect(names.sort()).toEqual([
    'order.cancelled@1',
    'order.placed@1',
    'order.placed@2',
    'order.rejected@1',
    'order.shipped@1',
    'payment.settled@1',
    'refund.due@1',
    'stock.release-due@1',
    'stock.reserved@1',
  ]);
  await expect(loadContracts('examples/orders/src/order.ts')).rejects.toThrow(/exports no event/);
  await expect(loadContracts('nowhere.ts')).rejects.toThrow(/no file nowhere.ts/);
});
