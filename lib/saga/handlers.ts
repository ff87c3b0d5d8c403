import type { StandardSchemaV1 } from '@standard-schema/spec';
import { checkKeys, isRecord } from '../base/checks.js';
import { OutboxError } from '../base/errors.js';
import { type HandlerTransaction, handlerKey, type KeyOf, type WithKey } from '../consumer/handler/handlers.js';
import type { EventDefinition, EventOf } from '../events/definition.js';
import { isSaga } from '../events/subscription.js';
import type { SagaDefinition } from './definition.js';
import type { Maker } from './state.js';

/** A saga that is over, as `afterComplete` gets it. What it stages commits with its state and the event's marker. */
export interface CompletedSaga<State> extends Omit<HandlerTransaction, 'effect' | 'job'> {
  /** Which saga this is. */
  readonly key: string;
  /** Change it in place, or assign another. It is validated and stored once the handler has returned. */
  state: State;
}

/** When a timeout is due: after so many seconds, or at a time with a zone. */
export type TimeoutDue = { readonly seconds: number } | { readonly at: Date | string };

/** An open saga, as its handlers get it. It has no `effect`: emit an event, and let a plain consumer act on it. */
export interface Saga<State, Timeout extends string = string> extends CompletedSaga<State> {
  /** Has `onTimeout[name]` run once it is due. It replaces a timeout of that name that is already set. */
  setTimeout(name: Timeout, due: TimeoutDue): void;
  /** Makes sure that the timeout does not run, even if it is already on its way. Does nothing if none is set. */
  clearTimeout(name: Timeout): void;
  /** Ends the saga, and clears its timeouts. Later events go to `afterComplete`, and never start it again. */
  complete(): void;
}

type ByType<All extends EventDefinition, Given> = {
  readonly [Key in KeyOf<All, All>]: (event: EventOf<WithKey<All, All, Key>>, saga: Given) => unknown;
};

type OnTimeout<State, Timeout extends string> = {
  /** A function for each of the definition's `timeouts`. */
  readonly onTimeout: { readonly [Name in Timeout]: (saga: Saga<State, Timeout>) => unknown };
};

/** A saga's code. A handler may run more than once, each time on the latest state, and one run commits. */
export type SagaHandlers<
  State extends StandardSchemaV1,
  Starter extends EventDefinition,
  Other extends EventDefinition,
  Timeout extends string,
> = {
  /** The state of a new saga, before the handler of the event that started it runs. */
  readonly initial: Maker<EventOf<Starter>, StandardSchemaV1.InferInput<State>>;
  /** A function for each type of `startedBy` and `events`. */
  readonly on: ByType<Starter | Other, Saga<StandardSchemaV1.InferOutput<State>, Timeout>>;
  /** For events that come once the saga is over. By default, and for a type left out, they are dropped and counted. */
  readonly afterComplete?: Partial<ByType<Starter | Other, CompletedSaga<StandardSchemaV1.InferOutput<State>>>>;
} & ([Timeout] extends [never]
  ? Partial<OnTimeout<never, never>>
  : OnTimeout<StandardSchemaV1.InferOutput<State>, Timeout>);

type Table<Parameters extends unknown[]> = ReadonlyMap<string, (...given: Parameters) => unknown>;

/** The same at run time, in maps, so that no name can reach a prototype's member. */
export interface HandlerTables {
  initial(event: EventOf<EventDefinition>): unknown;
  readonly on: Table<[EventOf<EventDefinition>, Saga<unknown>]>;
  readonly afterComplete: Table<[EventOf<EventDefinition>, Saga<unknown>]>;
  readonly onTimeout: Table<[Saga<unknown>]>;
}

function misdefined(problem: string): OutboxError {
  return new OutboxError('INVALID_CONFIG', `createSaga: ${problem}`);
}

function tableOf(path: string, given: unknown, keys: readonly string[], required = keys): Table<unknown[]> {
  if (!isRecord(given)) throw misdefined(`${path} must be an object of functions.`);
  const table = new Map(Object.entries(given).filter(([, handler]) => handler !== undefined));
  const missing = [...new Set([...required, ...table.keys()])].filter((key) => typeof table.get(key) !== 'function');
  if (missing.length > 0) throw misdefined(`${path} needs a function for ${missing.join(', ')}.`);
  const stray = [...table.keys()].filter((key) => !keys.includes(key));
  if (stray.length > 0) {
    throw misdefined(`${path} has ${stray.join(', ')}, and the definition lists ${keys.join(', ') || 'none'}.`);
  }
  return table as Table<unknown[]>;
}

/** Checks that there is a handler for each event and timeout, and no other. */
export function readHandlers(definition: SagaDefinition, handlers: unknown): HandlerTables {
  if (!isSaga(definition)) throw misdefined('it takes the result of defineSaga, and then an object of handlers.');
  checkKeys(handlers, ['initial', 'on', 'onTimeout', 'afterComplete'], 'createSaga', 'INVALID_CONFIG');
  const { initial, on = {}, onTimeout = {}, afterComplete = {} } = handlers as Record<string, unknown>;
  if (typeof initial !== 'function') throw misdefined("initial must be a function that returns a new saga's state.");
  const types = [...new Set(definition.events.map((event) => handlerKey(event, definition.events)))];
  return {
    initial: initial as HandlerTables['initial'],
    on: tableOf('on', on, types),
    onTimeout: tableOf('onTimeout', onTimeout, definition.timeouts),
    afterComplete: tableOf('afterComplete', afterComplete, types, []),
  };
}
