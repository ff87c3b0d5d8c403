import { CLOCK_SKEW_MS, MINUTE } from '../../base/time.js';

/** A publisher or the archiver sends nothing that it took from an item, to anywhere, longer than this after the read. */
export const HOLD_MS = MINUTE;

/**
 * This long after an item has changed, nothing that a publisher or the archiver read before can still land in the
 * table, on the bus or in the archive, whatever the lease and the timeouts. It allows a request a minute on its way.
 */
export const STALE_WRITES_END_MS = HOLD_MS + MINUTE + CLOCK_SKEW_MS;
