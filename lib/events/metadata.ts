import { isRecord, overLimit } from '../base/checks.js';
import { checkName, invalid } from './fields.js';
import { LIMITS } from './limits.js';

/** A few strings beside an event's payload, such as its tenant. */
export type Metadata = Readonly<Record<string, string>>;

/** For each key of the metadata, the values to receive. An event must have one of them under every key. */
export type Where = Readonly<Record<string, readonly string[]>>;

const MAX_KEYS = 16;
/** No dot, since EventBridge reads one in a pattern as a step into an object. */
const KEY = /^[A-Za-z][\w-]{0,63}$/;

export function isMetadataKey(key: string): boolean {
  return KEY.test(key);
}

/** A Map would pass for an object with no keys. By its tag, since it may come from another realm. */
function entriesOf(value: unknown, path: string, example: string): [string, unknown][] {
  if (Object.prototype.toString.call(value) !== '[object Object]') {
    throw invalid(path, `must be a plain object, such as ${example}.`);
  }
  const entries = Object.entries(value as object);
  if (entries.length > MAX_KEYS)
    throw overLimit(path, entries.length, MAX_KEYS, 'keys', 'Put the rest in the payload.');
  if (entries.every(([key]) => KEY.test(key))) return entries;
  throw invalid(path, 'has a key that is not a letter and then up to 63 letters, digits, dashes or underscores.');
}

/** A checked copy of `given`, over what is inherited. Nothing if both are empty. */
export function readMetadata(given: unknown, path: string, inherited?: Metadata): Metadata | undefined {
  const example = "{ tenant: 't7' }";
  const own = Object.fromEntries(entriesOf(given, path, example));
  const entries = entriesOf({ ...inherited, ...own }, path, example);
  for (const [key, value] of entries) checkName(value, `${path}.${key}`, LIMITS.idBytes);
  return entries.length > 0 ? (Object.fromEntries(entries) as Metadata) : undefined;
}

/** A producer without this package may put anything under `metadata`. That must not fail what a handler emits. */
export function inheritableOf(metadata: unknown): Metadata | undefined {
  const isValid = ([key, value]: [string, unknown]): boolean => {
    try {
      checkName(value, key, LIMITS.idBytes);
      return KEY.test(key);
    } catch {
      return false;
    }
  };
  const entries = isRecord(metadata) ? Object.entries(metadata).slice(0, MAX_KEYS).filter(isValid) : [];
  return entries.length > 0 ? (Object.fromEntries(entries) as Metadata) : undefined;
}

/** A checked copy, in an order that does not depend on how it was written. */
export function readWhere(where: unknown, path: string): Where {
  const entries = entriesOf(where, path, "{ tenant: ['t7', 't9'] }").sort(([a], [b]) => (a < b ? -1 : 1));
  if (entries.length === 0) throw invalid(path, 'has no key. Leave it out to receive every event.');
  const read = ([key, values]: [string, unknown]): [string, readonly string[]] => {
    if (!Array.isArray(values) || values.length === 0) {
      throw invalid(`${path}.${key}`, 'must be an array of one or more strings.');
    }
    for (const [index, value] of values.entries()) checkName(value, `${path}.${key}[${index}]`, LIMITS.idBytes);
    return [key, Object.freeze([...new Set(values)].sort())];
  };
  return Object.freeze(Object.fromEntries(entries.map(read)));
}

/**
 * Tests metadata as a rule's pattern does. `lacking` means that only a missing key keeps the event out, as when an
 * older consumer upstream did not hand it on.
 */
export function testWhere(where: Where | undefined, metadata: unknown): 'match' | 'other' | 'lacking' {
  let result: 'match' | 'lacking' = 'match';
  for (const [key, wanted] of Object.entries(where ?? {})) {
    if (!isRecord(metadata) || !Object.hasOwn(metadata, key)) result = 'lacking';
    // EventBridge matches a foreign producer's array by any of its members.
    else if (![metadata[key]].flat().some((value) => wanted.includes(value as string))) return 'other';
  }
  return result;
}
