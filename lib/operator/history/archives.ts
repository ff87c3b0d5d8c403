import { type Archive, dayInKey, folderOf, uriOf } from '../../archive/format.js';
import type { ArchiveObject, Damage } from '../../archive/reader.js';
import { isoTime } from '../../base/time.js';
import { type Mapping, POLLING_STATES, readMapping } from '../reading/mappings.js';
import { type Statement, say } from '../session/advice.js';
import { advisedError } from '../session/errors.js';
import type { Omissions } from '../session/omissions.js';
import { mapAll } from '../session/pages.js';
import type { Outbox, Session } from '../session/session.js';

/** The state of one outbox's archive. It says nothing of gaps, which only `verifyArchive` finds. */
export interface ArchiveStatus {
  /** The outbox's construct path. */
  readonly outbox: string;
  /** Such as `s3://bucket/prefix/`. */
  readonly location: string;
  /** The state of the archiver's event source mapping, as Lambda names it, or `Missing`. */
  readonly mapping: string;
  /** The mapping is polling, and Lambda reports no problem with it. */
  readonly ok: boolean;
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
  readonly mappingId: string;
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

export function archiverNotPolling(state: string): Statement {
  const fact = `The archiver's mapping is ${state}, which leaves a gap after 23 hours.`;
  return say({ code: 'archiver-not-polling', state }, fact, 'outbox verify --archive --repair');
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
export async function describeArchive(archive: OutboxArchive, mapping: Mapping): Promise<ArchiveStatus> {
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
    mapping: mapping.State,
    ok: POLLING_STATES.includes(mapping.State) && !mapping.LastProcessingResult?.startsWith('PROBLEM'),
    days: days.length,
    firstDay: days[0],
    lastDay,
    lastWrittenAt: writtenAt > 0 ? isoTime(writtenAt) : undefined,
  };
}

export function archiveStatus(session: Session): Promise<ArchiveStatus[]> {
  return mapAll(archivesOf(session), async (archive) => describeArchive(archive, await readMapping(session, archive)));
}
