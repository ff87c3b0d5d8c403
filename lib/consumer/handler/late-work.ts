import type { OutboxError } from '../../base/errors.js';
import type { Logger } from '../../base/logger.js';
import { type Delivery, logFields } from '../delivery/delivery.js';

/** Decides what becomes of work that one run of a handler left behind it. */
export class LateWork {
  #first?: OutboxError;
  #outcome?: 'committed' | 'dropped';

  /** `reportLoss` is called once, if the event was marked as applied without some of its work. */
  constructor(private readonly reportLoss: (error: OutboxError) => void) {}

  /**
   * While the delivery can still answer for it, this does not throw. Nobody awaits the caller, so a throw would end the
   * process under the whole batch.
   */
  add(error: OutboxError): void {
    const isFirst = !this.#first;
    if (this.#outcome === 'dropped' && !isFirst) return;
    if (this.#outcome !== 'dropped') this.#first ??= error;
    if (!this.#outcome) return;
    if (this.#outcome === 'committed' && isFirst) this.reportLoss(error);
    throw error;
  }

  /** Fails the delivery if there has been any. Call it just before the commit is sent. */
  check(): void {
    if (this.#first) throw this.#first;
  }

  /** Says how the run ended. A commit whose outcome is unknown counts as committed. */
  end(outcome: 'committed' | 'dropped'): void {
    this.#outcome = outcome;
    if (outcome === 'committed' && this.#first) this.reportLoss(this.#first);
  }
}

/** Logs work that came too late for its event's commit. */
export function logLostWork(logger: Logger, subscription: string, delivery: Delivery, error: OutboxError): void {
  const fields = { ...logFields(subscription, delivery), category: 'LOST_WORK', reason: error.message };
  logger.error('An event was applied without work that its handler left running', fields);
}
