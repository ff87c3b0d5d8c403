import type { Context } from 'aws-lambda';
import { isRecord } from '../../base/checks.js';
import { OutboxError } from '../../base/errors.js';
import { type EventDefinition, type EventOf, lineage } from '../../events/definition.js';
import type { ArtifactRef, Envelope } from '../../events/envelope.js';
import { isSubscription, type Subscription } from '../../events/subscription.js';
import type { WriterTransaction } from '../../writer/staging.js';
import type { AsJson, ChangedByJson } from '../effects/result.js';

/** What a provider says became of an attempt. */
export type Reconciliation<Result> =
  /** It happened. `result` is what `run` would have returned. */
  | { readonly status: 'done'; readonly result: Result }
  /** It has not happened, and now cannot. */
  | { readonly status: 'absent' }
  /** The provider cannot tell yet. */
  | { readonly status: 'unknown' };

/**
 * A call to the world outside DynamoDB, and how to recover when its answer is lost. With neither `reconcile` nor
 * `repeatWithinSeconds` it is made at most once, and a lost answer needs a person.
 */
export interface Effect<Result> {
  /** Calls the provider, with `key` as its idempotency key. The result is stored, and comes back, as JSON. */
  run(key: string): Result | Promise<Result>;
  /** Asks the provider what became of an attempt whose outcome is unknown. Without it, nothing is asked. */
  reconcile?(key: string): Reconciliation<NoInfer<Result>> | Promise<Reconciliation<NoInfer<Result>>>;
  /**
   * For how long after the first attempt the provider is sure to remember the key, which makes a repeat safe. Without
   * it, an attempt whose outcome is unknown is never repeated.
   */
  readonly repeatWithinSeconds?: number;
  /**
   * Whether an error from `run` proves that nothing happened, as a declined card does. Such an error is thrown to the
   * handler. Without it, every error leaves the outcome unknown.
   */
  isDefiniteFailure?(error: unknown): boolean;
  /**
   * The name that it had before a rename, from which its key is still made. Give its own name to say that it is new,
   * and may start though the handler no longer asks for an effect that the event has run.
   */
  readonly storedAs?: string;
}

/** How a job stands. For one that has failed, give a result that says so. */
export type JobStatus<Result> = { readonly status: 'done'; readonly result: Result } | { readonly status: 'running' };

/** Work that a provider does while the event waits. The options that it shares with an effect are those of `start`. */
export interface Job<Id, Result> extends Omit<Effect<Id>, 'run'> {
  /** Starts it, as an effect's `run` would, and returns what `poll` needs. That is stored, and comes back, as JSON. */
  start(key: string): Id | Promise<Id>;
  /** Asks how it stands, and must change nothing. A throw fails the delivery, which is retried. */
  poll(id: NoInfer<AsJson<Id>>): JobStatus<Result> | Promise<JobStatus<Result>>;
  /** The time between two polls. By default 30. */
  readonly everySeconds?: number;
  /** How long after its start it is given up, at most 14 days. The handler then gets an error with the code `JOB_TIMEOUT`. */
  readonly timeoutSeconds: number;
}

/** A handler's `tx`. What it stages commits with the event's marker, once the handler has returned. */
export interface HandlerTransaction extends WriterTransaction {
  /**
   * Does something outside DynamoDB once, and returns its result to every delivery. Await it. The result comes back
   * through JSON, so a `Date` in it is a string, and a `Map` or a `Set` is empty.
   */
  effect<Result>(name: NoInfer<string & ChangedByJson<Result>>, effect: Effect<Result>): Promise<AsJson<Result>>;
  /** Does something outside DynamoDB once, and returns its result, through JSON, to every delivery. Await it. */
  effect<Result>(name: string, effect: Effect<Result>): Promise<Result>;
  /**
   * Starts a job once, and returns its result, through JSON, to every delivery. While it runs, this rejects and the
   * event waits in the inbox. The handler runs again from its top for each poll.
   */
  job<Id, Result>(name: string, job: Job<Id, Result>): Promise<AsJson<Result>>;
  /** Reads an object from S3, and fails permanently unless it has the reference's hash. */
  readArtifact(ref: ArtifactRef): Promise<Buffer>;
  /** How often the event has been delivered, from 1. It counts on across waits in the inbox. */
  readonly attempt: number;
  /**
   * True for an event from before the subscription asked for it, and in a correction. `effect`, `job`, `emit` and `cancel`
   * then fail the event for good, unless the command allowed them.
   */
  readonly backfill: boolean;
  /** Aborts shortly before the Lambda's deadline. Pass it to your own requests. */
  readonly signal: AbortSignal;
  /** Lambda's context, which the events of a batch share. */
  readonly lambdaContext: Context;
}

/**
 * Handles one event. It may run more than once, and what it stages on `tx` commits once. A throw fails the event,
 * which is retried unless the error is a `PermanentError`.
 */
export type Handler<Definition extends EventDefinition> = (
  event: EventOf<Definition>,
  tx: HandlerTransaction,
) => unknown;

export type KeyOf<One extends EventDefinition, All extends EventDefinition> = One extends EventDefinition
  ? [Exclude<Extract<All, { type: One['type'] }>['schemaVersion'], One['schemaVersion']>] extends [never]
    ? One['type']
    : `${One['type']}@${One['schemaVersion']}`
  : never;

export type WithKey<One extends EventDefinition, All extends EventDefinition, Key> = One extends EventDefinition
  ? KeyOf<One, All> extends Key
    ? One
    : never
  : never;

/** One handler for each type. Where a subscription lists several versions of a type, one for each `type@version`. */
export type Handlers<All extends EventDefinition> = {
  readonly [Key in KeyOf<All, All>]: Handler<WithKey<All, All, Key>>;
};

export interface Route {
  /** From the event's own version up to the one that the handler takes. */
  readonly versions: readonly EventDefinition[];
  readonly handler: Handler<EventDefinition>;
}

/** Finds an event's handler, or throws `UNKNOWN_TYPE` or `UNKNOWN_VERSION`. */
export type Router = (envelope: Envelope) => Route;

export function handlerKey({ type, schemaVersion }: EventDefinition, all: readonly EventDefinition[]): string {
  const versioned = all.some((other) => other.type === type && other.schemaVersion !== schemaVersion);
  return versioned ? `${type}@${schemaVersion}` : type;
}

function checkHandlers(
  subscription: Subscription,
  handlers: unknown,
): asserts handlers is Record<string, Route['handler']> {
  if (!isSubscription(subscription) || !isRecord(handlers)) {
    const message = 'createConsumer takes the result of defineSubscription, and then an object of handlers.';
    throw new OutboxError('INVALID_CONFIG', message);
  }
  const keys = [...new Set(subscription.events.map((event) => handlerKey(event, subscription.events)))];
  const missing = keys.filter((key) => !Object.hasOwn(handlers, key) || typeof handlers[key] !== 'function');
  const extra = Object.keys(handlers).filter((key) => !keys.includes(key));
  if (missing.length + extra.length === 0) return;
  const problem = missing.length > 0 ? `has no handler for ${missing.join(', ')}` : `does not list ${extra.join(', ')}`;
  throw new OutboxError(
    'INVALID_CONFIG',
    `Subscription ${subscription.name} ${problem}. Give a function for each of ${keys.join(', ')}.`,
  );
}

/** Checks that there is exactly one handler for each event type, and returns the function that finds it. */
export function createRouter(subscription: Subscription, handlers: unknown): Router {
  checkHandlers(subscription, handlers);
  // Lowest first, so that a version with a handler of its own is never upcast past it.
  const routes = subscription.events
    .toSorted((a, b) => a.schemaVersion - b.schemaVersion)
    .flatMap((definition) => {
      const handler = handlers[handlerKey(definition, subscription.events)] as Route['handler'];
      return lineage(definition).map((from, index, all) => ({ from, versions: all.slice(index), handler }));
    });

  return ({ source, eventType, schemaVersion }) => {
    const ofType = routes.filter(({ from }) => from.type === eventType && from.source === source);
    const route = ofType.find(({ from }) => from.schemaVersion === schemaVersion);
    if (route) return route;
    const fix = 'Deploy a consumer that can, and redrive the event.';
    if (ofType.length === 0) {
      throw new OutboxError(
        'UNKNOWN_TYPE',
        `This code cannot handle the unknown type ${eventType} from ${source}. ${fix}`,
      );
    }
    const known = [...new Set(ofType.map(({ from }) => from.schemaVersion))].join(', ');
    const message = `This code cannot read schema version ${schemaVersion} of ${eventType}, only ${known}. ${fix}`;
    throw new OutboxError('UNKNOWN_VERSION', message);
  };
}
