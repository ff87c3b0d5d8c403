/** What went wrong, for code to act on. Later releases may add codes. */
export type OutboxErrorCode =
  | 'INVALID_CONFIG'
  | 'INVALID_ARGUMENT'
  | 'INVALID_EVENT'
  | 'INVALID_WRITE'
  | 'LIMIT_EXCEEDED'
  | 'CONDITION_FAILED'
  | 'VERSION_CONFLICT'
  | 'IDEMPOTENCY_MISMATCH'
  | 'DUPLICATE_EVENT_ID'
  | 'CANCEL_TOO_LATE'
  | 'CONTENTION'
  | 'OUTCOME_UNKNOWN'
  | 'REQUEST_FAILED'
  | 'TIMEOUT'
  | 'NOT_FOUND'
  | 'UNSUPPORTED_FORMAT'
  | 'UNKNOWN_TYPE'
  | 'UNKNOWN_VERSION'
  | 'UNKNOWN_CORRECTION'
  | 'HASH_MISMATCH'
  | 'EFFECT_IN_PROGRESS'
  | 'EFFECT_UNKNOWN'
  | 'EFFECT_RENAMED'
  | 'JOB_RUNNING'
  | 'JOB_TIMEOUT'
  | 'EVENT_TOO_OLD'
  | 'OUT_OF_ORDER'
  | 'AWAITS_RECOVERY'
  | 'RETRY_LATER'
  | 'PERMANENT';

interface ErrorDetails {
  readonly cause?: unknown;
  readonly index?: number;
  readonly path?: string;
  readonly item?: Record<string, unknown>;
}

// A registered symbol is shared by the package's ESM and CommonJS copies; their classes are not.
const MARK = Symbol.for('dynamodb-outbox.error');

/** Every error of this package. Its message never holds a payload; its `cause` may. */
export class OutboxError extends Error {
  override readonly name: string = 'OutboxError';
  /** What went wrong. Test for it with `isOutboxError(error, code)`. */
  readonly code: OutboxErrorCode;
  /** The position of the write or event at fault, in the array that the caller passed. */
  declare readonly index?: number;
  /** Where the value at fault is, such as `events[0].data.total`. */
  declare readonly path?: string;
  /** With `CONDITION_FAILED`, the stored item, if the write asked for it with `ALL_OLD`. */
  declare readonly item?: Record<string, unknown>;

  constructor(code: OutboxErrorCode, message: string, { cause, index, path, item }: ErrorDetails = {}) {
    super(message, cause === undefined ? undefined : { cause });
    this.code = code;
    Object.assign(this, index === undefined ? {} : { index }, path === undefined ? {} : { path });
    // Not enumerable, so that logging the error does not log the item.
    Object.defineProperties(this, { [MARK]: { value: true }, item: { value: item } });
  }
}

/** Thrown by a handler to dead-letter an event with no backoff. The message is stored, so keep payloads out of it. */
export class PermanentError extends OutboxError {
  override readonly name: string = 'PermanentError';

  constructor(message: string, options?: { readonly cause?: unknown }) {
    super('PERMANENT', message, { cause: options?.cause });
  }
}

/**
 * Thrown by a handler that cannot apply its event yet. The event waits, for at most the `Consumer`'s `maxRetryTime`,
 * and is not dead-lettered meanwhile. The message is stored, so keep payloads out of it.
 */
export class RetryLaterError extends OutboxError {
  override readonly name: string = 'RetryLaterError';
  /** The least time before the next attempt. If it is absent or no finite number, the consumer's backoff applies. */
  readonly afterSeconds?: number;

  constructor(message: string, options?: { readonly afterSeconds?: number; readonly cause?: unknown }) {
    super('RETRY_LATER', message, { cause: options?.cause });
    // It often comes from a provider's header, and a bad one must not turn the wait into a failure.
    if (Number.isFinite(options?.afterSeconds)) this.afterSeconds = options?.afterSeconds;
  }
}

/** Whether `error` comes from any copy of this package and, if `code` is given, has that code. */
export function isOutboxError<Code extends OutboxErrorCode = OutboxErrorCode>(
  error: unknown,
  code?: Code,
): error is OutboxError & { readonly code: Code } {
  if (typeof error !== 'object' || error === null || !(MARK in error)) return false;
  return code === undefined || (error as unknown as OutboxError).code === code;
}

/** What may be logged or stored about an error. */
export interface SafeError {
  readonly category: string;
  readonly message: string;
}

const MAX_MESSAGE_CHARACTERS = 500;

/** An identifier such as an error's class, or `fallback` where `value` could be free text. */
export function safeName(value: unknown, fallback: string): string {
  return typeof value === 'string' && /^[A-Za-z][\w.]{0,63}$/.test(value) ? value : fallback;
}

/** Names a foreign error by its class and code. Its message is left out, since it may quote a payload. */
export function errorName(error: unknown): string {
  const { name, code } = (error ?? {}) as { name?: unknown; code?: unknown };
  const kind = safeName(name, 'Error');
  return kind === 'Error' ? safeName(code, kind) : kind;
}

export function safeError(error: unknown, foreignCategory = 'REQUEST_FAILED'): SafeError {
  if (!isOutboxError(error)) return { category: foreignCategory, message: errorName(error) };
  // Through UTF-8, so that a surrogate pair cut in two cannot make the text unstorable.
  return { category: error.code, message: Buffer.from(error.message.slice(0, MAX_MESSAGE_CHARACTERS)).toString() };
}

export function newerFormat(what: string, format: unknown): OutboxError {
  return new OutboxError(
    'UNSUPPORTED_FORMAT',
    `${what} has format ${Number(format)}, which this release cannot read, and was left untouched. Upgrade dynamodb-outbox.`,
  );
}
