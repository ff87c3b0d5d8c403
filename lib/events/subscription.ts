import { checkKeys } from '../base/checks.js';
import { isOutboxError, OutboxError } from '../base/errors.js';
import { covers, externalTypeOf, isExternal } from './arrivals.js';
import { type EventDefinition, isEventDefinition } from './definition.js';
import { checkName } from './fields.js';
import { LIMITS } from './limits.js';
import { readWhere, type Where } from './metadata.js';

/** How a subscription orders one aggregate's events. Different aggregates never wait for each other. */
export type Ordering =
  | {
      /** The aggregate type whose versions give the order. */
      readonly aggregate: string;
      /** Applies every version in order, and holds one that comes early. */
      readonly mode: 'sequential';
      /** `'first'` waits for an aggregate's whole history. `'any'` starts at the lowest version seen in time. */
      readonly start: 'first' | 'any';
      /** How long `'any'` waits for a lower version: 1 to 900, and by default 180. */
      readonly startWaitSeconds?: number;
    }
  | {
      /** The aggregate type whose versions give the order. */
      readonly aggregate: string;
      /** Applies a version at once, and drops any lower one that comes later. */
      readonly mode: 'latest';
      /** Declares that every type holds the aggregate's whole state. Required with several types. */
      readonly snapshots?: boolean;
    };

/** What one consumer receives. Its construct and its handler share it, so they cannot disagree. */
export interface Subscription<Definition extends EventDefinition = EventDefinition> {
  /** What commands call it. Without `storedAs` it is part of every inbox key, so a new name has applied nothing. */
  readonly name: string;
  /** The first name of a renamed subscription, under which its markers, cursors and effect keys stay. By default `name`. */
  readonly storedAs?: string;
  /** The definitions to receive. Older versions come through each one's `previous`. */
  readonly events: readonly Definition[];
  /** Without it, events are applied in any order. */
  readonly ordering?: Ordering;
  /** Takes only events whose metadata has one of these values under each key. Without it, all of its types. */
  readonly where?: Where;
}

/** The longest delay that SQS gives a message. */
const MAX_START_WAIT_SECONDS = 900;

function misdefined(problem: string): OutboxError {
  return new OutboxError('INVALID_CONFIG', `defineSubscription: ${problem}`);
}

/**
 * Names a consumer and the events that it receives. Give the result to `createConsumer` and to the `Consumer` construct.
 *
 * @example
 * ```ts
 * import { defineEvent, defineSubscription } from 'dynamodb-outbox';
 * import { z } from 'zod';
 *
 * const OrderPlaced = defineEvent({
 *   source: 'shop.orders',
 *   type: 'order.placed',
 *   schemaVersion: 1,
 *   schema: z.object({ orderId: z.string() }),
 * });
 *
 * export const billing = defineSubscription({
 *   name: 'billing',
 *   events: [OrderPlaced],
 *   ordering: { aggregate: 'order', mode: 'sequential', start: 'first' },
 * });
 * ```
 */
export function defineSubscription<Definition extends EventDefinition>(
  subscription: Subscription<Definition>,
): Subscription<Definition> {
  checkKeys(subscription, ['name', 'storedAs', 'events', 'ordering', 'where'], 'defineSubscription', 'INVALID_CONFIG');
  const { name, storedAs, events, ordering } = subscription;
  checkSubscriptionName('name', name);
  if (storedAs !== undefined) checkSubscriptionName('storedAs', storedAs);
  if (!Array.isArray(events) || events.length === 0 || !events.every(isEventDefinition)) {
    throw misdefined(`events of ${name} must list one or more results of defineEvent or defineExternalEvent.`);
  }
  const contracts = events.map((event) => `${event.type}@${event.schemaVersion} from ${event.source}`);
  const repeated = contracts.find((contract, index) => contracts.indexOf(contract) !== index);
  if (repeated) throw misdefined(`${name} lists ${repeated} twice. Remove one.`);
  checkDistinguishable(subscription);
  if (ordering !== undefined) checkOrdering(ordering, subscription);
  return Object.freeze({
    name,
    events: Object.freeze([...subscription.events]),
    ordering,
    ...(storedAs !== undefined && { storedAs }),
    ...(subscription.where !== undefined && { where: whereOf(subscription) }),
  });
}

function checkSubscriptionName(option: string, name: unknown): void {
  if (typeof name === 'string' && /^[A-Za-z0-9][\w.-]{0,63}$/.test(name)) return;
  throw misdefined(`${option} must be 1 to 64 letters, digits, dots, dashes or underscores, and start with no symbol.`);
}

/** Source and type alone decide whether a message is wrapped, and by which definition. */
function checkDistinguishable({ name, events }: Subscription): void {
  for (const external of events.filter(isExternal)) {
    const other = events.find((each) => each !== external && covers(externalTypeOf(external), each.source, each.type));
    if (!other) continue;
    throw misdefined(
      `${name} has two definitions for ${other.type} from ${other.source}, and one is external. Remove one.`,
    );
  }
}

function whereOf({ name, events, ordering, where }: Subscription): Where {
  if (ordering?.mode === 'sequential') {
    throw misdefined(
      `${name} is sequential, so it would wait for ever on a version that where left out. Remove where, and test ` +
        'event.metadata in the handler.',
    );
  }
  const bare = events.filter(isExternal).find(({ external }) => !external.hasMetadata);
  if (bare) throw misdefined(`where of ${name} would leave out every ${bare.type}. Give its definition metadata.`);
  try {
    return readWhere(where, 'where');
  } catch (error) {
    throw isOutboxError(error) ? misdefined(error.message) : error;
  }
}

function checkOrdering(ordering: Ordering, { name, events }: Subscription): void {
  const modeKeys = ordering?.mode === 'latest' ? ['snapshots'] : ['start', 'startWaitSeconds'];
  checkKeys(ordering, ['aggregate', 'mode', ...modeKeys], 'ordering', 'INVALID_CONFIG');
  checkName(ordering.aggregate, 'ordering.aggregate', LIMITS.aggregateTypeBytes);
  const own = events.filter((event) => !isExternal(event));
  if (own.length === 0) throw misdefined(`${name} has only external events, which have no versions. Remove ordering.`);
  if (ordering.mode === 'latest') {
    if (typeof (ordering.snapshots ?? true) !== 'boolean')
      throw misdefined(`ordering.snapshots of ${name} must be true or false.`);
    if (new Set(own.map((event) => event.type)).size > 1 && ordering.snapshots !== true) {
      throw misdefined(
        `${name} would drop an event of one type when a later one of another came first. If each type holds the ` +
          "aggregate's whole state, set ordering.snapshots to true; otherwise use mode 'sequential'.",
      );
    }
    return;
  }
  if (ordering.mode !== 'sequential') throw misdefined(`ordering.mode of ${name} must be 'sequential' or 'latest'.`);
  if (ordering.start !== 'first' && ordering.start !== 'any') {
    throw misdefined(
      `ordering.start of ${name} must be 'first', to wait for each aggregate's whole history, or 'any', for a ` +
        'consumer that is added later.',
    );
  }
  const wait = ordering.startWaitSeconds;
  if (wait !== undefined && !(Number.isInteger(wait) && wait >= 1 && wait <= MAX_START_WAIT_SECONDS)) {
    throw misdefined(`ordering.startWaitSeconds of ${name} must be from 1 to ${MAX_START_WAIT_SECONDS}.`);
  }
}

/** The name in inbox keys, effect keys, settings, metrics and logs. */
export function storedNameOf({ name, storedAs = name }: Pick<Subscription, 'name' | 'storedAs'>): string {
  return storedAs;
}

export function isSubscription(value: unknown): value is Subscription {
  const { name, events } = (value ?? {}) as Partial<Subscription>;
  return typeof name === 'string' && Array.isArray(events) && events.every(isEventDefinition);
}

/** Whether it is a result of `defineSaga`. */
export function isSaga(value: unknown): boolean {
  return isSubscription(value) && 'startedBy' in value;
}
