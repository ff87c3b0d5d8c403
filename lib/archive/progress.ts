import { HOUR } from '../base/time.js';
import type { ArchiveRecord, Arrears } from '../store/outbox/archive-record.js';
import { EMPTY_TALLY, type LogPage, type LogSpan, tallyOf } from '../store/outbox/log.js';
import type { LogCoverage } from '../store/outbox/log-record.js';

/** An entry that the index shows later than this is found only by `verify --archive`. */
export const RECOUNT_AFTER_MS = 6 * HOUR;
/** Of one tally. It is counted in one run, and written again whole if it has changed. */
const LONGEST_TALLY_MS = HOUR;
const LARGEST_TALLY = 100_000;

/** All that the table already has is arrears, so that new events need not wait for it, and it counts as no lag. */
export function beginning(location: string, checkpoint: number, now: number, revision = 0): ArchiveRecord {
  const arrears = [{ since: 0, until: checkpoint }];
  return { revision, location, checkpoint, arrears, headwayAt: now, tallies: [], gapsTaken: [] };
}

export function withArrears(record: ArchiveRecord, more: readonly Arrears[], now: number): ArchiveRecord {
  const headwayAt = record.arrears.length > 0 ? record.headwayAt : now;
  return { ...record, arrears: [...record.arrears, ...more], headwayAt };
}

/** Makes arrears of the gaps that hold events. One is confirmed only once it is over. */
export function withGaps(record: ArchiveRecord, { gaps }: LogCoverage, now: number): ArchiveRecord {
  const over = gaps.filter(({ confirmed, until }) => confirmed && until <= now);
  const gapsTaken = over.map(({ since, until }) => ({ since, until }));
  const isTaken = (gap: LogSpan) =>
    record.gapsTaken.some(({ since, until }) => since === gap.since && until === gap.until);
  const more = gapsTaken.filter((gap) => !isTaken(gap)).map((gap) => ({ ...gap, unlogged: true }));
  return more.length > 0 ? withArrears({ ...record, gapsTaken }, more, now) : record;
}

/** Notes what a page held. What was old when it was read needs no second count, and may expire before one. */
export function withTally(record: ArchiveRecord, page: LogPage, now: number): ArchiveRecord {
  const since = Math.max(page.since, now - RECOUNT_AFTER_MS);
  if (since >= page.until) return record;
  const entries = page.entries.filter(({ publishedAt }) => publishedAt >= since);
  const open = record.tallies.find(
    (tally) => tally.until === since && tally.until - tally.since < LONGEST_TALLY_MS && tally.count < LARGEST_TALLY,
  );
  const tally = { since: open?.since ?? since, until: page.until, ...tallyOf(entries, open ?? EMPTY_TALLY) };
  return { ...record, tallies: [...record.tallies.filter((each) => each !== open), tally] };
}
