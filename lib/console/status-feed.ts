import { MINUTE, SECOND } from '../base/time.js';
import type { Operator, Status } from '../operator/index.js';
import type { FailureGroups } from '../operator/look/failure-groups.js';
import { causesOf, failingIn } from './causes.js';
import type { Overview, Sample } from './protocol.js';

/** Just under the page's ten seconds, so that several tabs cost as much as one. */
const SHARED_MS = 9 * SECOND;
const SAMPLES_KEPT_MS = 10 * MINUTE;
/** What bounds the cost of a reading, however much has piled up. */
const COUNT_LIMIT = 16_000;
/** Of a subscription's failed events, and of its waiting ones, how many are read for their errors. */
const CAUSE_LIMIT = 100;

type Reading = Pick<Overview, 'status' | 'causes' | 'samples'>;

/** A count that could not be read is left out, and makes no dip. */
function sampleOf({ at, outboxes, subscriptions }: Status): Sample {
  return {
    at,
    outboxes: Object.fromEntries(
      outboxes.flatMap(({ outbox, pending }) => (pending === undefined ? [] : [[outbox, pending]])),
    ),
    subscriptions: Object.fromEntries(
      subscriptions.flatMap(({ subscription, queued, inFlight = 0 }) =>
        queued === undefined ? [] : [[subscription, queued + inFlight]],
      ),
    ),
  };
}

/** Reads the status only when a page asks, and remembers recent readings to show how things move. */
export class StatusFeed {
  #samples: Sample[] = [];
  #latest?: { readonly at: number; readonly reading: Promise<Reading> };
  #failures?: { readonly key: string; readonly groups: readonly FailureGroups[] };

  constructor(
    private readonly operator: () => Operator,
    private readonly now: () => number,
  ) {}

  read(): Promise<Reading> {
    if (!this.#latest || Math.abs(this.now() - this.#latest.at) >= SHARED_MS) {
      const reading = this.#take();
      reading.catch(() => this.expire());
      this.#latest = { at: this.now(), reading };
    }
    return this.#latest.reading;
  }

  expire(): void {
    this.#latest = undefined;
    this.#failures = undefined;
  }

  async #take(): Promise<Reading> {
    const status = await this.operator().status({ countLimit: COUNT_LIMIT });
    const from = Date.parse(status.at) - SAMPLES_KEPT_MS;
    this.#samples = [...this.#samples.filter(({ at }) => Date.parse(at) > from), sampleOf(status)];
    return { status, causes: causesOf(status, await this.#failuresOf(status)), samples: this.#samples };
  }

  /** Read again when their numbers change, or else each minute. */
  async #failuresOf(status: Status): Promise<readonly FailureGroups[]> {
    const failing = failingIn(status);
    const counts = status.subscriptions.map(({ failed, waiting }) => [failed, waiting]);
    const key = JSON.stringify([failing, counts, Math.floor(this.now() / MINUTE)]);
    if (this.#failures?.key === key) return this.#failures.groups;
    const read = await Promise.allSettled(
      failing.map((subscription) => this.operator().failureGroups({ subscription, limit: CAUSE_LIMIT })),
    );
    const groups = read.flatMap((each) => (each.status === 'fulfilled' ? each.value : []));
    this.#failures = { key, groups };
    return groups;
  }
}
