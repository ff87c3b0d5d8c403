import { checkKeys, overLimit } from '../../base/checks.js';
import { OutboxError, type OutboxErrorCode } from '../../base/errors.js';
import { SECOND } from '../../base/time.js';
import { LIMITS } from '../../events/limits.js';
import type { AggregateId } from './names.js';

const MAX_WAIT_SECONDS = 3600;

/** The options that an operation accepts. It refuses any other, since a misspelt `dryRun` must not run for real. */
export type Keys<Options> = readonly (keyof Options & string)[];

export function badArgument(message: string): OutboxError {
  return new OutboxError('INVALID_ARGUMENT', message);
}

export function checkChoice(name: string, value: unknown, choices: readonly unknown[]): void {
  if (choices.includes(value)) return;
  throw badArgument(`${name} must be one of ${choices.filter((choice) => choice !== undefined).join(', ')}.`);
}

/** By default the limit is that of an id, which keeps every key that is made of one within DynamoDB's own. */
export function checkText(name: string, value: unknown, maxBytes: number = LIMITS.idBytes): void {
  if (typeof value !== 'string' || value === '') throw badArgument(`${name} is required, and must be text.`);
  const bytes = Buffer.byteLength(value);
  if (bytes > maxBytes) throw overLimit(name, bytes, maxBytes, 'bytes', 'Nothing has so long a name, so check it.');
}

export function checkWait(name: string, seconds: unknown, least: number): void {
  if (Number.isInteger(seconds) && (seconds as number) >= least && (seconds as number) <= MAX_WAIT_SECONDS) return;
  throw badArgument(`${name} must be a whole number from ${least} to ${MAX_WAIT_SECONDS}.`);
}

/** The options that mean the same to every operation that takes them. */
export function checkShared(options: Readonly<Record<string, unknown>>): void {
  const { outbox, subscription, source, signal, onChange, onFinding, onProgress, onCheck } = options;
  if (source !== undefined) checkText('source', source, LIMITS.sourceBytes);
  for (const [name, path] of Object.entries({ outbox, subscription })) {
    if (path !== undefined) checkText(name, path, LIMITS.referenceBytes);
  }
  if (signal !== undefined && typeof (signal as AbortSignal | null)?.aborted !== 'boolean') {
    throw badArgument("signal must be an AbortSignal, such as an AbortController's signal.");
  }
  // Called only after a change, when it would be too late to refuse.
  for (const [name, callback] of Object.entries({ onChange, onFinding, onProgress, onCheck })) {
    if (callback !== undefined && typeof callback !== 'function') throw badArgument(`${name} must be a function.`);
  }
}

export function checkList(name: string, values: unknown): asserts values is readonly unknown[] | undefined {
  if (values === undefined || (Array.isArray(values) && values.length > 0)) return;
  throw badArgument(`${name} must list one or more.`);
}

export function checkTexts(name: string, values: unknown, maxBytes?: number): void {
  checkList(name, values);
  for (const value of values ?? []) checkText(`Each of ${name}`, value, maxBytes);
}

/** A text such as 'false' would count as true. */
export function checkFlags(flags: Record<string, unknown>): void {
  for (const [name, value] of Object.entries(flags)) checkChoice(name, value, [undefined, true, false]);
}

export function checkActor(actor: unknown, code: OutboxErrorCode): void {
  if (actor === undefined || (typeof actor === 'string' && actor.length >= 1 && actor.length <= 256)) return;
  throw new OutboxError(code, 'actor must be text of 1 to 256 characters.');
}

export function millisecondsOf(name: string, time: unknown): number {
  const value = time instanceof Date ? time.getTime() : time;
  if (typeof value === 'number' && Math.abs(value) <= 8.64e15) return value;
  throw badArgument(`${name} must be a valid Date, or milliseconds since the epoch.`);
}

export function timeRangeOf(range: { since?: unknown; until?: unknown }): { since: number; until: number } {
  const since = millisecondsOf('since', range.since ?? 0);
  const until = millisecondsOf('until', range.until ?? 8.64e15);
  if (since > until) throw badArgument('since is after until, so no event can match.');
  return { since, until };
}

export function checkGrace(seconds: unknown): void {
  if (!(typeof seconds === 'number' && seconds >= 0)) throw badArgument('The grace must be 0 or more.');
}

/** The time after which an event counts as in flight. With no grace none does, whatever the clocks say. */
export function graceStart(now: number, seconds: number): number {
  return seconds === 0 ? Infinity : now - seconds * SECOND;
}

export function checkAggregate(aggregate: AggregateId): void {
  checkKeys(aggregate, ['type', 'id', 'version', 'previousVersion'], 'aggregate', 'INVALID_ARGUMENT');
  checkText('aggregate.type', aggregate.type, LIMITS.aggregateTypeBytes);
  checkText('aggregate.id', aggregate.id);
}
