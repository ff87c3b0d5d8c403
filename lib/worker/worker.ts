import { errorName, OutboxError, safeError } from '../base/errors.js';
import { createLogger } from '../base/logger.js';
import { once } from '../base/once.js';
import { createSystem, NO_DEADLINE, SECOND, type System, within } from '../base/time.js';
import type { ConsumerHandler } from '../consumer/consumer.js';
import { describeQueue, POLL_SECONDS, type PolledQueue, type Polling, startPolling } from '../transport/polling.js';
import { createSqsLink } from '../transport/queue.js';
import { type Runner, runBatch } from './batch.js';
import { Vitals, type WorkerHealth } from './health.js';
import { planWorker, type WorkerOptions, type WorkerPlan } from './options.js';

/** Under this, one slow request to SQS could let a message come again while it is handled. It is SQS's default. */
const LEAST_RENEWED_SECONDS = 30;
/** How long a stop waits for calls that have outlived their batches, whose outcomes would otherwise be unknown. */
const OVERDUE_PATIENCE_MS = 20 * SECOND;

/** A worker that is polling. */
export interface Worker {
  /** Takes no further batch, and resolves as `stopped` does. It can be called twice. */
  stop(): Promise<void>;
  /** Resolves after `stop` or a signal, once the batches in hand are finished and their messages deleted. */
  readonly stopped: Promise<void>;
  /** Whether it still polls, for a container's health check. It makes no request. */
  health(): WorkerHealth;
}

async function openQueue(
  { queueUrl: url, timeoutSeconds }: WorkerPlan,
  { sqsClient: client, clientConfig }: WorkerOptions,
  system: System,
): Promise<PolledQueue> {
  const link = createSqsLink({ client, clientConfig, timeoutMs: 2 * POLL_SECONDS * SECOND }, system);
  const queue = await describeQueue({ url, link, deadline: NO_DEADLINE }).catch((cause) => {
    const message = `The worker cannot read ${url} (${errorName(cause)}). Check the URL and the region, and that it runs as the Consumer's grantee.`;
    throw new OutboxError('REQUEST_FAILED', message, { cause });
  });
  if (queue.visibilitySeconds > timeoutSeconds || queue.visibilitySeconds >= LEAST_RENEWED_SECONDS) return queue;
  throw new OutboxError(
    'INVALID_CONFIG',
    `The queue hides a message for ${queue.visibilitySeconds} seconds, so a batch of ${timeoutSeconds} could be ` +
      `delivered again while it runs. Raise the queue's visibility timeout to ${LEAST_RENEWED_SECONDS} or more.`,
  );
}

/**
 * Runs a consumer in a container or any other long-lived process, with the guarantees that it has on Lambda. It polls
 * until SIGTERM or SIGINT, finishes the batches in hand, and then lets the process end.
 *
 * @param handler - A result of `createConsumer`.
 * @param options - None is needed in a container that has the `environment` of a `Consumer` with the `worker` prop.
 * @throws `INVALID_CONFIG` if a setting is missing or wrong, and `REQUEST_FAILED` if the queue cannot be read.
 *
 * @example
 * ```ts
 * import type { ConsumerHandler } from 'dynamodb-outbox';
 * import { startWorker } from 'dynamodb-outbox/worker';
 *
 * declare const handler: ConsumerHandler; // from createConsumer
 *
 * const worker = await startWorker(handler);
 * await worker.stopped;
 * ```
 */
export async function startWorker(handler: ConsumerHandler, options: WorkerOptions = {}): Promise<Worker> {
  const plan = planWorker(handler, options);
  const system = createSystem();
  const logger = options.logger ?? createLogger();
  const queue = await openQueue(plan, options, system);
  const fieldsOf = (error: unknown, otherwise?: string): Record<string, unknown> => {
    const { category, message: reason } = safeError(error, otherwise);
    return { queueUrl: queue.url, category, reason };
  };
  const vitals = new Vitals(system, plan.concurrentBatches);
  const runner: Runner = {
    handler,
    queue,
    timeoutMs: plan.timeoutSeconds * SECOND,
    onTrouble: (action, error) => logger.warn(`The worker could not ${action}`, fieldsOf(error)),
    onBatchFailed: (error) =>
      logger.error('A whole batch failed, and will be delivered again', fieldsOf(error, 'HANDLER_ERROR')),
    onOverdue: (ended) => vitals.addOverdue(ended),
  };
  const polling: Polling = {
    batchSize: plan.batchSize,
    handle: (records) => vitals.during(runBatch(runner, records)),
    onPolled: () => vitals.polled(),
    onError: runner.onTrouble,
  };

  let finish: () => void;
  const stopped = new Promise<void>((resolve) => {
    finish = resolve;
  });
  const stop = once(async () => {
    vitals.stopping = true;
    await Promise.all(pollers.map((stopPolling) => stopPolling()));
    await within(vitals.overdueEnded(), { at: system.now() + OVERDUE_PATIENCE_MS }, system, 'A call').catch(() => {});
    // Only now, since a launcher such as npm passes on a signal that this process has already had.
    for (const signal of plan.stopSignals) process.off(signal, stop);
    finish();
  });
  for (const signal of plan.stopSignals) process.on(signal, stop);
  const pollers = Array.from({ length: plan.concurrentBatches }, () => startPolling(queue, polling));
  return { stop, stopped, health: () => vitals.health() };
}
