import type { StandardSchemaV1 } from '@standard-schema/spec';
import { isRecord } from '../base/checks.js';
import type { EventDefinition } from './definition.js';
import { type Envelope, FORMAT, readEnvelope } from './envelope.js';

/** An event as EventBridge delivers it. */
export interface BusEvent<Detail = unknown> {
  /** EventBridge's own, which is new each time that a producer sends the event. */
  readonly id: string;
  /** Who sent it. */
  readonly source: string;
  /** What happened. */
  readonly 'detail-type': string;
  /** In ISO 8601, to the second. Unless the producer sets it, it is new with each retry. */
  readonly time: string;
  /** The account that it was sent in. */
  readonly account: string;
  /** And the Region. */
  readonly region: string;
  /** The ARNs that it is about. */
  readonly resources: readonly string[];
  /** The payload. */
  readonly detail: Detail;
}

/** An event that another system puts on a bus. `defineExternalEvent` makes it. */
export interface ExternalEventDefinition<
  Type extends string = string,
  Schema extends StandardSchemaV1 = StandardSchemaV1,
> extends EventDefinition<Type, 1, Schema> {
  /** There is none, since only its own producer makes such an event. */
  readonly create: never;
  /** How a consumer recognises the event, and gives it an envelope. */
  readonly external: {
    /** `source` is the start of the event's source, and not the whole. */
    readonly byPrefix: boolean;
    /** The definition has a `metadata` function. */
    readonly hasMetadata: boolean;
    /** Throws `INVALID_EVENT` if the event has no identity. */
    wrap(event: BusEvent): Envelope;
  };
}

/** A kind of external event, as a rule and the operator know it. */
export interface ExternalType {
  readonly source: string;
  readonly type: string;
  readonly byPrefix?: boolean;
  /** A pattern that the rule holds `detail` to. */
  readonly detail?: object;
}

/** A message that this package sent on has no `id`. Wrapping that again would give its event a second identity. */
export function isFromBus(message: unknown): message is BusEvent {
  return isRecord(message) && typeof message.id === 'string' && typeof message.source === 'string';
}

export function isExternal(definition: EventDefinition): definition is ExternalEventDefinition {
  return typeof (definition as ExternalEventDefinition).external?.wrap === 'function';
}

export function externalTypeOf({ source, type, external }: ExternalEventDefinition): ExternalType {
  return { source, type, ...(external.byPrefix && { byPrefix: true }) };
}

export function covers({ source, type, byPrefix }: ExternalType, eventSource: string, eventType: string): boolean {
  return type === eventType && (byPrefix ? eventSource.startsWith(source) : eventSource === source);
}

/** The external definition that takes events of this source and type, if there is one. */
export function externalFor(
  definitions: readonly EventDefinition[],
  source: string,
  type: string,
): ExternalEventDefinition | undefined {
  return definitions.filter(isExternal).find((definition) => covers(externalTypeOf(definition), source, type));
}

/** The envelope of an external event whose identity is known. */
export function envelopeAround(event: BusEvent, identity: Pick<Envelope, 'source' | 'eventId'>): Envelope {
  const { id, source, account, region, resources } = event;
  return readEnvelope({
    format: FORMAT,
    source: identity.source,
    eventId: identity.eventId,
    eventType: event['detail-type'],
    schemaVersion: 1,
    occurredAt: event.time,
    external: { id, source, account, region, resources },
    data: event.detail,
  });
}
