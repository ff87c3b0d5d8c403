// What one alternative says about values of one type, in a form that has one spelling.
import stringify from 'safe-stable-stringify';
import {
  type Alternative,
  EXACTLY_ONE,
  Incomparable,
  type JsonType,
  listOf,
  literalsOf,
  recordOf,
  typeOf,
  valuesOf,
} from './alternatives.js';
import type { Schema } from './json-schema.js';

export interface Shape {
  readonly parts: Alternative;
  /** Constraints that are compared by equality. One that allows everything is left out. */
  readonly facts: Schema;
  /** Constraints that hold schemas, where a change either way can make a value invalid. */
  readonly conditions: readonly { readonly keyword: string; readonly schemas: readonly unknown[] }[];
}

/** Without the constraints that allow everything. */
function stated(facts: Schema): Schema {
  const isStated = (value: unknown): boolean => listOf(value).length > 0 && value !== Infinity && value !== -Infinity;
  return Object.fromEntries(Object.entries(facts).filter(([, value]) => isStated(value)));
}

/** Sorted, and each once. */
function membersOf(values: readonly unknown[]): unknown[] {
  const byText = new Map(values.map((value) => [stringify(value), value]));
  return [...byText.keys()].sort().map((text) => byText.get(text));
}

/** The members, or the only one. */
function setOf(values: readonly unknown[]): unknown {
  const members = membersOf(values);
  return members.length === 1 ? members[0] : members;
}

const greatest = (parts: Alternative, keyword: string): number => Math.max(...valuesOf<number>(parts, keyword));
const least = (parts: Alternative, keyword: string): number => Math.min(...valuesOf<number>(parts, keyword));

function sizeFacts(parts: Alternative, name: 'Length' | 'Items' | 'Properties'): Schema {
  const min = greatest(parts, `min${name}`);
  return { [`min${name}`]: min > 0 ? min : undefined, [`max${name}`]: least(parts, `max${name}`) };
}

function isInteger(parts: Alternative): boolean {
  const lists = valuesOf(parts, 'type').map(listOf);
  return lists.some((list) => !list.includes('number')) || valuesOf(parts, 'multipleOf').some(Number.isInteger);
}

/** The tighter of two lower bounds. An upper bound is the lower bound of the negated value. */
function lowerBound(inclusive: number, exclusive: number, integer: boolean): [inclusive: number, exclusive: number] {
  if (inclusive > exclusive) return [integer ? Math.ceil(inclusive) : inclusive, -Infinity];
  const next = Math.floor(exclusive) + 1;
  return integer && Number.isSafeInteger(next) ? [next, -Infinity] : [-Infinity, exclusive];
}

function numberFacts(parts: Alternative): Schema {
  const integer = isInteger(parts);
  const lower = lowerBound(greatest(parts, 'minimum'), greatest(parts, 'exclusiveMinimum'), integer);
  const upper = lowerBound(-least(parts, 'maximum'), -least(parts, 'exclusiveMaximum'), integer);
  return {
    integer: integer || undefined,
    minimum: lower[0],
    exclusiveMinimum: lower[1],
    maximum: -upper[0],
    exclusiveMaximum: -upper[1],
    multipleOf: setOf(valuesOf(parts, 'multipleOf').filter((divisor) => divisor !== 1)),
    format: setOf(valuesOf(parts, 'format')),
  };
}

function stringFacts(parts: Alternative): Schema {
  const keywords = ['format', 'pattern', 'contentEncoding', 'contentMediaType'];
  return {
    ...sizeFacts(parts, 'Length'),
    ...Object.fromEntries(keywords.map((keyword) => [keyword, setOf(valuesOf(parts, keyword))])),
  };
}

export function tupleLength(parts: Alternative): number {
  return Math.max(0, ...valuesOf<unknown[]>(parts, 'prefixItems').map(({ length }) => length));
}

/** The schemas that an array's item must satisfy. */
export function itemSchemas(parts: Alternative, index: number): unknown[] {
  return parts.map((part) => listOf(part.prefixItems)[index] ?? part.items ?? true);
}

function arrayFacts(parts: Alternative): Schema {
  const closedAt = parts.filter(({ items }) => items === false).map((part) => tupleLength([part]));
  return {
    ...sizeFacts(parts, 'Items'),
    maxItems: Math.min(least(parts, 'maxItems'), ...closedAt),
    uniqueItems: valuesOf(parts, 'uniqueItems').includes(true) || undefined,
  };
}

export function fieldNames(parts: Alternative): Set<string> {
  return new Set(valuesOf<Schema>(parts, 'properties').flatMap(Object.keys));
}

export function requiredNames(parts: Alternative): Set<string> {
  return new Set(valuesOf<string[]>(parts, 'required').flat());
}

export function keyPatterns(parts: Alternative): string[] {
  return valuesOf<Schema>(parts, 'patternProperties').flatMap(Object.keys);
}

function matches(pattern: string, name: string): boolean {
  // JSON Schema reads a pattern as Unicode, but libraries also export those that are only valid otherwise.
  for (const flags of ['u', '']) {
    try {
      return new RegExp(pattern, flags).test(name);
    } catch {}
  }
  throw new Incomparable(`the pattern ${pattern}`);
}

/** The schemas of a field whose name matches exactly `patterns`, and is `name` if that is given. */
export function valueSchemas(parts: Alternative, patterns: readonly string[], name?: string): unknown[] {
  return parts.flatMap((part) => {
    const fields = recordOf(part.properties);
    const own = Object.entries(recordOf(part.patternProperties))
      .filter(([pattern]) => patterns.includes(pattern))
      .map(([, schema]) => schema);
    if (name !== undefined && Object.hasOwn(fields, name)) own.push(fields[name]);
    return own.length > 0 ? own : [part.additionalProperties ?? true];
  });
}

export function fieldSchemas(parts: Alternative, name: string): unknown[] {
  const patterns = keyPatterns(parts).filter((pattern) => matches(pattern, name));
  return valueSchemas(parts, patterns, name);
}

/** Whether the producer publishes only the fields that are listed, so that no stored event can hold another. */
export function dropsUnknownFields({ parts, facts, conditions }: Shape): boolean {
  const has = (keyword: string): boolean => valuesOf(parts, keyword).length > 0;
  const keeps = has('additionalProperties') || has('patternProperties') || 'enum' in facts || conditions.length > 0;
  return has('properties') && !keeps;
}

function conditionsOf(part: Schema, type: JsonType): Shape['conditions'] {
  const conditions: Record<string, unknown[] | undefined> = {
    oneOf: part[EXACTLY_ONE] as unknown[] | undefined,
    not: part.not === undefined ? undefined : [part.not],
    if: part.if === undefined ? undefined : [part.if, part.then ?? true, part.else ?? true],
  };
  if (type === 'array' && part.contains !== undefined) {
    conditions[`contains ${part.minContains ?? 1} to ${part.maxContains ?? 'any'}`] = [part.contains];
  }
  for (const [name, schema] of Object.entries(type === 'object' ? recordOf(part.dependentSchemas) : {})) {
    conditions[`dependentSchemas of ${name}`] = [schema];
  }
  return Object.entries(conditions).flatMap(([keyword, schemas]) => (schemas ? [{ keyword, schemas }] : []));
}

const FACTS: Record<JsonType, (parts: Alternative) => Schema> = {
  string: stringFacts,
  number: numberFacts,
  boolean: () => ({}),
  null: () => ({}),
  array: arrayFacts,
  object: (parts) => ({
    ...sizeFacts(parts, 'Properties'),
    dependentRequired: setOf(valuesOf(parts, 'dependentRequired')),
  }),
};

const EVERY_VALUE: Partial<Record<JsonType, unknown[]>> = { boolean: [false, true], null: [null] };

export function shapeOf(parts: Alternative, type: JsonType, custom: readonly unknown[]): Shape {
  const facts = stated({ ...FACTS[type](parts), 'custom rules': custom.toSorted() });
  const literals = literalsOf(parts) ?? EVERY_VALUE[type];
  if (literals) {
    facts.enum = membersOf(
      literals.filter((value) => typeOf(value) === type && (!facts.integer || Number.isInteger(value))),
    );
    delete facts.integer;
  }
  return { parts, facts, conditions: parts.flatMap((part) => conditionsOf(part, type)) };
}

/** Joins the alternatives that are bare literals, and drops all if another takes every value of the type. */
export function simplify(shapes: readonly Shape[], type: JsonType): Shape[] {
  if (type === 'object' || type === 'array') return [...shapes];
  const hasOnly = (shape: Shape, facts: string): boolean =>
    shape.conditions.length === 0 && Object.keys(shape.facts).join() === facts;
  const unconstrained = shapes.find((shape) => hasOnly(shape, ''));
  if (unconstrained) return [unconstrained];
  const literals = shapes.filter((shape) => hasOnly(shape, 'enum')).flatMap(({ facts }) => facts.enum);
  const others = shapes.filter((shape) => !hasOnly(shape, 'enum'));
  return literals.length > 0
    ? [{ parts: [], facts: { enum: membersOf(literals) }, conditions: [] }, ...others]
    : others;
}
