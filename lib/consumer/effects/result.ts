import { OutboxError } from '../../base/errors.js';
import { LIMITS } from '../../events/limits.js';
import { ERASED_RESULT, parseResult } from '../../store/inbox/effects.js';

/** A type as JSON gives it back: a `Date` is a string, and a `Map` or a `Set` is empty. */
export type AsJson<T> = unknown extends T
  ? T
  : T extends string | number | boolean | ((...args: never[]) => unknown)
    ? T
    : T extends { toJSON(): infer Json }
      ? Json
      : T extends ReadonlyMap<unknown, unknown> | ReadonlySet<unknown>
        ? Record<never, never>
        : T extends readonly (infer Member)[]
          ? Member[] extends T
            ? AsJson<Member>[]
            : { [Index in keyof T]: AsJson<T[Index]> }
          : T extends object
            ? { [Key in keyof T]: AsJson<T[Key]> }
            : T;

/**
 * Rules an overload out for a type that JSON leaves as it is, and for a type parameter. It goes on the effect's name,
 * since on the effect it would stop literal types from being inferred.
 */
export type ChangedByJson<T> = unknown extends T ? unknown : [T, AsJson<T>] extends [AsJson<T>, T] ? never : unknown;

/** An effect's result as it is stored, or why it cannot be. */
export function encodeResult(result: unknown): { json?: string } | { why: string; cause?: unknown } {
  try {
    const json: string | undefined = JSON.stringify(result);
    if (Buffer.byteLength(json ?? '') <= LIMITS.resultBytes) return { json };
    return { why: `its result is over the limit of ${LIMITS.resultBytes} bytes` };
  } catch (cause) {
    return { why: 'its result cannot be written as JSON', cause };
  }
}

/** Reads the stored result of the effect `name`. */
export function decodeResult(name: string, json: string | undefined): unknown {
  if (json === ERASED_RESULT) {
    const fix = 'Give it one that is not personal with outbox effect resolve, or discard the event.';
    throw new OutboxError('PERMANENT', `The effect ${name} is done, but its result was erased. ${fix}`);
  }
  try {
    return parseResult(json);
  } catch {
    const message = `The stored result of the effect ${name} is not JSON. Correct its item in the inbox, and redrive.`;
    throw new OutboxError('INVALID_EVENT', message);
  }
}
