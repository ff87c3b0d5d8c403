import type { Put } from '@aws-sdk/client-dynamodb';
import { sha256 } from '../../base/hash.js';
import type { Envelope } from '../../events/envelope.js';
import type { AuditStamp } from '../audit.js';
import { joinKey } from '../dynamo/keys.js';
import { expiry, fromItem, getItem, keyOf, onlyIf, putItem, toItem } from '../dynamo/table.js';
import type { Action } from '../dynamo/transaction.js';
import { attentionKey, type Inbox } from './attention.js';

/** What is known of one call to the world outside DynamoDB. */
export interface EffectItem {
  readonly key: string;
  readonly name: string;
  /** The event that last attempted it. */
  readonly source: string;
  readonly eventId: string;
  /** `absent` means that it surely has not happened, and may run. */
  readonly status: 'running' | 'unknown' | 'done' | 'absent';
  /** New with every write but a renewal, and the condition of the next: a worker that was overtaken can change nothing. */
  readonly fence: string;
  readonly firstAttemptAt: number;
  readonly leaseUntil?: number;
  /** When it was first found to be unknown. */
  readonly unknownSince?: number;
  /** While a delivery that can settle it is expected: when that is overdue. Until then it is not counted. */
  readonly needsPersonAt?: number;
  /** JSON. */
  readonly result?: string;
  /** On the end of a job that ran out of time: the seconds that it had. */
  readonly timedOutAfter?: number;
  /** On one that failed definitely: when it first did, and the identifiers of its last error. */
  readonly failure?: { readonly at: number; readonly name: string; readonly code?: string };
  readonly audit?: AuditStamp;
  /** Its event was erased after this attempt began, so no result of it is stored. */
  readonly erased?: true;
  /** It began after its event's personal fields were removed, so its result stays. */
  readonly redacted?: true;
}

/** Stands for a result that was erased. It is not JSON, so that no release can take it for one. */
export const ERASED_RESULT = 'erased';

/** Providers hold these keys, so the derivation can never change. */
export function effectKey(subscription: string, name: string, { operationId, source, eventId }: Envelope): string {
  const identity = operationId === undefined ? ['event', source, eventId] : ['operation', operationId];
  return sha256(joinKey('effect', subscription, name, ...identity));
}

function effectItemKey(subscription: string, key: string): string {
  return joinKey('effect', subscription, key);
}

export async function readEffect(inbox: Inbox, key: string): Promise<EffectItem | undefined> {
  return fromItem(await getItem(inbox, effectItemKey(inbox.subscription, key)));
}

export function parseResult<Result>(json: EffectItem['result']): Result {
  return json === undefined ? (undefined as Result) : JSON.parse(json);
}

/** Whether a worker still holds the effect's lease. */
export function isRunning(effect: EffectItem, now: number): boolean {
  return effect.status === 'running' && (effect.leaseUntil ?? 0) > now;
}

/** Replaces `from` with `to`. Until its outcome is known an effect never expires, and is listed for attention. */
export function putEffect(
  inbox: Inbox,
  from: EffectItem | undefined,
  to: EffectItem,
  retentionSeconds: number,
): { Put: Put } {
  const { key, name, source, eventId, status, fence, firstAttemptAt, audit, erased, redacted } = to;
  const result = erased && to.result !== undefined ? ERASED_RESULT : to.result;
  const { leaseUntil, unknownSince, needsPersonAt, timedOutAfter, failure } = to;
  const pk = effectItemKey(inbox.subscription, key);
  const life =
    status === 'done' || status === 'absent'
      ? { result, timedOutAfter, failure, expiresAt: expiry(inbox.link.system.now(), retentionSeconds) }
      : {
          leaseUntil,
          unknownSince,
          needsPersonAt,
          attentionKey: attentionKey(inbox.subscription, 'effect', pk),
          since: Math.max(needsPersonAt ?? 0, unknownSince ?? leaseUntil ?? 0),
        };
  const always = { pk, key, name, source, eventId, status, fence, firstAttemptAt, audit, erased, redacted };
  const Item = toItem('effect', { ...always, ...life });
  // Its own fence is accepted too, so that a retry after a lost response succeeds.
  const fenced = `${from ? 'fence = :from' : 'attribute_not_exists(pk)'} OR fence = :to`;
  // An erasure leaves the fence as it is, or the call's outcome would be lost.
  const condition = erased || from?.erased ? fenced : `(${fenced}) AND attribute_not_exists(erased)`;
  return { Put: { TableName: inbox.name, Item, ...onlyIf(condition, { from: from?.fence, to: fence }) } };
}

/** Holds only while nobody has written the effect since it was read. */
export function checkEffectUnchanged(inbox: Inbox, { key, fence }: Pick<EffectItem, 'key' | 'fence'>): Action {
  const Key = keyOf(effectItemKey(inbox.subscription, key));
  return { ConditionCheck: { TableName: inbox.name, Key, ...onlyIf('fence = :fence', { fence }) } };
}

/** False if someone else has written the effect since `from`. */
export async function writeEffect(...[inbox, from, to, retention]: Parameters<typeof putEffect>): Promise<boolean> {
  const { written, item } = await putItem(inbox, putEffect(inbox, from, to, retention).Put);
  if (written || !item?.erased || to.erased || from?.erased) return written;
  return writeEffect(inbox, from, { ...to, erased: true }, retention);
}

/** Returns the new item, or nothing if someone else has written the effect since `from`. */
export async function replaceEffect(
  inbox: Inbox,
  from: EffectItem,
  change: Pick<EffectItem, 'status'> & Partial<EffectItem>,
  retentionSeconds: number,
): Promise<EffectItem | undefined> {
  const to = { ...from, ...change, fence: inbox.link.system.token() };
  return (await writeEffect(inbox, from, to, retentionSeconds)) ? to : undefined;
}

type EventIdentity = Pick<EffectItem, 'source' | 'eventId'>;

function rollKey({ subscription }: Inbox, { source, eventId }: EventIdentity): string {
  return joinKey('roll', subscription, source, eventId);
}

/** The stored names of the effects that an event has begun. */
export async function readRoll(inbox: Inbox, event: EventIdentity): Promise<string[]> {
  return fromItem<{ names: string[] }>(await getItem(inbox, rollKey(inbox, event)))?.names ?? [];
}

/** Adds `name`, on condition that the roll still holds `names`. It only grows, so its size tells. */
export function addToRoll(
  inbox: Inbox,
  event: EventIdentity,
  names: readonly string[],
  name: string,
  retentionSeconds: number,
): Action {
  const expiresAt = expiry(inbox.link.system.now(), retentionSeconds);
  const Item = toItem('roll', { pk: rollKey(inbox, event), names: [...names, name], expiresAt });
  const unchanged = onlyIf('attribute_not_exists(pk) OR size(#names) = :size', { size: names.length });
  return { Put: { TableName: inbox.name, Item, ...unchanged } };
}
