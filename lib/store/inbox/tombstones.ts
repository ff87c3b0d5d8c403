import { asCorrection, correctionOf } from '../../events/correction.js';
import type { Envelope } from '../../events/envelope.js';
import { type Stage, stageOf } from '../../events/erased.js';
import { parseKept } from '../../events/message.js';
import { expiry, type Found, fromItem, type Item, toItem } from '../dynamo/table.js';

/** The bus retries for a day, a queue keeps a message for 14, and a redrive from the dead-letter queue starts that again. */
export const QUEUED_SECONDS = 2_592_000;

/**
 * What an erasure leaves at the marker's key of an event that is not settled. An event that has failed keeps its
 * failure, with the same two attributes. No other tombstone is listed or sent: its event may be history, or parked.
 */
export interface Tombstone {
  /** No copy of a lower stage can be committed, held or stored as a failure. */
  readonly erasure: Stage;
  /** Takes the place of any such copy. */
  readonly envelope: string;
}

/** Holds unless the copy, whose stage is `:stage`, has more in it than an erasure left. */
export const NOT_ERASED = 'NOT erasure > :stage';

export function isTombstone(found: Found | undefined): boolean {
  return (found as Item | undefined)?.kind?.S === 'tombstone';
}

export function tombstoneItem(pk: string, tombstone: Tombstone, now: number, retentionSeconds = 0): Item {
  const { erasure, envelope } = tombstone;
  const expiresAt = expiry(now, Math.max(retentionSeconds, QUEUED_SECONDS));
  return toItem('tombstone', { pk, erasure, envelope, expiresAt });
}

/** What must be used in place of `copy`, given the item at its marker's key. Nothing if the copy may be used. */
export function replacementOf(copy: Envelope, found: Found | undefined): Envelope | undefined {
  if (!(Number((found as Item | undefined)?.erasure?.N) > stageOf(copy))) return undefined;
  return asCorrection(parseKept(fromItem<Tombstone>(found)?.envelope).envelope, correctionOf(copy));
}
