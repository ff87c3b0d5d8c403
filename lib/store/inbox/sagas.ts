import type { Put } from '@aws-sdk/client-dynamodb';
import type { Metadata } from '../../events/metadata.js';
import type { AuditStamp } from '../audit.js';
import { joinKey } from '../dynamo/keys.js';
import { expiry, fromItem, getItem, keyOf, onlyIf, type Table, toItem, updateItem, updateOf } from '../dynamo/table.js';
import type { Action } from '../dynamo/transaction.js';
import { attentionKey, type Inbox } from './attention.js';
import { putStamped } from './stamped.js';

/** A timeout that is set. */
export interface SetTimeout {
  readonly name: string;
  /** The id of its scheduled event. An event with any other id was cleared or replaced. */
  readonly token: string;
  readonly dueAt: number;
}

/** An event that came before its saga's start, or whose step failed. */
export interface EarlyEvent {
  readonly source: string;
  readonly eventId: string;
  /** When it was listed. */
  readonly at: number;
}

/** With the longest names, these take 55 KB of the item. */
export const MAX_EARLY = 100;

/** Stands at the key of a saga that has not started, so that the start's one read finds the events that wait for it. */
export interface Unstarted {
  readonly kind: 'unstarted';
  readonly revision: number;
  readonly early: readonly EarlyEvent[];
}

/** One saga. While it is open it never expires. */
export interface SagaItem {
  readonly status: 'open' | 'completed' | 'ended';
  /** Raised by every write, and the condition of the next. */
  readonly revision: number;
  /** JSON. Absent once it is erased. */
  readonly state?: string;
  readonly stateVersion: number;
  readonly workflowId: string;
  readonly timeouts: readonly SetTimeout[];
  readonly steps: number;
  /** Its last steps, oldest first. */
  readonly history: readonly { readonly at: number; readonly eventId: string; readonly step: string }[];
  /** When it started. */
  readonly since: number;
  readonly completedAt?: number;
  readonly audit?: AuditStamp;
  /** Those that no step has taken yet. */
  readonly early?: readonly EarlyEvent[];
  /** No timeout runs before this. */
  readonly timeoutsFrom?: number;
  /** A step has taken history. */
  readonly hasHistory?: true;
  /** That of the event that started it, by which an erasure finds it. It goes with the state. */
  readonly metadata?: Metadata;
  /** An erasure named it while it was open, so its state goes when it is over. */
  readonly erasing?: true;
}

/** What is at a saga's key. */
export type SagaSlot = SagaItem | Unstarted | undefined;

export function sagaIn(slot: SagaSlot): SagaItem | undefined {
  return (slot as Unstarted | undefined)?.kind === 'unstarted' ? undefined : (slot as SagaItem | undefined);
}

export function sagaKey(subscription: string, key: string): string {
  return joinKey('saga', subscription, key);
}

export async function readSlot(inbox: Inbox, key: string): Promise<SagaSlot> {
  return fromItem(await getItem(inbox, sagaKey(inbox.subscription, key)));
}

export async function readSaga(inbox: Inbox, key: string): Promise<SagaItem | undefined> {
  return sagaIn(await readSlot(inbox, key));
}

/** Lists an event as waiting for the start, if there is room. False if the saga has started. */
export async function listEarly(
  inbox: Inbox,
  key: string,
  { source, eventId }: Pick<EarlyEvent, 'source' | 'eventId'>,
  retentionSeconds: number,
): Promise<boolean> {
  const at = inbox.link.system.now();
  const set = [
    '#kind = :unstarted, #format = :format, expiresAt = :expiresAt',
    'early = list_append(if_not_exists(early, :none), :entry)',
    // Release 1.1 then sees a state too new to read, and retries. It would otherwise drop the start as a late event.
    '#status = :open, #state = :state, stateVersion = :version, timeouts = :none',
  ];
  const change = updateOf(
    inbox.name,
    sagaKey(inbox.subscription, key),
    // With a new revision, so that a start that has read the list cannot commit without this entry.
    `SET ${set.join(', ')} ADD revision :one`,
    'attribute_not_exists(pk) OR (#kind = :unstarted AND #format = :format AND size(early) < :most)',
    {
      ...{ unstarted: 'unstarted', expiresAt: expiry(at, retentionSeconds), one: 1, most: MAX_EARLY },
      ...{ entry: [{ source, eventId, at }], none: [], open: 'open', state: 'null', version: 0 },
    },
  );
  const { written, item } = await updateItem(inbox, change);
  return written || !sagaIn(fromItem(item));
}

/** Lists an event whose step failed, if the saga is open and there is room, so that its timeouts wait for it. */
export async function listFailed(
  inbox: Inbox,
  key: string,
  { source, eventId }: Pick<EarlyEvent, 'source' | 'eventId'>,
): Promise<void> {
  const change = updateOf(
    inbox.name,
    sagaKey(inbox.subscription, key),
    // With a new revision, so that a timeout that has read the list cannot commit.
    'SET early = list_append(if_not_exists(early, :none), :entry) ADD revision :one',
    '#format = :format AND #status = :open AND (attribute_not_exists(early) OR size(early) < :most)',
    { entry: [{ source, eventId, at: inbox.link.system.now() }], none: [], open: 'open', one: 1, most: MAX_EARLY },
  );
  await updateItem(inbox, change);
}

/** Writes `saga`, on condition that the revision before its own is the one that is stored. */
export function putSaga(inbox: Inbox, key: string, saga: SagaItem, retentionSeconds: number): { Put: Put } {
  const pk = sagaKey(inbox.subscription, key);
  const { completedAt, revision } = saga;
  const Item = toItem('saga', {
    ...saga,
    ...(saga.erasing && completedAt !== undefined && { state: undefined, metadata: undefined }),
    pk,
    attentionKey: attentionKey(inbox.subscription, completedAt === undefined ? 'saga' : 'completed-saga', pk),
    expiresAt: completedAt === undefined ? undefined : expiry(completedAt, retentionSeconds),
  });
  const condition = revision === 1 ? 'attribute_not_exists(pk)' : '#format = :format AND revision = :before';
  return { Put: { TableName: inbox.name, Item, ...onlyIf(condition, { before: revision - 1 }) } };
}

/** Holds only while the saga is still as it was read, or still absent. */
export function checkSagaUnchanged(inbox: Inbox, key: string, read: SagaSlot): Action {
  const condition = read
    ? onlyIf('revision = :revision', { revision: read.revision })
    : onlyIf('attribute_not_exists(pk)');
  return { ConditionCheck: { TableName: inbox.name, Key: keyOf(sagaKey(inbox.subscription, key)), ...condition } };
}

/** Ends an open saga for an operator. False if it has changed since it was read. */
export function markEnded(
  inbox: Inbox,
  key: string,
  open: SagaItem,
  audit: AuditStamp,
  retentionSeconds: number,
): Promise<boolean> {
  const completedAt = inbox.link.system.now();
  const ended: SagaItem = { ...open, status: 'ended', revision: open.revision + 1, timeouts: [], completedAt, audit };
  return putStamped(inbox, putSaga(inbox, key, ended, retentionSeconds).Put, audit);
}

/**
 * Removes the state of a saga that is over. The item stays, or an event could start it again. An open one needs its
 * state to go on or to compensate, so it loses it when it ends. False if it is no longer as `isOpen` says.
 */
export async function eraseSagaState(table: Table, pk: string, isOpen: boolean): Promise<boolean> {
  const [update, condition] = isOpen
    ? ['SET erasing = :yes', 'attribute_not_exists(completedAt)']
    : ['REMOVE #state, metadata', 'attribute_exists(completedAt)'];
  // With a new revision, so that a step that has read the state cannot write it back.
  const values = { one: 1, yes: true };
  const change = updateOf(table.name, pk, `${update} ADD revision :one`, `#format = :format AND ${condition}`, values);
  return (await updateItem(table, change)).written;
}
