// Schemas, edits and payloads from one small vocabulary, so that a payload often lands on either side of an edit.
import { toJsonSchema } from '@valibot/to-json-schema';
import * as v from 'valibot';
import * as z from 'zod';
import { Random } from '../simulation/core/random.js';

const NAMES = ['a', 'b', 'k1', 'k2'];
const TYPES = ['string', 'number', 'integer', 'boolean', 'null', 'object', 'array'];
const SCALARS = [null, true, false, -1, 0, 0.5, 1, 1.5, 2, 3, 4, '', 'a', 'b', 'k1', 'abc', 'a@b'];

export const FORMATS = { email: /@/, date: /^a/ };

const ONE_SCHEMA = ['items', 'additionalProperties', 'propertyNames', 'not', 'if', 'then', 'else', 'contains'];
const MANY_SCHEMAS = ['anyOf', 'oneOf', 'allOf', 'prefixItems', 'properties', 'patternProperties', '$defs'];

export function nodesOf(schema) {
  if (typeof schema !== 'object') return [];
  const children = [
    ...ONE_SCHEMA.map((key) => schema[key]),
    ...MANY_SCHEMAS.flatMap((key) => Object.values(schema[key] ?? {})),
  ];
  return [schema, ...children.flatMap(nodesOf)];
}

function replace(node, content) {
  const { $defs } = node;
  for (const key of Object.keys(node)) delete node[key];
  Object.assign(node, content, $defs && { $defs });
}

export function randomSchemas(seed) {
  const random = new Random(seed);
  const next = () => random.next();
  const below = (limit) => Math.floor(next() * limit);
  const pick = (list) => list[below(list.length)];
  const some = (list) => list.filter(() => next() < 0.5);
  const several = (make) => Array.from({ length: 1 + below(3) }, make);
  const fields = (make) => Object.fromEntries(some(NAMES).map((name) => [name, make()]));
  const small = () => below(4);

  const keywords = (depth) => {
    const inner = () => handWritten(depth - 1);
    const orBoolean = () => (next() < 0.5 ? next() < 0.5 : inner());
    // Only below a field or an item, where recursion ends with the payload.
    const member = () => (next() < 0.15 ? { $ref: '#' } : inner());
    const number = {
      minimum: small,
      maximum: small,
      exclusiveMinimum: () => small() / 2,
      exclusiveMaximum: small,
      multipleOf: () => pick([0.5, 1, 2]),
    };
    return {
      string: {
        minLength: small,
        maxLength: small,
        pattern: () => pick(['^a', 'b', '\\d']),
        format: () => pick(Object.keys(FORMATS)),
      },
      number,
      integer: number,
      array: {
        items: () => pick([member, orBoolean])(),
        prefixItems: () => several(inner),
        minItems: small,
        maxItems: small,
        uniqueItems: () => next() < 0.5,
        contains: inner,
      },
      object: {
        properties: () => fields(member),
        required: () => some(NAMES),
        additionalProperties: orBoolean,
        patternProperties: () => Object.fromEntries(some(['^k', '1$']).map((pattern) => [pattern, inner()])),
        propertyNames: () => pick([{ maxLength: 1 }, { type: 'string' }, { enum: ['a', 'k1'] }]),
        maxProperties: small,
      },
      any: {
        type: () => pick([pick(TYPES), [...new Set(several(() => pick(TYPES)))]]),
        const: () => pick(SCALARS),
        enum: () => [...new Set(several(() => pick(SCALARS)))],
        anyOf: () => several(inner),
        oneOf: () => several(inner),
        allOf: () => several(inner),
        not: inner,
        description: () => 'Words',
      },
    };
  };

  function setKeyword(node, depth, group) {
    const [name, make] = pick(Object.entries(keywords(depth)[group] ?? keywords(depth).any));
    node[name] = make();
    return node;
  }

  function handWritten(depth) {
    if (depth <= 0) return pick([{ type: pick(TYPES) }, { const: pick(SCALARS) }, {}]);
    if (next() < 0.3) return setKeyword({}, depth, 'any');
    const type = pick([...TYPES, 'object', 'object']);
    const node = { type, ...(type === 'object' && { properties: keywords(depth).object.properties() }) };
    for (let count = below(3); count > 0; count--) setKeyword(node, depth, type);
    return node;
  }

  function ofZod(depth) {
    const inner = () => ofZod(depth - 1);
    const shape = () => fields(() => pick([inner, () => inner().optional(), () => z.int().default(1)])());
    const leaves = [
      z.string().max(small()),
      z.string().regex(/^a/).regex(/b/),
      z.int().gt(small()),
      z.number().lte(small()),
      z.boolean(),
      z.enum(['a', 'b']),
      z.literal([1, null]),
      z.unknown(),
    ];
    if (depth <= 0) return pick(leaves);
    return pick([
      () => pick([z.object, z.object, z.strictObject, z.looseObject])(shape()),
      () =>
        z.discriminatedUnion(
          'a',
          ['a', 'b'].map((tag) => z.object({ ...shape(), a: z.literal(tag) })),
        ),
      () => pick([z.union, z.xor])([inner(), inner()]),
      () => z.intersection(z.object(shape()), inner()),
      () => inner().nullable(),
      () => z.array(inner()).min(below(2)),
      () => z.tuple([inner()], pick([undefined, inner()])),
      () => pick([z.record, z.looseRecord])(z.string().regex(/^k/), inner()),
      () => {
        const node = z.object({ a: inner(), b: z.lazy(() => node.optional()) });
        return node;
      },
    ])();
  }

  function ofValibot(depth) {
    const inner = () => ofValibot(depth - 1);
    const shape = () => fields(() => pick([inner, () => v.optional(inner()), () => v.nullish(v.number(), 1)])());
    const leaves = [
      v.pipe(v.string(), v.email()),
      v.pipe(v.number(), v.integer(), v.ltValue(small())),
      v.picklist(['a', 1]),
      v.literal('b'),
      v.boolean(),
    ];
    if (depth <= 0) return pick(leaves);
    return pick([
      () => pick([v.object, v.strictObject])(shape()),
      () =>
        v.variant(
          'a',
          ['a', 'b'].map((tag) => v.object({ ...shape(), a: v.literal(tag) })),
        ),
      () => v.union([inner(), inner()]),
      () => v.intersect([v.object(shape()), v.object(shape())]),
      () => pick([v.tuple, v.strictTuple])([inner(), inner()]),
      () => v.record(v.string(), inner()),
      () => {
        const node = v.object({ a: inner(), b: v.array(v.lazy(() => node)) });
        return node;
      },
    ])();
  }

  function schema() {
    const target = 'draft-2020-12';
    const { $schema: _, ...made } = pick([
      () => handWritten(3),
      () => handWritten(2),
      () => z.toJSONSchema(ofZod(2), { io: 'input' }),
      () => toJsonSchema(ofValibot(2), { target }),
    ])();
    return JSON.parse(JSON.stringify(made));
  }

  /** A copy with one edit, which may or may not change what it accepts. */
  function edit(original) {
    const copy = structuredClone(original);
    const node = pick(nodesOf(copy));
    const union = ['anyOf', 'oneOf', 'allOf', 'enum'].find((key) => node[key]);
    pick([
      () => setKeyword(node, 1, node.type),
      () => setKeyword(node, 1, pick([...TYPES, 'any'])),
      () => delete node[pick(Object.keys(node).filter((key) => key !== '$defs'))],
      () => replace(node, handWritten(1)),
      () => Object.assign(node, { properties: { [pick(NAMES)]: handWritten(1), ...node.properties } }),
      () => union && node[union].length > 1 && node[union].splice(below(node[union].length), 1),
      () => (node.anyOf || node.oneOf) && replace(node, { ...node, anyOf: node.oneOf, oneOf: node.anyOf }),
      () => replace(node, { anyOf: [{ ...node, $defs: undefined }, handWritten(1)] }),
    ])();
    return JSON.parse(JSON.stringify(copy));
  }

  /** A copy that accepts the same values, spelt another way. */
  function respell(original) {
    const copy = structuredClone(original);
    const node = pick(nodesOf(copy));
    const { $defs: _, type, const: only, ...rest } = node;
    const whole = { ...node, $defs: undefined };
    pick([
      () => replace(node, { [pick(['allOf', 'anyOf', 'oneOf'])]: [whole] }),
      () => {
        const name = `moved${Object.keys(copy.$defs ?? {}).length}`;
        replace(node, { $ref: `#/$defs/${name}` });
        copy.$defs = { ...copy.$defs, [name]: whole };
      },
      () =>
        type && replace(node, { const: only, allOf: [rest, { anyOf: [type].flat().map((each) => ({ type: each })) }] }),
      () => only !== undefined && !node.enum && replace(node, { ...rest, type, enum: [only] }),
      () => (node.enum ?? node.required)?.reverse(),
      () => Object.assign(node, { minLength: node.minLength ?? 0, title: 'A title' }),
    ])();
    return JSON.parse(JSON.stringify(copy));
  }

  /** A value that often satisfies `node`, and often just fails to. */
  function payload(root, node = root, depth = 4) {
    if (depth === 0 || next() < 0.05) return pick(SCALARS);
    if (node.$ref) return payload(root, node.$ref === '#' ? root : root.$defs[node.$ref.split('/')[2]], depth);
    const members = node.anyOf ?? node.oneOf ?? node.allOf;
    if (members && (!node.type || next() < 0.5)) return payload(root, pick(members), depth);
    if (node.const !== undefined || node.enum) return pick(node.enum ?? [node.const]);
    const type = pick([node.type ?? TYPES].flat());
    const inner = (child) => payload(root, child ?? {}, depth - 1);
    if (type === 'array')
      return Array.from({ length: small() }, (_, at) => inner(node.prefixItems?.[at] ?? node.items));
    if (type !== 'object')
      return pick(SCALARS.filter((value) => typeof value === type.replace('integer', 'number') || value === null));
    const others = [node.additionalProperties, ...Object.values(node.patternProperties ?? {})];
    const names = NAMES.filter((name) => next() < (node.required?.includes(name) ? 0.95 : 0.35));
    return Object.fromEntries(names.map((name) => [name, inner(node.properties?.[name] ?? pick(others))]));
  }

  return { schema, edit, respell, payload };
}
