import { isOutboxError } from '../../base/errors.js';
import { correctionOf } from '../../events/correction.js';
import { availableSince, type Envelope } from '../../events/envelope.js';
import { isErased } from '../../events/erased.js';
import type { BackfillMark, QueuedEvent } from '../../events/message.js';
import { isOrdered, isRouted, isSequential } from '../../events/routing.js';
import type { ReadItem } from '../../store/dynamo/gathered-reads.js';
import { heldKey, readCursor, readHeld, streamOf } from '../../store/inbox/cursors.js';
import {
  failingSince,
  isWaiting,
  markerKey,
  mayBeForgotten,
  readMarker,
  wasPassedOver,
} from '../../store/inbox/markers.js';
import { markerMayHaveExpired } from '../../store/inbox/subscription-record.js';
import { keptEvent } from '../../store/inbox/waiting.js';
import { type Identity, inspectFailure, inspectHeld } from '../../store/inspection.js';
import type { Omissions } from '../session/omissions.js';
import { mapAll } from '../session/pages.js';
import type { Consumer } from '../session/session.js';
import { type LastError, lastErrorOf, type Stamp, stampOf, timeOf, type WaitTimes, waitTimesOf } from './describe.js';
import { recordOf } from './record.js';

/** An event's state at one subscription. */
export interface Delivery {
  readonly subscription: string;
  /**
   * `waiting`: in the inbox, to be tried again by itself.
   * `passed`: a type that only moved the cursor, an erased event, or one that a middleware skipped. `stale`: dropped by `latest`. `skipped`: the cursor went past without
   * it. `settled`: the cursor is past it, and its marker has expired. `forgotten`: too old for the inbox to tell.
   */
  readonly state:
    | 'applied'
    | 'passed'
    | 'stale'
    | 'discarded'
    | 'failed'
    | 'waiting'
    | 'held'
    | 'skipped'
    | 'settled'
    | 'forgotten'
    | 'not-seen'
    | 'not-routed'
    | 'unreadable';
  /** When it reached that state. */
  readonly at?: string;
  /** The last version of its aggregate that was applied or skipped. */
  readonly cursor?: number;
  /** It is `passed` because a sequential subscription did not take its type then. */
  readonly passedOver?: true;
  readonly failures?: number;
  readonly lastError?: LastError;
  /** Only if it is `waiting`. */
  readonly waiting?: WaitTimes;
  /** The operator's change that discarded or skipped it. */
  readonly audit?: Stamp;
}

type State = Omit<Delivery, 'subscription'>;

function markerExpired(
  { inbox, markerRetentionSeconds }: Consumer,
  envelope: Envelope,
  backfill?: BackfillMark,
): boolean {
  return mayBeForgotten({ envelope, backfill }, markerRetentionSeconds, inbox.link.system.now());
}

/** Whether the consumer can no longer tell if it applied the event. A cursor never forgets. */
export function isTooOld(consumer: Consumer, envelope: Envelope, backfill?: BackfillMark): boolean {
  return !isOrdered(consumer.ordering, envelope) && !isErased(envelope) && markerExpired(consumer, envelope, backfill);
}

/** Whether the consumer is done with the event, and would drop another delivery. */
export function isSettled(state: Delivery['state']): boolean {
  return ['applied', 'passed', 'stale', 'discarded', 'settled'].includes(state);
}

/** Whether the inbox keeps the event, after an attempt that did not apply it. */
export function isFailedOrWaiting(state: Delivery['state']): boolean {
  return state === 'failed' || state === 'waiting';
}

/** The marks that the inbox keeps of the event's message, if it has failed, waits or is held. */
export async function marksOf(consumer: Consumer, envelope: Envelope): Promise<Partial<QueuedEvent>> {
  const { inbox } = consumer;
  const previousVersion = envelope.aggregate?.previousVersion;
  const failure = await inspectFailure(inbox, markerKey(inbox.subscription, envelope));
  const marks = failure?.envelope && failure.fields && keptEvent(failure.fields);
  if (marks?.backfill || typeof previousVersion !== 'number' || !isSequential(consumer, envelope)) return marks ?? {};
  const held = await inspectHeld(inbox, heldKey(inbox.subscription, streamOf(envelope), previousVersion));
  return { ...marks, backfill: held?.backfill };
}

async function markedState({ inbox }: Consumer, identity: Identity, read?: ReadItem): Promise<State | undefined> {
  const stored = await readMarker(inbox, identity, read);
  if (!stored) return undefined;
  if (stored.kind === 'marker') {
    const passedOver = wasPassedOver(stored) || undefined;
    return { state: stored.outcome, at: timeOf(stored.at), passedOver, audit: stampOf(stored.audit) };
  }
  const at = timeOf(failingSince(stored));
  return {
    state: isWaiting(stored) ? 'waiting' : 'failed',
    at,
    failures: stored.failures,
    lastError: lastErrorOf(stored.lastError),
    waiting: waitTimesOf(stored),
  };
}

async function unmarkedState(consumer: Consumer, envelope: Envelope, read?: ReadItem): Promise<State> {
  // Its mark says for how long the lack of a marker proves this.
  if (correctionOf(envelope)) return { state: 'not-seen' };
  if (!isRouted(consumer, envelope)) return { state: 'not-routed' };
  // The record knows of earlier retentions, under which a marker may have gone sooner.
  const record = await recordOf(consumer);
  const expired = record
    ? markerMayHaveExpired(record, availableSince(envelope), consumer.inbox.link.system.now())
    : markerExpired(consumer, envelope);
  if (!isOrdered(consumer.ordering, envelope)) return { state: expired ? 'forgotten' : 'not-seen' };

  const { version = 0, previousVersion } = envelope.aggregate ?? {};
  const stream = streamOf(envelope);
  const held = typeof previousVersion === 'number' && (await readHeld(consumer.inbox, stream, previousVersion, read));
  const { version: cursor, audit } = await readCursor(consumer.inbox, stream, read);
  // The consumer may have applied it between these reads, which would look like a skip.
  const marked = await markedState(consumer, envelope, read);
  if (marked) return marked;
  if (held) return { state: 'held', at: timeOf(held.since), cursor };
  if (cursor === undefined || cursor < version) return { state: 'not-seen', cursor };
  return { state: expired ? 'settled' : 'skipped', cursor, audit: stampOf(audit) };
}

/** An event's state at one consumer. Without its envelope, only a marker or a failure can be found. */
export async function deliveryOf(
  consumer: Consumer,
  identity: Identity,
  envelope?: Envelope,
  read?: ReadItem,
): Promise<Delivery> {
  const subscription = consumer.label;
  try {
    const state =
      (await markedState(consumer, identity, read)) ?? (envelope && (await unmarkedState(consumer, envelope, read)));
    return { subscription, ...(state ?? { state: 'not-seen' }) };
  } catch (error) {
    if (isOutboxError(error, 'UNSUPPORTED_FORMAT')) return { subscription, state: 'unreadable' };
    throw error;
  }
}

/** The event's state at each of the consumers whose inbox can be read. */
export async function deliveriesOf(
  consumers: readonly Consumer[],
  omissions: Omissions,
  identity: Identity,
  envelope?: Envelope,
): Promise<Delivery[]> {
  const read = (consumer: Consumer) =>
    omissions.read(consumer, 'inbox', () => deliveryOf(consumer, identity, envelope));
  return (await mapAll(consumers, read, 4)).filter((delivery) => delivery !== undefined);
}
