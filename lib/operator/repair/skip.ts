import { cursorKey, heldKey, heldPlaces, readCursor, type Stream, skipCursor } from '../../store/inbox/cursors.js';
import { inspectHeld } from '../../store/inspection.js';
import {
  CHANGE_KEYS,
  type ChangeOptions,
  type ChangeReport,
  ChangeRun,
  cannotRead,
  requireReason,
} from '../change/change-run.js';
import { fromHeld } from '../change/outgoing.js';
import { Sender } from '../change/sending.js';
import { type Statement, say } from '../session/advice.js';
import { badArgument, checkAggregate, checkFlags, type Keys } from '../session/arguments.js';
import { advisedError } from '../session/errors.js';
import type { AggregateId } from '../session/names.js';
import { mapAll } from '../session/pages.js';
import { consumerNamed } from '../session/scope.js';
import type { Consumer, Session } from '../session/session.js';
import { whyNotSkip } from './gap.js';

/** Which gap in an aggregate's versions to pass. */
export interface SkipOptions extends ChangeOptions {
  /** The sequential subscription that waits. */
  readonly subscription: string;
  /** The aggregate whose events are held. */
  readonly aggregate: AggregateId;
  /** Needed only where two sources have held events of that aggregate. */
  readonly source?: string;
  /** The highest version to skip. By default, all that are missing before the first held event. */
  readonly toVersion?: number;
  /** Skip although a version can still be applied, or its outbox cannot be read. Default: false. */
  readonly force?: boolean;
  /** Why, for the audit log. */
  readonly reason: string;
}

export const SKIP_KEYS: Keys<SkipOptions> = [
  ...CHANGE_KEYS,
  'subscription',
  'aggregate',
  'source',
  'toVersion',
  'force',
];

/** Of the events that a skip releases, so that a caller can see whether they are applied. */
const MOST_NAMED = 20;

const BEING_APPLIED = say('being-applied', 'is being applied just now. Look at what is held again');
const CURSOR_MOVED = say('cursor-moved', 'moved on just now, so nothing was skipped. Look at what is held again');

/** An aggregate's held events, by the versions that they wait for. */
interface Held {
  readonly stream: Stream;
  /** Lowest first. */
  readonly places: readonly number[];
}

async function findHeld({ inbox }: Consumer, { aggregate, source }: SkipOptions): Promise<Held | undefined> {
  let stream: Stream | undefined;
  const places: number[] = [];
  for await (const place of heldPlaces(inbox, aggregate)) {
    if (source !== undefined && place.stream.source !== source) continue;
    if (stream && stream.source !== place.stream.source) {
      const among = [stream.source, place.stream.source];
      throw advisedError(
        'INVALID_ARGUMENT',
        say({ code: 'held-in-two-sources', among }, `Events of ${among.join(' and of ')} are held.`, 'Give --source.'),
      );
    }
    stream = place.stream;
    places.push(place.previousVersion);
  }
  return stream && { stream, places: places.sort((a, b) => a - b) };
}

function heldAt({ inbox }: Consumer, stream: Stream, previousVersion: number) {
  return inspectHeld(inbox, heldKey(inbox.subscription, stream, previousVersion));
}

/** What a cursor at `version` lets go: how many held events, up to which version, and what the next then waits for. */
async function releasedAt(consumer: Consumer, { stream, places }: Held, version: number) {
  const events = await mapAll(places, async (place) => {
    const { eventId = '', aggregate } = (await heldAt(consumer, stream, place))?.envelope ?? {};
    return { place, eventId, version: aggregate?.version };
  });
  const freed = { released: 0, releasedUpTo: version, eventIds: [] as string[] };
  for (const event of events) {
    if (event.place > freed.releasedUpTo) return { ...freed, waitsFor: event.place };
    freed.releasedUpTo = event.version ?? freed.releasedUpTo;
    if (++freed.released <= MOST_NAMED && event.eventId) freed.eventIds.push(event.eventId);
  }
  return { ...freed, waitsFor: undefined };
}

function skipped(after: number | undefined, upTo: number, freed: Awaited<ReturnType<typeof releasedAt>>): Statement {
  const { released, releasedUpTo, waitsFor } = freed;
  const facts = [
    `skipped versions ${after === undefined ? 'from the start' : `after ${after}`} up to ${upTo}`,
    released > 0 &&
      `that releases ${released} held ${released === 1 ? 'event' : 'events'}, up to version ${releasedUpTo}`,
    waitsFor !== undefined && `what is still held waits for version ${waitsFor}`,
  ];
  return say({ code: 'skipped', after, upTo, ...freed }, facts.filter(Boolean).join('; '));
}

async function skipGap(run: ChangeRun, consumer: Consumer, options: SkipOptions): Promise<void> {
  const id = `${options.aggregate.type}/${options.aggregate.id}`;
  const refuse = (said: Statement): void => run.note('refused', consumer, id, said);
  const found = await findHeld(consumer, options);
  if (!found) return run.note('unchanged', consumer, id, say('nothing-held', 'has no held events'));
  const { stream } = found;
  const previousVersion = found.places[0] as number;
  const cursor = await readCursor(consumer.inbox, stream);
  const at = cursor.version ?? -1;
  if (!run.takes(consumer, `${cursorKey(consumer.subscription, stream)} ${at} ${previousVersion}`)) {
    return refuse(CURSOR_MOVED);
  }
  // The index may not yet list an event that is held right at the cursor.
  const next = previousVersion > at && at >= 0 ? await heldAt(consumer, stream, at) : undefined;
  const item = next ?? (await heldAt(consumer, stream, previousVersion));
  const held = item && fromHeld(item);
  if (!held?.envelope) return refuse(item ? cannotRead(item.unreadable) : BEING_APPLIED);

  const sender = new Sender(run, consumer);
  if (next || previousVersion <= at) {
    await sender.wake(held);
    const version = held.envelope.aggregate?.version;
    const fact = `version ${version} waits for no gap, so it was only sent to the queue again`;
    return run.note('changed', consumer, id, say({ code: 'no-gap', version, eventIds: [held.envelope.eventId] }, fact));
  }
  const target = Math.min(previousVersion, options.toVersion ?? Infinity);
  if (target <= at) {
    const said = say({ code: 'already-at-version', version: at }, `is already at version ${at}`);
    return run.note('unchanged', consumer, id, said);
  }
  const gap = { consumer, stream, after: at, upTo: target, held: held.envelope };
  const objection = options.force ? undefined : await whyNotSkip(run.session, gap);
  if (objection) return refuse(objection);

  const freed = await releasedAt(consumer, found, target);
  if (!(await run.write(consumer, () => skipCursor(consumer.inbox, stream, cursor, target, run.stamp)))) {
    return refuse(CURSOR_MOVED);
  }
  run.note('changed', consumer, id, skipped(cursor.version, target, freed));
  // Read after the move, since an event that the index did not list may be held right at the new cursor.
  const first = target === previousVersion ? item : await heldAt(consumer, stream, target);
  const copy = first && fromHeld(first);
  if (copy) await sender.wake(copy);
}

export async function skip(session: Session, options: SkipOptions): Promise<ChangeReport> {
  const { aggregate, toVersion, force } = options;
  const consumer = consumerNamed(session, options.subscription);
  requireReason(options);
  checkAggregate(aggregate);
  checkFlags({ force });
  if (toVersion !== undefined && !(Number.isSafeInteger(toVersion) && toVersion >= 0)) {
    throw badArgument('The version must be a whole number of 0 or more.');
  }
  const { ordering, label } = consumer;
  if (ordering?.mode !== 'sequential') throw badArgument(`${label} is not sequential, so it has no gaps to skip.`);
  if (ordering.aggregate !== aggregate.type) {
    throw badArgument(`${label} orders the aggregate type ${ordering.aggregate}, not ${aggregate.type}.`);
  }
  const run = new ChangeRun(session, 'skip', options);
  await skipGap(run, consumer, options);
  return run.finish();
}
