import { createHash } from 'node:crypto';
import { isRecord, overLimit } from '../base/checks.js';
import { OutboxError, safeName } from '../base/errors.js';
import type { NewEvent } from '../events/definition.js';
import { bytesOf, isPlain, tagOf } from '../events/json.js';
import { LIMITS } from '../events/limits.js';
import { withSetsUnordered } from '../store/writes/writes.js';
import type { Plan } from './plan.js';
import type { ScheduleChange } from './schedules.js';

/** Receipts store fingerprints, so any change to the text that is hashed needs a new version. */
export const FINGERPRINT_VERSION = 1;

const CHUNK = 65_536;
const FIX = 'Pass as `request` only what tells one request from another.';

type Write = (text: string) => void;
/** Sees each value before it is written, and may give another in its place. */
type Replace = (key: string, value: unknown) => unknown;

/**
 * Writes a value as JSON with sorted keys, piece by piece, so that memory does not grow with it. It gives a form to
 * what JSON would write as `{}`, and an order to sets and maps.
 */
function writeCanonical(root: unknown, path: string, out: Write, replace: Replace = (_, value) => value): void {
  let values = 0;
  const spend = (count: number): void => {
    values += count;
    if (values > LIMITS.comparedValues) throw overLimit(path, values, LIMITS.comparedValues, 'values or more', FIX);
  };

  function sortedMembers(members: Iterable<unknown>, depth: number): string[] {
    return Array.from(members, (member) => {
      let text = '';
      const append: Write = (piece) => {
        // These are held until they are sorted, and each level of nesting doubles their escapes.
        spend(1 + (piece.length >> 3));
        text += piece;
      };
      const value = resolve('', member, depth);
      if (value !== undefined) visit(value, depth, [], append);
      return text;
    }).sort();
  }

  /** What stands for a value, or nothing if JSON leaves it out. */
  function resolve(key: string, given: unknown, depth: number): unknown {
    if (depth > LIMITS.comparedDepth) throw overLimit(path, depth, LIMITS.comparedDepth, 'levels or more', FIX);
    const bytes = bytesOf(given);
    if (bytes) return bytes;
    const toJSON = typeof given === 'object' && (given as { toJSON?: unknown } | null)?.toJSON;
    const value = replace(key, typeof toJSON === 'function' ? toJSON.call(given, key) : given);
    if (typeof value !== 'object') return typeof value === 'function' || typeof value === 'symbol' ? undefined : value;
    const tag = tagOf(value);
    if (tag === 'Set' || tag === 'Map') return { [`[object ${tag}]`]: sortedMembers(value as Set<unknown>, depth + 1) };
    return tag === 'URLSearchParams' ? String(value) : (bytesOf(value) ?? value);
  }

  function visit(value: unknown, depth: number, ancestors: unknown[], write: Write): void {
    if (typeof value === 'bigint') write(`${value}`);
    else if (typeof value !== 'object' || value === null) write(JSON.stringify(value));
    else if (value instanceof Uint8Array) writeBytes(value, write);
    else if (ancestors.includes(value)) write(`"[Circular: ${ancestors.indexOf(value)}]"`);
    else {
      const isList = Array.isArray(value);
      const names = isList ? [] : Object.keys(value).sort();
      spend(isList ? value.length : names.length);
      let separator = '';
      ancestors.push(value);
      write(isList ? '[' : '{');
      for (const key of isList ? value.keys() : names) {
        const member = resolve(`${key}`, value[key as never], depth + 1);
        if (member === undefined && !isList) continue;
        write(isList ? separator : `${separator}${JSON.stringify(key)}:`);
        visit(member ?? null, depth + 1, ancestors, write);
        separator = ',';
      }
      write(isList ? ']' : '}');
      ancestors.pop();
    }
  }

  const value = resolve('', root, 0);
  if (value !== undefined) visit(value, 0, [], out);
}

function writeBytes(bytes: Uint8Array, write: Write): void {
  write('{"data":[');
  for (let at = 0; at < bytes.length; at += CHUNK) write(`${at ? ',' : ''}${bytes.subarray(at, at + CHUNK).join()}`);
  write('],"type":"Buffer"}');
}

/** The hash of all that `produce` writes. `edit` sees it in chunks that end between two pieces. */
function hashOf(produce: (write: Write) => void, edit = (chunk: string): string => chunk): string {
  const hash = createHash('sha256');
  let chunk = '';
  produce((piece) => {
    chunk += piece;
    if (chunk.length < CHUNK) return;
    hash.update(edit(chunk));
    chunk = '';
  });
  return hash.update(edit(chunk)).digest('hex');
}

/** Whether JSON would leave out what it holds, so that two different requests would look alike. */
function isOpaque(value: unknown): boolean {
  if (typeof value === 'function') return true;
  if (!isRecord(value) || isPlain(value) || bytesOf(value)) return false;
  const tag = tagOf(value);
  return tag === 'Object' ? Object.keys(value).length === 0 : !['Set', 'Map', 'URLSearchParams'].includes(tag);
}

function refuseOpaque(_key: string, value: unknown): unknown {
  if (!isOpaque(value)) return value;
  const message =
    `request holds a ${safeName(value?.constructor?.name, 'value')}, whose content cannot be compared with a ` +
    "repeat's. Await or read it first, and pass text, bytes or plain data.";
  throw new OutboxError('INVALID_ARGUMENT', message, { path: 'request' });
}

export function requestFingerprint(request: unknown): string {
  return hashOf((write) => {
    write('request:');
    writeCanonical(request, 'request', write, refuseOpaque);
  });
}

/** Covers what the caller passed and nothing that differs between two honest tries. */
export function contentFingerprint(
  { writes, increments, cancel, drafts }: Plan,
  events: readonly NewEvent[],
  schedules: readonly ScheduleChange[] = [],
): string {
  const passed = events.map(({ source, eventType, schemaVersion, data, options: { trace, ...options } }, index) => {
    const { availableAt } = drafts[index]?.header ?? {};
    return { source, eventType, schemaVersion, data, options: { ...options, availableAt } };
  });
  // A write or a later event may hold a generated id, which a second try generates anew.
  const withoutGeneratedIds = (chunk: string): string =>
    events.reduce(
      (text, { eventId, options }, index) =>
        options.eventId === undefined ? text.replaceAll(eventId, `<events[${index}]>`) : text,
      chunk,
    );
  return hashOf((write) => {
    write('content:');
    writeCanonical([...writes, ...increments], 'writes', write, withSetsUnordered);
    writeCanonical({ events: passed, cancel }, 'events', write);
    for (const change of schedules) {
      const { source, eventType, schemaVersion, data, options } =
        'event' in change ? change.event : ({} as Partial<NewEvent>);
      const event = { source, eventType, schemaVersion, data, options: { ...options, trace: undefined } };
      writeCanonical({ ...change, event }, 'schedule', write);
    }
  }, withoutGeneratedIds);
}
