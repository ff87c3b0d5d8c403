import { setMaxListeners } from 'node:events';
import type { Context, SQSBatchResponse, SQSEvent } from 'aws-lambda';
import { OutboxError, safeError } from '../base/errors.js';
import { createLogger } from '../base/logger.js';
import { once } from '../base/once.js';
import { createSystem, SECOND, timedOut } from '../base/time.js';
import { inboxDimensions } from '../deployment/metric-names.js';
import { createMetrics } from '../deployment/metrics.js';
import type { EventDefinition } from '../events/definition.js';
import { availableSince } from '../events/envelope.js';
import { formatMessage } from '../events/message.js';
import { listsType, routingOf } from '../events/routing.js';
import type { Subscription } from '../events/subscription.js';
import { createDynamoLink } from '../store/table.js';
import { createObjects } from '../transport/objects.js';
import { createSqsLink, type Queue, queueUrlOf, sendMessage, setVisibility } from '../transport/queue.js';
import { writerSettings } from '../writer/options.js';
import type { Batch } from './batch.js';
import { logFields } from './failures.js';
import { createRouter, type Handlers, type Router } from './handlers.js';
import { DEFAULT_MAX_HOPS } from './invoke.js';
import {
  type ConsumerOptions,
  checkConsumerOptions,
  checkOwnQueue,
  consumerSettings,
  outboxOptionsOf,
} from './options.js';
import { handleRecords } from './records.js';

/** A Lambda handler for an SQS mapping that reports batch item failures. */
export type ConsumerHandler = (event: SQSEvent, context: Context) => Promise<SQSBatchResponse>;

/** Where `runHandler` finds a consumer's parts, from either module format. */
export const CONSUMER_PARTS = Symbol.for('dynamodb-outbox.consumer');

export interface ConsumerParts {
  readonly subscription: Subscription;
  readonly route: Router;
  readonly maxHops: number;
}

const DEFAULT_CONCURRENCY = 100;
/** Kept back from handlers, to record failures and answer. A timed-out invocation would fail its whole batch. */
const RESERVE_MS = 2 * SECOND;

export function createConsumer<Definition extends EventDefinition>(
  subscription: Subscription<Definition>,
  handlers: NoInfer<Handlers<Definition>>,
  options: ConsumerOptions = {},
): ConsumerHandler {
  const route = createRouter(subscription, handlers);
  checkConsumerOptions(options);
  const { name, ordering } = subscription;
  const { types } = routingOf(subscription);
  const { concurrency = DEFAULT_CONCURRENCY, maxHops = DEFAULT_MAX_HOPS, onError } = options;
  const backoff = { baseSeconds: options.backoffSeconds ?? 5, maxSeconds: options.maxBackoffSeconds ?? 900 };

  const connect = once(() => {
    const settings = consumerSettings(name, options);
    const writer = outboxOptionsOf(options);
    const { client = writer?.client, s3Client = writer?.s3Client, clientConfig = writer?.clientConfig } = options;
    const system = createSystem(options.clock);
    return {
      settings,
      system,
      link: createDynamoLink({ client, clientConfig, timeoutMs: options.requestTimeoutMs }, system),
      sqs: once(() => createSqsLink({ client: options.sqsClient, clientConfig }, system)),
      objects: createObjects({ client: s3Client, clientConfig }, system),
      outbox: once(() => writerSettings(writer ?? { tableName: settings.outboxTableName })),
      logger: options.logger ?? createLogger(),
      emitMetrics: createMetrics(),
    };
  });

  const handler: ConsumerHandler = async (event, context) => {
    if (!Array.isArray(event?.Records) || typeof context?.getRemainingTimeInMillis !== 'function') {
      const message = "A consumer takes an SQS event and Lambda's context. To call it in a test, use runHandler.";
      throw new OutboxError('INVALID_ARGUMENT', message);
    }
    const { settings, system, link, sqs, objects, outbox, logger, emitMetrics } = connect();
    checkOwnQueue(settings, event.Records[0]?.eventSourceARN);
    const remaining = context.getRemainingTimeInMillis();
    const reserve = Math.min(RESERVE_MS, remaining / 5);
    const endsAt = system.now() + remaining;
    const inbox = { name: settings.inboxTableName, subscription: name, link, deadline: { at: endsAt - reserve } };
    const ledger = { ...inbox, deadline: { at: endsAt - reserve / 4 } };
    const queue = (): Queue => {
      const url = settings.queueUrl ?? queueUrlOf(event.Records[0]?.eventSourceARN);
      return { url, link: sqs(), deadline: ledger.deadline };
    };

    const abort = new AbortController();
    setMaxListeners(0, abort.signal);
    const cancelTimer = system.setTimer(() => abort.abort(timedOut('The handler')), remaining - reserve);
    const counts = { applied: 0, duplicate: 0, stale: 0, passed: 0, held: 0, failed: 0 };
    const lags: number[] = [];
    const batch: Batch = {
      ...{ settings, route, inbox, ledger, objects, outbox, endsAt, maxHops, backoff, system, logger, onError },
      signal: abort.signal,
      lambdaContext: context,
      subscribes: (envelope) => listsType(types, envelope) || listsType(settings.types ?? {}, envelope),
      requeue: (queued, delaySeconds) => sendMessage(queue(), formatMessage(queued), delaySeconds),
      outOfTime: () => system.now() >= inbox.deadline.at || context.getRemainingTimeInMillis() <= reserve,
      report(delivery, { status }) {
        counts[status]++;
        if (status === 'applied') lags.push(Math.max(0, system.now() - availableSince(delivery.envelope)));
        if (status !== 'failed')
          logger.debug('An event was handled', { ...logFields(batch, delivery), outcome: status });
      },
    };

    const failed = await handleRecords(batch, ordering, event.Records, concurrency).finally(cancelTimer);
    try {
      const retries = failed.map(({ record, retrySeconds }) => ({
        receiptHandle: record.receiptHandle,
        seconds: retrySeconds,
      }));
      if (retries.length > 0) await setVisibility(queue(), retries);
    } catch (error) {
      // They come back after the queue's own visibility timeout instead.
      const { category, message } = safeError(error);
      logger.warn('Could not set the backoff of failed messages', { subscription: name, category, reason: message });
    }
    emitMetrics(inboxDimensions(settings.inboxTableName, name), {
      Applied: counts.applied,
      Duplicates: counts.duplicate,
      Failures: counts.failed + failed.filter((failure) => failure.unreadable).length,
      Lag: lags,
      ...(ordering?.mode === 'latest' && { Stale: counts.stale }),
    });
    return { batchItemFailures: failed.map(({ record }) => ({ itemIdentifier: record.messageId })) };
  };
  const parts: ConsumerParts = { subscription, route, maxHops };
  return Object.defineProperty(handler, CONSUMER_PARTS, { value: parts });
}
