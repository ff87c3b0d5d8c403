import type { Put } from '@aws-sdk/client-dynamodb';
import type { Envelope } from '../../events/envelope.js';
import type { CorrectionRef } from '../../events/message.js';
import type { AuditStamp } from '../audit.js';
import type { ReadItem } from '../dynamo/gathered-reads.js';
import { joinKey, splitKey } from '../dynamo/keys.js';
import { fromItem, getItem, keyOf, onlyIf, toItem, updateOf } from '../dynamo/table.js';
import type { Action } from '../dynamo/transaction.js';
import { attentionEntries, attentionKey, type Inbox } from './attention.js';
import { putStamped } from './stamped.js';

/** An aggregate as one source versions it. */
export interface Stream {
  readonly source: string;
  readonly type: string;
  readonly id: string;
}

/** An aggregate that has no cursor item has an empty one. */
export interface Cursor {
  /** The last version that was applied, passed or skipped. */
  readonly version?: number;
  /** Until a `start: 'any'` aggregate starts: when its wait began, and the version that it would start after. */
  readonly waitingSince?: number;
  readonly startAfter?: number;
  /** The last correction that was sent, of `version`. The next event waits for its marker, which lasts `until` then. */
  readonly awaits?: CorrectionRef & { readonly version: number; readonly until: number };
  readonly audit?: AuditStamp;
}

/** An early event, which waits in the inbox for the version before it. */
export interface HeldItem {
  readonly pk: string;
  readonly envelope: string;
  readonly since: number;
}

export function streamOf({ source, aggregate }: Envelope): Stream {
  return { source, type: aggregate?.type ?? '', id: aggregate?.id ?? '' };
}

export function cursorKey(subscription: string, { source, type, id }: Stream): string {
  return joinKey('cursor', subscription, source, type, id);
}

/** By the version before it, so that whoever moves the cursor finds what comes next with one read. */
export function heldKey(subscription: string, { source, type, id }: Stream, previousVersion: number): string {
  return joinKey('held', subscription, source, type, id, previousVersion);
}

export function parseHeldKey(pk: string): { stream: Stream; previousVersion: number } {
  const [, , source = '', type = '', id = '', previousVersion] = splitKey(pk);
  return { stream: { source, type, id }, previousVersion: Number(previousVersion) };
}

export async function readCursor(inbox: Inbox, stream: Stream, read: ReadItem = getItem): Promise<Cursor> {
  return fromItem<Cursor>(await read(inbox, cursorKey(inbox.subscription, stream))) ?? {};
}

function unmoved({ version, startAfter }: Cursor) {
  if (version !== undefined) return onlyIf('#format = :format AND #version = :version', { version });
  if (startAfter !== undefined) return onlyIf('#format = :format AND startAfter = :startAfter', { startAfter });
  return onlyIf('attribute_not_exists(pk)');
}

/** Replaces the cursor, on condition that it is still `from`. */
export function moveCursor(inbox: Inbox, stream: Stream, from: Cursor, to: Cursor): { Put: Put } {
  const Item = toItem('cursor', { ...to, pk: cursorKey(inbox.subscription, stream) });
  return { Put: { TableName: inbox.name, Item, ...unmoved(from) } };
}

/** Moves the cursor for an operator. False if it was no longer `from`. */
export function skipCursor(
  inbox: Inbox,
  stream: Stream,
  from: Cursor,
  version: number,
  audit: AuditStamp,
): Promise<boolean> {
  return putStamped(inbox, moveCursor(inbox, stream, from, { version, audit }).Put, audit);
}

const BELOW =
  'attribute_not_exists(pk) OR (#format = :format AND (attribute_not_exists(#version) OR #version < :version))';

/** Moves the cursor up to `version` from anywhere below, so that lower versions which overtake it do not matter. */
export function raiseCursor(inbox: Inbox, stream: Stream, version: number): Action {
  const Item = toItem('cursor', { version, pk: cursorKey(inbox.subscription, stream) });
  return { Put: { TableName: inbox.name, Item, ...onlyIf(BELOW, { version }) } };
}

/** Holds while the cursor has not reached `version`, however it moves below it. */
export function checkCursorBelow(inbox: Inbox, stream: Stream, version: number): Action {
  const Key = keyOf(cursorKey(inbox.subscription, stream));
  return { ConditionCheck: { TableName: inbox.name, Key, ...onlyIf(BELOW, { version }) } };
}

const READABLE = 'attribute_not_exists(pk) OR #format = :format';

/** Holding an event again keeps its first time, so that duplicates cannot hide how long it has waited. */
export function holdEvent(inbox: Inbox, stream: Stream, previousVersion: number, json: string, now: number): Action {
  return {
    Update: updateOf(
      inbox.name,
      heldKey(inbox.subscription, stream, previousVersion),
      'SET #kind = :kind, #format = :format, envelope = :json, attentionKey = :attentionKey, ' +
        '#since = if_not_exists(#since, :now)',
      READABLE,
      { kind: 'held', json, attentionKey: heldPartition(inbox, stream), now },
    ),
  };
}

/** Removes the event's held copy, if it could have one. */
export function releaseHeld(inbox: Inbox, envelope: Envelope): Action[] {
  const previousVersion = envelope.aggregate?.previousVersion;
  if (typeof previousVersion !== 'number') return [];
  const Key = keyOf(heldKey(inbox.subscription, streamOf(envelope), previousVersion));
  return [{ Delete: { TableName: inbox.name, Key, ...onlyIf(READABLE) } }];
}

/** The event that waits for `previousVersion`, if there is one. */
export async function readHeld(
  inbox: Inbox,
  stream: Stream,
  previousVersion: number,
  read: ReadItem = getItem,
): Promise<HeldItem | undefined> {
  return fromItem(await read(inbox, heldKey(inbox.subscription, stream, previousVersion)));
}

/** All of an aggregate's held events share a shard, whatever their source, so that `skip` reads only that one. */
function heldPartition(inbox: Inbox, { type, id }: Omit<Stream, 'source'>): string {
  return attentionKey(inbox.subscription, 'held', joinKey(type, id));
}

/** Where an aggregate's events are held, according to an index that may lag. */
export async function* heldPlaces(
  inbox: Inbox,
  aggregate: Omit<Stream, 'source'>,
): AsyncGenerator<ReturnType<typeof parseHeldKey>> {
  for await (const page of attentionEntries(inbox, heldPartition(inbox, aggregate))) {
    yield* page
      .map((entry) => parseHeldKey(entry.pk))
      .filter(({ stream }) => stream.type === aggregate.type && stream.id === aggregate.id);
  }
}
