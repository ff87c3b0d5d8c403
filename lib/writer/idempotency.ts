import stringify from 'safe-stable-stringify';
import { isRecord, overLimit } from '../base/checks.js';
import { isOutboxError, newerFormat, OutboxError, safeName } from '../base/errors.js';
import { sha256 } from '../base/hash.js';
import { isoTime } from '../base/time.js';
import type { NewEvent } from '../events/definition.js';
import { UNDELIVERABLE } from '../events/fields.js';
import { checkArrivesEqual, encodeJson, isPlain } from '../events/json.js';
import { LIMITS } from '../events/limits.js';
import { type ReceiptItem, receiptKey } from '../store/receipts.js';
import type { Plan } from './plan.js';

export const FINGERPRINT_VERSION = 1;

/** What a commit returns, and what a repeat under the same idempotency key gets again. */
export interface Receipt<Result = unknown> {
  /** In the order of the commit's events. For a duplicate, these are the first commit's. */
  readonly eventIds: readonly string[];
  /** Each event's aggregate version, or null. */
  readonly versions: readonly (number | null)[];
  /** In ISO 8601. */
  readonly committedAt: string;
  /** The key had been used before, and nothing was written this time. */
  readonly duplicate: boolean;
  /** The `result` given to `commit`, or what the function of `transact` returned. */
  readonly result: Result;
}

export function receiptKeyOf(idempotencyKey: string | readonly string[]): string {
  const path = 'idempotencyKey';
  const parts: readonly unknown[] = Array.isArray(idempotencyKey) ? idempotencyKey : [idempotencyKey];
  if (parts.length === 0 || !parts.every((part) => typeof part === 'string' && part && !UNDELIVERABLE.test(part))) {
    const message = `${path} must be well-formed text of 1 to ${LIMITS.idempotencyKeyBytes} bytes, or an array of such, and not empty. Leave it out to commit without one.`;
    throw new OutboxError('INVALID_ARGUMENT', message, { path });
  }
  const bytes = Buffer.byteLength(parts.join(''));
  if (bytes > LIMITS.idempotencyKeyBytes) throw overLimit(path, bytes, LIMITS.idempotencyKeyBytes, 'bytes', 'Hash it.');
  return receiptKey(parts as string[]);
}

/** Gives a form to what JSON would write as `{}`, and an order to what has none. */
function canonicalValue(_key: string, value: unknown): unknown {
  const sorted = (members: Iterable<unknown>): string[] => Array.from(members, canonical).sort();
  const tag = Object.prototype.toString.call(value);
  if (tag === '[object Set]' || tag === '[object Map]') return { [tag]: sorted(value as Iterable<unknown>) };
  if (tag === '[object URLSearchParams]') return String(value);
  if (tag === '[object ArrayBuffer]') return canonicalValue('', new Uint8Array(value as ArrayBuffer));
  if (ArrayBuffer.isView(value)) {
    return { type: 'Buffer', data: [...new Uint8Array(value.buffer, value.byteOffset, value.byteLength)] };
  }
  return value;
}

function canonical(value: unknown): string {
  return stringify(value, canonicalValue) ?? '';
}

/** In a marshalled write, these are sets, whose order means nothing. */
function canonicalWrite(key: string, value: unknown): unknown {
  return /^[SNB]S$/.test(key) && Array.isArray(value) ? new Set(value) : value;
}

/** Whether JSON would leave out what it holds, so that two different requests would look alike. */
function isOpaque(value: unknown): boolean {
  if (typeof value === 'function') return true;
  if (!isRecord(value) || isPlain(value)) return false;
  return Object.prototype.toString.call(value) !== '[object Object]' || Object.keys(value).length === 0;
}

export function requestFingerprint(request: unknown): string {
  const text = stringify(request, (key, given) => {
    const value = canonicalValue(key, given);
    if (!isOpaque(value)) return value;
    const message =
      `request holds a ${safeName(value?.constructor?.name, 'value')}, whose content cannot be compared with a ` +
      "repeat's. Await or read it first, and pass text, bytes or plain data.";
    throw new OutboxError('INVALID_ARGUMENT', message, { path: 'request' });
  });
  return sha256(`request:${text ?? ''}`);
}

/** Covers what the caller passed and nothing that differs between two honest tries. */
export function contentFingerprint({ writes, cancel, drafts }: Plan, events: readonly NewEvent[]): string {
  const passed = events.map(({ source, eventType, schemaVersion, data, options: { trace, ...options } }, index) => {
    const { availableAt } = drafts[index]?.header ?? {};
    return { source, eventType, schemaVersion, data, options: { ...options, availableAt } };
  });
  const writesText = stringify(writes, (key, value) => canonicalValue(key, canonicalWrite(key, value)));
  let text = `content:${writesText}${canonical({ events: passed, cancel })}`;
  // A write or a later event may hold a generated id, which a second try generates anew.
  for (const [index, { eventId, options }] of events.entries()) {
    if (options.eventId === undefined) text = text.replaceAll(eventId, `<events[${index}]>`);
  }
  return sha256(text);
}

/** The JSON of a result, once it is certain that a duplicate will get the same value back. */
export function encodeResult(result: unknown): string | undefined {
  if (result === undefined) return undefined;
  try {
    const json = encodeJson(result, 'result', LIMITS.resultBytes, 'Return an id, and read the rest.');
    checkArrivesEqual(result, JSON.parse(json), 'result');
    return json;
  } catch (error) {
    if (!isOutboxError(error, 'INVALID_EVENT')) throw error;
    throw new OutboxError('INVALID_ARGUMENT', error.message, { path: error.path });
  }
}

/** The receipt of an earlier commit, unless that was another request under the same key. */
export function replayReceipt<Result>(stored: ReceiptItem, fingerprint: string | undefined): Receipt<Result> {
  if (fingerprint !== undefined && stored.fingerprint !== undefined) {
    if (stored.fingerprintVersion !== FINGERPRINT_VERSION)
      throw newerFormat('A fingerprint', stored.fingerprintVersion);
    if (stored.fingerprint !== fingerprint) {
      throw new OutboxError(
        'IDEMPOTENCY_MISMATCH',
        `This idempotencyKey was committed at ${isoTime(stored.committedAt)} with other content, so nothing was ` +
          'written. Use a new key for a new request. If only a clock reading or the like differs, pass `request`.',
      );
    }
  }
  return {
    eventIds: stored.eventIds,
    versions: stored.versions,
    committedAt: isoTime(stored.committedAt),
    duplicate: true,
    result: stored.result === undefined ? undefined : JSON.parse(stored.result),
  };
}
