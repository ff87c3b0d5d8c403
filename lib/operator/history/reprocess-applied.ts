import { asCorrection } from '../../events/correction.js';
import { isErased } from '../../events/erased.js';
import type { BackfillMark } from '../../events/message.js';
import { isRouted } from '../../events/routing.js';
import { BATCH_KEYS } from '../../store/dynamo/batch-reads.js';
import type { BackfillPosition } from '../../store/inbox/backfills.js';
import { inspectAll } from '../../store/inbox/lookups.js';
import { type MarkerItem, markerKey } from '../../store/inbox/markers.js';
import { type Remembering, rememberedUntil } from '../../store/inbox/subscription-record.js';
import { listKeys, openListing } from '../../store/listing.js';
import type { ChangeRun } from '../change/change-run.js';
import { fromOutbox } from '../change/outgoing.js';
import { readEvent } from '../reading/outbox-events.js';
import { matches } from '../reading/published.js';
import { say } from '../session/advice.js';
import { mapPages } from '../session/pages.js';
import type { Consumer } from '../session/session.js';
import { type Step, type Walk, walkHistory } from './backfill-walk.js';

const ERASED = say('erased-since', 'has been erased since it was applied, so no handler can correct it');
const FORGETTING = say(
  'marker-expiring',
  'was applied so long ago that the inbox cannot tell whether it was corrected',
);
const UNREADABLE = say('unreadable', 'has an inbox item that cannot be read');

/** Which applied events a correction is for. */
export interface Applied {
  readonly since: number;
  readonly until: number;
  readonly record: Remembering;
  readonly mark: Omit<BackfillMark, 'until'>;
}

/** A consumer can have applied an event whose publisher has yet to mark it as published, or died before it could. */
async function* unmarked({ session, consumer, history }: Walk, position: BackfillPosition): AsyncGenerator<Step> {
  for (const outbox of session.outboxes) {
    const keys = listKeys([...openListing(outbox.table, 'pending'), ...openListing(outbox.table, 'parked')]);
    for await (const page of mapPages(keys, ({ pk }) => readEvent(outbox, pk))) {
      for (const { envelope, fields, ...rest } of page) {
        if (!envelope || !fields || fields.status === 'published' || !isRouted(consumer, envelope)) continue;
        const event = { ...rest, envelope, fields: { ...fields, status: 'published' as const } };
        if (matches(event, history)) yield { position, event: fromOutbox(event) };
      }
    }
  }
}

async function narrow(run: ChangeRun, consumer: Consumer, applied: Applied, steps: Step[]): Promise<Step[]> {
  const keys = steps.flatMap(({ event }) => (event ? markerKey(consumer.subscription, event.envelope) : []));
  const markers = new Map((await inspectAll<MarkerItem>(consumer.inbox, keys)).map((item, at) => [keys[at], item]));
  return steps.map(({ event, ...step }) => {
    const key = event ? markerKey(consumer.subscription, event.envelope) : '';
    const found = markers.get(key);
    if (!event || !found) return step;
    const { fields: marker } = found;
    if (marker && (marker.outcome !== 'applied' || marker.at < applied.since || marker.at > applied.until)) return step;
    // A correction's marker is written after the event's own, and so lasts at least as long.
    const until = marker ? rememberedUntil(applied.record, marker.at) : 0;
    const why =
      (!marker && UNREADABLE) || (isErased(event.envelope) && ERASED) || (run.stamp.at >= until && FORGETTING);
    if (why) run.note('refused', consumer, event.envelope.eventId, why);
    if (why || !run.takes(consumer, key)) return step;
    const envelope = asCorrection(event.envelope, applied.mark.correction);
    return { ...step, event: { ...event, envelope, backfill: { ...applied.mark, until } } };
  });
}

/** A walk through history in which only the events that were applied in that time are to be sent, each as a correction. */
export async function* walkApplied(
  run: ChangeRun,
  walk: Walk,
  from: BackfillPosition,
  applied: Applied,
): AsyncGenerator<Step> {
  const steps: Step[] = [];
  // In this order, so that an event which is marked meanwhile is met twice and not never.
  for (const source of [unmarked(walk, from), walkHistory(walk, from)]) {
    for await (const step of source) {
      if (steps.push(step) === BATCH_KEYS) yield* await narrow(run, walk.consumer, applied, steps.splice(0));
    }
  }
  yield* await narrow(run, walk.consumer, applied, steps);
}
