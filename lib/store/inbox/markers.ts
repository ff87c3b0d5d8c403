import type { Put } from '@aws-sdk/client-dynamodb';
import type { SafeError } from '../../base/errors.js';
import { HOUR } from '../../base/time.js';
import { correctionOf } from '../../events/correction.js';
import { availableSince, type Envelope } from '../../events/envelope.js';
import { ERASED, type Stage, stageOf } from '../../events/erased.js';
import type { QueuedEvent } from '../../events/message.js';
import type { AuditStamp } from '../audit.js';
import type { ReadItem } from '../dynamo/gathered-reads.js';
import { joinKey, splitKey } from '../dynamo/keys.js';
import { expiry, type Found, fromItem, getItem, keyOf, onlyIf, toItem, updateItem, updateOf } from '../dynamo/table.js';
import type { Action } from '../dynamo/transaction.js';
import { attentionKey, type Inbox } from './attention.js';
import { storableJson } from './envelopes.js';
import { putStamped } from './stamped.js';
import { isTombstone, NOT_ERASED, replacementOf } from './tombstones.js';

/** `passed` is a type outside a sequential subscription, and `stale` an event that `latest` dropped. */
export type MarkerOutcome = 'applied' | 'passed' | 'stale' | 'discarded';

/** The proof that a subscription has dealt with an event. */
export interface MarkerItem {
  readonly kind: 'marker';
  readonly outcome: MarkerOutcome;
  readonly at: number;
  /** It was `passed` for a reason other than its type: a middleware skipped it, or it was erased. */
  readonly skipped?: true;
  readonly audit?: AuditStamp;
}

/** Whether a sequential subscription only moved its cursor past the event, since it did not list the type. */
export function wasPassedOver(item: MarkerItem | FailureItem | undefined): boolean {
  return item?.kind === 'marker' && item.outcome === 'passed' && !item.skipped;
}

/** Why an event has not been applied yet. It never expires. */
export interface FailureItem {
  readonly kind: 'failure';
  readonly pk: string;
  /** Absent if it was too large for an item, which only a foreign producer's can be. */
  readonly envelope?: string;
  readonly attentionKey: string;
  /** When it first failed or, while it waits, when it is due. */
  readonly since: number;
  readonly failures: number;
  readonly lastError: FailureReason;
  /** It counts only if `isWaiting`, since an earlier release ends a wait and leaves this behind. */
  readonly wait?: Wait;
  /** Set by an erasure, and then it serves as a tombstone too. */
  readonly erasure?: Stage;
}

/** What a failure holds while it stands in for the event's message. */
export interface Wait {
  /** When the time for retries is over. */
  readonly until: number;
  /** How often the event has been delivered. */
  readonly attempts: number;
  readonly admitted: boolean;
  /** The time that its handler first asked it to wait for. */
  readonly askedFor?: number;
  /** The delivery that stored it left its message in the queue too. */
  readonly queued?: true;
  /** How often the monitor has sent it since a consumer last wrote. */
  readonly sends?: number;
  /** When it last did. */
  readonly sentAt?: number;
  /** It went missing in a way that needs no alarm, as in a deploy. */
  readonly expected?: true;
}

export type WaitingItem = FailureItem & { readonly wait: Wait };

/** Whether the monitor will send the event again. */
export function isWaiting(item: MarkerItem | FailureItem | undefined): item is WaitingItem {
  return item?.kind === 'failure' && item.wait !== undefined && splitKey(item.attentionKey ?? '')[1] === 'waiting';
}

/** When the event first failed or, while it waits, when this run of retries began. */
export function failingSince(item: FailureItem): number {
  return isWaiting(item) ? retryingSince(item) : item.since;
}

export function retryingSince({ lastError }: FailureItem): number {
  return lastError.retryingSince ?? lastError.at;
}

/** From when a wait counts towards the alarm. That is still to come while its handler's first request holds. */
export function waitingSince(item: WaitingItem): number {
  return Math.max(retryingSince(item), item.wait.askedFor ?? 0);
}

export interface FailureReason extends SafeError {
  /** Absent, like `frame`, where an earlier release recorded the failure. */
  readonly errorClass?: string;
  /** The function, file, line and column that threw. */
  readonly frame?: string;
  readonly at: number;
  readonly permanent: boolean;
  readonly attempt: number;
  readonly messageId?: string;
  /** When this run of retries began. It is here so that an earlier release's failure starts the time again. */
  readonly retryingSince?: number;
  /** The time for retries was over, so the message was dead-lettered. */
  readonly expired?: boolean;
}

type Identity = Pick<Envelope, 'source' | 'eventId'>;

// A failure shares the marker's key, so that success overwrites it at no extra cost.
const UNMARKED = `attribute_not_exists(pk) OR (#kind IN (:failure, :tombstone) AND #format = :format AND ${NOT_ERASED})`;
const UNSETTLED_KINDS = { failure: 'failure', tombstone: 'tombstone' };
const unmarkedConditions: ReturnType<typeof onlyIf>[] = [];

/** Holds while the event has no marker, and no erasure has left less of it than a copy of this stage has. */
function unmarked(stage: Stage): ReturnType<typeof onlyIf> {
  unmarkedConditions[stage] ??= onlyIf(UNMARKED, { ...UNSETTLED_KINDS, stage });
  return unmarkedConditions[stage];
}

/** Each correction of an event has a marker of its own. */
export function markerKey(subscription: string, event: Identity): string {
  const [key, correction] = [joinKey('marker', subscription, event.source, event.eventId), correctionOf(event)];
  return correction === undefined ? key : `${key}#${joinKey(correction)}`;
}

/** Whether the event's marker could have expired, with an hour to spare for skew and for work in flight. */
function outlivesMarker(envelope: Envelope, retentionSeconds: number, now: number): boolean {
  return now - availableSince(envelope) > retentionSeconds * 1000 - HOUR;
}

/** Whether the lack of a marker leaves open that the event was applied. For history, the subscription's age decides. */
export function mayBeForgotten(
  { envelope, backfill }: Pick<QueuedEvent, 'envelope' | 'backfill'>,
  retentionSeconds: number,
  now: number,
): boolean {
  return now >= (backfill?.until ?? 0) && outlivesMarker(envelope, retentionSeconds, now);
}

/** Marks the event, on condition that it has no marker yet. */
export function putMarker(
  inbox: Inbox,
  event: Identity | Envelope,
  marker: Omit<MarkerItem, 'kind'>,
  retentionSeconds: number,
): { Put: Put } {
  // Never sooner than the event's own time allows, whatever this machine's clock says: `outlivesMarker` relies on it.
  const from = 'occurredAt' in event ? Math.max(marker.at, availableSince(event)) : marker.at;
  const expiresAt = expiry(from, retentionSeconds);
  const Item = toItem('marker', { pk: markerKey(inbox.subscription, event), ...marker, expiresAt });
  // Only a handler's run can commit anything of the payload.
  const stage = 'occurredAt' in event && (marker.outcome === 'applied' || marker.skipped) ? stageOf(event) : ERASED;
  return { Put: { TableName: inbox.name, Item, ...unmarked(stage) } };
}

/** Ends an event for an operator, with no handler. False if it already had a marker. */
export function markDiscarded(
  inbox: Inbox,
  event: Identity | Envelope,
  audit: AuditStamp,
  retentionSeconds: number,
): Promise<boolean> {
  const marker = { outcome: 'discarded', at: inbox.link.system.now(), audit } as const;
  return putStamped(inbox, putMarker(inbox, event, marker, retentionSeconds).Put, audit);
}

/** Holds only while the event has no marker, and this copy of it has not been erased. */
export function checkUnmarked(inbox: Inbox, copy: Envelope): Action {
  const Key = keyOf(markerKey(inbox.subscription, copy));
  return { ConditionCheck: { TableName: inbox.name, Key, ...unmarked(stageOf(copy)) } };
}

/** Whatever is at the key of the event's marker. */
export function readMarkerKey(inbox: Inbox, identity: Identity, read: ReadItem = getItem): Promise<Found | undefined> {
  return read(inbox, markerKey(inbox.subscription, identity));
}

/** A tombstone says nothing of whether the event has arrived, so it counts as nothing. */
export function markerIn(found: Found | undefined): MarkerItem | FailureItem | undefined {
  const item = fromItem<MarkerItem | FailureItem>(found);
  return isTombstone(found) ? undefined : item;
}

/** The event's marker, or else its failure. */
export async function readMarker(
  inbox: Inbox,
  identity: Identity,
  read: ReadItem = getItem,
): Promise<MarkerItem | FailureItem | undefined> {
  return markerIn(await readMarkerKey(inbox, identity, read));
}

/** Removes the marker of an event that `wasPassedOver`, and no other. */
export function unmarkPassed(inbox: Inbox, identity: Identity): Action {
  const Key = keyOf(markerKey(inbox.subscription, identity));
  const passed = '#format = :format AND outcome = :passed AND attribute_not_exists(skipped)';
  return { Delete: { TableName: inbox.name, Key, ...onlyIf(passed, { passed: 'passed' }) } };
}

/** How a failure bears on waiting. */
export interface WaitChange {
  /** The wait that was read before, which a failure with no `waits` ends. */
  readonly current?: WaitingItem;
  readonly waits?: { readonly wait: Wait; readonly dueAt: number };
}

/**
 * A failure never replaces a marker. It is `overtaken` if it would have ended a wait that its writer has not seen.
 * If this copy has been erased, it gives what is left of the event.
 */
export async function recordFailure(
  inbox: Inbox,
  event: QueuedEvent,
  lastError: FailureReason,
  { current, waits }: WaitChange = {},
): Promise<'recorded' | 'marked' | 'overtaken' | Envelope> {
  const pk = markerKey(inbox.subscription, event.envelope);
  const json = storableJson(event);
  const since = waits?.dueAt ?? (current && retryingSince(current));
  const set = [
    '#kind = :failure, #format = :format, attentionKey = :attentionKey, lastError = :lastError',
    since === undefined ? '#since = if_not_exists(#since, :now)' : '#since = :since',
    ...(json ? ['envelope = :json'] : []),
    ...(waits ? ['#wait = :wait'] : []),
  ];
  // A write that lands late must not end a later wait, whose message is gone.
  const noLaterWait = `attribute_not_exists(#wait) OR attentionKey = :attentionKey${current ? ' OR lastError.#at = :seen' : ''}`;
  const update = updateOf(
    inbox.name,
    pk,
    `SET ${set.join(', ')} REMOVE expiresAt${waits ? '' : ', #wait'} ADD failures :one`,
    waits ? UNMARKED : `(${UNMARKED}) AND (${noLaterWait})`,
    {
      ...UNSETTLED_KINDS,
      stage: stageOf(event.envelope),
      attentionKey: attentionKey(inbox.subscription, waits ? 'waiting' : 'failure', pk),
      now: lastError.at,
      since,
      seen: current?.lastError.at,
      wait: waits?.wait,
      lastError,
      json,
      one: 1,
    },
  );
  const { written, item } = await updateItem(inbox, update);
  if (written) return 'recorded';
  return replacementOf(event.envelope, item) ?? (markerIn(item)?.kind === 'failure' ? 'overtaken' : 'marked');
}
