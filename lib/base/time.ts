import { randomUUID } from 'node:crypto';
import { OutboxError } from './errors.js';

export const SECOND = 1000;
export const MINUTE = 60_000;
export const HOUR = 3_600_000;
export const DAY = 86_400_000;

/** How far two machines' clocks may differ before a lease stops being exclusive. */
export const CLOCK_SKEW_MS = 5000;

/** Replace either member to test without waiting. */
export interface Clock {
  /** Milliseconds since the epoch. */
  now(): number;
  /** Waits between two attempts. */
  sleep(milliseconds: number): Promise<void>;
}

/** Everything that differs between two runs, so that a simulation can replay one. */
export interface System extends Clock {
  /** Returns the function that cancels the timer. */
  setTimer(callback: () => void, milliseconds: number): () => void;
  random(): number;
  /** A value that no other process will pick, of at most 36 characters. */
  token(): string;
}

export function createSystem(overrides?: Partial<System>): System {
  return {
    now: overrides?.now?.bind(overrides) ?? (() => Date.now()),
    sleep: overrides?.sleep?.bind(overrides) ?? ((delay) => new Promise((resolve) => setTimeout(resolve, delay))),
    setTimer:
      overrides?.setTimer ??
      ((callback, delay) => {
        const timer = setTimeout(callback, delay);
        return () => clearTimeout(timer);
      }),
    random: overrides?.random ?? Math.random,
    token: overrides?.token ?? (() => randomUUID()),
  };
}

export interface Deadline {
  readonly at: number;
  readonly signal?: AbortSignal;
}

export const NO_DEADLINE: Deadline = { at: Infinity };

/** The part of a Lambda context that bounds an invocation. */
export interface TimeBudget {
  getRemainingTimeInMillis(): number;
}

export function isPast(deadline: Deadline, system: Clock): boolean {
  return deadline.signal?.aborted === true || system.now() >= deadline.at;
}

export function timedOut(what: string): OutboxError {
  return new OutboxError('TIMEOUT', `${what} did not finish in the time allowed.`);
}

/** Stops waiting for `work` at the deadline, which must be finite. The work itself is not stopped. */
export function within<T>(work: Promise<T>, deadline: Deadline, system: System, what: string): Promise<T> {
  return new Promise((resolve, reject) => {
    const finish = (): void => {
      cancel();
      deadline.signal?.removeEventListener('abort', giveUp);
    };
    const giveUp = (): void => {
      finish();
      reject(timedOut(what));
    };
    const cancel = system.setTimer(giveUp, Math.max(0, deadline.at - system.now()));
    deadline.signal?.addEventListener('abort', giveUp);
    if (deadline.signal?.aborted) giveUp();
    work.then(
      (value) => {
        finish();
        resolve(value);
      },
      (error) => {
        finish();
        reject(error);
      },
    );
  });
}

/** Doubles from `baseMs` up to `capMs`. The jitter keeps those who failed together from retrying together. */
export function backoffMs(attempt: number, baseMs: number, capMs: number, system: System): number {
  return Math.round(Math.min(capMs, baseMs * 2 ** (attempt - 1)) * (0.5 + system.random() / 2));
}

export function isoTime(milliseconds: number): string {
  return new Date(milliseconds).toISOString();
}
