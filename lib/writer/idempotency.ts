import { overLimit } from '../base/checks.js';
import { isOutboxError, newerFormat, OutboxError } from '../base/errors.js';
import { isoTime } from '../base/time.js';
import { UNDELIVERABLE } from '../events/fields.js';
import { checkArrivesEqual, encodeJson } from '../events/json.js';
import { LIMITS } from '../events/limits.js';
import { type ReceiptItem, receiptKey } from '../store/outbox/receipts.js';
import { FINGERPRINT_VERSION } from './fingerprints.js';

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
  const isBad = (part: unknown): boolean => typeof part !== 'string' || !part || UNDELIVERABLE.test(part);
  // Unlike `some`, this visits empty slots.
  if (parts.length === 0 || parts.findIndex(isBad) >= 0) {
    const message = `${path} must be well-formed text of 1 to ${LIMITS.idempotencyKeyBytes} bytes, or an array of such, and not empty. Leave it out to commit without one.`;
    throw new OutboxError('INVALID_ARGUMENT', message, { path });
  }
  const bytes = (parts as string[]).reduce((total, part) => total + Buffer.byteLength(part), 0);
  if (bytes > LIMITS.idempotencyKeyBytes) throw overLimit(path, bytes, LIMITS.idempotencyKeyBytes, 'bytes', 'Hash it.');
  return receiptKey(parts as string[]);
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
