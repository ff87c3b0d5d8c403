import { dayOf } from '../../archive/format.js';
import { listObjects, readObjects } from '../../archive/reader.js';
import { DAY, SECOND } from '../../base/time.js';
import type { Envelope } from '../../events/envelope.js';
import { isRouted } from '../../events/routing.js';
import { failingSince, readMarker } from '../../store/inbox/markers.js';
import { rememberedUntil, type SubscriptionRecord } from '../../store/inbox/subscription-record.js';
import { readRecord, saveRecord } from '../../store/inbox/subscriptions.js';
import { scanPublished } from '../../store/outbox/history.js';
import { recordOrDraft } from '../reading/drafted-record.js';
import { mapAll } from '../session/pages.js';
import type { Consumer, Outbox, Session } from '../session/session.js';
import { archiveOf } from './archives.js';

/** When a subscription began, by its record. */
export interface Birth {
  /** Its first queue was made before its rule and its mapping, so no earlier event is live, and no marker is older. */
  readonly at: number;
  /** The name had markers before that, so that the lack of one proves nothing. */
  readonly usedBefore: boolean;
  /** Until when none of its markers can have expired. */
  readonly provenUntil: number;
  readonly record: SubscriptionRecord;
}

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

/** The first backfill looks whether the name is older than its record, and notes that there while markers still show it. */
export async function birthOf(session: Session, consumer: Consumer, dryRun: boolean): Promise<Birth> {
  const record = await recordOrDraft(consumer);
  const { bornAt: at, seenAt: since } = record;
  // A subscription that was renamed may have had another queue, however long ago its markers expired.
  const usedBefore =
    record.usedBefore ?? (at === 0 || consumer.name !== undefined || (await isOlderThan(session, consumer, at)));
  if (record.usedBefore === undefined && !dryRun) await noteUse(consumer, record, usedBefore);
  // The monitor may not yet have seen the retention that is deployed.
  const retentions = [...record.retentions, { since, seconds: consumer.markerRetentionSeconds }];
  return { at, usedBefore, provenUntil: rememberedUntil({ bornAt: at, usedBefore, retentions }, 0), record };
}

async function noteUse(consumer: Consumer, record: SubscriptionRecord, usedBefore: boolean): Promise<void> {
  if (await saveRecord(consumer.inbox, { ...record, usedBefore })) return;
  const later = await readRecord(consumer.inbox);
  if (later && later.usedBefore === undefined) await noteUse(consumer, later, usedBefore);
}
