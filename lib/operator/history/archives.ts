import { type Archive, dayInKey, folderOf, uriOf } from '../../archive/format.js';
import type { ArchiveObject, Damage } from '../../archive/reader.js';
import { isoTime, MINUTE } from '../../base/time.js';
import { archiveLagMs, readArchiveRecord } from '../../store/outbox/archive-record.js';
import { readLogCoverage } from '../../store/outbox/log-record.js';
import { type Statement, say } from '../session/advice.js';
import { advisedError } from '../session/errors.js';
import type { Omissions } from '../session/omissions.js';
import { mapAll } from '../session/pages.js';
import type { Outbox, Session } from '../session/session.js';

/** As the alarm's default threshold. */
const LONGEST_LAG_MS = 30 * MINUTE;

/** How far an outbox's archiver has come. */
export interface ArchiverState {
  /** It is less than 30 minutes behind. In a stack where nothing has run yet, it counts as such. */
  readonly ok: boolean;
  /** It has copied what was published before this, unless `catchingUp`. Absent until its first run. */
  readonly archivedUntil?: string;
  /** It is still copying older events, such as those that the table had when the archive was turned on. */
  readonly catchingUp: boolean;
}

/** The state of one outbox's archive. Only `verifyArchive` looks inside its objects. */
export interface ArchiveStatus extends ArchiverState {
  /** The outbox's construct path. */
  readonly outbox: string;
  /** Such as `s3://bucket/prefix/`. */
  readonly location: string;
  /** How many days have events. */
  readonly days: number;
  /** The first and the last of them, such as `2027-01-31`. Absent while it is empty. */
  readonly firstDay?: string;
  readonly lastDay?: string;
  /** When an object of the last day was last written. */
  readonly lastWrittenAt?: string;
}

export interface OutboxArchive extends Archive {
  readonly outbox: Outbox;
}

export function archiveOf(session: Session, outbox: Outbox): OutboxArchive | undefined {
  return outbox.archive && { ...outbox.archive, bucket: session.bucket(outbox.archive.bucket), outbox };
}

function archivesOf(session: Session): OutboxArchive[] {
  return session.outboxes.flatMap((outbox) => archiveOf(session, outbox) ?? []);
}

export function requireArchives(session: Session): OutboxArchive[] {
  const archives = archivesOf(session);
  if (archives.length === 0)
    throw advisedError(
      'NOT_FOUND',
      say('no-archive-in-view', 'No outbox in view has an archive. Set the archive prop of its Outbox, and deploy.'),
    );
  return archives;
}

export function noArchive(at: string): Statement {
  return say({ code: 'no-archive', at }, `It has no archive, so events from before about ${at} are gone.`);
}

export async function archiverState({ table, archive }: Outbox): Promise<ArchiverState> {
  const record = await readArchiveRecord(table);
  if (!record || record.location !== `s3://${archive?.bucket}/${archive?.prefix}`) {
    return { ok: (await readLogCoverage(table)).until === 0, catchingUp: true };
  }
  const ok = archiveLagMs(record, table.link.system.now()) < LONGEST_LAG_MS;
  return { ok, archivedUntil: isoTime(record.checkpoint), catchingUp: record.arrears.length > 0 };
}

export function archiverBehind({ archivedUntil }: ArchiverState, hint?: string): Statement {
  const state = archivedUntil ? `is behind, at ${archivedUntil}` : 'has not finished a run';
  return say({ code: 'archiver-behind', archivedUntil }, `The archiver ${state}. Its log says why, if it runs.`, hint);
}

function describeDamage(damage: Damage, uri: string): string {
  if (damage.code === 'unreadable-lines') {
    return `Skipped ${damage.count} of the lines of ${uri}. The first is line ${damage.firstLine}: ${damage.why}`;
  }
  return damage.code === 'foreign-object'
    ? `Skipped ${uri}, which is not one of the archive's objects. Move it out.`
    : `Skipped ${uri}, which is not whole gzip, or unpacks to over 64 MB. Restore it, split it or move it out.`;
}

/** Names an object that could not be read whole. */
export function reportDamage(omissions: Omissions, { outbox }: OutboxArchive, { damage, uri }: ArchiveObject): void {
  if (damage) omissions.add(outbox, say({ ...damage, uri }, describeDamage(damage, uri)));
}

/** Lists the days and then the last of them, so its cost does not grow with the number of objects. */
export async function describeArchive(archive: OutboxArchive): Promise<ArchiveStatus> {
  const { bucket, prefix, outbox } = archive;
  const days = (await bucket.folders(prefix)).flatMap((folder) => dayInKey(archive, `${folder}any.jsonl.gz`) ?? []);
  const lastDay = days.at(-1);
  let writtenAt = 0;
  for await (const page of lastDay ? bucket.list(folderOf(archive, lastDay)) : []) {
    writtenAt = Math.max(writtenAt, ...page.map((object) => object.writtenAt));
  }
  return {
    outbox: outbox.label,
    location: uriOf(archive, prefix),
    ...(await archiverState(outbox)),
    days: days.length,
    firstDay: days[0],
    lastDay,
    lastWrittenAt: writtenAt > 0 ? isoTime(writtenAt) : undefined,
  };
}

export function archiveStatus(session: Session): Promise<ArchiveStatus[]> {
  return mapAll(archivesOf(session), describeArchive);
}
