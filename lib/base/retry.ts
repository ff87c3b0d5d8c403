import { backoffMs, type Deadline, isPast, type System } from './time.js';

const BASE_PAUSE_MS = 20;
const MAX_PAUSE_MS = 500;

export interface RetryBudget {
  readonly deadline: Deadline;
  readonly system: System;
  /** Without it, only the deadline ends the attempts. */
  readonly maxAttempts?: number;
}

export interface Pause {
  /** Go on at once, whatever the deadline: the attempt learnt what to change, so waiting would not help. */
  readonly immediately?: boolean;
  /** Time that must be left after the pause for another attempt to be worth making. */
  readonly reserveMs?: number;
}

class Again<T> {
  constructor(
    readonly giveUp: () => T,
    readonly pause: Pause,
  ) {}
}

export type { Again };

/** Asks `retry` for another attempt. If there can be none, it ends with what `giveUp` returns or throws. */
export function again<T>(giveUp: () => T, pause: Pause = {}): Again<T> {
  return new Again(giveUp, pause);
}

/** Asks `retry` for another attempt. If there can be none, it throws `error`. */
export function againOrThrow(error: unknown, pause?: Pause): Again<never> {
  return again(() => {
    throw error;
  }, pause);
}

async function wait(attempt: number, { deadline, system }: RetryBudget, { reserveMs = 0 }: Pause): Promise<boolean> {
  const delay = backoffMs(attempt, BASE_PAUSE_MS, MAX_PAUSE_MS, system);
  const at = deadline.at - reserveMs;
  if (isPast({ ...deadline, at: at - delay }, system)) return false;
  await system.sleep(delay);
  return !isPast({ ...deadline, at }, system);
}

/**
 * Calls `run`, with attempts numbered from 1, for as long as it returns `again(...)` and the budget allows. Anything
 * else that it returns or throws is final. The first attempt is always made.
 */
export async function retry<T>(budget: RetryBudget, run: (attempt: number) => Promise<T | Again<T>>): Promise<T> {
  for (let attempt = 1; ; attempt++) {
    const result = await run(attempt);
    if (!(result instanceof Again)) return result;
    if (attempt >= (budget.maxAttempts ?? Infinity)) return result.giveUp();
    if (!result.pause.immediately && !(await wait(attempt, budget, result.pause))) return result.giveUp();
  }
}
