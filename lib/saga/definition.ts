import type { StandardSchemaV1 } from '@standard-schema/spec';
import { checkKeys, isRecord } from '../base/checks.js';
import { isOutboxError, OutboxError } from '../base/errors.js';
import { handlerKey, type KeyOf } from '../consumer/handler/handlers.js';
import type { EventDefinition, EventOf } from '../events/definition.js';
import { defineSubscription, type Subscription } from '../events/subscription.js';
import { isSchema } from './state.js';

const MAX_TIMEOUTS = 25;
const TIMEOUT_NAME = /^[A-Za-z0-9][\w.-]{0,63}$/;

/** A subscription with state. Its construct and its handler share it. `defineSaga` makes it. */
export interface SagaDefinition<
  State extends StandardSchemaV1 = StandardSchemaV1,
  Starter extends EventDefinition = EventDefinition,
  Other extends EventDefinition = EventDefinition,
  Timeout extends string = string,
> extends Subscription<Starter | Other> {
  /** The schema of the state. */
  readonly state: State;
  /** Those of its `events` that start a saga. */
  readonly startedBy: readonly Starter[];
  /** Says which saga an event belongs to, or null for none. */
  key(event: EventOf<Starter | Other>): string | null;
  /** What becomes of an event that finds no saga, by its type. One that is not listed waits. */
  readonly ifNotStarted: { readonly [type: string]: 'wait' | 'ignore' | undefined };
  /** The names of its timeouts. */
  readonly timeouts: readonly Timeout[];
}

function misdefined(problem: string): OutboxError {
  return new OutboxError('INVALID_CONFIG', `defineSaga: ${problem}`);
}

function checkTimeouts(timeouts: unknown): void {
  const names = Array.isArray(timeouts) && timeouts.length <= MAX_TIMEOUTS ? [...timeouts] : [undefined];
  if (
    names.every((name) => typeof name === 'string' && TIMEOUT_NAME.test(name)) &&
    new Set(names).size === names.length
  )
    return;
  throw misdefined(
    `timeouts must list up to ${MAX_TIMEOUTS} different names, each of 1 to 64 letters, digits, dots, dashes or ` +
      'underscores, and starting with no symbol.',
  );
}

function checkIfNotStarted(given: unknown, { events }: Subscription, startedBy: readonly EventDefinition[]): void {
  const types = events.filter((event) => !startedBy.includes(event)).map((event) => handlerKey(event, events));
  const isValid = ([type, choice]: [string, unknown]): boolean =>
    types.includes(type) && (choice === undefined || choice === 'wait' || choice === 'ignore');
  if (isRecord(given) && Object.entries(given).every(isValid)) return;
  throw misdefined(
    `ifNotStarted gives 'wait' or 'ignore' for types that start no saga, which are: ${types.join(', ') || 'none'}.`,
  );
}

/**
 * Defines a process over several events: its state, the events that start and continue it, and its timeouts. Give the
 * result to `createSaga`, and to the `Consumer` construct as its `subscription`.
 *
 * @example
 * ```ts
 * import { defineEvent, defineSaga } from 'dynamodb-outbox';
 * import { z } from 'zod';
 *
 * const contract = { source: 'shop.orders', schemaVersion: 1, schema: z.object({ orderId: z.string() }) };
 * const OrderPlaced = defineEvent({ ...contract, type: 'order.placed' });
 * const PaymentSettled = defineEvent({ ...contract, type: 'payment.settled' });
 *
 * export const checkout = defineSaga({
 *   name: 'checkout',
 *   state: z.object({ paid: z.boolean() }),
 *   startedBy: [OrderPlaced],
 *   events: [PaymentSettled],
 *   key: (event) => event.data.orderId,
 *   timeouts: ['payment'],
 * });
 * ```
 */
export function defineSaga<
  State extends StandardSchemaV1,
  Starter extends EventDefinition,
  Other extends EventDefinition = never,
  const Timeout extends string = never,
>(
  saga: Pick<Subscription, 'name' | 'storedAs' | 'where'> & {
    /** Any Standard Schema, or a result of `defineSagaState`. The state is validated each time that it is stored. */
    readonly state: State;
    /** The events that start a saga, if its key has none yet. */
    readonly startedBy: readonly Starter[];
    /** The events that continue one. By default, none. */
    readonly events?: readonly Other[];
    /**
     * Says which saga an event belongs to: text of up to 256 bytes, such as an order's id, that is never reused. Null
     * says that it belongs to none, and it is passed over.
     */
    readonly key: (event: NoInfer<EventOf<Starter | Other>>) => string | null;
    /**
     * What becomes of one of `events` that finds no saga, by its type. By default it waits for the start. `ignore` is
     * for a type that mostly has no saga, and drops it for good.
     */
    readonly ifNotStarted?: NoInfer<{ readonly [Type in KeyOf<Other, Starter | Other>]?: 'wait' | 'ignore' }>;
    /** The names of the timeouts that its handlers can set. By default, none. */
    readonly timeouts?: readonly Timeout[];
  },
): SagaDefinition<State, Starter, Other, Timeout> {
  const keys = ['name', 'state', 'startedBy', 'events', 'key', 'ifNotStarted', 'timeouts', 'storedAs', 'where'];
  checkKeys(saga, keys, 'defineSaga', 'INVALID_CONFIG');
  const { state, startedBy, events = [], key, ifNotStarted = {}, timeouts = [], ...rest } = saga;
  if (!isSchema(state)) throw misdefined('state must be a Standard Schema, such as one from zod or valibot.');
  if (!Array.isArray(startedBy) || startedBy.length === 0 || !Array.isArray(events)) {
    throw misdefined('startedBy must list one or more results of defineEvent, and events any others.');
  }
  if (typeof key !== 'function')
    throw misdefined('key must be a function from an event to text, such as its order id.');
  checkTimeouts(timeouts);
  try {
    const subscription = defineSubscription<Starter | Other>({
      ...rest,
      events: [...new Set([...startedBy, ...events])],
    });
    checkIfNotStarted(ifNotStarted, subscription, startedBy);
    return Object.freeze({
      ...subscription,
      ifNotStarted: Object.freeze({ ...ifNotStarted }),
      state,
      startedBy: Object.freeze([...startedBy]),
      key,
      timeouts: Object.freeze([...timeouts]),
    });
  } catch (error) {
    throw isOutboxError(error, 'INVALID_CONFIG') ? misdefined(error.message.replace(/^define\w+: /, '')) : error;
  }
}
