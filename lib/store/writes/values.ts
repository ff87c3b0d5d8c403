import type { AttributeValue } from '@aws-sdk/client-dynamodb';
import { convertToAttr, type marshallOptions, type NumberValueImpl } from '@aws-sdk/util-dynamodb';
import { overLimit } from '../../base/checks.js';
import { OutboxError, safeName } from '../../base/errors.js';
import { bytesOf, formatPath, isPlain, tagOf } from '../../events/json.js';
import { LIMITS } from '../../events/limits.js';

const HALF_A_PAIR = /\p{Surrogate}/u;

function fieldsOf(value: object): [string, unknown][] {
  const fields: [string, unknown][] = [];
  for (const name in value) fields.push([name, value[name as never]]);
  return fields;
}

/** An instance with no fields, but with methods or getters, keeps its content somewhere else. */
function hidesContent(value: object): boolean {
  if (value instanceof Error || tagOf(value) === 'Error') return true;
  if (Object.keys(value).length > 0) return false;
  return tagOf(value) !== 'Object' || Reflect.ownKeys(Object.getPrototypeOf(value)).length > 1;
}

/** Why a map of its enumerable fields would not be the instance, if it would not. */
function whyNoMap(value: object, options: marshallOptions): string | undefined {
  const kind = safeName(value.constructor?.name, 'class instance');
  if (tagOf(value) === 'Date') return 'is a Date. Store its toISOString() or getTime().';
  if ((value as { wrapperName?: unknown }).wrapperName === 'Set') {
    return 'is a wrapped set. Pass a Set, or give the ElectroDB entity a client.';
  }
  if (hidesContent(value)) return `is a ${kind}, whose content would be left out. Convert it to plain data.`;
  if (options.convertClassInstanceToMap) return undefined;
  return `is a ${kind}. Convert it to plain data, or pass a document client with convertClassInstanceToMap.`;
}

/**
 * Marshals the values of one part of a caller's write as lib-dynamodb does, but refuses each value that it would store
 * as another, and stops at DynamoDB's limits. One instance serves one `Item`, `Key` or set of expression values.
 */
export class Marshaller {
  readonly #steps: PropertyKey[] = [];
  readonly #ancestors: object[] = [];
  #leastBytes = 0;

  constructor(
    private readonly index: number,
    private readonly path: string,
    private readonly options: marshallOptions = {},
  ) {}

  attributes(values: object): Record<string, AttributeValue> {
    // At the top, lib-dynamodb leaves out what is undefined whatever its options.
    return this.#fields(Object.entries(values), true);
  }

  #refuse(problem: string): never {
    const { index, path } = this;
    throw new OutboxError('INVALID_WRITE', `${formatPath(path, this.#steps)} cannot be stored: it ${problem}`, {
      index,
      path: formatPath(path, this.#steps.slice(0, 1)),
    });
  }

  #spend(bytes: number): void {
    this.#leastBytes += bytes;
    // An item that is only a little too large is measured whole, so that its error can give its size.
    const isItem = this.path.endsWith('.Item');
    if (this.#leastBytes <= (isItem ? 2 * LIMITS.itemBytes : LIMITS.transactionBytes)) return;
    const limit = isItem ? LIMITS.itemBytes : LIMITS.transactionBytes;
    throw overLimit(this.path, this.#leastBytes, limit, 'bytes or more', 'Keep its bulk in S3.');
  }

  #text(text: string): string {
    this.#spend(text.length);
    if (HALF_A_PAIR.test(text)) this.#refuse('holds half a surrogate pair. Cut text between characters.');
    return text;
  }

  #at(step: PropertyKey, value: unknown, options = this.options): AttributeValue {
    this.#steps.push(step);
    const attribute = this.#value(value, options);
    this.#steps.pop();
    return attribute;
  }

  #value(value: unknown, options: marshallOptions): AttributeValue {
    this.#spend(1);
    if (value === undefined) {
      this.#refuse('is undefined. Leave it out, or pass a document client with removeUndefinedValues.');
    }
    if (typeof value === 'function' || typeof value === 'symbol') this.#refuse(`is a ${typeof value}. Leave it out.`);
    if (typeof value === 'object' && value !== null) return this.#object(value, options);
    if (typeof value === 'string') this.#text(value);
    try {
      return convertToAttr(value, options);
    } catch {
      return this.#refuse('is NaN, infinite or beyond 2^53, where numbers are imprecise. Use a BigInt or NumberValue.');
    }
  }

  #object(value: object, options: marshallOptions): AttributeValue {
    if (Array.isArray(value)) return this.#inside(value, () => ({ L: this.#members(value, options) }));
    if (isPlain(value)) return this.#map(value, fieldsOf(value));
    const tag = tagOf(value);
    if (tag === 'Map') return this.#map(value, value as Map<unknown, unknown>);
    if (tag === 'Set') return this.#set(value as Set<unknown>);
    if (['String', 'Number', 'Boolean'].includes(tag)) return this.#value(value.valueOf(), options);
    const bytes = bytesOf(value);
    if (bytes) {
      this.#spend(bytes.length);
      // A copy, so that a retry sends the same bytes.
      return convertToAttr(bytes.slice(), options);
    }
    // By shape, since a NumberValue may come from another copy of the SDK.
    const { N } = (value as Partial<NumberValueImpl>).toAttributeValue?.() ?? {};
    if (typeof N === 'string') return { N };
    const inheritsData = tag === 'Object' && value.constructor?.name === 'Object';
    const problem = inheritsData ? undefined : whyNoMap(value, options);
    if (problem) this.#refuse(problem);
    return this.#map(value, fieldsOf(value));
  }

  #inside(container: object, marshal: () => AttributeValue): AttributeValue {
    if (this.#ancestors.includes(container)) this.#refuse('refers to itself. Break the cycle.');
    const depth = this.#ancestors.push(container);
    if (depth > LIMITS.itemDepth) throw overLimit(this.path, depth, LIMITS.itemDepth, 'levels or more', 'Flatten it.');
    const attribute = marshal();
    this.#ancestors.pop();
    return attribute;
  }

  #map(container: object, entries: Iterable<[unknown, unknown]>): AttributeValue {
    return this.#inside(container, () => ({ M: this.#fields(entries, this.options.removeUndefinedValues) }));
  }

  #fields(entries: Iterable<[unknown, unknown]>, dropsUndefined = false): Record<string, AttributeValue> {
    const fields: Record<string, AttributeValue> = {};
    for (const [key, value] of entries) {
      this.#spend(1);
      // A method is no part of the data.
      if (typeof value === 'function' || (value === undefined && dropsUndefined)) continue;
      const name = ['string', 'number', 'bigint', 'boolean'].includes(typeof key) ? this.#text(`${key}`) : undefined;
      if (name === undefined || Object.hasOwn(fields, name)) this.#refuse('needs keys that are distinct strings.');
      if (name === '__proto__') this.#refuse('has the key __proto__, which clients drop. Rename it.');
      fields[name] = this.#at(name, value);
    }
    return fields;
  }

  #members(values: Iterable<unknown>, options: marshallOptions): AttributeValue[] {
    const members: AttributeValue[] = [];
    let position = 0;
    for (const value of values) {
      this.#spend(1);
      if (value !== undefined || !options.removeUndefinedValues) members.push(this.#at(position, value, options));
      position++;
    }
    return members;
  }

  #set(set: Set<unknown>): AttributeValue {
    const mixed = 'must hold only strings, only numbers or only binary values. Convert them, or use an array.';
    for (const member of set) if (tagOf(member) === 'Set') this.#refuse(mixed);
    const members = this.#members(set, { ...this.options, convertEmptyValues: false });
    if (members.length === 0) {
      if (this.options.convertEmptyValues) return { NULL: true };
      this.#refuse('is an empty set. Leave it out, or pass a document client with convertEmptyValues.');
    }
    const type = (['S', 'N', 'B'] as const).find((each) => members.every((member) => each in member));
    if (!type) this.#refuse(mixed);
    return { [`${type}S`]: members.map((member) => member[type]) } as unknown as AttributeValue;
  }
}
