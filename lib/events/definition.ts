import type { StandardSchemaV1 } from '@standard-schema/spec';
import { v7 as uuidv7 } from 'uuid';
import { checkKeys } from '../base/checks.js';
import type { Envelope, EventContext } from './envelope.js';
import { checkContract, checkName, checkSchema, invalid } from './fields.js';
import { LIMITS } from './limits.js';
import { snapshot } from './snapshot.js';

/** The entity that an event is about. With a `version`, consumers can apply its events in order. */
export interface AggregateOptions {
  /** The kind of entity, such as `order`. */
  readonly type: string;
  /** Which one. */
  readonly id: string;
  /** A number must follow the aggregate's last version. `'next'` takes whichever does. Absent means no order. */
  readonly version?: number | 'next';
  /** Lets a number skip versions. Without it, a gap is a `VERSION_CONFLICT`. */
  readonly allowGap?: boolean;
}

/** What `create` takes beside the payload. */
export interface EventOptions extends EventContext {
  /** Never reuse one. By default a new UUIDv7. */
  readonly eventId?: string;
  /** The entity that the event is about. Without it, the event has no order. */
  readonly aggregate?: AggregateOptions;
  /** Publishes the event at this time, and lets it be cancelled until then. By default it is published at once. */
  readonly availableAt?: Date | string;
}

/** An event that is not committed yet. It holds a copy of its data, which the commit validates. */
export interface NewEvent<Data = unknown> {
  /** Known before the commit, so a write can store it, for instance to cancel the event later. */
  readonly eventId: string;
  /** The definition's source. */
  readonly source: string;
  /** The definition's type. */
  readonly eventType: string;
  /** The definition's version. */
  readonly schemaVersion: number;
  /** The payload, before the schema has seen it. */
  readonly data: Data;
  /** As given to `create`. */
  readonly options: EventOptions;
  /** What made it. */
  readonly definition: EventDefinition;
}

/** One version of one type of event, shared by its producer and its consumers. `defineEvent` makes it. */
export interface EventDefinition<
  Type extends string = string,
  Version extends number = number,
  Schema extends StandardSchemaV1 = StandardSchemaV1,
> {
  /** The service that publishes it. */
  readonly source: string;
  /** What happened. */
  readonly type: Type;
  /** The version of `schema`. */
  readonly schemaVersion: Version;
  /** Validates the payload at the commit, and again at each consumer. */
  readonly schema: Schema;
  /** The fields that an erasure removes. Without them, it removes the whole payload. */
  readonly personal?: readonly string[];
  /** The version before this one, if there is one. */
  readonly previous?: { readonly event: EventDefinition; upcast(old: never): unknown };
  /** Makes an event for `commit` or `tx.emit`. It copies `data`, and sends nothing. */
  create(data: StandardSchemaV1.InferInput<Schema>, options?: EventOptions): NewEvent;
}

/** The payload of a definition, as a handler gets it. */
export type DataOf<Definition extends EventDefinition> = StandardSchemaV1.InferOutput<Definition['schema']>;

/** The fields that a payload, or each of its alternatives that has them, can do without. */
type OptionalField<Data> = Exclude<FieldOf<Data>, RequiredField<Data>> & string;
type FieldOf<Data> = Data extends object ? keyof Data : never;
type RequiredField<Data> = Data extends object
  ? keyof { [Name in keyof Data as Record<never, never> extends Pick<Data, Name> ? never : Name]: 0 }
  : never;

const MAX_PERSONAL = 100;

function readPersonal(personal: unknown, path: string): readonly string[] {
  if (!Array.isArray(personal) || personal.length > MAX_PERSONAL) {
    throw invalid(path, `must be an array of up to ${MAX_PERSONAL} names of top-level fields, such as ['email'].`);
  }
  for (const [index, name] of personal.entries()) checkName(name, `${path}[${index}]`, LIMITS.idBytes);
  return Object.freeze([...new Set<string>(personal)]);
}

/** The event that a handler gets: its payload fetched, validated and upcast. */
export type EventOf<Definition extends EventDefinition> = Definition extends EventDefinition
  ? Omit<Envelope, 'eventType' | 'schemaVersion' | 'data' | 'dataRef' | 'erased' | 'erasedPayload'> & {
      readonly eventType: Definition['type'];
      readonly schemaVersion: Definition['schemaVersion'];
      readonly data: DataOf<Definition>;
    }
  : never;

/**
 * Defines one version of an event: its name and the schema of its payload.
 *
 * @example
 * ```ts
 * import { defineEvent } from 'dynamodb-outbox';
 * import { z } from 'zod';
 *
 * const OrderPlaced = defineEvent({
 *   source: 'shop.orders',
 *   type: 'order.placed',
 *   schemaVersion: 1,
 *   schema: z.object({ orderId: z.string() }),
 * });
 *
 * export const event = OrderPlaced.create({ orderId: '1' }, { aggregate: { type: 'order', id: '1', version: 1 } });
 * ```
 */
export function defineEvent<
  const Type extends string,
  const Version extends number,
  Schema extends StandardSchemaV1,
  Previous extends EventDefinition = never,
>(contract: {
  /** The service that publishes it, such as `shop.orders`. It becomes EventBridge's `source`. */
  readonly source: string;
  /** What happened, such as `order.placed`. It becomes EventBridge's `detail-type`. */
  readonly type: Type;
  /** A whole number from 1. Raise it for a change that would break a consumer. */
  readonly schemaVersion: Version;
  /** Any Standard Schema. What it outputs is what is published. */
  readonly schema: Schema;
  /**
   * The top-level fields that are about a person, each optional in the schema. `outbox erase` removes only them, and
   * the event still reaches handlers. By default it removes the whole payload, and the event reaches none.
   */
  readonly personal?: readonly NoInfer<OptionalField<StandardSchemaV1.InferInput<Schema>>>[];
  /** The version before this one, and how its payload becomes this one's. Without it, only this version is read. */
  readonly previous?: {
    readonly event: Previous;
    readonly upcast: (old: DataOf<Previous>) => NoInfer<StandardSchemaV1.InferInput<Schema>>;
  };
}): EventDefinition<Type, Version, Schema> {
  const path = 'defineEvent';
  checkKeys(contract, ['source', 'type', 'schemaVersion', 'schema', 'personal', 'previous'], path, 'INVALID_EVENT');
  const { source, type, schemaVersion, schema, previous } = contract;
  checkContract(source, type, schemaVersion, path);
  if (/^aws\./i.test(source)) {
    const fix = "Rename it, or use defineExternalEvent for an AWS service's event.";
    throw invalid(`${path}.source`, `starts with "aws.", which AWS reserves. ${fix}`);
  }
  checkSchema(schema, `${path}.schema`);
  const personal = contract.personal === undefined ? undefined : readPersonal(contract.personal, `${path}.personal`);
  if (previous !== undefined) {
    const older = previous?.event;
    if (!isEventDefinition(older) || 'external' in older || typeof previous.upcast !== 'function') {
      throw invalid(`${path}.previous`, 'must have an event from defineEvent and an upcast function.');
    }
    if (older.source !== source || older.type !== type || older.schemaVersion >= schemaVersion) {
      throw invalid(`${path}.previous`, `must be a lower version of ${type} from ${source}.`);
    }
  }
  const definition: EventDefinition<Type, Version, Schema> = Object.freeze({
    source,
    type,
    schemaVersion,
    schema,
    ...(personal && { personal }),
    previous,
    create: (data: unknown, options: EventOptions = {}): NewEvent => {
      const eventId = options?.eventId ?? uuidv7();
      return { eventId, source, eventType: type, schemaVersion, ...snapshot({ data, options }), definition };
    },
  });
  return definition;
}

/** By shape, since a definition may come from the package's other module format. */
export function isEventDefinition(value: unknown): value is EventDefinition {
  const { create, schema, schemaVersion } = (value ?? {}) as Partial<EventDefinition>;
  if (schema?.['~standard'] === undefined || typeof schemaVersion !== 'number') return false;
  return typeof create === 'function' || 'external' in (value as object);
}

/** A definition and those that it upcasts from, oldest first. */
export function lineage(definition: EventDefinition): EventDefinition[] {
  return definition.previous ? [...lineage(definition.previous.event), definition] : [definition];
}
