import { randomUUID } from 'node:crypto';
import { isRecord } from '../base/checks.js';
import { OutboxError } from '../base/errors.js';
import { checkOptions, TEXT } from '../base/option-kinds.js';
import { isoTime } from '../base/time.js';
import { parseArrival } from '../consumer/batch/arrivals.js';
import { CONSUMER_CODE, type ConsumerHandler } from '../consumer/consumer.js';
import { runOf } from '../consumer/delivery/guard.js';
import { cursorMoveOf } from '../consumer/delivery/ordered.js';
import { isWanted } from '../consumer/delivery/unwanted.js';
import type { ConsumerCode } from '../consumer/process.js';
import type { BusEvent } from '../events/arrivals.js';
import { asCorrection } from '../events/correction.js';
import { isEventDefinition, type NewEvent } from '../events/definition.js';
import { type Envelope, readEnvelope } from '../events/envelope.js';
import { personalOf, redactedFrom } from '../events/erased.js';
import { isOrdered } from '../events/routing.js';
import type { Subscription } from '../events/subscription.js';
import { planChanges } from '../writer/plan.js';
import { envelopesOf, type HandlerRun, RUN_OPTIONS, type RunHandlerOptions, rehearse } from './rehearsal.js';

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
  options: RunHandlerOptions & {
    /** Run the correction of this name. By default, the usual handler. */
    readonly reprocess?: string;
  } = {},
): Promise<HandlerRun> {
  const code = (handler as { [CONSUMER_CODE]?: ConsumerCode } | undefined)?.[CONSUMER_CODE];
  if (!code) {
    throw new OutboxError(
      'INVALID_ARGUMENT',
      'runHandler takes the result of createConsumer. If the module wraps that in a middleware, such as middy or a ' +
        'tracer, export the consumer itself as well, and pass that.',
    );
  }
  checkOptions(options, { ...RUN_OPTIONS, reprocess: TEXT }, 'runHandler', 'INVALID_ARGUMENT');
  const now = Date.now();
  const whole = await asEnvelope(event, now, code.subscription);
  if (options.redacted && !personalOf(whole)) {
    const message = `${whole.eventType} lists no personal fields, so once erased it reaches no handler. Give defineEvent personal.`;
    throw new OutboxError('INVALID_ARGUMENT', message);
  }
  const envelope = asCorrection(options.redacted && !whole.dataRef ? redactedFrom(whole) : whole, options.reprocess);
  const { ordering } = code.subscription;
  return rehearse(code, envelope, options, now, (inbox) => {
    const ordered = ordering && isOrdered(ordering, envelope);
    return runOf(code.route(envelope), ordered ? cursorMoveOf(inbox, ordering, {}, envelope) : []);
  });
}
