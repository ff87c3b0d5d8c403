import { isOutboxError, type OutboxError } from '../base/errors.js';
import type { Logger } from '../base/logger.js';
import type { Changes } from './staging.js';

/** Decides what it means when `tx` is used after its function ended, over all the runs of one `transact`. */
export class LateUse {
  #first?: OutboxError;
  /** `sent` lasts for as long as the commit has happened or may have. */
  #stage: 'idle' | 'preparing' | 'sent' = 'idle';
  #eventIds: readonly string[] = [];

  constructor(private readonly logger: Pick<Logger, 'error'>) {}

  report(error: OutboxError): void {
    this.#first ??= error;
    // `transact` itself will throw it. Thrown here too, it would end the process as an unhandled rejection.
    if (this.#stage === 'preparing') return;
    if (this.#stage === 'sent') {
      const fields = { eventIds: this.#eventIds, category: 'LOST_WORK', reason: error.message };
      this.logger.error('Work was left out of a commit that had already been sent', fields);
    }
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
