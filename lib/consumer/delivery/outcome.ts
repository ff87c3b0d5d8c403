/** The event needs no further delivery. */
export interface Done {
  readonly kind: 'done';
  readonly how: 'applied' | 'duplicate' | 'stale' | 'passed' | 'held' | 'unwanted';
}

/** How a delivery ended. */
export type Outcome =
  | Done
  /** Its turn did not come, so it needs no backoff. */
  | { readonly kind: 'not-tried' }
  /** Its message comes again after this long. */
  | { readonly kind: 'retry'; readonly seconds: number }
  /** It waits in the inbox in place of its message, and the monitor sends it at `dueAt`. */
  | { readonly kind: 'wait'; readonly dueAt: number }
  | { readonly kind: 'dead-letter' };

export const NOT_TRIED: Outcome = { kind: 'not-tried' };
export const DEAD_LETTER: Outcome = { kind: 'dead-letter' };

export function done(how: Done['how']): Done {
  return { kind: 'done', how };
}

export function isDone(outcome: Outcome | undefined, ...ways: Done['how'][]): boolean {
  return outcome?.kind === 'done' && ways.includes(outcome.how);
}

/** When the message should come again, or nothing if it is acknowledged. */
export function secondsUntilRetry(outcome: Outcome): number | undefined {
  switch (outcome.kind) {
    case 'retry':
      return outcome.seconds;
    case 'not-tried':
      return 1;
    case 'dead-letter':
      // Only SQS may move a message to the DLQ, or the console could not redrive it. This uses up its receives at once.
      return 0;
    default:
      return undefined;
  }
}

/** A guard's condition failed, and nothing was written. It is no outcome, since the guard is asked again. */
export const OVERTAKEN = { kind: 'overtaken' } as const;
export type Overtaken = typeof OVERTAKEN;
