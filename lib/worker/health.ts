import { type Clock, isoTime, MINUTE } from '../base/time.js';

/** Many polls, so that a blip of SQS does not have every container replaced at once. */
const SILENCE_MS = 2 * MINUTE;
/** A call that hangs holds its event until the process ends. */
const OVERDUE_MS = 15 * MINUTE;

/** Whether a worker is doing its job. */
export interface WorkerHealth {
  /** False if there is a `problem`. */
  readonly healthy: boolean;
  /**
   * `stopped` from a signal or `stop` on. `not-polling` if it has room for a batch, and SQS has answered no poll for 2
   * minutes. `call-hangs` if an effect is still running 15 minutes after its batch was given up.
   */
  readonly problem?: 'stopped' | 'not-polling' | 'call-hangs';
  /** When SQS last answered a poll, as an ISO time. Absent before the first. */
  readonly lastPollAt?: string;
  /** How many batches are being handled. */
  readonly batches: number;
}

/** What a worker is doing. */
export class Vitals {
  stopping = false;
  #batches = 0;
  #lastPollAt: number | undefined;
  /** Since when a poll should have been answered. */
  #silentSince: number;
  /** The calls that have outlived their batches, and since when. */
  readonly #overdue = new Map<Promise<unknown>, number>();

  constructor(
    private readonly clock: Clock,
    private readonly mostBatches: number,
  ) {
    this.#silentSince = clock.now();
  }

  polled(): void {
    this.#lastPollAt = this.clock.now();
    this.#silentSince = this.#lastPollAt;
  }

  async during<Result>(batch: Promise<Result>): Promise<Result> {
    this.#batches++;
    const result = await batch;
    // It had no room to poll.
    if (this.#batches-- === this.mostBatches) this.#silentSince = this.clock.now();
    return result;
  }

  addOverdue(ended: Promise<unknown>): void {
    this.#overdue.set(ended, this.clock.now());
    void ended.then(() => this.#overdue.delete(ended));
  }

  overdueEnded(): Promise<unknown> {
    return Promise.all(this.#overdue.keys());
  }

  health(): WorkerHealth {
    const problem = this.#problem();
    const lastPollAt = this.#lastPollAt === undefined ? undefined : isoTime(this.#lastPollAt);
    return { healthy: !problem, problem, lastPollAt, batches: this.#batches };
  }

  #problem(): WorkerHealth['problem'] {
    const now = this.clock.now();
    if (this.stopping) return 'stopped';
    if (this.#batches < this.mostBatches && now - this.#silentSince > SILENCE_MS) return 'not-polling';
    const [oldest = now] = this.#overdue.values();
    return now - oldest > OVERDUE_MS ? 'call-hangs' : undefined;
  }
}
