import { dayOf } from '../../archive/format.js';
import { listObjects, readObjects } from '../../archive/reader.js';
import { DAY, HOUR, SECOND } from '../../base/time.js';
import type { Envelope } from '../../events/envelope.js';
import { isRouted } from '../../events/routing.js';
import { type Birth, readBirth, storeBirth } from '../../store/inbox/backfills.js';
import { failingSince, readMarker } from '../../store/inbox/markers.js';
import { scanPublished } from '../../store/outbox/history.js';
import { readQueue } from '../../transport/dead-letters.js';
import { mapAll } from '../session/pages.js';
import type { Consumer, Outbox, Session } from '../session/session.js';
import { archiveOf } from './archives.js';

const TABLE_SAMPLE = 100;
const DAILY_SAMPLE = 10;

/** Some of the events that the subscription would still have markers of, had it been there before `before`. */
async function* sample(
  session: Session,
  consumer: Consumer,
  outbox: Outbox,
  before: number,
): AsyncGenerator<Envelope[]> {
  async function firstOf<Page>(
    count: number,
    pages: AsyncIterable<Page>,
    eventsIn: (page: Page) => Iterable<{ envelope?: Envelope }>,
  ) {
    const found: Envelope[] = [];
    for await (const page of pages) {
      for (const { envelope } of eventsIn(page)) {
        if (envelope && isRouted(consumer, envelope) && found.push(envelope) === count) return found;
      }
    }
    return found;
  }
  yield await firstOf(TABLE_SAMPLE, scanPublished(outbox.table, 0, before), (page) => page);
  const archive = archiveOf(session, outbox);
  if (!archive) return;
  const oldest = Date.parse(dayOf(Math.max(0, session.system.now() - consumer.markerRetentionSeconds * SECOND)));
  for (let day = oldest; day < before; day += DAY) {
    const objects = readObjects(archive, listObjects(archive, { since: day, until: day }));
    yield await firstOf(DAILY_SAMPLE, objects, (object) => object.events());
  }
}

/** Whether the name was in use before its queue, as when a construct is moved, or removed and added again. */
async function isOlderThan(session: Session, consumer: Consumer, createdAt: number): Promise<boolean> {
  for (const outbox of session.outboxes) {
    for await (const envelopes of sample(session, consumer, outbox, createdAt)) {
      const items = await mapAll(envelopes, (envelope) => readMarker(consumer.inbox, envelope));
      if (items.some((item) => item && (item.kind === 'marker' ? item.at : failingSince(item)) < createdAt))
        return true;
    }
  }
  return false;
}

/**
 * The subscription's birth, which the first backfill takes from its queue's creation and stores. The queue is made
 * before the rule and the mapping, so nothing that was published earlier is live, and no marker is older.
 */
export async function birthOf(session: Session, consumer: Consumer, dryRun: boolean): Promise<Birth> {
  const stored = await readBirth(consumer.inbox);
  if (stored) return stored;
  const { createdAt } = await readQueue(consumer.queue);
  // A subscription that was renamed may have had another queue, however long ago its markers expired.
  const known = createdAt > 0 && consumer.name === undefined && !(await isOlderThan(session, consumer, createdAt));
  const birth = { at: createdAt, rememberedSeconds: known ? consumer.markerRetentionSeconds : 0 };
  return dryRun ? birth : storeBirth(consumer.inbox, birth);
}

/** Until when none of the subscription's markers can have expired, with an hour for skew and for work in flight. */
export function provenUntil({ at, rememberedSeconds }: Birth, { markerRetentionSeconds }: Consumer): number {
  return at + Math.min(rememberedSeconds, markerRetentionSeconds) * SECOND - HOUR;
}
