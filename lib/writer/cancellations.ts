import { checkKeys } from '../base/checks.js';
import { OutboxError } from '../base/errors.js';
import { checkName } from '../events/fields.js';
import { LIMITS } from '../events/limits.js';

/** How a scheduled event is withdrawn. */
export interface CancelOptions {
  /**
   * What happens if the event may have been published, or is not in the outbox. With `'ignore'` the rest is committed
   * without the cancellation. By default `'fail'`: nothing is committed, and the error is `CANCEL_TOO_LATE`.
   */
  readonly ifTooLate?: 'fail' | 'ignore';
}

/** A scheduled event to withdraw, with options. */
export interface Cancellation extends CancelOptions {
  /** The event's id. */
  readonly eventId: string;
}

/** A commit's cancellations, each event once. */
export interface PlannedCancellations {
  readonly cancel: readonly string[];
  /** The ids whose cancellation the commit cannot do without. */
  readonly mustCancel: ReadonlySet<string>;
}

function readCancellation(entry: string | Cancellation, path: string): Cancellation {
  if (typeof entry !== 'object' || entry === null) {
    checkName(entry, path, LIMITS.idBytes);
    return { eventId: entry };
  }
  checkKeys(entry, ['eventId', 'ifTooLate'], path, 'INVALID_ARGUMENT');
  checkName(entry.eventId, `${path}.eventId`, LIMITS.idBytes);
  if ([undefined, 'fail', 'ignore'].includes(entry.ifTooLate)) return entry;
  throw new OutboxError('INVALID_ARGUMENT', `${path}.ifTooLate must be 'fail' or 'ignore'.`, { path });
}

export function planCancellations(entries: readonly (string | Cancellation)[]): PlannedCancellations {
  const ids = new Set<string>();
  const mustCancel = new Set<string>();
  for (const [index, entry] of entries.entries()) {
    const { eventId, ifTooLate } = readCancellation(entry, `cancel[${index}]`);
    if (ifTooLate !== 'ignore') mustCancel.add(eventId);
    // The commit is refused for their number.
    if (ids.add(eventId).size > LIMITS.transactionActions) return { cancel: entries as string[], mustCancel };
  }
  return { cancel: [...ids], mustCancel };
}
