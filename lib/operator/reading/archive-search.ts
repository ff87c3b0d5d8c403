import type { ArchivedEvent } from '../../archive/format.js';
import { identityKey } from '../../archive/identities.js';
import { listObjects, readObjects } from '../../archive/reader.js';
import { checkKeys } from '../../base/checks.js';
import { availableSince, type Envelope } from '../../events/envelope.js';
import { INTACT, stageOf } from '../../events/erased.js';
import { eventKey } from '../../store/outbox/events.js';
import { reportDamage, requireArchives } from '../history/archives.js';
import { badArgument, timeRangeOf } from '../session/arguments.js';
import type { Omissions } from '../session/omissions.js';
import type { Outbox, Session } from '../session/session.js';
import type { StoredEvent } from './outbox-events.js';

/** A span of time, which bounds when events became available. Each end is a date or epoch milliseconds. */
export interface ArchiveSpan {
  /** The archive is read from this day on, so give no more than you need. */
  readonly since: Date | number;
  /** By default there is no end. */
  readonly until?: Date | number;
}

/** For the operations that can find expired events. */
export interface ArchiveOption {
  /** Where to look in the archive for events that have expired. By default the archive is not read. */
  readonly archive?: ArchiveSpan;
}

/** An archived event in the shape of the item that it once was. */
export function asStored(outbox: Outbox, { envelope, publishedAt }: ArchivedEvent): StoredEvent {
  const { eventId, eventType } = envelope;
  const fields = { eventType, status: 'published', availableAt: availableSince(envelope), publishedAt };
  return { outbox, pk: eventKey(eventId), eventId, envelope, fields, archived: true } as StoredEvent;
}

/** The archived events of a span that are `wanted`, each once. It reads every object of the span's days. */
export async function searchArchives(
  session: Session,
  given: ArchiveSpan,
  omissions: Omissions,
  wanted: (envelope: Envelope) => boolean,
): Promise<StoredEvent[]> {
  checkKeys(given, ['since', 'until'], 'archive', 'INVALID_ARGUMENT');
  if (given.since === undefined) throw badArgument('Say since when to look in the archive.');
  const span = timeRangeOf(given);
  const found = new Map<string, StoredEvent>();
  for (const archive of requireArchives(session)) {
    const { outbox } = archive;
    for await (const object of omissions.pages(outbox, 'archive', readObjects(archive, listObjects(archive, span)))) {
      for (const event of object.events()) {
        if (!wanted(event.envelope)) continue;
        const at = availableSince(event.envelope);
        const key = `${outbox.path} ${identityKey(event.envelope)}`;
        // An erasure that was cut short may have reached only one of the copies.
        const replaces = !found.has(key) || stageOf(event.envelope) !== INTACT;
        if (replaces && at >= span.since && at <= span.until) found.set(key, asStored(outbox, event));
      }
      reportDamage(omissions, archive, object);
    }
  }
  return [...found.values()];
}
