import { isExternal } from '../events/arrivals.js';
import type { EventDefinition } from '../events/definition.js';
import { FORMAT } from '../events/envelope.js';

const text = (description: string): object => ({ type: 'string', description });
const exactly = (value: string | number): object => ({
  type: typeof value === 'string' ? 'string' : 'integer',
  const: value,
});

/** The envelope's fields that another team reads. It may have more. */
function envelopeSchema({ source, type, schemaVersion }: EventDefinition, data: object): object {
  return {
    type: 'object',
    required: ['format', 'source', 'eventType', 'schemaVersion', 'eventId', 'occurredAt'],
    properties: {
      data,
      format: exactly(FORMAT),
      source: exactly(source),
      eventType: exactly(type),
      schemaVersion: exactly(schemaVersion),
      eventId: text('Unique within the source, and the same in every delivery.'),
      occurredAt: { ...text('When it was committed.'), format: 'date-time' },
      aggregate: {
        type: 'object',
        description: "The entity that it is about, and its place in that entity's history.",
        required: ['type', 'id'],
        properties: { type: { type: 'string' }, id: { type: 'string' }, version: { type: 'integer' } },
      },
      metadata: {
        type: 'object',
        description: 'What subscriptions filter on.',
        additionalProperties: { type: 'string' },
      },
      correlationId: text('The request that began it all.'),
      causationId: text('The event whose handler emitted this one.'),
      dataRef: { type: 'object', description: 'Where a large payload is in S3. Such an event has no data.' },
    },
  };
}

/** The headers are the fields that EventBridge routes by, and the payload is its `detail`. */
export function messageOf(definition: EventDefinition, data: object): object {
  const { source, type, schemaVersion } = definition;
  const headersWith = (sourceSchema: object): object => ({
    type: 'object',
    required: ['source', 'detail-type'],
    properties: { source: sourceSchema, 'detail-type': exactly(type) },
  });
  if (isExternal(definition)) {
    const prefixed = { type: 'string', pattern: `^${source.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&')}` };
    const headers = headersWith(definition.external.byPrefix ? prefixed : exactly(source));
    return { name: type, title: type, headers, payload: data, 'x-external': true };
  }
  return {
    name: type,
    title: `${type}, version ${schemaVersion}`,
    headers: headersWith(exactly(source)),
    payload: envelopeSchema(definition, data),
    correlationId: { location: '$message.payload#/correlationId' },
  };
}
