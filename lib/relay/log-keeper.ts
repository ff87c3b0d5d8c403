import { CLOCK_SKEW_MS, DAY, type Deadline, isPast, SECOND } from '../base/time.js';
import type { RelaySettings } from '../deployment/settings.js';
import type { Table } from '../store/dynamo/table.js';
import { putHeartbeat, readHeartbeat } from '../store/outbox/heartbeats.js';
import {
  findUnlogged,
  type LogGap,
  type LogRecord,
  putLogRecord,
  readLogRecord,
  SWEEP_GAP_MS,
} from '../store/outbox/log-record.js';

/** A sweep that comes this soon after another would not give that one's heartbeat time to arrive. */
const TOO_SOON_MS = 30 * SECOND;
/** Of each sweep, so that a scan is over before the next one writes the record. */
const SCAN_MS = 10 * SECOND;
const MOST_GAPS = 20;

function merged(a: LogGap, b: LogGap): LogGap {
  const until = Math.max(a.until, b.until);
  return { since: Math.min(a.since, b.since), until, confirmed: a.confirmed || b.confirmed, checkAt: until };
}

function withGap(gaps: readonly LogGap[], gap: LogGap, continues: boolean): LogGap[] {
  const [first, second, ...rest] = gaps;
  const last = gaps.at(-1);
  if (last && continues) return [...gaps.slice(0, -1), merged(last, gap)];
  return first && second && gaps.length >= MOST_GAPS ? [merged(first, second), ...rest, gap] : [...gaps, gap];
}

/**
 * Keeps the record of when the log is complete. Release 1.1 marks events without logging them, and may run before an
 * upgrade, during one, or after a rollback. Its sweeper shows as a pause in the record, and its relay in a heartbeat.
 * Either opens a gap, which a scan then confirms or removes.
 */
export class LogKeeper {
  /** Lambda keeps no process across a change of code, so a pause between two sweeps of this one hid no other. */
  #sweptAt?: number;

  constructor(private readonly settings: RelaySettings) {}

  /** Sends a heartbeat, and notes this sweep. Returns the record, unless that is another sweep's to keep. */
  async note(table: Table): Promise<LogRecord | undefined> {
    const sweptAt = table.link.system.now();
    const [heartbeatId, before] = await Promise.all([putHeartbeat(table), readLogRecord(table)]);
    if (before && sweptAt - before.sweptAt < TOO_SOON_MS) return undefined;
    const heartbeat = before?.heartbeatId ? await readHeartbeat(table, before.heartbeatId) : undefined;
    // One that has not arrived is no news, since a relay that is down publishes nothing.
    const oldRelay = heartbeat?.receivedAt === undefined ? before?.oldRelay : !heartbeat.logs;
    const heardAt = heartbeat?.logs ? heartbeat.sentAt : (before?.heardAt ?? 0);

    // What had begun by now may go on marking for a lease.
    const until = sweptAt + this.settings.leaseSeconds * SECOND + CLOCK_SKEW_MS + (oldRelay ? SWEEP_GAP_MS : 0);
    const gapSince = (time: number): LogGap => ({ since: Math.max(0, time - CLOCK_SKEW_MS), until, checkAt: until });
    let gaps = before?.gaps ?? [gapSince(0)];
    if (oldRelay) gaps = withGap(gaps, gapSince(heardAt), before?.oldRelay === true);
    else if (before && before.sweptAt !== this.#sweptAt && sweptAt - before.sweptAt > SWEEP_GAP_MS) {
      gaps = withGap(gaps, gapSince(before.sweptAt - SWEEP_GAP_MS), false);
    }

    const record = { sweptAt, heartbeatId, heardAt, oldRelay, gaps };
    if (!(await putLogRecord(table, record, before?.sweptAt))) return undefined;
    this.#sweptAt = sweptAt;
    return record;
  }

  /** Goes on with the scans of the gaps that are due. One that stays is scanned again when its events have expired. */
  async check(table: Table, record: LogRecord, stop: Deadline): Promise<void> {
    const { system } = table.link;
    const now = system.now();
    const deadline = { at: Math.min(stop.at, now + SCAN_MS) };
    const isDue = ({ checkAt }: LogGap): boolean => checkAt <= now;
    if (!record.gaps.some(isDue)) return;

    const gaps: LogGap[] = [];
    for (let gap of record.gaps as (LogGap | undefined)[]) {
      while (gap && isDue(gap) && !isPast(deadline, system)) {
        const { found, after } = await findUnlogged(table, gap);
        const gone = Math.max(now, found?.expiresAt ?? 0, gap.until + this.settings.eventRetentionSeconds * SECOND);
        if (found) gap = { since: gap.since, until: gap.until, confirmed: true, checkAt: gone + DAY };
        else gap = after === undefined ? undefined : { ...gap, after };
      }
      if (gap) gaps.push(gap);
    }
    await putLogRecord(table, { ...record, gaps }, record.sweptAt);
  }
}
