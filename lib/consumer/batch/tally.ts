import { availableSince } from '../../events/envelope.js';
import { type Delivery, logFields } from '../delivery/delivery.js';
import type { Outcome } from '../delivery/outcome.js';
import type { Consumer } from '../process.js';

/** Counts how one invocation's deliveries ended, for its metrics. */
export class Tally {
  readonly #counts = { applied: 0, duplicate: 0, stale: 0, passed: 0, held: 0, unwanted: 0, failed: 0 };
  readonly #lags: number[] = [];

  constructor(private readonly consumer: Pick<Consumer, 'subscription' | 'system' | 'reporting'>) {}

  /** A `deferred` event comes again though nothing went wrong. */
  add(delivery: Delivery, outcome: Outcome, deferred = false): void {
    // A failure is logged with its reason, where it is recorded.
    if (outcome.kind !== 'done') {
      if (outcome.kind !== 'not-tried' && !deferred) this.#counts.failed++;
      return;
    }
    const { how } = outcome;
    const { subscription, system, reporting } = this.consumer;
    this.#counts[how]++;
    // The age of history says nothing of how far behind the consumer is.
    if (how === 'applied' && !delivery.backfill)
      this.#lags.push(Math.max(0, system.now() - availableSince(delivery.envelope)));
    reporting.logger.debug('An event was handled', { outcome: how, ...logFields(subscription.name, delivery) });
  }

  /** Counts a message that is no event that this code can read. */
  addUnreadable(): void {
    this.#counts.failed++;
  }

  emit(): void {
    const { applied, duplicate, failed, stale } = this.#counts;
    this.consumer.reporting.emitMetrics({
      Applied: applied,
      Duplicates: duplicate,
      Failures: failed,
      Lag: this.#lags,
      ...((stale > 0 || this.consumer.subscription.ordering?.mode === 'latest') && { Stale: stale }),
    });
  }
}
