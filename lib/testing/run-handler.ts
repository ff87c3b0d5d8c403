import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { MessageChannel } from 'node:worker_threads';
import type { Context } from 'aws-lambda';
import { checkKeys, isRecord } from '../base/checks.js';
import { OutboxError } from '../base/errors.js';
import { createLogger } from '../base/logger.js';
import { isoTime } from '../base/time.js';
import { parseArrival } from '../consumer/batch/arrivals.js';
import { CONSUMER_CODE, type ConsumerHandler } from '../consumer/consumer.js';
import { isWanted } from '../consumer/delivery/unwanted.js';
import { effectKey } from '../consumer/effects/key.js';
import { callHandler, checkHops, inheritedFrom, type Surroundings } from '../consumer/handler/call.js';
import type { Route } from '../consumer/handler/handlers.js';
import { LateWork, logLostWork } from '../consumer/handler/late-work.js';
import type { ConsumerCode } from '../consumer/process.js';
import type { BusEvent } from '../events/arrivals.js';
import { isEventDefinition, type NewEvent } from '../events/definition.js';
import { type Aggregate, type Envelope, parseEnvelope, readEnvelope } from '../events/envelope.js';
import { isErased } from '../events/erased.js';
import { type Subscription, storedNameOf } from '../events/subscription.js';
import type { Increment } from '../store/writes/increments.js';
import type { Write } from '../store/writes/writes.js';
import { checkHash } from '../transport/objects.js';
import { seal } from '../writer/drafts.js';
import { type Plan, planChanges } from '../writer/plan.js';
import { numberChain } from '../writer/versions.js';
import { StubbedEffects } from './stubbed-effects.js';

/** What stands in for the world outside the handler. */
export interface RunHandlerOptions {
  /**
   * Results by effect name. The `run` of an effect with no stub is really called, and if a stub then goes unused,
   * `runHandler` warns of it. If the two names are nearly the same, it rejects before the call.
   */
  readonly effects?: Readonly<Record<string, unknown>>;
  /**
   * Errors by effect name, as if `run` had thrown them. The effect's `isDefiniteFailure` decides whether the handler
   * gets the error or the outcome is unknown. By default, none.
   */
  readonly failedEffects?: Readonly<Record<string, unknown>>;
  /** The names of effects whose outcome is unknown, as after a lost answer. By default, none. */
  readonly unknownEffects?: readonly string[];
  /** What `tx.readArtifact` finds, by URI. Its hash is checked. By default, it finds nothing. */
  readonly artifacts?: Readonly<Record<string, string | Uint8Array>>;
  /** The value of `tx.attempt`. By default 1. */
  readonly attempt?: number;
  /** Run it as history from a backfill that allows no effects and no events. By default it is live. */
  readonly backfill?: boolean;
}

/** What a handler would commit. */
export interface HandlerRun {
  /** As the handler passed them. */
  readonly writes: readonly Write[];
  /** The calls of `tx.increment`, as the handler made them. */
  readonly increments: readonly Increment[];
  /** As they would be published. `'next'` counts from 1. */
  readonly events: readonly Envelope[];
  /** The ids given to `tx.cancel`. */
  readonly cancelled: readonly string[];
  /** Each call of `tx.effect`, with the idempotency key that the provider would get. */
  readonly effects: readonly { readonly name: string; readonly key: string }[];
  /** True if a middleware called `tx.skip()`, and otherwise absent. */
  readonly skipped?: true;
}

// A test has no client to take options from, so nothing is refused that some client could marshal.
const LENIENT = {
  removeUndefinedValues: true,
  convertEmptyValues: true,
  convertClassInstanceToMap: true,
  allowImpreciseNumbers: true,
};

const LOOP_TURNS = 3;

function envelopesOf(plan: Plan): Envelope[] {
  const numbered = new Map<number, Aggregate>();
  for (const chain of plan.chains) numberChain(chain, plan.drafts, numbered);
  return plan.drafts.map((draft, index) => parseEnvelope(seal(draft, numbered.get(index)).json));
}

/** An external event for a test. It may leave out all that EventBridge adds. */
export type TestBusEvent = Pick<BusEvent, 'source' | 'detail-type' | 'detail'> & Partial<BusEvent>;

/** The envelope that the subscription's handler would be run for. */
export async function asEnvelope(
  event: NewEvent | Envelope | TestBusEvent,
  now: number,
  subscription: Subscription,
): Promise<Envelope> {
  const envelope = await readTestEvent(event, now, subscription);
  if (isWanted(subscription, envelope)) return envelope;
  const message = `The where of ${subscription.name} leaves this event out. Give it metadata that matches.`;
  throw new OutboxError('INVALID_ARGUMENT', message);
}

async function readTestEvent(event: unknown, now: number, { events }: Subscription): Promise<Envelope> {
  if (isRecord(event) && 'detail-type' in event) {
    const added = { id: randomUUID(), time: isoTime(now), account: '000000000000', region: 'us-east-1', resources: [] };
    return parseArrival(JSON.stringify({ ...added, ...event }), events).envelope;
  }
  if (!isEventDefinition((event as NewEvent)?.definition)) return readEnvelope(event);
  const changes = { writes: [], events: [event as NewEvent], cancel: [] };
  return envelopesOf(await planChanges(changes, { now, inherited: {}, ownActions: 0 }))[0] as Envelope;
}

/** Gives work that a handler left running a chance to show itself. A test's fake timers could stop any timer. */
async function letLoopTurn(): Promise<void> {
  for (let turn = 0; turn < LOOP_TURNS; turn++) {
    const { port1, port2 } = new MessageChannel();
    port2.close();
    await once(
      port1.on('message', () => {}),
      'close',
    );
  }
}

/**
 * Runs a consumer's handler for one event, with no servers, and returns what it would commit. It validates as a
 * deployed consumer does, and rejects with the error that would fail the delivery.
 *
 * @param handler - A result of `createConsumer`.
 * @param event - A result of a definition's `create`, an envelope, or an external event as EventBridge delivers it.
 *
 * @example
 * ```ts
 * import assert from 'node:assert/strict';
 * import { createConsumer, defineEvent, defineSubscription } from 'dynamodb-outbox';
 * import { runHandler } from 'dynamodb-outbox/testing';
 * import { z } from 'zod';
 *
 * const schema = z.object({ orderId: z.string() });
 * const OrderPlaced = defineEvent({ source: 'shop.orders', type: 'order.placed', schemaVersion: 1, schema });
 * declare function charge(idempotencyKey: string): Promise<string>;
 *
 * const handler = createConsumer(defineSubscription({ name: 'payments', events: [OrderPlaced] }), {
 *   'order.placed': async ({ data }, tx) => {
 *     const chargeId = await tx.effect('charge', { run: charge });
 *     tx.write({ Put: { TableName: 'Payments', Item: { pk: data.orderId, chargeId } } });
 *   },
 * });
 *
 * export async function recordsTheCharge(): Promise<void> {
 *   const { writes } = await runHandler(handler, OrderPlaced.create({ orderId: 'o1' }), { effects: { charge: 'ch_1' } });
 *   assert.deepEqual(writes, [{ Put: { TableName: 'Payments', Item: { pk: 'o1', chargeId: 'ch_1' } } }]);
 * }
 * ```
 */
export async function runHandler(
  handler: ConsumerHandler,
  event: NewEvent | Envelope | TestBusEvent,
  options: RunHandlerOptions = {},
): Promise<HandlerRun> {
  const code = (handler as { [CONSUMER_CODE]?: ConsumerCode } | undefined)?.[CONSUMER_CODE];
  if (!code) {
    throw new OutboxError(
      'INVALID_ARGUMENT',
      'runHandler takes the result of createConsumer. If the module wraps that in a middleware, such as middy or a ' +
        'tracer, export the consumer itself as well, and pass that.',
    );
  }
  checkKeys(
    options,
    ['effects', 'failedEffects', 'unknownEffects', 'artifacts', 'attempt', 'backfill'],
    'runHandler',
    'INVALID_ARGUMENT',
  );
  const now = Date.now();
  const envelope = await asEnvelope(event, now, code.subscription);
  return rehearse(code, envelope, options, now, () => code.route(envelope));
}

/** The JSON of the payload that a test gave. */
export function payloadOf(envelope: Envelope): string {
  if (isErased(envelope)) throw new OutboxError('INVALID_ARGUMENT', 'An erased event reaches no handler.');
  if (envelope.dataRef) throw new OutboxError('INVALID_ARGUMENT', 'A test reads no dataRef. Put the payload in data.');
  return JSON.stringify(envelope.data);
}

/** Runs a handler once, and plans its commit as at the time `now`. */
export async function rehearse(
  code: ConsumerCode,
  envelope: Envelope,
  options: RunHandlerOptions,
  now: number,
  routeFor: (late: LateWork) => Route,
): Promise<HandlerRun> {
  const stubs = new StubbedEffects(options);
  const json = payloadOf(envelope);
  const effects: { name: string; key: string }[] = [];

  const around: Surroundings = {
    attempt: options.attempt ?? 1,
    backfill: options.backfill ? { until: Infinity, effects: false, emits: false } : undefined,
    signal: new AbortController().signal,
    lambdaContext: {
      functionName: code.subscription.name,
      awsRequestId: 'test',
      getRemainingTimeInMillis: () => 30_000,
    } as Context,
    runEffect(name, effect) {
      const key = effectKey(storedNameOf(code.subscription), name, envelope);
      effects.push({ name, key });
      return stubs.run(name, key, effect);
    },
    async readArtifact(ref) {
      const given = options.artifacts?.[ref.uri];
      if (given === undefined)
        throw new OutboxError('NOT_FOUND', `Give runHandler ${ref.uri} in its artifacts option.`);
      const content = Buffer.from(given);
      checkHash(content, ref);
      return content;
    },
  };

  const delivery = { envelope, admitted: false, attempt: around.attempt };
  const late = new LateWork((error) => logLostWork(createLogger(), code.subscription.name, delivery, error));
  try {
    const running = callHandler(routeFor(late), envelope, json, around, late);
    const changes = await running.finally(() => stubs.warnOfUnused());
    const plan = await planChanges(changes, {
      now,
      inherited: inheritedFrom(envelope),
      marshallOptions: LENIENT,
      ownActions: 1,
    });
    checkHops(plan, code.maxHops);
    await letLoopTurn();
    late.check();
    late.end('committed');
    const { writes, increments = [], skipped } = changes;
    const run = {
      writes,
      increments,
      events: envelopesOf(plan),
      cancelled: plan.cancel,
      effects,
      ...(skipped && { skipped }),
    };
    // A test that compares the whole run need not list increments where there are none.
    return Object.defineProperty(run, 'increments', { enumerable: increments.length > 0 });
  } catch (error) {
    late.end('dropped');
    throw error;
  }
}
