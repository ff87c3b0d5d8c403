import { SECOND } from '../../base/time.js';
import type { Ordering } from '../../events/subscription.js';
import type { Cursor } from '../../store/inbox/cursors.js';

const DEFAULT_START_WAIT_SECONDS = 180;

/** An event's place in its aggregate's history. */
export interface Position {
  readonly version: number;
  /** Null for the aggregate's first event. */
  readonly previousVersion: number | null;
}

/** What must be done with an ordered event. */
export type Placement =
  /** It is next, so it is applied and the cursor moves to it. */
  | { readonly kind: 'apply' }
  /** A higher version has replaced it, under `latest`. */
  | { readonly kind: 'stale' }
  /** The cursor has passed it, so it is a duplicate or a late version. */
  | { readonly kind: 'behind' }
  /** It waits in the inbox for the version `after`. */
  | { readonly kind: 'hold'; readonly after: number }
  /** It is held while its aggregate waits for a lower version. `cursor` records that wait. */
  | { readonly kind: 'await-start'; readonly after: number; readonly cursor: Cursor; readonly secondsLeft: number }
  /** The wait is over. The aggregate starts at `cursor`, and the event is then placed again. */
  | { readonly kind: 'start'; readonly cursor: Cursor };

/** Decides where an ordered event goes. `now` matters only to an aggregate that waits for its start. */
export function placeEvent(ordering: Ordering, cursor: Cursor, position: Position, now: number): Placement {
  const { version, previousVersion: after } = position;
  if (cursor.version !== undefined && version <= cursor.version) {
    return { kind: ordering.mode === 'latest' ? 'stale' : 'behind' };
  }
  if (ordering.mode === 'latest' || after === null || after <= (cursor.version ?? -1)) return { kind: 'apply' };
  if (cursor.version !== undefined || ordering.start !== 'any') return { kind: 'hold', after };

  const waitSeconds = ordering.startWaitSeconds ?? DEFAULT_START_WAIT_SECONDS;
  const waitingSince = cursor.waitingSince ?? now;
  const startAfter = Math.min(cursor.startAfter ?? after, after);
  // Never more than the whole wait, though the clock that began it may be ahead of this one.
  const secondsLeft = Math.min(waitSeconds, Math.ceil(waitSeconds - (now - waitingSince) / SECOND));
  if (secondsLeft <= 0) return { kind: 'start', cursor: { version: startAfter } };
  return { kind: 'await-start', after, cursor: { waitingSince, startAfter }, secondsLeft };
}
