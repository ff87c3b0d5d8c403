import { OutboxError } from '../base/errors.js';
import type { NewEvent } from '../events/definition.js';
import { snapshot } from '../events/snapshot.js';
import type { Write } from '../store/writes.js';

/** Collects what one transaction will hold. Nothing is sent until the function that was given it returns. */
export interface Transaction {
  /** Stages writes to your own tables. Their values are copied now, and checked at the commit. */
  write(...writes: Write[]): void;
  /** Stages events, which are published only if the transaction commits. */
  emit(...events: NewEvent[]): void;
  /** Withdraws a scheduled event. The commit fails with `CANCEL_TOO_LATE` if it may have been published. */
  cancel(eventId: string): void;
}

export interface Changes {
  readonly writes: readonly Write[];
  readonly events: readonly NewEvent[];
  readonly cancel: readonly string[];
}

export interface Staging {
  readonly tx: Transaction;
  /** Whether the staging is still open. If it is not, the late use is reported first. */
  checkOpen(method: string): boolean;
  close(): Changes;
}

function refuse(error: OutboxError): never {
  throw error;
}

/** After `close`, nothing is staged, and each use goes to `onLateUse`, which may throw. */
export function createStaging(onLateUse: (error: OutboxError) => void = refuse): Staging {
  const changes = { writes: [] as Write[], events: [] as NewEvent[], cancel: [] as string[] };
  let open = true;
  // What is staged after the commit would be lost without a sound.
  const checkOpen = (method: string): boolean => {
    if (open) return true;
    const message = `tx.${method} was called after its function ended. Await the work that calls it.`;
    onLateUse(new OutboxError('INVALID_ARGUMENT', message));
    return false;
  };
  const stage = <T>(method: string, list: T[], values: T[]): void => {
    if (checkOpen(method)) for (const value of values) list.push(value);
  };
  return {
    tx: {
      write: (...writes) => stage('write', changes.writes, snapshot(writes)),
      emit: (...events) => stage('emit', changes.events, events),
      cancel: (eventId) => stage('cancel', changes.cancel, [eventId]),
    },
    checkOpen,
    close() {
      open = false;
      return changes;
    },
  };
}
