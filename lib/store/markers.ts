import type { Put } from '@aws-sdk/client-dynamodb';
import type { SafeError } from '../base/errors.js';
import { HOUR } from '../base/time.js';
import { availableSince, type Envelope } from '../events/envelope.js';
import type { QueuedEvent } from '../events/message.js';
import { attentionKey, type Inbox } from './attention.js';
import type { AuditStamp } from './audit.js';
import { storableJson } from './envelopes.js';
import { joinKey } from './keys.js';
import { putStamped } from './stamped.js';
import { expiry, fromItem, getItem, keyOf, onlyIf, toItem, updateItem, updateOf } from './table.js';
import type { Action } from './transaction.js';

/** `passed` is a type outside a sequential subscription, and `stale` an event that `latest` dropped. */
export type MarkerOutcome = 'applied' | 'passed' | 'stale' | 'discarded';

/** The proof that a subscription has dealt with an event. */
export interface MarkerItem {
  readonly kind: 'marker';
  readonly outcome: MarkerOutcome;
  readonly at: number;
  readonly audit?: AuditStamp;
}

/** Why an event has not been applied yet. It never expires. */
export interface FailureItem {
  readonly kind: 'failure';
  readonly pk: string;
  /** Absent if it was too large for an item, which only a foreign producer's can be. */
  readonly envelope?: string;
  readonly since: number;
  readonly failures: number;
  readonly lastError: FailureReason;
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
}

type Identity = Pick<Envelope, 'source' | 'eventId'>;

// A failure shares the marker's key, so that success overwrites it at no extra cost.
const UNMARKED = 'attribute_not_exists(pk) OR (#kind = :failure AND #format = :format)';
const UNMARKED_CONDITION = /* @__PURE__ */ onlyIf(UNMARKED, { failure: 'failure' });

export function markerKey(subscription: string, { source, eventId }: Identity): string {
  return joinKey('marker', subscription, source, eventId);
}

/** Whether the event's marker could have expired, with an hour to spare for skew and for work in flight. */
export function outlivesMarker(envelope: Envelope, retentionSeconds: number, now: number): boolean {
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
  return { Put: { TableName: inbox.name, Item, ...UNMARKED_CONDITION } };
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

/** Holds only while the event has no marker. */
export function checkUnmarked(inbox: Inbox, identity: Identity): Action {
  const Key = keyOf(markerKey(inbox.subscription, identity));
  return { ConditionCheck: { TableName: inbox.name, Key, ...UNMARKED_CONDITION } };
}

/** The event's marker, or else its failure. */
export async function readMarker(inbox: Inbox, identity: Identity): Promise<MarkerItem | FailureItem | undefined> {
  return fromItem(await getItem(inbox, markerKey(inbox.subscription, identity)));
}

/** False if the event has a marker, which a failure never replaces. */
export async function recordFailure(inbox: Inbox, event: QueuedEvent, lastError: FailureReason): Promise<boolean> {
  const pk = markerKey(inbox.subscription, event.envelope);
  const json = storableJson(event);
  const keepEnvelope = json ? ', envelope = :json' : '';
  const update = updateOf(
    inbox.name,
    pk,
    'SET #kind = :failure, #format = :format, attentionKey = :attentionKey, #since = if_not_exists(#since, :now), ' +
      `lastError = :lastError${keepEnvelope} ADD failures :one`,
    UNMARKED,
    {
      failure: 'failure',
      attentionKey: attentionKey(inbox.subscription, 'failure', pk),
      now: lastError.at,
      lastError,
      json,
      one: 1,
    },
  );
  const { written, item } = await updateItem(inbox, update);
  fromItem(item);
  return written;
}
