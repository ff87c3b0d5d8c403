import { isDeepStrictEqual, types } from 'node:util';
import { overLimit } from '../base/checks.js';
import { OutboxError } from '../base/errors.js';
import { invalid, UNDELIVERABLE } from './fields.js';
import { LIMITS } from './limits.js';

const MAX_PATH_STEPS = 12;

function looksLikeField(step: PropertyKey): step is string {
  return typeof step === 'string' && /^[\p{L}_$][\p{L}\d_$-]{0,39}$/u.test(step) && !/(\d\D*){5}/.test(step);
}

/** The keys of a map are data too, so only those that look like field names are shown. */
export function formatPath(root: string, steps: readonly PropertyKey[]): string {
  const shown = steps.slice(0, MAX_PATH_STEPS).map((step) => {
    if (typeof step === 'number') return `[${step}]`;
    return looksLikeField(step) ? `.${step}` : '.*';
  });
  return root + shown.join('') + (steps.length > MAX_PATH_STEPS ? '...' : '');
}

/** The built-in kind of a value, such as Date or Set, from whichever realm. */
export function tagOf(value: unknown): string {
  return Object.prototype.toString.call(value).slice(8, -1);
}

/** A view of the bytes of any binary value. */
export function bytesOf(value: unknown): Uint8Array | undefined {
  if (ArrayBuffer.isView(value)) return new Uint8Array(value.buffer, value.byteOffset, value.byteLength);
  return types.isArrayBuffer(value) ? new Uint8Array(value) : undefined;
}

/** The least that JSON takes for binary data, which is known before its members are listed one by one. */
function leastBinaryBytes(value: unknown): number {
  return types.isTypedArray(value) ? value.length * ('toJSON' in value ? '0,' : '"0":0,').length : 0;
}

/** An array that is indexed by an id takes no memory, but a copy, a schema or an encoder would visit all its slots. */
export function isSparse(array: readonly unknown[]): boolean {
  if (array.length <= LIMITS.emptySlots) return false;
  let empty = 0;
  for (let index = 0; index < array.length; index++) if (!(index in array) && ++empty > LIMITS.emptySlots) return true;
  return false;
}

/** Refuses a sparse array in plain data, which is otherwise left for a schema to judge. */
export function checkDense(root: unknown, path: string): void {
  const seen = new Set<unknown>();
  const steps: PropertyKey[] = [];
  const visit = (value: unknown): void => {
    const isList = Array.isArray(value);
    if (!(isList || isPlain(value)) || seen.has(value) || steps.length > 2 * LIMITS.depth) return;
    seen.add(value);
    if (isList && isSparse(value)) {
      const problem = `is undefined, in an array with over ${LIMITS.emptySlots} empty slots. Use an object to look things up by id.`;
      throw invalid(formatPath(path, [...steps, value.findIndex((_, index) => !(index in value))]), problem);
    }
    for (const key of isList ? value.keys() : Object.keys(value)) {
      steps.push(key);
      visit(value[key as never]);
      steps.pop();
    }
  };
  visit(root);
}

function problemOf(value: unknown): string | undefined {
  switch (typeof value) {
    case 'string':
      return UNDELIVERABLE.test(value)
        ? 'holds U+FFFE, U+FFFF or half a surrogate pair, which SQS refuses. Remove it, or encode the text.'
        : undefined;
    case 'number':
      if (!Number.isFinite(value)) return 'is NaN or infinite, which JSON cannot hold. Use a finite number or null.';
      if (Object.is(value, -0)) return 'is negative zero, which would arrive as 0. Add 0 to it.';
      return Math.abs(value) >= 2 ** 63 ? "is beyond EventBridge's 64-bit integers. Send it as a string." : undefined;
    case 'bigint':
    case 'function':
    case 'symbol':
      return `is a ${typeof value}, which JSON cannot hold. Send it as a string.`;
    default:
      return undefined;
  }
}

/** Refuses what cannot travel as JSON. It stops at the size limit, so a huge value is refused quickly. */
export function checkJson(root: unknown, path: string, maxBytes: number, fix: string): void {
  const steps: PropertyKey[] = [];
  const ancestors: unknown[] = [];
  let leastBytes = 0;

  const checkSize = (bytes: number): void => {
    if (bytes > maxBytes) throw overLimit(path, bytes, maxBytes, 'bytes or more', fix);
  };

  const visit = (original: unknown): void => {
    if (typeof original === 'object') checkSize(leastBytes + leastBinaryBytes(original));
    const toJSON = typeof original === 'object' && (original as { toJSON?: unknown } | null)?.toJSON;
    const value: unknown = typeof toJSON === 'function' ? toJSON.call(original) : original;
    leastBytes += typeof value === 'string' ? value.length : 1;
    checkSize(leastBytes);
    const problem = problemOf(value);
    if (problem) throw invalid(formatPath(path, steps), problem);
    if (typeof value !== 'object' || value === null) return;
    if (ancestors.includes(value)) throw invalid(formatPath(path, steps), 'refers to itself. Break the cycle.');
    if (ancestors.length === LIMITS.depth) {
      const where = formatPath(path, steps);
      const message = `${where} is nested too deeply; the limit is ${LIMITS.depth} levels. Flatten it.`;
      throw new OutboxError('LIMIT_EXCEEDED', message, { path: where });
    }
    ancestors.push(value);
    for (const key of Array.isArray(value) ? value.keys() : Object.keys(value)) {
      const member = (value as Record<PropertyKey, unknown>)[key];
      steps.push(key);
      if (member !== undefined) {
        if (typeof key === 'string') visit(key);
        visit(member);
      } else if (typeof key === 'number') {
        throw invalid(formatPath(path, steps), 'is undefined, which would arrive as null. Use null, or leave it out.');
      }
      steps.pop();
    }
    ancestors.pop();
  };
  visit(root);
}

export function encodeJson(value: unknown, path: string, maxBytes: number, fix: string): string {
  checkJson(value, path, maxBytes, fix);
  const json: string | undefined = JSON.stringify(value);
  if (json === undefined) throw invalid(path, 'is undefined. Use an empty object or null.');
  const bytes = Buffer.byteLength(json);
  if (bytes > maxBytes) throw overLimit(path, bytes, maxBytes, 'bytes', fix);
  return json;
}

/** Plain in any realm: jest runs tests with an `Object` of their own. */
export function isPlain(value: unknown): value is Record<string, unknown> {
  if (typeof value !== 'object' || value === null) return false;
  const prototype: unknown = Object.getPrototypeOf(value);
  return prototype === null || Object.getPrototypeOf(prototype) === null;
}

function firstDifference(sent: unknown, received: unknown): PropertyKey[] | undefined {
  if (sent === received) return undefined;
  let keys: Iterable<PropertyKey>;
  if (Array.isArray(sent) && Array.isArray(received)) {
    if (sent.length !== received.length) return [];
    keys = sent.keys();
  } else if (isPlain(sent) && isPlain(received)) {
    keys = Object.keys(sent).concat(Object.keys(received).filter((key) => !Object.hasOwn(sent, key)));
  } else {
    return isDeepStrictEqual(sent, received) ? undefined : [];
  }
  for (const key of keys) {
    const below = firstDifference((sent as never)[key], (received as never)[key]);
    if (below) return [key, ...below];
  }
  return undefined;
}

/** A property that is undefined equals one that is absent. */
export function checkArrivesEqual(sent: unknown, received: unknown, path: string): void {
  const steps = firstDifference(sent, received);
  if (!steps) return;
  throw invalid(
    formatPath(path, steps),
    'would be read back as another value. Use plain JSON in place of a Date, Map, Set or class instance, and no ' +
      'transform that changes its own output.',
  );
}
