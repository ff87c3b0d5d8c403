import type { StandardSchemaV1 } from '@standard-schema/spec';
import { OutboxError } from '../base/errors.js';
import { buildConsumer, type ConsumerHandler } from '../consumer/consumer.js';
import { observerOf } from '../consumer/delivery/observer.js';
import { handlerKey } from '../consumer/handler/handlers.js';
import { type ConsumerOptions, checkConsumerOptions } from '../consumer/options.js';
import type { EventDefinition } from '../events/definition.js';
import { timeoutEventOf } from '../events/saga-timeouts.js';
import type { SagaCode } from './arrival.js';
import type { SagaDefinition } from './definition.js';
import { sagaGuards } from './guard.js';
import { readHandlers, type SagaHandlers } from './handlers.js';
import { StateCodec } from './state.js';

/** Where `runSaga` finds a saga's code, from either module format. */
export const SAGA_CODE = Symbol.for('dynamodb-outbox.saga');

/** A saga's Lambda handler. */
export interface SagaHandler<State = unknown, Timeout extends string = string> extends ConsumerHandler {
  /** Never set. It only carries the types to `runSaga`. */
  readonly '~types'?: { readonly state: State; readonly timeout: Timeout };
}

/** Stands in each route. A step puts the saga's own handler in its place, so only `runHandler` ever calls it. */
function needsState(): never {
  throw new OutboxError('INVALID_ARGUMENT', "A saga's handlers need its state. Test them with runSaga.");
}

/**
 * Makes the Lambda handler of a saga. Its state, writes, events and timeouts change together, once for each event, and
 * one event at a time.
 *
 * @param definition - A result of `defineSaga`: the same one that the `Consumer` construct was given.
 * @param handlers - The first state, and a function for each event type and each timeout.
 * @param options - Those of `createConsumer`. None is needed in a function that a `Consumer` construct deploys.
 * @throws `INVALID_CONFIG` if a handler is missing or stray, or an option is wrong.
 *
 * @example
 * ```ts
 * import { createSaga, defineEvent, defineSaga } from 'dynamodb-outbox';
 * import { z } from 'zod';
 *
 * const contract = { source: 'shop.orders', schemaVersion: 1, schema: z.object({ orderId: z.string() }) };
 * const OrderPlaced = defineEvent({ ...contract, type: 'order.placed' });
 * const PaymentSettled = defineEvent({ ...contract, type: 'payment.settled' });
 * const OrderCancelled = defineEvent({ ...contract, type: 'order.cancelled' });
 *
 * const checkout = defineSaga({
 *   name: 'checkout',
 *   state: z.object({ paid: z.boolean() }),
 *   startedBy: [OrderPlaced],
 *   events: [PaymentSettled],
 *   key: (event) => event.data.orderId,
 *   timeouts: ['payment'],
 * });
 *
 * export const handler = createSaga(checkout, {
 *   initial: () => ({ paid: false }),
 *   on: {
 *     'order.placed': (_event, saga) => saga.setTimeout('payment', { seconds: 900 }),
 *     'payment.settled': (_event, saga) => {
 *       saga.state.paid = true;
 *       saga.complete();
 *     },
 *   },
 *   onTimeout: {
 *     payment: (saga) => {
 *       saga.emit(OrderCancelled.create({ orderId: saga.key }));
 *       saga.complete();
 *     },
 *   },
 * });
 * ```
 */
export function createSaga<
  State extends StandardSchemaV1,
  Starter extends EventDefinition,
  Other extends EventDefinition,
  Timeout extends string,
>(
  definition: SagaDefinition<State, Starter, Other, Timeout>,
  handlers: NoInfer<SagaHandlers<State, Starter, Other, Timeout>>,
  options: ConsumerOptions = {},
): SagaHandler<StandardSchemaV1.InferOutput<State>, Timeout> {
  const general = definition as unknown as SagaDefinition;
  const tables = readHandlers(general, handlers);
  checkConsumerOptions(options, 'createSaga');
  const { middleware = [], ...rest } = options;
  const code: SagaCode = {
    definition: general,
    handlers: tables,
    codec: new StateCodec(definition.name, definition.state),
    timeoutEvent: timeoutEventOf(general),
    middleware: [...middleware],
  };
  const events = [...general.events, code.timeoutEvent];
  const routes = Object.fromEntries(events.map((event) => [handlerKey(event, events), needsState]));
  const handler = buildConsumer({ ...general, events }, routes, rest, {
    makeGuard: sagaGuards(code),
    observe: observerOf(middleware),
  });
  return Object.defineProperty(handler, SAGA_CODE, { value: code });
}
