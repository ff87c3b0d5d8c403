import { isOutboxError, type OutboxError } from '../base/errors.js';
import type { Logger } from '../base/logger.js';
import { METRIC_NAMESPACE, outboxDimensions } from '../deployment/metric-names.js';
import { isMonitored, type WriterSettings } from '../deployment/settings.js';
import type { Changes } from './staging.js';

/** Decides what it means when `tx` is used after its function ended, over all the runs of one `transact`. */
export class LateUse {
  #first?: OutboxError;
  /** `sent` lasts for as long as the commit has happened or may have. */
  #stage: 'idle' | 'preparing' | 'sent' = 'idle';
  #eventIds: readonly string[] = [];

  /** `reportLoss` is called once, if a commit was sent without some of its work. */
  constructor(private readonly reportLoss: (error: OutboxError, eventIds: readonly string[]) => void) {}

  report(error: OutboxError): void {
    const isFirst = !this.#first;
    this.#first ??= error;
    // `transact` itself will throw it. Thrown here too, it would end the process as an unhandled rejection.
    if (this.#stage === 'preparing') return;
    if (this.#stage === 'sent' && isFirst) this.reportLoss(error, this.#eventIds);
    throw error;
  }

  /** Throws once there has been a late use, since another run would leave out the same work. */
  check(): void {
    if (this.#first) throw this.#first;
  }

  /** Runs `commit`, which must call `beforeSend` before each request that could commit. */
  async during<T>({ events }: Changes, commit: (beforeSend: () => void) => Promise<T>): Promise<T> {
    this.#stage = 'preparing';
    try {
      return await commit(() => {
        this.check();
        this.#stage = 'sent';
        this.#eventIds = events.map((event) => event.eventId);
      });
    } catch (error) {
      if (!isOutboxError(error, 'OUTCOME_UNKNOWN')) this.#stage = 'idle';
      throw error;
    }
  }
}

/** Logs and counts work that came too late for its commit. */
export function reportLostWork(
  { logger, outbox, now }: { logger: Pick<Logger, 'error'>; outbox: WriterSettings; now: number },
  error: OutboxError,
  eventIds: readonly string[],
): void {
  const fields = { eventIds, category: 'LOST_WORK', reason: error.message };
  logger.error('Work was left out of a commit that had already been sent', fields);
  if (!isMonitored(outbox)) return;
  // The embedded metric format by hand, since a metrics library would be in every producer's bundle for this one line.
  const dimensions = outboxDimensions(outbox.tableName);
  const Metrics = [{ Name: 'LostWork', Unit: 'Count' }];
  const CloudWatchMetrics = [{ Namespace: METRIC_NAMESPACE, Dimensions: [Object.keys(dimensions)], Metrics }];
  // Lambda's `console` would wrap the line.
  process.stdout.write(
    `${JSON.stringify({ _aws: { Timestamp: now, CloudWatchMetrics }, ...dimensions, LostWork: 1 })}\n`,
  );
}
