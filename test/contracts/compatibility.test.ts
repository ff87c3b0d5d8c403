import { toStandardJsonSchema } from '@valibot/to-json-schema';
import * as v from 'valibot';
import { expect, it } from 'vitest';
import * as z from 'zod';
import { compareSchemas } from '../../lib/contracts/compatibility.js';
import { jsonSchemaOf } from '../../lib/contracts/json-schema.js';

/** Takes a schema of zod or valibot, or a JSON Schema. */
function exported(schema) {
  if (!schema['~standard']) return schema;
  return jsonSchemaOf({ schema: schema['~standard'].vendor === 'valibot' ? toStandardJsonSchema(schema) : schema })
    .schema;
}
const compare = (before, after) => compareSchemas(exported(before), exported(after));

const card = z.object({ by: z.literal('card'), last4: z.string() });
const bank = z.object({ by: z.literal('bank'), iban: z.string() });
const paid = (...ways) => z.discriminatedUnion('by', ways);
const valibotWay = (by, field) => v.object({ by: v.literal(by), [field]: v.string() });
const order = z.object({ total: z.number() });
const note = z.string().optional();
const withRule = z.string().refine(Boolean);
const list = (unrolled) => {
  const node = z.object({ next: z.lazy(() => node).optional() });
  return unrolled ? z.object({ next: node.optional() }) : node;
};

it.each([
  ['a nullable in two libraries', z.string().nullable(), v.nullable(v.string())],
  ['an enum and a union of literals', z.enum(['a', 'b']), z.union([z.literal('b'), z.literal('a')])],
  ['a boolean and its two values', z.boolean(), z.literal([true, false])],
  ['bounds of an integer', z.int().gt(0).lt(10), v.pipe(v.number(), v.integer(), v.minValue(1), v.maxValue(9))],
  ['a tagged union and a plain one', paid(card, bank), z.union([bank, card])],
  ['a variant', paid(card, bank), v.variant('by', [valibotWay('bank', 'iban'), valibotWay('card', 'last4')])],
  [
    'an intersection',
    order.extend({ note }),
    v.intersect([v.object({ total: v.number() }), v.object({ note: v.optional(v.string()) })]),
  ],
  ['a tuple', z.tuple([z.string()]), v.strictTuple([v.string()])],
  ['a record', z.record(z.string(), z.number()), { type: 'object', additionalProperties: { type: 'number' } }],
  ['patterns in another order', z.string().regex(/a/).regex(/b/), z.string().regex(/b/).regex(/a/)],
  ['a default inside or outside a nullable', z.string().default('a').nullable(), z.string().nullable().default('a')],
  ['a definition that is named', z.array(withRule), z.array(withRule.meta({ id: 'Name', owner: 'shop' }))],
  ['recursion that starts a level down', list(false), list(true)],
])('sees no change in %s', (_, before, after) => {
  expect(compare(before, after)).toEqual({ breaking: [], allowed: [] });
});

it.each([
  ['an optional date', order, order.extend({ at: z.coerce.date().optional() }), 'data.at'],
  ['a fallback', order, order.extend({ via: z.string().catch('web') }), 'data.via'],
  [
    "valibot's fallback",
    v.object({}),
    v.object({ via: v.fallback(v.pipe(v.string(), v.email()), 'a@b.c') }),
    'data.via',
  ],
  ['a field of a tagged union', paid(card, bank), paid(card, bank.extend({ note })), 'data.note'],
  [
    'a field of a record',
    z.looseRecord(z.string().regex(/^k/), order),
    z.looseRecord(z.string().regex(/^k/), order.extend({ note })),
    'data.*.note',
  ],
  [
    'a field that was already allowed',
    order.catchall(z.string()),
    order.extend({ note }).catchall(z.string()),
    'data.note',
  ],
])('allows adding %s', (_, before, after, path) => {
  expect(compare(before, after)).toEqual({ breaking: [], allowed: [`${path} is new`] });
});

it.each([
  [order.loose(), order.extend({ note }).loose(), 'data.note is new, and the published schema let anything be stored'],
  [
    v.looseObject({}),
    v.looseObject({ note: v.optional(v.string()) }),
    'data.note is new, and the published schema let',
  ],
  [order.strict(), order.extend({ note }).strict(), 'data.note is new, and the published schema allows no others'],
  [v.object({}), v.object({ note: v.nullable(v.string(), 'none') }), 'data.note is new and required'],
  [z.xor([order, card]), z.xor([order.extend({ note }), card]), 'data changed its oneOf'],
  [z.xor([order, card]), z.union([order, card]), 'data changed its oneOf'],
  [paid(card, bank), paid(card), 'data lost the alternative with by "bank"'],
  [paid(card), paid(card, bank), 'data gained the alternative with by "bank"'],
  [paid(card, bank), paid(card, bank.extend({ iban: z.int() })), 'data.iban changed its type'],
  [
    z.union([z.string(), z.string()]),
    z.union([z.string(), z.null()]),
    'data changed its type from "string" to "string or null"',
  ],
  [z.enum(['a', 'b']), z.enum(['a']), 'data changed its enum, which lost ["b"]'],
  [z.number(), z.int(), 'data changed its type from "number" to "integer"'],
  [z.number().gte(0), z.number().gt(0), 'data changed its minimum'],
  [z.string(), v.pipe(v.string(), v.uuid()), 'data changed its format'],
  [z.tuple([z.string(), z.int()]), z.tuple([z.int(), z.string()]), 'data[0] changed its type'],
  [z.record(z.string(), order), z.record(z.string().max(3), order), 'data (its keys) changed its maxLength'],
  [z.coerce.date(), z.date(), 'data changed its custom rules from ["coerced date"] to ["date"]'],
  [z.coerce.date(), z.unknown(), 'data changed its custom rules'],
  [z.url(), z.httpUrl(), 'data changed its custom rules'],
  [v.pipe(v.string(), v.isoTimestamp()), v.pipe(v.string(), v.isoDateTime()), 'data changed its custom rules'],
  [z.string(), withRule, 'data changed its custom rules'],
  [withRule, withRule.refine(Boolean), 'data changed its custom rules'],
  [z.string().regex(/a/i), z.string().regex(/a/), 'data changed its custom rules from ["flags i"]'],
  [v.string(), v.pipe(v.string(), v.check(Boolean)), 'data changed its custom rules'],
  [z.string().catch('a'), z.string().default('a'), 'data changed its fallback'],
  [
    z.object({ a: card.meta({ id: 'A' }).default({}) }),
    z.object({ a: card.meta({ id: 'B' }).default({ by: 1 }) }),
    'data.a changed its default',
  ],
  [
    { $ref: '#/$defs/a', maxLength: 2, $defs: { a: {} } },
    { $ref: '#/$defs/a', maxLength: 1, $defs: { a: {} } },
    'data changed its maxLength',
  ],
  [
    { not: { $ref: '#/$defs/a' }, $defs: { a: { const: 1 } } },
    { not: { $ref: '#/$defs/a' }, $defs: { a: { const: 2 } } },
    'data changed its not',
  ],
  [{ $ref: 'other.json' }, { $ref: 'other.json', title: 'A' }, 'cannot be proved compatible'],
  [{ type: 'String' }, { type: 'string' }, 'an invalid type'],
  [{ minimum: 5, exclusiveMinimum: true }, { minimum: 5 }, 'an invalid exclusiveMinimum'],
  [{ $ref: '#' }, {}, 'cannot be proved compatible'],
  [{ unevaluatedProperties: false }, {}, 'cannot be proved compatible'],
])('reports break %#: $2', (before, after, problem) => {
  expect(compare(before, after).breaking[0]).toContain(problem);
});

it('accepts a file from the first release, which recorded no custom rule or fallback, and asks for an export', () => {
  const schema = z.object({ id: withRule, via: z.string().catch('web') });
  const published = JSON.parse(JSON.stringify(schema['~standard'].jsonSchema.input({ target: 'draft-2020-12' })));
  expect(compare(published, schema)).toEqual({ breaking: [], allowed: [expect.stringContaining('does not record')] });
});

it('does not trust what it assumed of a recursive pair that then differed', () => {
  const ref = (name) => ({ $ref: `#/$defs/${name}` });
  const object = (properties) => ({ type: 'object', properties });
  const $defs = {
    a: object({ child: ref('toA'), leaf: { type: 'string' } }),
    b: object({ child: ref('toB'), leaf: { type: 'number' } }),
    toA: object({ parent: ref('a') }),
    toB: object({ parent: ref('b') }),
  };
  // Matching the alternatives tries a against b, and so toA against toB, before `last` asks about that pair.
  const root = (first, second, last) => ({
    ...object({ either: { anyOf: [object({ x: ref(first) }), object({ x: ref(second) })] }, last: ref(last) }),
    $defs,
  });
  expect(compare(root('a', 'b', 'toA'), root('b', 'a', 'toB')).breaking).toContainEqual(
    expect.stringMatching(/^data\.last\./),
  );
});

it('compares definitions that are shared along 2^40 paths', () => {
  const chain = (type) => {
    const level = (at) => ({
      type: 'object',
      properties: { l: { $ref: `#/$defs/${at + 1}` }, r: { $ref: `#/$defs/${at + 1}` } },
    });
    return { $ref: '#/$defs/0', $defs: { ...Array.from({ length: 40 }, (_, at) => level(at)), 40: { type } } };
  };
  expect(compare(chain('string'), chain(['string'])).breaking).toEqual([]);
  expect(compare(chain('string'), chain('number')).breaking).toHaveLength(50);
});

it('compares a union of 2,000 variants, each with its like', () => {
  const union = (more = {}, tag = (at) => `k${at}`) =>
    paid(...Array.from({ length: 2000 }, (_, at) => z.object({ by: z.literal(tag(at)), [`f${at}`]: note, ...more })));
  expect(compare(union(), union({ note }))).toEqual({ breaking: [], allowed: ['data.note is new'] });
  const renamed = union({}, (at) => (at === 1999 ? 'other' : `k${at}`));
  expect(compare(union(), renamed).breaking).toEqual([
    'data lost the alternative with by "k1999"',
    'data gained the alternative with by "other"',
  ]);
  expect(compare(union(), union({ note: z.string() })).breaking).toEqual([
    expect.stringMatching(/note is new and req/),
  ]);
});
