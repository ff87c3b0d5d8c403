import { isRecord } from '../base/checks.js';
import { newerFormat } from '../base/errors.js';
import { type Producer, quoteWideNumbers } from './exact.js';
import {
  checkAggregate,
  checkContext,
  checkContract,
  checkName,
  checkReference,
  checkWhole,
  invalid,
  parseTime,
} from './fields.js';
import { LIMITS } from './limits.js';
import type { Metadata } from './metadata.js';

/** The version of the envelope and of every stored item. */
export const FORMAT = 1;

/** The entity that an event is about, and the event's place in its history. */
export interface Aggregate {
  /** The kind of entity, such as `order`. */
  readonly type: string;
  /** Which one. */
  readonly id: string;
  /** Absent if the event has no place in an order. */
  readonly version?: number;
  /** The version before this one, or null for the aggregate's first event. */
  readonly previousVersion?: number | null;
}

/** An object in S3, and the hash in hexadecimal that its content must have. */
export interface ArtifactRef {
  /** `s3://bucket/key`. */
  readonly uri: string;
  /** SHA-256, in 64 hexadecimal digits. */
  readonly sha256: string;
}

/** The trace that an event belongs to, in W3C or X-Ray form. */
export interface TraceContext {
  /** The W3C header of that name. */
  readonly traceparent?: string;
  /** The W3C header of that name. */
  readonly tracestate?: string;
  /** An X-Ray trace header. */
  readonly xray?: string;
}

export interface EventContext {
  /** Groups the events of one business process, for `outbox timeline`. What a consumer emits inherits it. */
  readonly workflowId?: string;
  /** Your own id for the request that began it all. What a consumer emits inherits it. */
  readonly correlationId?: string;
  /** The id of the event whose handler emitted this one. A consumer sets it. */
  readonly causationId?: string;
  /** How many handlers in a row led to this event. A consumer sets it, to stop a loop. */
  readonly hops?: number;
  /** How many steps of sagas in a row led to this event. A saga sets it, to stop a loop through itself. */
  readonly sagaSteps?: number;
  /** Replaces the event's identity in the keys of outside effects. */
  readonly operationId?: string;
  /** Your reference to the decision that authorised the event. */
  readonly approvalRef?: string;
  /** Up to 25 objects in S3, which a handler reads with `tx.readArtifact`. */
  readonly artifacts?: readonly ArtifactRef[];
  /** By default, the trace of the commit. */
  readonly trace?: TraceContext;
  /**
   * Up to 16 strings of up to 256 bytes, such as a tenant, that `where` and `outbox erase` select by. What a consumer
   * emits inherits them, under its own. By default, none.
   */
  readonly metadata?: Metadata;
}

/** What EventBridge said of an external event, beside its type, time and detail. */
export interface ExternalOrigin {
  /** EventBridge's id of this copy. */
  readonly id: string;
  /** The whole source, where the definition has a prefix. */
  readonly source: string;
  /** The account that it was sent in. */
  readonly account: string;
  /** And the Region. */
  readonly region: string;
  /** The ARNs that it is about. */
  readonly resources: readonly string[];
}

/** What a replay through the bus adds to an event. */
export interface Replay {
  /** When the event was first published, in ISO 8601. */
  readonly publishedAt: string;
  /** The bus that it was published on, if that is known. */
  readonly busArn?: string;
  /** A subscription for which it is history may run effects for it. */
  readonly allowEffects?: boolean;
  /** A subscription for which it is history may emit and cancel events for it. */
  readonly allowEmits?: boolean;
}

/** An event as it is stored and published. It has `data` or `dataRef`, unless it was erased. */
export interface Envelope extends EventContext {
  /** The version of the envelope itself. */
  readonly format: 1;
  /** The service that published it. */
  readonly source: string;
  /** Unique within the source, and the same in every delivery. */
  readonly eventId: string;
  /** What happened, such as `order.placed`. */
  readonly eventType: string;
  /** The version of the payload's schema. */
  readonly schemaVersion: number;
  /** When it was committed, or EventBridge's `time` of an external event. */
  readonly occurredAt: string;
  /** When a scheduled event was due, in ISO 8601. */
  readonly availableAt?: string;
  /** The entity that it is about, if it names one. */
  readonly aggregate?: Aggregate;
  /** Where an external event came from. An outbox's event has none. */
  readonly external?: ExternalOrigin;
  /** Present if this copy was replayed through the bus. */
  readonly replay?: Replay;
  /** The payload, unless it is in S3. */
  readonly data?: unknown;
  /** Where a large payload is. */
  readonly dataRef?: ArtifactRef & { readonly bytes: number };
  /** The top-level fields of the payload that `outbox erase` removes. Without this list, it removes the whole payload. */
  readonly personal?: readonly string[];
  /** `outbox erase` has removed the `personal` fields. */
  readonly redacted?: true;
  /** `outbox erase` has removed the payload. Such an event reaches no handler, and only moves a cursor. */
  readonly erased?: true;
  /** Where an erased or redacted event's large payload was. */
  readonly erasedPayload?: string;
}

/** A number that JavaScript cannot hold comes back as a string. */
export function parseJson(text: unknown, what: string, producer: Producer = 'outbox'): unknown {
  try {
    const value: unknown = JSON.parse(text as string);
    const exact = quoteWideNumbers(text as string, producer);
    return exact === text ? value : JSON.parse(exact);
  } catch {
    // The parser's own message quotes the text.
    throw invalid(what, 'is not JSON.');
  }
}

/** Checks an envelope from any producer. Unknown fields are kept, and a null optional field counts as absent. */
export function readEnvelope(value: unknown): Envelope {
  const path = 'envelope';
  if (!isRecord(value) || typeof value.format !== 'number' || value.format < FORMAT) {
    const fix = 'To receive it, list it in the subscription with defineExternalEvent.';
    throw invalid(path, `has no format, so this is not an event from an outbox. ${fix}`);
  }
  if (value.format !== FORMAT) throw newerFormat('The event', value.format);
  const fields = { ...value };
  for (const field in fields) if (fields[field] === null && field !== 'data') delete fields[field];

  checkContract(fields.source, fields.eventType, fields.schemaVersion, path);
  checkName(fields.eventId, `${path}.eventId`, LIMITS.idBytes);
  parseTime(fields.occurredAt, `${path}.occurredAt`);
  if (fields.availableAt !== undefined) parseTime(fields.availableAt, `${path}.availableAt`);
  if (fields.dataRef !== undefined) checkReference(fields.dataRef, `${path}.dataRef`);
  else if (fields.data === undefined && fields.erased !== true) throw invalid(path, 'has neither data nor dataRef.');
  if (fields.aggregate !== undefined) fields.aggregate = readAggregate(fields.aggregate, `${path}.aggregate`);
  checkContext(fields, path);
  return fields as unknown as Envelope;
}

function readAggregate(value: unknown, path: string): object {
  checkAggregate(value, path);
  const { version, previousVersion, ...rest } = value;
  if (version === undefined || version === null) return rest;
  checkWhole(version, `${path}.version`, 0);
  if (previousVersion === undefined) return { ...value, previousVersion: version > 1 ? version - 1 : null };
  if (previousVersion === null) return value;
  checkWhole(previousVersion, `${path}.previousVersion`, 0);
  if (previousVersion >= version) throw invalid(`${path}.previousVersion`, 'must be below the version.');
  return value;
}

export function parseEnvelope(text: unknown): Envelope {
  return readEnvelope(parseJson(text, 'envelope'));
}

/** When the event could first have been published. */
export function availableSince(envelope: Envelope): number {
  const occurredAt = Date.parse(envelope.occurredAt);
  return envelope.availableAt === undefined ? occurredAt : Math.max(occurredAt, Date.parse(envelope.availableAt));
}
