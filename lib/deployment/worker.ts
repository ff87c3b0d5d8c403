import type { ConsumerSettings } from './settings.js';

/** An entry of `OUTBOX_CONSUMERS`, which has `worker` if `startWorker` runs that consumer. */
export interface WorkerSettings extends ConsumerSettings {
  readonly worker?: { readonly timeoutSeconds: number; readonly batchSize: number };
}

/** One receive gives 10 messages at most, and erasure and leases count on no handler outlasting a Lambda. */
export const WORKER_LIMITS = { timeoutSeconds: 900, batchSize: 10 };
