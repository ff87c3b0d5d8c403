import type { Context, SQSBatchResponse, SQSEvent } from 'aws-lambda';
import { OutboxError } from '../base/errors.js';
import { once } from '../base/once.js';
import { CORRECTIONS_QUESTION } from '../events/correction.js';
import type { EventDefinition } from '../events/definition.js';
import { isSaga, type Subscription } from '../events/subscription.js';
import { withInvocation } from './batch/invocation.js';
import { handleRecords } from './batch/records.js';
import type { MakeGuard } from './delivery/guard.js';
import { type Observer, observerOf } from './delivery/observer.js';
import { plainGuard } from './delivery/plain.js';
import { type Corrections, knownCorrections, withCorrections } from './handler/corrections.js';
import { createRouter, type Handlers } from './handler/handlers.js';
import { withMiddleware } from './handler/middleware.js';
import { type ConsumerOptions, checkConsumerOptions, checkOwnQueue, outboxOptionsOf } from './options.js';
import { type ConsumerCode, connectConsumer } from './process.js';

/** A Lambda handler for an SQS mapping that reports batch item failures. */
export type ConsumerHandler = (event: SQSEvent, context: Context) => Promise<SQSBatchResponse>;

/** Where `runHandler` finds a consumer's code, from either module format. */
export const CONSUMER_CODE = Symbol.for('dynamodb-outbox.consumer');

const DEFAULT_CONCURRENCY = 100;
const DEFAULT_MAX_HOPS = 25;

/**
 * Makes the Lambda handler for a `Consumer` construct's function. What a handler stages on `tx` commits together with
 * a marker in the inbox, so it happens once however often the event is delivered.
 *
 * A handler that throws fails its own event alone, which is retried with backoff and then dead-lettered. The handler
 * itself may run more than once, so do anything outside DynamoDB through `tx.effect`.
 *
 * @param subscription - A result of `defineSubscription`: the same one that the construct was given.
 * @param handlers - A function for each of the subscription's event types.
 * @param options - None is needed in a function that a `Consumer` construct deploys.
 * @throws `INVALID_CONFIG` if a handler is missing or stray, or an option is wrong.
 *
 * @example
 * ```ts
 * import { createConsumer, defineEvent, defineSubscription } from 'dynamodb-outbox';
 * import { z } from 'zod';
 *
 * const OrderPlaced = defineEvent({
 *   source: 'shop.orders',
 *   type: 'order.placed',
 *   schemaVersion: 1,
 *   schema: z.object({ orderId: z.string(), totalMinor: z.number() }),
 * });
 * const invoices = defineSubscription({ name: 'invoices', events: [OrderPlaced] });
 *
 * export const handler = createConsumer(invoices, {
 *   'order.placed': ({ data }, tx) => {
 *     tx.write({ Put: { TableName: 'Invoices', Item: { pk: data.orderId, totalMinor: data.totalMinor } } });
 *   },
 * });
 * ```
 */
export function createConsumer<Definition extends EventDefinition>(
  subscription: Subscription<Definition>,
  handlers: NoInfer<Handlers<Definition>>,
  options: ConsumerOptions & {
    /** Corrections by name, each with handlers for some of the types, which `outbox reprocess` runs. By default, none. */
    readonly reprocess?: NoInfer<Corrections<Definition>>;
  } = {},
): ConsumerHandler {
  if (isSaga(subscription)) {
    throw new OutboxError('INVALID_CONFIG', `${subscription.name} is a saga. Give it to createSaga instead.`);
  }
  return buildConsumer(subscription, handlers, options);
}

export function buildConsumer(
  subscription: Subscription,
  handlers: unknown,
  options: ConsumerOptions & { readonly reprocess?: Readonly<Record<string, object>> },
  ofSaga?: { readonly makeGuard: MakeGuard; readonly observe?: Observer },
): ConsumerHandler {
  const usual = createRouter(subscription, handlers);
  checkConsumerOptions(options);
  const router = withCorrections(usual, subscription, options.reprocess);
  const { concurrency = DEFAULT_CONCURRENCY, maxHops = DEFAULT_MAX_HOPS, middleware } = options;
  const route = middleware ? withMiddleware(router, [...middleware], subscription.name) : router;
  const client = options.client ?? outboxOptionsOf(options)?.client;
  const code: ConsumerCode = {
    subscription,
    route,
    maxHops,
    client,
    observe: ofSaga?.observe ?? observerOf(middleware),
  };
  const batching = { concurrency, makeGuard: ofSaga?.makeGuard ?? plainGuard };
  const connect = once(() => connectConsumer(code, options));

  const handler: ConsumerHandler = async (event, context) => {
    if (!Array.isArray(event?.Records) || typeof context?.getRemainingTimeInMillis !== 'function') {
      const message =
        "A consumer takes an SQS event and Lambda's context, so a middleware must pass both on. To call it in a test, use runHandler.";
      throw new OutboxError('INVALID_ARGUMENT', message);
    }
    const consumer = connect();
    const queueArn = event.Records[0]?.eventSourceARN;
    checkOwnQueue(consumer.settings, queueArn);
    if (event.Records[0]?.messageId === CORRECTIONS_QUESTION)
      return { batchItemFailures: [], corrections: knownCorrections(subscription, options.reprocess) };
    const failed = await withInvocation(consumer, context, queueArn, (invocation) =>
      handleRecords(consumer, invocation, event.Records, batching),
    );
    return { batchItemFailures: failed.map(({ messageId }) => ({ itemIdentifier: messageId })) };
  };
  return Object.defineProperty(handler, CONSUMER_CODE, { value: code });
}
