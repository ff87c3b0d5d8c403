import type { ConsumerSettings } from './settings.js';

/** An entry of `OUTBOX_CONSUMERS`, which has `worker` if `startWorker` runs that consumer. */
export interface WorkerSettings extends ConsumerSettings {
  readonly worker?: { readonly timeoutSeconds: number; readonly batchSize: number };
}

/** One receive gives 10 messages at most. SQS hides one for 12 hours at most, and a failure's backoff must fit too. */
export const WORKER_LIMITS = { timeoutSeconds: 39_600, batchSize: 10 };

/** Under a timeout above this, a worker's messages stay hidden only because it renews their visibility. */
export const LONG_TIMEOUT_SECONDS = 900;
