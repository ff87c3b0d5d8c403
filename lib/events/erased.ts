import { isRecord } from '../base/checks.js';
import type { Envelope } from './envelope.js';

/** How much of an event erasure has removed. A copy is never replaced by one of a lower stage. */
export type Stage = typeof INTACT | typeof REDACTED | typeof ERASED;
export const INTACT = 0;
export const REDACTED = 1;
export const ERASED = 2;

/** `readEnvelope` lets only an erased envelope lack both. A producer's own field named `erased` means nothing. */
export function isErased({ data, dataRef }: Envelope): boolean {
  return data === undefined && dataRef === undefined;
}

/** Nothing if the envelope lists none, or a producer's own field of that name has another shape. */
export function personalOf({ personal }: Envelope): readonly string[] | undefined {
  return Array.isArray(personal) && personal.every((field) => typeof field === 'string') ? personal : undefined;
}

export function stageOf(envelope: Envelope): Stage {
  if (isErased(envelope)) return ERASED;
  return envelope.redacted === true && personalOf(envelope) ? REDACTED : INTACT;
}

export function withoutFields(data: unknown, fields: readonly string[]): unknown {
  return isRecord(data) ? Object.fromEntries(Object.entries(data).filter(([name]) => !fields.includes(name))) : data;
}

/**
 * The object is deleted last, so a run that is cut short must leave the next its address. A foreign one's key is not a
 * hash, and could be personal.
 */
function addressOf({ dataRef }: Envelope): string | undefined {
  return dataRef?.uri.endsWith(`/${dataRef.sha256}.json`) ? dataRef.uri : undefined;
}

/** What is left of an event after erasure: its identity and its place. It lists what stays, so unknown fields go. */
export function erasedFrom(envelope: Envelope): Envelope {
  const { format, source, eventId, eventType, schemaVersion, occurredAt, availableAt, workflowId, causationId } =
    envelope;
  const { type, id, version, previousVersion } = envelope.aggregate ?? { type: '', id: '' };
  return {
    ...{ format, source, eventId, eventType, schemaVersion, occurredAt, availableAt, workflowId, causationId },
    aggregate: envelope.aggregate && { type, id, version, previousVersion },
    erased: true,
    erasedPayload: addressOf(envelope),
  };
}

/** The event without its personal fields. `data` is its payload, for one that has that in S3. */
export function redactedFrom(envelope: Envelope, data = envelope.data): Envelope {
  const { dataRef: _dataRef, ...rest } = envelope;
  const erasedPayload = addressOf(envelope);
  return {
    ...rest,
    redacted: true,
    ...(erasedPayload && { erasedPayload }),
    data: withoutFields(data, personalOf(envelope) ?? []),
  };
}
