import { errorName, isOutboxError, safeError } from '../base/errors.js';
import type { Logger } from '../base/logger.js';
import type { Link } from '../base/requests.js';
import { CLOCK_SKEW_MS, type Deadline, isPast, SECOND, type TimeBudget } from '../base/time.js';
import type { EmitMetrics, Measurements } from '../deployment/metrics.js';
import type { RelaySettings } from '../deployment/settings.js';
import { parseEnvelope } from '../events/envelope.js';
import { OWN_SOURCE, PROBE_TYPE } from '../events/heartbeat.js';
import { splitKey } from '../store/dynamo/keys.js';
import { expiry, type Table } from '../store/dynamo/table.js';
import {
  type Accepted,
  claimEvent,
  detailOf,
  type EventRecord,
  heldUntil,
  markPublished,
  recordFailedAttempt,
} from '../store/outbox/leases.js';
import type { Publication, Publisher, PublishFailure } from '../transport/publisher.js';
import { type FailureCategory, planFailedAttempt } from './failed-attempts.js';
import { publicationOf, publishAll } from './publish.js';

export interface PipelineDependencies {
  readonly settings: RelaySettings;
  readonly dynamo: Link;
  readonly publisher: Publisher;
  readonly logger: Logger;
  readonly emitMetrics: EmitMetrics;
}

/** Fills five PutEvents calls and two marking calls exactly. */
export const GROUP_SIZE = 50;
/** Kept back from publishing, so that what was published can still be marked. */
const MARKING_RESERVE_MS = 3 * SECOND;

export interface GroupResult {
  readonly published: number;
  /** Events that failed through no fault of their own. */
  readonly unavailable: number;
}

/** Claim, publish, mark: the work of one invocation of a function that publishes. None of its methods throws. */
export class Pipeline {
  readonly table: Table;
  /** When to stop claiming and publishing. */
  readonly deadline: Deadline;
  readonly #dependencies: PipelineDependencies;
  readonly #latencies: number[] = [];
  #attempts = 0;
  #errors = 0;
  #unsupported = 0;
  #probe?: Promise<boolean>;

  constructor(dependencies: PipelineDependencies, budget: TimeBudget) {
    const { dynamo, settings } = dependencies;
    const remaining = budget.getRemainingTimeInMillis();
    const reserve = Math.min(MARKING_RESERVE_MS, remaining / 4);
    const end = dynamo.system.now() + remaining;
    this.#dependencies = dependencies;
    this.deadline = { at: end - reserve };
    this.table = { name: settings.tableName, link: dynamo, deadline: { at: end - reserve / 4 } };
  }

  get outOfTime(): boolean {
    return isPast(this.deadline, this.table.link.system);
  }

  get measurements(): Measurements {
    return {
      PublishedEvents: this.#latencies.length,
      PublicationLatency: this.#latencies,
      PublishAttempts: this.#attempts,
      PublishErrors: this.#errors,
      ...(this.#unsupported > 0 && { UnsupportedItems: this.#unsupported }),
    };
  }

  reportNewer(event: EventRecord): void {
    this.#unsupported++;
    this.#log('error', 'An event has a newer format and was left untouched', event, { category: 'UNSUPPORTED_FORMAT' });
  }

  /** The events among `keys` whose leases this worker now holds. */
  async claim(keys: readonly string[], takesInitialLease: boolean): Promise<EventRecord[]> {
    const { system } = this.table.link;
    const now = system.now();
    const claim = {
      token: system.token(),
      now,
      until: now + this.#dependencies.settings.leaseSeconds * SECOND,
      takesInitialLease,
    };
    const table = { ...this.table, deadline: this.deadline };
    const events = await Promise.all(
      keys.map(async (pk) => {
        try {
          const { claimed, event } = await claimEvent(table, pk, claim);
          if (event?.newer) this.reportNewer(event);
          return claimed && event ? [event] : [];
        } catch (error) {
          // The event stays due, or comes due when a claim that did land ends.
          this.#log('warn', 'Could not claim an event', { pk, attempts: 1 }, safeError(error));
          return [];
        }
      }),
    );
    return events.flat();
  }

  /** Publishes events that this worker holds leases on, and records what became of each. */
  async publish(events: readonly EventRecord[], probes: boolean): Promise<GroupResult> {
    const { publisher, settings } = this.#dependencies;
    const { system } = this.table.link;
    const entries: (Publication & { event: EventRecord })[] = [];
    const records: Promise<void>[] = [];
    let at = this.deadline.at;
    for (const event of events) {
      try {
        const detail = detailOf(event);
        entries.push({ ...publicationOf(parseEnvelope(detail), detail as string), event });
        at = Math.min(at, heldUntil(event) - CLOCK_SKEW_MS);
      } catch (error) {
        if (isOutboxError(error, 'UNSUPPORTED_FORMAT')) this.reportNewer(event);
        else records.push(this.#recordFailure(event, 'CORRUPT_ITEM', safeError(error).message));
      }
    }

    // Nothing is sent once the earliest lease is nearly over, since another worker may then hold it.
    const failures = await publishAll(publisher, entries, { at }, system);
    const accepted = entries.filter((entry) => !failures.has(entry));
    const now = system.now();
    this.#attempts += entries.length;
    for (const { event } of accepted) this.#latencies.push(Math.max(0, now - (event.availableAt ?? now)));
    records.push(this.#mark(accepted, now, expiry(now, settings.eventRetentionSeconds)));

    let unavailable = 0;
    for (const [{ event }, failure] of failures) {
      const category = await this.#categorize(failure, accepted.length > 0, probes);
      if (category === 'BUS_UNAVAILABLE') unavailable++;
      records.push(this.#recordFailure(event, category, failure.code));
    }
    await Promise.all(records);
    return { published: accepted.length, unavailable };
  }

  /** An unexplained failure is the event's own only if the bus takes something else: a neighbour, or a probe. */
  async #categorize({ kind }: PublishFailure, othersPassed: boolean, probes: boolean): Promise<FailureCategory> {
    if (kind === 'rejected') return 'REJECTED';
    if (kind === 'outage') return 'BUS_UNAVAILABLE';
    if (othersPassed) return 'EVENT_FAILED';
    if (!probes) return 'BUS_UNAVAILABLE';
    this.#probe ??= this.#dependencies.publisher
      .publish([{ source: OWN_SOURCE, type: PROBE_TYPE, detail: '{}' }], this.deadline)
      .then(([failure]) => failure === undefined);
    return (await this.#probe) ? 'EVENT_FAILED' : 'BUS_UNAVAILABLE';
  }

  async #mark(accepted: readonly Accepted[], now: number, expiresAt: number): Promise<void> {
    for (const error of await markPublished(this.table, accepted, now, expiresAt)) {
      const fields = { category: 'REQUEST_FAILED', reason: errorName(error) };
      this.#dependencies.logger.warn('Could not mark published events, so a sweep will publish them again', fields);
    }
  }

  async #recordFailure(event: EventRecord, category: FailureCategory, message: string): Promise<void> {
    this.#errors++;
    const failed = planFailedAttempt(event, { category, message }, this.#dependencies.settings, this.table.link.system);
    try {
      const parked = (await recordFailedAttempt(this.table, event, failed)) && failed.status === 'parked';
      this.#log(parked ? 'error' : 'warn', parked ? 'Parked an event' : 'Could not publish an event', event, {
        category,
        message,
      });
    } catch (error) {
      // Its lease ends by itself.
      this.#log('warn', 'Could not record a failure to publish', event, safeError(error));
    }
  }

  #log(
    level: 'warn' | 'error',
    text: string,
    event: Pick<EventRecord, 'pk' | 'attempts'>,
    error: { category: string; message?: string },
  ): void {
    const eventId = splitKey(event.pk)[1];
    this.#dependencies.logger[level](text, {
      eventId,
      attempt: event.attempts,
      category: error.category,
      reason: error.message,
    });
  }
}
