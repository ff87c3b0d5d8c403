import type { StandardSchemaV1 } from '@standard-schema/spec';
import { checkKeys, isRecord } from '../base/checks.js';
import { errorName } from '../base/errors.js';
import { sha256 } from '../base/hash.js';
import { type BusEvent, type ExternalEventDefinition, envelopeAround } from './arrivals.js';
import type { Envelope } from './envelope.js';
import { checkContract, checkSchema, invalid } from './fields.js';
import { LIMITS } from './limits.js';
import { type Metadata, readMetadata } from './metadata.js';

/** One part of an identity. If it is missing, the event fails. */
type IdPart = string | number | null | undefined;

/** Visible ASCII, which a person can type into a command. */
const PLAIN_ID = new RegExp(`^[!-~]{1,${LIMITS.idBytes}}$`);

/** Inboxes and providers' idempotency keys hold the result, so the derivation can never change. */
function eventIdOf(id: unknown, path: string): string {
  const parts: readonly unknown[] = Array.isArray(id) ? id : [id];
  // Beyond the safe integers a number may have been rounded, and two events could get one id.
  const missing = parts.findIndex((part) => !((typeof part === 'string' && part !== '') || Number.isSafeInteger(part)));
  if (missing >= 0 || parts.length === 0) {
    const what = Array.isArray(id) && missing >= 0 ? `part ${missing + 1}` : 'a result';
    const fix = 'Correct the function and redrive the message, or discard it.';
    throw invalid(path, `gave ${what} that is missing, empty, or neither text nor a safe integer. ${fix}`);
  }
  return !Array.isArray(id) && PLAIN_ID.test(String(id)) ? String(id) : sha256(JSON.stringify(parts.map(String)));
}

function call<Event>(fn: (event: Event) => unknown, event: Event, path: string): unknown {
  let result: unknown;
  try {
    result = fn(event);
  } catch (cause) {
    throw invalid(
      path,
      `threw ${errorName(cause)}. Correct the function and redrive the message, or discard it.`,
      cause,
    );
  }
  if (!(result instanceof Promise)) return result;
  // Its rejection would end the process under the whole batch.
  result.catch(() => {});
  throw invalid(path, 'returned a promise. It must not be async.');
}

/**
 * Defines an event that no outbox made: one from an AWS service, a partner, or a plain `PutEvents`. A subscription
 * lists it like any other, and its handler gets `detail` as `data`.
 *
 * @example
 * ```ts
 * import { defineExternalEvent } from 'dynamodb-outbox';
 * import { z } from 'zod';
 *
 * export const Uploaded = defineExternalEvent({
 *   source: 'aws.s3',
 *   type: 'Object Created',
 *   schema: z.object({
 *     bucket: z.object({ name: z.string() }),
 *     object: z.object({ key: z.string(), sequencer: z.string() }),
 *   }),
 *   id: ({ detail }) => [detail.bucket.name, detail.object.key, detail.object.sequencer],
 * });
 * ```
 */
export function defineExternalEvent<const Type extends string, Schema extends StandardSchemaV1>(contract: {
  /** EventBridge's `source`, or its start. With a prefix, the prefix is the `source` that handlers and commands see. */
  readonly source: string | { readonly prefix: string };
  /** EventBridge's `detail-type`. */
  readonly type: Type;
  /** Any Standard Schema, of `detail`. */
  readonly schema: Schema;
  /**
   * What is the same in every copy of one event, and differs between any two events of the source. EventBridge's own
   * `id` changes when a producer retries. Parts are hashed. It runs before the schema, and must never change.
   */
  readonly id: (event: BusEvent<StandardSchemaV1.InferInput<Schema>>) => IdPart | readonly IdPart[];
  /** The event's metadata, for `where`, erasure and what the handler emits. Without it, the event has none. */
  readonly metadata?: (event: BusEvent<StandardSchemaV1.InferInput<Schema>>) => Metadata;
}): ExternalEventDefinition<Type, Schema> {
  const path = 'defineExternalEvent';
  checkKeys(contract, ['source', 'type', 'schema', 'id', 'metadata'], path, 'INVALID_EVENT');
  const { type, schema, id, metadata } = contract;
  const byPrefix = isRecord(contract.source);
  if (byPrefix) checkKeys(contract.source, ['prefix'], `${path}.source`, 'INVALID_EVENT');
  const source = byPrefix ? (contract.source as { prefix: string }).prefix : (contract.source as string);
  checkContract(source, type, 1, path);
  if (source.includes('*')) throw invalid(`${path}.source`, "has a *, which is no wildcard. Use { prefix: '...' }.");
  checkSchema(schema, `${path}.schema`);
  if (typeof id !== 'function') {
    const why = "EventBridge's own id changes when a producer retries.";
    throw invalid(
      `${path}.id`,
      `must be a function that gives the event's identity, such as ({ detail }) => detail.id. ${why}`,
    );
  }
  if (metadata !== undefined && typeof metadata !== 'function') {
    throw invalid(`${path}.metadata`, 'must be a function from the event to an object of strings.');
  }

  function wrap(event: BusEvent): Envelope {
    const of = (part: string): string => `The ${part} of ${type}`;
    const envelope = envelopeAround(event, { source, eventId: eventIdOf(call(id, event, of('id')), of('id')) });
    if (!metadata) return envelope;
    return { ...envelope, metadata: readMetadata(call(metadata, event, of('metadata')), of('metadata')) };
  }
  const external = Object.freeze({ byPrefix, hasMetadata: metadata !== undefined, wrap });
  return Object.freeze({ source, type, schemaVersion: 1, schema, external }) as ExternalEventDefinition<Type, Schema>;
}
