import { envelopeTextIn } from '../../archive/format.js';
import { ArchivedIdentities, RecentIdentities } from '../../archive/identities.js';
import { listObjects, readObjects } from '../../archive/reader.js';
import { isRouted } from '../../events/routing.js';
import type { BackfillPosition } from '../../store/inbox/backfills.js';
import { fromOutbox, type Published } from '../change/outgoing.js';
import { asStored } from '../reading/archive-search.js';
import type { Coverage } from '../reading/coverage.js';
import type { StoredEvent } from '../reading/outbox-events.js';
import { type History, matches, publishedEvents } from '../reading/published.js';
import { Omissions, unreadableItem } from '../session/omissions.js';
import type { Consumer, Outbox, Session } from '../session/session.js';
import { archiveOf, type OutboxArchive, reportDamage } from './archives.js';
import type { Missed } from './backfill-missed.js';

export const BEGINNING: BackfillPosition = { outbox: 0, source: 'table', objectsRead: 0 };

/** An event to send, if there is one, and where the walk stands once it and all before it are sent. */
export interface Step {
  readonly position: BackfillPosition;
  readonly event?: Published;
  /** The name of an object or item that could not be read. */
  readonly skipped?: string;
}

export interface Walk {
  readonly session: Session;
  readonly consumer: Consumer;
  readonly history: History;
  readonly missed: Missed;
  readonly omissions: Omissions;
  readonly coverage: Coverage;
  /** Called while it reads for long without a step. */
  onBusy(): Promise<void>;
}

function isHistory({ consumer, history, missed, coverage }: Walk, event: StoredEvent): boolean {
  const { outbox, envelope, fields } = event;
  const publishedAt = fields?.publishedAt ?? 0;
  coverage.see(outbox, envelope?.source);
  if (!(publishedAt < missed.before) || !matches(event, history)) return false;
  // Any other event has a live copy, which the marked one must never overtake.
  return !envelope || (isRouted(consumer, envelope) && missed.has(envelope, publishedAt, outbox.busArn));
}

async function* walkTable(walk: Walk, outbox: Outbox, from: BackfillPosition): AsyncGenerator<Step> {
  const archive = archiveOf(walk.session, outbox);
  // Of an event that was published twice, the archive may so far have only the later copy, which its walk will leave out.
  const archived =
    archive &&
    new ArchivedIdentities(archive, walk.onBusy, (copy) =>
      walk.missed.has(copy.envelope, copy.publishedAt, outbox.busArn),
    );
  // No error is tolerated, since the position would pass what was never read.
  const history = { ...walk.history, publishedBefore: walk.missed.before, after: from.after };
  const pages = publishedEvents([outbox], history, new Omissions(() => false));
  for await (const page of pages) {
    for (const event of page.filter((each) => isHistory(walk, each))) {
      const { pk, envelope, fields, unreadable = '' } = event;
      const position = { ...from, after: event.position ?? pk };
      if (!envelope || !fields) {
        walk.omissions.add(outbox, unreadableItem(pk, unreadable));
        yield { position, skipped: pk };
      } else {
        yield (await archived?.has(envelope, fields.availableAt))
          ? { position }
          : { position, event: fromOutbox({ ...event, envelope }) };
      }
    }
    await walk.onBusy();
  }
}

async function* walkArchive(walk: Walk, archive: OutboxArchive, from: BackfillPosition): AsyncGenerator<Step> {
  const { outbox } = archive;
  const recent = new RecentIdentities();
  let done = from;
  for await (const object of readObjects(archive, listObjects(archive, walk.history, from.after))) {
    const { key } = object;
    // By its key, since a repair may have added objects before it. Erasure keeps an object's lines in place.
    const sent = from.partial?.key === key ? from.partial.lines : 0;
    let lines = 0;
    for (const line of object.lines()) {
      lines++;
      const { event } = line;
      if (!event) continue;
      const stored = { ...asStored(outbox, event), envelope: event.envelope };
      if (!isHistory(walk, stored) || !recent.add(event.envelope) || lines <= sent) continue;
      yield {
        position: { ...done, partial: { key, lines } },
        event: { ...fromOutbox(stored), json: envelopeTextIn(line) },
      };
    }
    reportDamage(walk.omissions, archive, object);
    done = { ...from, after: key, objectsRead: done.objectsRead + 1 };
    yield { position: done, skipped: object.damage && object.uri };
  }
}

/**
 * Goes through each outbox's history from a position: first what only its table has, and then its archive. In the other
 * order, an event that reached the archive just after its day was read would be left out by both.
 */
export async function* walkHistory(walk: Walk, from: BackfillPosition): AsyncGenerator<Step> {
  let position = from;
  for (const outbox of walk.session.outboxes.slice(from.outbox)) {
    if (position.source === 'table') {
      yield* walkTable(walk, outbox, position);
      position = { outbox: position.outbox, source: 'archive', objectsRead: position.objectsRead };
      yield { position };
    }
    const archive = archiveOf(walk.session, outbox);
    for await (const step of archive ? walkArchive(walk, archive, position) : []) {
      position = step.position;
      yield step;
    }
    position = { outbox: position.outbox + 1, source: 'table', objectsRead: position.objectsRead };
  }
}

export async function countObjects(session: Session, history: History): Promise<number> {
  let count = 0;
  for (const outbox of session.outboxes) {
    const archive = archiveOf(session, outbox);
    for await (const _ of archive ? listObjects(archive, history) : []) count++;
  }
  return count;
}
