import type { StandardSchemaV1 } from '@standard-schema/spec';
import { isRecord, overLimit } from '../base/checks.js';
import { OutboxError } from '../base/errors.js';
import { LIMITS } from './limits.js';

/** SQS refuses these in a message, and an unpaired surrogate has no UTF-8 form. */
export const UNDELIVERABLE = /[\p{Surrogate}\uFFFE\uFFFF]/u;
const CONTROL = /\p{Control}/u;
const ZONED_TIME = /^\d{4}-\d\d-\d\dT\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:\d\d)$/i;

export function invalid(path: string, problem: string, cause?: unknown): OutboxError {
  return new OutboxError('INVALID_EVENT', `${path} ${problem}`, { path, cause });
}

export function checkName(value: unknown, path: string, maxBytes: number): asserts value is string {
  if (typeof value !== 'string' || value === '') throw invalid(path, 'must be a string that is not empty.');
  const bytes = Buffer.byteLength(value);
  if (bytes > maxBytes) throw overLimit(path, bytes, maxBytes, 'bytes', 'Shorten it.');
  if (CONTROL.test(value) || UNDELIVERABLE.test(value)) {
    throw invalid(path, 'holds a control character, U+FFFE, U+FFFF or half a surrogate pair. Remove it.');
  }
}

export function checkWhole(value: unknown, path: string, minimum: number): asserts value is number {
  if (!Number.isSafeInteger(value) || (value as number) < minimum) {
    throw invalid(path, `must be a whole number of ${minimum} or more.`);
  }
}

export function checkContract(source: unknown, type: unknown, schemaVersion: unknown, path: string): void {
  checkName(source, `${path}.source`, LIMITS.sourceBytes);
  if (typeof type === 'string' && type.length > LIMITS.typeCharacters) {
    throw overLimit(`${path}.type`, type.length, LIMITS.typeCharacters, 'characters', 'Shorten it.');
  }
  checkName(type, `${path}.type`, Infinity);
  checkWhole(schemaVersion, `${path}.schemaVersion`, 1);
}

export function checkSchema(schema: StandardSchemaV1, path: string): void {
  if (typeof schema?.['~standard']?.validate !== 'function') {
    throw invalid(path, 'must be a Standard Schema, such as one from zod or valibot.');
  }
}

/** A time with no zone would mean another instant on each machine, so it is refused. */
export function parseTime(value: unknown, path: string): number {
  const zoned = typeof value === 'string' && ZONED_TIME.test(value) && isCalendarDay(value.slice(0, 10));
  const time = zoned ? Date.parse(value) : Number.NaN;
  if (Number.isNaN(time)) throw invalid(path, 'must be an ISO 8601 time with a zone, such as 2030-01-31T09:00:00Z.');
  return time;
}

/** `Date.parse` alone would take 30 February for a day in March. */
export function isCalendarDay(day: string): boolean {
  return new Date(day).getUTCDate() === Number(day.slice(8));
}

export function checkAggregate(value: unknown, path: string): asserts value is Record<string, unknown> {
  if (!isRecord(value)) throw invalid(path, 'must be an object with type and id.');
  checkName(value.type, `${path}.type`, LIMITS.aggregateTypeBytes);
  checkName(value.id, `${path}.id`, LIMITS.idBytes);
}

export function checkReference(value: unknown, path: string): void {
  if (!isRecord(value)) throw invalid(path, 'must be an object with uri and sha256.');
  checkName(value.uri, `${path}.uri`, LIMITS.referenceBytes + 128);
  if (typeof value.sha256 !== 'string' || !/^[0-9a-f]{64}$/i.test(value.sha256)) {
    throw invalid(`${path}.sha256`, 'must be a SHA-256 hash in 64 hexadecimal digits.');
  }
}

export function checkTrace(value: unknown, path: string): void {
  if (!isRecord(value)) throw invalid(path, 'must be an object with traceparent, tracestate or xray.');
  for (const [field, limit] of [
    ['traceparent', 128],
    ['tracestate', 512],
    ['xray', 500],
  ] as const) {
    if (value[field] !== undefined) checkName(value[field], `${path}.${field}`, limit);
  }
}

/** Checks the optional fields that a writer is given and a reader finds alike. */
export function checkContext(fields: Record<string, unknown>, path: string): void {
  for (const field of ['workflowId', 'correlationId', 'causationId', 'operationId']) {
    if (fields[field] !== undefined) checkName(fields[field], `${path}.${field}`, LIMITS.idBytes);
  }
  const { approvalRef, hops, sagaSteps, trace, artifacts } = fields;
  if (approvalRef !== undefined) checkName(approvalRef, `${path}.approvalRef`, LIMITS.referenceBytes);
  if (hops !== undefined) checkWhole(hops, `${path}.hops`, 0);
  if (sagaSteps !== undefined) checkWhole(sagaSteps, `${path}.sagaSteps`, 0);
  if (trace !== undefined) checkTrace(trace, `${path}.trace`);
  if (artifacts === undefined) return;
  if (!Array.isArray(artifacts)) throw invalid(`${path}.artifacts`, 'must be an array of { uri, sha256 }.');
  if (artifacts.length > LIMITS.artifacts) {
    throw overLimit(`${path}.artifacts`, artifacts.length, LIMITS.artifacts, 'entries', 'Refer to a manifest instead.');
  }
  for (const [index, artifact] of artifacts.entries()) checkReference(artifact, `${path}.artifacts[${index}]`);
}
