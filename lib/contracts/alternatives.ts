// Rewrites a JSON Schema as alternatives that have no $ref, allOf or anyOf, so that how it was composed stops mattering.
import stringify from 'safe-stable-stringify';
import { isRecord } from '../base/checks.js';
import type { Schema } from './json-schema.js';

/** A value must satisfy the own keywords of every part. */
export type Alternative = readonly Schema[];

export const TYPES = ['string', 'number', 'boolean', 'null', 'object', 'array'] as const;
export type JsonType = (typeof TYPES)[number];

/** Stands for a `oneOf` whose members may overlap, which is therefore no plain union. */
export const EXACTLY_ONE = 'exactly one of';

const MAX_ALTERNATIVES = 10_000;
/** What these accept depends on more than the schema that holds them, or on another dialect. */
const UNSUPPORTED = [
  'unevaluatedProperties',
  'unevaluatedItems',
  '$dynamicRef',
  '$recursiveRef',
  'dependencies',
  'nullable',
];

/** The schema uses something whose meaning the comparison cannot work out. */
export class Incomparable extends Error {}

export function recordOf(value: unknown): Schema {
  return isRecord(value) ? value : {};
}

export function listOf(value: unknown): unknown[] {
  return value === undefined ? [] : [value].flat();
}

/** The values that the parts give to a keyword. */
export function valuesOf<Value = unknown>(parts: Alternative, keyword: string): Value[] {
  return parts.filter((part) => part[keyword] !== undefined).map((part) => part[keyword] as Value);
}

export function typeOf(value: unknown): JsonType {
  if (value === null) return 'null';
  return Array.isArray(value) ? 'array' : (typeof value as JsonType);
}

export function typesOf(parts: Alternative): JsonType[] {
  const lists = valuesOf(parts, 'type').map((type) =>
    listOf(type).map((name) => (name === 'integer' ? 'number' : name)),
  );
  const literals = literalsOf(parts);
  if (literals) lists.push(literals.map(typeOf));
  return TYPES.filter((type) => lists.every((list) => list.includes(type)));
}

/** The only values that `const` and `enum` leave, if there is either. */
export function literalsOf(parts: Alternative): unknown[] | undefined {
  const [first, ...others] = [
    ...valuesOf(parts, 'const').map((value) => [value]),
    ...valuesOf<unknown[]>(parts, 'enum'),
  ];
  const sets = others.map((list) => new Set(list.map((value) => stringify(value))));
  return first?.filter((value) => sets.every((set) => set.has(stringify(value))));
}

function resolve(reference: string, root: Schema): unknown {
  const steps = reference.split('/').slice(1);
  const target = steps.reduce<unknown>((value, step) => {
    const key = step.replaceAll('~1', '/').replaceAll('~0', '~');
    return typeof value === 'object' && value !== null && Object.hasOwn(value, key)
      ? (value as Schema)[key]
      : undefined;
  }, root);
  if (target === undefined || !/^#(\/|$)/.test(reference)) throw new Incomparable(`the reference ${reference}`);
  return target;
}

/** A keyword with a value of the wrong kind would be read as no constraint, or as another. */
function isWellFormed(keyword: string, value: unknown): boolean {
  if (/^((min|max)(imum|Length|Items|Properties|Contains)|exclusiveM(in|ax)imum|multipleOf)$/.test(keyword)) {
    return typeof value === 'number';
  }
  if (/^(enum|required|prefixItems|(any|one|all)Of)$/.test(keyword)) return Array.isArray(value);
  if (/^(properties|patternProperties)$/.test(keyword)) return isRecord(value);
  return keyword !== 'type' || listOf(value).every((name) => name === 'integer' || TYPES.includes(name as JsonType));
}

function checkKeywords(schema: Schema, root: Schema): void {
  for (const [keyword, value] of Object.entries(schema)) {
    if (UNSUPPORTED.includes(keyword)) throw new Incomparable(keyword);
    if (!isWellFormed(keyword, value)) throw new Incomparable(`an invalid ${keyword}`);
  }
  // It would change what the references below it point to.
  if (schema !== root && '$id' in schema && stringify(schema).includes('"$ref"'))
    throw new Incomparable('an inner $id');
}

function intersect(factors: readonly (readonly Alternative[])[]): Alternative[] {
  return factors.reduce<Alternative[]>(
    (sofar, next) => {
      if (sofar.length * next.length > MAX_ALTERNATIVES) {
        throw new Incomparable(`more than ${MAX_ALTERNATIVES} alternatives`);
      }
      return sofar.flatMap((left) => next.map((right) => [...new Set([...left, ...right])]));
    },
    [[]],
  );
}

function shareNone(left: unknown[] | undefined, right: unknown[] | undefined): boolean {
  if (!left || !right) return false;
  const texts = new Set(left.map((value) => stringify(value)));
  return !right.some((value) => texts.has(stringify(value)));
}

/** An item is in the group of each of its keys. */
export function groupBy<Entry, Key>(
  items: readonly Entry[],
  keysOf: (item: Entry) => readonly Key[],
): Map<Key, Entry[]> {
  const groups = new Map<Key, Entry[]>();
  for (const item of items) {
    for (const key of new Set(keysOf(item))) {
      if (!groups.has(key)) groups.set(key, []);
      groups.get(key)?.push(item);
    }
  }
  return groups;
}

/** One alternative of a `oneOf`, and the position of the member that it came from. */
interface Choice {
  readonly member: number;
  readonly parts: Alternative;
}

export interface Expander {
  /** The ways for a value to satisfy all of `schemas`. */
  expand(schemas: readonly unknown[]): Alternative[];
  /** The only values that an object's field can have, where that is plain to see. */
  tagOf(parts: Alternative, name: string): unknown[] | undefined;
}

export function createExpander(root: Schema): Expander {
  const known = new Map<Schema, Alternative[]>();
  const open = new Set<Schema>();

  /** Not by `expand`, since a field may lead back to the union that is being expanded. */
  function literalsIn(schema: unknown, depth: number): unknown[] | undefined {
    if (!isRecord(schema) || depth === 0) return undefined;
    if (schema.type === 'null') return [null];
    const within = (members: unknown): (unknown[] | undefined)[] =>
      listOf(members).map((member) => literalsIn(member, depth - 1));
    const target = typeof schema.$ref === 'string' ? resolve(schema.$ref, root) : undefined;
    const union = within(schema.anyOf ?? schema.oneOf);
    const ofUnion = union.length > 0 && union.every(Boolean) ? union.flat() : undefined;
    return [literalsOf([schema]), ...within(target), ...within(schema.allOf), ofUnion].find(Boolean);
  }

  function tagOf(parts: Alternative, name: string): unknown[] | undefined {
    return valuesOf<Schema>(parts, 'properties')
      .map((fields) => literalsIn(fields[name], 4))
      .find(Boolean);
  }

  function areDisjoint(left: Alternative, right: Alternative): boolean {
    if (shareNone(literalsOf(left), literalsOf(right))) return true;
    const shared = typesOf([...left, ...right]);
    if (shared.length === 0) return true;
    const required = valuesOf<string[]>([...left, ...right], 'required').flat();
    return shared.join() === 'object' && required.some((name) => shareNone(tagOf(left, name), tagOf(right, name)));
  }

  /** Sorts alternatives of one type into the smallest groups that a literal or a tag can make. No value fits two groups. */
  function groupsOf(choices: readonly Choice[], type: JsonType): Choice[][] {
    const required = (parts: Alternative): string[] => valuesOf<string[]>(parts, 'required').flat();
    const names = type === 'object' ? required(choices[0]?.parts ?? []) : [];
    const tagged = (name: string) => (parts: Alternative) =>
      required(parts).includes(name) ? tagOf(parts, name) : undefined;
    const groupings = [literalsOf, ...names.map(tagged)]
      .filter((keysOf) => choices.every(({ parts }) => keysOf(parts)))
      .map((keysOf) => [
        ...groupBy(choices, ({ parts }) => keysOf(parts)?.map((key) => stringify(key)) ?? []).values(),
      ]);
    const pairsIn = (groups: Choice[][]): number => groups.reduce((sum, { length }) => sum + length ** 2, 0);
    return groupings.reduce((best, next) => (pairsIn(next) < pairsIn(best) ? next : best), [[...choices]]);
  }

  function expandOneOf(members: unknown[]): Alternative[] {
    const expanded = members.map(expandOne);
    const choices = expanded.flatMap((alternatives, member) => alternatives.map((parts) => ({ member, parts })));
    const isUnion = [...groupBy(choices, ({ parts }) => typesOf(parts))]
      .flatMap(([type, ofType]) => groupsOf(ofType, type))
      .every((group) =>
        group.every((left) =>
          group.every((right) => right.member >= left.member || areDisjoint(left.parts, right.parts)),
        ),
      );
    return isUnion ? expanded.flat() : [[{ type: expanded.flat().flatMap(typesOf), [EXACTLY_ONE]: members }]];
  }

  function expandOne(schema: unknown): Alternative[] {
    if (typeof schema === 'boolean') return schema ? [[]] : [];
    if (!isRecord(schema)) throw new Incomparable('something that is no schema');
    const cached = known.get(schema);
    if (cached) return cached;
    if (open.has(schema)) throw new Incomparable('a reference to itself');
    checkKeywords(schema, root);
    if (schema.not === true || stringify(schema.not) === '{}') return [];

    open.add(schema);
    // A bare reference is its target, so that recursion is seen as soon as it comes round.
    const own = Object.keys(schema).join() === '$ref' ? [] : [schema];
    const factors = [[own], ...listOf(schema.allOf).map(expandOne)];
    if (typeof schema.$ref === 'string') factors.push(expandOne(resolve(schema.$ref, root)));
    if (schema.anyOf) factors.push(listOf(schema.anyOf).flatMap(expandOne));
    if (schema.oneOf) factors.push(expandOneOf(listOf(schema.oneOf)));
    open.delete(schema);
    const alternatives = intersect(factors);
    known.set(schema, alternatives);
    return alternatives;
  }

  return { expand: (schemas) => intersect(schemas.map(expandOne)), tagOf };
}
