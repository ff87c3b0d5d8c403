import { readItems } from '../dynamo/batch-reads.js';
import { fromItem, getItem, type Item, onlyIf, putItem, type Table, toItem } from '../dynamo/table.js';
import { envelopeTextOf } from './events.js';
import type { LogSpan, LogTally } from './log.js';
import { scanUnlogged } from './log-record.js';

/** The key of the one such item in an outbox. */
export const ARCHIVE_RECORD_KEY = 'archive';

/** A span behind the checkpoint whose events have yet to be written. */
export interface Arrears extends LogSpan {
  /** They are in no log, and a scan finds them. */
  readonly unlogged?: boolean;
  /** The key at which that scan goes on. */
  readonly after?: string;
}

/** How far the archiver has come. */
export interface ArchiveRecord {
  readonly revision: number;
  /** The bucket and prefix that all of this is true of. */
  readonly location: string;
  /** What the log has from before this time is archived, or in `arrears`. */
  readonly checkpoint: number;
  readonly arrears: readonly Arrears[];
  /** When the archiver last had no arrears, or made headway with them. */
  readonly headwayAt: number;
  /** What recent spans held when they were read, to be counted again. */
  readonly tallies: readonly (LogSpan & LogTally)[];
  /** The log's gaps that have been made arrears. */
  readonly gapsTaken: readonly LogSpan[];
}

/** Nothing until the archiver has run for that location. */
export async function readArchiveRecord(table: Table): Promise<ArchiveRecord | undefined> {
  return fromItem(await getItem(table, ARCHIVE_RECORD_KEY));
}

/** False if another run has written it since the revision before this one. */
export async function putArchiveRecord(table: Table, record: ArchiveRecord): Promise<boolean> {
  const condition = 'attribute_not_exists(pk) OR (#format = :format AND revision = :before)';
  const Item = toItem('archive', { ...record, pk: ARCHIVE_RECORD_KEY });
  const put = { TableName: table.name, Item, ...onlyIf(condition, { before: record.revision - 1 }) };
  return (await putItem(table, put)).written;
}

/** How long the archiver has been behind with new events, or has got nowhere with old ones. */
export function archiveLagMs({ checkpoint, arrears, headwayAt }: ArchiveRecord, now: number): number {
  return Math.max(0, now - Math.min(checkpoint, arrears.length > 0 ? headwayAt : Infinity));
}

/** What the archive keeps of a published event. */
export interface PublishedRecord {
  readonly pk: string;
  /** JSON. */
  readonly envelope: string;
  readonly availableAt: number;
  readonly publishedAt: number;
}

export interface PublishedRecords {
  readonly records: PublishedRecord[];
  /** The keys of items that have no envelope to keep. */
  readonly unreadable: string[];
}

function toRecords(items: readonly Item[]): PublishedRecords {
  const found: PublishedRecords = { records: [], unreadable: [] };
  for (const item of items) {
    // The id of an event that has expired can be used again.
    if (item.status?.S !== 'published') continue;
    const pk = item.pk?.S as string;
    const envelope = envelopeTextOf(item);
    const publishedAt = Number(item.publishedAt?.N);
    const availableAt = Number(item.availableAt?.N);
    // A time that no date can hold would fail its whole object, on every try.
    const isTime = (time: number): boolean => time >= 0 && time < Date.UTC(10_000, 0);
    if (envelope === undefined || !isTime(publishedAt)) found.unreadable.push(pk);
    else
      found.records.push({ pk, envelope, publishedAt, availableAt: isTime(availableAt) ? availableAt : publishedAt });
  }
  return found;
}

/** Read consistently, so that what an erasure has removed is not seen again. */
export async function readPublished(table: Table, pks: readonly string[]): Promise<PublishedRecords> {
  const items = await readItems(table, pks, { consistent: true });
  return toRecords(pks.map((pk) => items.get(pk)).filter((item) => item !== undefined));
}

/** One page of the events of a span that are in no log. */
export async function readUnlogged(table: Table, span: Arrears): Promise<PublishedRecords & { after?: string }> {
  const { items, after } = await scanUnlogged(table, span);
  return { ...toRecords(items), after };
}
