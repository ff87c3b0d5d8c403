import { OutboxError } from '../base/errors.js';
import type { NewEvent } from '../events/definition.js';
import type { Repeat } from '../events/repeat.js';
import { snapshot } from '../events/snapshot.js';
import type { Increment } from '../store/writes/increments.js';
import type { Write } from '../store/writes/writes.js';
import type { Cancellation, CancelOptions } from './cancellations.js';
import type { ScheduleChange, ScheduleKey } from './schedules.js';

/** Collects what one transaction will hold. Nothing is sent until the function that was given it returns. */
export interface WriterTransaction {
  /** Stages writes to your own tables. Their values are copied now, and checked at the commit. */
  write(...writes: Write[]): void;
  /** Stages events, which are published only if the transaction commits. */
  emit(...events: NewEvent[]): void;
  /**
   * Withdraws a scheduled event. If it may have been published, the commit fails with `CANCEL_TOO_LATE`, unless
   * `ifTooLate` is `'ignore'`.
   */
  cancel(eventId: string, options?: CancelOptions): void;
  /** Withdraws a scheduled event. This form fits `ids.forEach(tx.cancel)`. */
  cancel(eventId: string): void;
  /**
   * Stages an addition to counters on one of your items. In a consumer, the events of a batch that add to the same
   * item commit together with one update, so a hot counter does not slow them down.
   */
  increment(increment: Increment): void;
  /** Sends `event` at each time of `repeat` after the commit. It replaces the schedule that has the same key. */
  schedule(key: ScheduleKey, event: NewEvent, repeat: Repeat): void;
  /** Ends a recurring schedule, if there is one. A time that is already due is still sent. */
  unschedule(key: ScheduleKey): void;
}

export interface Changes {
  readonly writes: readonly Write[];
  readonly events: readonly NewEvent[];
  readonly cancel: readonly (string | Cancellation)[];
  readonly increments?: readonly Increment[];
  readonly schedules?: readonly ScheduleChange[];
}

export const CHANGES = ['writes', 'increments', 'events', 'cancel'] as const;

export interface Staging {
  readonly tx: WriterTransaction;
  /** Whether the staging is still open. If it is not, the late use is reported first. */
  checkOpen(method: string): boolean;
  close(): Changes;
}

function refuse(error: OutboxError): never {
  throw error;
}

/** `onStage` is told of each use. After `close`, nothing is staged, and each goes to `onLateUse`, which may throw. */
export function createStaging(
  onLateUse: (error: OutboxError) => void = refuse,
  onStage?: (method: string) => void,
): Staging {
  const changes = {
    writes: [] as Write[],
    events: [] as NewEvent[],
    cancel: [] as (string | Cancellation)[],
    increments: [] as Increment[],
    schedules: [] as ScheduleChange[],
  };
  let open = true;
  // What is staged after the commit would be lost without a sound.
  const checkOpen = (method: string): boolean => {
    if (open) return true;
    const message = `tx.${method} was called after its function ended. Await the work that calls it.`;
    onLateUse(new OutboxError('INVALID_ARGUMENT', message));
    return false;
  };
  const stage = <T>(method: string, list: T[], values: T[]): void => {
    if (!checkOpen(method)) return;
    onStage?.(method);
    for (const value of values) list.push(value);
  };
  return {
    tx: {
      write: (...writes) => stage('write', changes.writes, snapshot(writes)),
      increment: (...increments) => stage('increment', changes.increments, snapshot(increments)),
      emit: (...events) => stage('emit', changes.events, events),
      schedule: (key, event, repeat) => stage('schedule', changes.schedules, [{ key: snapshot(key), event, repeat }]),
      unschedule: (key) => stage('unschedule', changes.schedules, [{ key: snapshot(key), ends: true }]),
      cancel: (eventId: string, options?: CancelOptions) =>
        // `ids.forEach(tx.cancel)` passes an index.
        stage('cancel', changes.cancel, [options && typeof options !== 'number' ? { ...options, eventId } : eventId]),
    },
    checkOpen,
    close() {
      open = false;
      return changes;
    },
  };
}
