import type { Envelope } from './envelope.js';

/** `readEnvelope` lets only an erased envelope lack both. A producer's own field named `erased` means nothing. */
export function isErased({ data, dataRef }: Envelope): boolean {
  return data === undefined && dataRef === undefined;
}

/** What is left of an event after erasure: its identity and its place. It lists what stays, so unknown fields go. */
export function erasedFrom(envelope: Envelope): Envelope {
  const { format, source, eventId, eventType, schemaVersion, occurredAt, availableAt, workflowId, causationId } =
    envelope;
  const { dataRef } = envelope;
  const { type, id, version, previousVersion } = envelope.aggregate ?? { type: '', id: '' };
  return {
    ...{ format, source, eventId, eventType, schemaVersion, occurredAt, availableAt, workflowId, causationId },
    aggregate: envelope.aggregate && { type, id, version, previousVersion },
    erased: true,
    // The object is deleted last, so a run that is cut short must leave the next its address. A foreign one's key is
    // not a hash, and could be personal.
    erasedPayload: dataRef?.uri.endsWith(`/${dataRef.sha256}.json`) ? dataRef.uri : undefined,
  };
}
