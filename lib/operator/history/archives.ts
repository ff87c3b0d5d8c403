import { type Archive, dayInKey, folderOf, uriOf } from '../../archive/format.js';
import type { ArchiveObject } from '../../archive/reader.js';
import { isoTime } from '../../base/time.js';
import type { ArchiveStatus } from '../history-results.js';
import { type Mapping, POLLING_STATES, readMapping } from '../repair/mappings.js';
import { advisedError } from '../session/errors.js';
import type { Omissions } from '../session/omissions.js';
import { mapAll } from '../session/pages.js';
import type { Outbox, Session } from '../session/session.js';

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
  if (archives.length === 0) throw advisedError('NOT_FOUND', { code: 'no-archive-in-view' });
  return archives;
}

/** Names an object that could not be read whole. */
export function reportDamage(omissions: Omissions, { outbox }: OutboxArchive, { damage, uri }: ArchiveObject): void {
  if (damage) omissions.add(outbox, { ...damage, uri });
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
