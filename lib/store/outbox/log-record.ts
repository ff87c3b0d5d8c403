import { CLOCK_SKEW_MS, SECOND } from '../../base/time.js';
import { type ScanPage, scanPage } from '../dynamo/scans.js';
import { fromItem, getItem, onlyIf, putItem, type Table, toItem } from '../dynamo/table.js';
import type { LogSpan } from './log.js';

/** The key of the one such item in an outbox. */
const LOG_RECORD_KEY = 'log';
/** Sweeps that lie further apart leave room for one by other code. */
export const SWEEP_GAP_MS = 90 * SECOND;

/** A time in which a publisher that keeps no log may have run. */
export interface LogGap extends LogSpan {
  /** A scan has found an event of this time that is not in the log. Until then the gap is a doubt, and may go. */
  readonly confirmed?: boolean;
  /** When the sweeper scans the table for such an event. */
  readonly checkAt: number;
  /** The key at which that scan goes on. */
  readonly after?: string;
}

/** What the sweeper knows of the log's completeness. */
export interface LogRecord {
  readonly sweptAt: number;
  /** That sweep's heartbeat, which tells the next one what the relay is. */
  readonly heartbeatId?: string;
  /** When the last heartbeat was sent that a relay which logs has passed on. */
  readonly heardAt: number;
  /** The last one to arrive came through a relay that does not. */
  readonly oldRelay?: boolean;
  readonly gaps: readonly LogGap[];
}

export async function readLogRecord(table: Table): Promise<LogRecord | undefined> {
  return fromItem(await getItem(table, LOG_RECORD_KEY));
}

/** False if another sweep has written it since the one at `sweptAt`. */
export async function putLogRecord(table: Table, record: LogRecord, sweptAt: number | undefined): Promise<boolean> {
  const condition = sweptAt === undefined ? 'attribute_not_exists(pk)' : '#format = :format AND sweptAt = :sweptAt';
  const Item = toItem('log', { ...record, pk: LOG_RECORD_KEY });
  return (await putItem(table, { TableName: table.name, Item, ...onlyIf(condition, { sweptAt }) })).written;
}

/** The log has every event that was published before `until`, outside the gaps. Nothing is known of later ones. */
export interface LogCoverage {
  readonly until: number;
  readonly gaps: readonly LogGap[];
}

export async function readLogCoverage(table: Table): Promise<LogCoverage> {
  const record = await readLogRecord(table);
  // A sweep has news of the relay only as of the sweep before.
  return record ? { until: record.sweptAt - SWEEP_GAP_MS - CLOCK_SKEW_MS, gaps: record.gaps } : { until: 0, gaps: [] };
}

/** The gaps that overlap `span`. */
export function gapsIn({ gaps }: LogCoverage, span: LogSpan): LogGap[] {
  return gaps.filter(({ since, until }) => since < span.until && until > span.since);
}

/** One page of a scan for the events that were published in a span and are not in the log. */
export function scanUnlogged(table: Table, { since, until, after }: LogSpan & { after?: string }): Promise<ScanPage> {
  const filter = '#status = :published AND attribute_not_exists(openKey) AND publishedAt BETWEEN :since AND :until';
  return scanPage(table, filter, { published: 'published', since, until }, after);
}

/** The same page, for whoever only asks whether there is such an event. */
export async function findUnlogged(
  table: Table,
  gap: LogGap,
): Promise<{ readonly found?: { readonly expiresAt: number }; readonly after?: string }> {
  const { items, after } = await scanUnlogged(table, gap);
  const expiries = items.map(({ expiresAt }) => Number(expiresAt?.N ?? 0) * SECOND);
  return expiries.length > 0 ? { found: { expiresAt: Math.max(...expiries) } } : { after };
}
