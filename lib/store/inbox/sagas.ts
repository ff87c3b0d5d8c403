import type { Put } from '@aws-sdk/client-dynamodb';
import type { AuditStamp } from '../audit.js';
import { joinKey } from '../dynamo/keys.js';
import { expiry, fromItem, getItem, keyOf, onlyIf, toItem, updateItem, updateOf } from '../dynamo/table.js';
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
}

export function sagaKey(subscription: string, key: string): string {
  return joinKey('saga', subscription, key);
}

export async function readSaga(inbox: Inbox, key: string): Promise<SagaItem | undefined> {
  return fromItem(await getItem(inbox, sagaKey(inbox.subscription, key)));
}

/** Writes `saga`, on condition that the revision before its own is the one that is stored. */
export function putSaga(inbox: Inbox, key: string, saga: SagaItem, retentionSeconds: number): { Put: Put } {
  const pk = sagaKey(inbox.subscription, key);
  const { completedAt, revision } = saga;
  const Item = toItem('saga', {
    ...saga,
    pk,
    attentionKey: attentionKey(inbox.subscription, completedAt === undefined ? 'saga' : 'completed-saga', pk),
    expiresAt: completedAt === undefined ? undefined : expiry(completedAt, retentionSeconds),
  });
  const condition = revision === 1 ? 'attribute_not_exists(pk)' : '#format = :format AND revision = :before';
  return { Put: { TableName: inbox.name, Item, ...onlyIf(condition, { before: revision - 1 }) } };
}

/** Holds only while the saga is still as it was read, or still absent. */
export function checkSagaUnchanged(inbox: Inbox, key: string, read: SagaItem | undefined): Action {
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

/** The item stays, or an event could start the saga again. False if it is open, or of a newer format. */
export async function eraseSagaState(inbox: Inbox, key: string): Promise<boolean> {
  // With a new revision, so that a step that has read the state cannot write it back.
  const change = updateOf(
    inbox.name,
    sagaKey(inbox.subscription, key),
    'REMOVE #state ADD revision :one',
    '#format = :format AND attribute_exists(completedAt)',
    { one: 1 },
  );
  const { written, item } = await updateItem(inbox, change);
  return written || item === undefined;
}
