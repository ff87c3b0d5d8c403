import { setTimeout as delay } from 'node:timers/promises';
import type { Clock } from './clock.js';

/** A function with a held call may still be working on the rest of its batch. This much silence says it is not. */
const HELD_QUIET_MS = 150;

/** Counts the work in flight, so that `settle` can tell when nothing more will move. */
export class Activity {
  readonly #clock: Clock;
  #busy = 0;
  #parked = 0;
  #moves = 0;
  #settling = 0;
  #settlingSince = 0;
  #waiters: (() => void)[] = [];
  #failure: { error: unknown } | undefined;
  stopped = false;
  /** Takes the errors that have no caller, where no `settle` will come to throw them. */
  onFailure: ((error: unknown) => void) | undefined;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  get settling(): boolean {
    return this.#settling > 0;
  }

  /** The time that backoffs and schedules are compared with. It stands still during a settle, so they cannot prolong it. */
  get horizon(): number {
    return this.settling ? this.#settlingSince : this.#clock.now();
  }

  moved(): void {
    this.#moves++;
  }

  async track<T>(work: Promise<T>): Promise<T> {
    this.#busy++;
    this.#moves++;
    try {
      return await work;
    } finally {
      this.#busy--;
      this.#changed();
    }
  }

  /** Tracks work that nobody awaits. */
  background(work: Promise<unknown>): void {
    void this.track(work.catch((error) => this.fail(error)));
  }

  /** Keeps an error that has no caller to go to, for the next `settle` to throw. */
  fail(error: unknown): void {
    if (this.stopped) return;
    if (this.onFailure) this.onFailure(error);
    else this.#failure ??= { error };
  }

  /** Calls a user's listener, whose error must not look like a service's. */
  notify<T>(listener: ((value: T) => void) | undefined, value: T): void {
    try {
      listener?.(value);
    } catch (error) {
      this.fail(error);
    }
  }

  /** Excuses one piece of tracked work from `settle` until the returned function is first called. */
  park(): () => void {
    let parked = true;
    this.#parked++;
    this.#changed();
    return () => {
      if (parked) this.#parked--;
      parked = false;
      this.#changed();
    };
  }

  /** Repeats `poll` until a round of it starts nothing and finds nothing running. */
  async settle(poll: () => Promise<unknown>): Promise<void> {
    this.#settling++;
    this.#settlingSince = this.#clock.now();
    try {
      for (let mark = -1; mark !== this.#moves && !this.stopped; ) {
        while (this.#busy > this.#parked && !this.stopped) await new Promise<void>((wake) => this.#waiters.push(wake));
        mark = this.#moves;
        await poll();
        if (mark === this.#moves && this.#parked > 0) await delay(HELD_QUIET_MS);
      }
    } finally {
      this.#settling--;
    }
    const failure = this.#failure;
    this.#failure = undefined;
    if (failure) throw failure.error;
  }

  stop(): void {
    this.stopped = true;
    this.#changed();
  }

  #changed(): void {
    this.#moves++;
    for (const wake of this.#waiters.splice(0)) wake();
  }
}
