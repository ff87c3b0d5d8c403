import { DeleteItemCommand } from '@aws-sdk/client-dynamodb';
import { isNamed, request } from '../../base/requests.js';
import { DAY, MINUTE, SECOND } from '../../base/time.js';
import type { Envelope } from '../../events/envelope.js';
import { stageOf } from '../../events/erased.js';
import { formatMessage, markMessage, messageAround, parseKept, type QueuedEvent } from '../../events/message.js';
import { keyOf, onlyIf, putItem, toItem, updateItem, updateOf } from '../dynamo/table.js';
import { inspectFailure } from '../inspection.js';
import { attentionEntries, attentionKey, attentionPartitions, type Inbox, type ListedCount } from './attention.js';
import { KEPT_BYTES, storableJson } from './envelopes.js';
import {
  type FailureItem,
  isWaiting,
  markerKey,
  retryingSince,
  type Wait,
  type WaitingItem,
  waitingSince,
} from './markers.js';
import { isTombstone, NOT_ERASED, replacementOf, type Tombstone, tombstoneItem } from './tombstones.js';

/** How long the monitor leaves a message in the queue to be handled, before it takes it for lost. */
export const RESEND_MS = 5 * MINUTE;
/** The category of an event that the monitor found missing. */
export const NOT_DELIVERED = 'NOT_DELIVERED';
/** A missing event may be at the end of a backlog, or with a handler that has yet to leave its sign of life. */
const LAST_CHANCE_MS = 2 * MINUTE;

/** Nobody has written the item since it was read. */
const UNCHANGED = '#format = :format AND attentionKey = :listed AND #since = :since AND lastError.#at = :at';

function asRead({ attentionKey: listed, since, lastError }: FailureItem): Record<string, unknown> {
  return { listed, since, at: lastError.at };
}

/** The event that a failure keeps, with the marks of the message that it stands in for while it waits. */
export function keptEvent(failure: FailureItem): QueuedEvent {
  const kept = parseKept(failure.envelope);
  if (!isWaiting(failure)) return kept;
  return { ...kept, admitted: failure.wait.admitted, earlierAttempts: failure.wait.attempts };
}

/** Its message. A live event's stored text goes in as it is, since parsing it would round large numbers. */
export function keptMessage(failure: FailureItem): string {
  const event = keptEvent(failure);
  return event.backfill ? formatMessage(event) : markMessage(messageAround(failure.envelope as string, event), event);
}

/** The keys of up to `limit` waiting events that are due, the most overdue first, by an index that may lag. */
export async function dueKeys(inbox: Inbox, limit: number): Promise<string[]> {
  const range = { upTo: inbox.link.system.now(), pageSize: Math.ceil(limit / 4) };
  const pages = attentionPartitions(inbox.subscription, 'waiting').map(
    async (partition) => (await attentionEntries(inbox, partition, range).next()).value ?? [],
  );
  const entries: { pk: string; since: number }[] = (await Promise.all(pages)).flat();
  return entries
    .sort((a, b) => a.since - b.since)
    .slice(0, limit)
    .map(({ pk }) => pk);
}

/** Whether no consumer has written the item, which the monitor made for an event that did not arrive. */
export function isLost({ lastError }: FailureItem): boolean {
  return lastError.category === NOT_DELIVERED;
}

/** Makes a waiting event of one that has neither a marker nor a failure. `json` is what the item is to keep. */
export async function recordLost(inbox: Inbox, event: Envelope, json: string, expected: boolean): Promise<void> {
  const now = inbox.link.system.now();
  const pk = markerKey(inbox.subscription, event);
  const stage = stageOf(event);
  const message =
    'No delivery of the event has finished. It was lost on its way, or its handler is still running or has crashed.';
  const failure: Omit<WaitingItem, 'kind'> = {
    pk,
    envelope: Buffer.byteLength(json) <= KEPT_BYTES ? json : undefined,
    attentionKey: attentionKey(inbox.subscription, 'waiting', pk),
    since: now + LAST_CHANCE_MS,
    failures: 0,
    erasure: stage || undefined,
    lastError: { category: NOT_DELIVERED, message, at: now, permanent: false, attempt: 0 },
    // The lost delivery counts as an attempt, since it may have reached a handler.
    wait: { until: now + DAY, attempts: 1, admitted: false, expected: expected || undefined },
  };
  const Item = toItem('failure', { ...failure });
  const free = `attribute_not_exists(pk) OR (#kind = :tombstone AND #format = :format AND ${NOT_ERASED})`;
  const put = { TableName: inbox.name, Item, ...onlyIf(free, { tombstone: 'tombstone', stage }) };
  const { item } = await putItem(inbox, put);
  // It was erased since it was read. Nothing would come back to it, so what is left must wait in its place.
  const left = isTombstone(item) && replacementOf(event, item);
  if (left) await recordLost(inbox, left, storableJson({ ...parseKept(json), envelope: left }) ?? '', expected);
}

/** Has the monitor send a failed event now, unless a consumer has written its failure since it was read. */
export async function startWait(inbox: Inbox, { pk, attentionKey: failed, lastError }: FailureItem): Promise<void> {
  const now = inbox.link.system.now();
  const wait: Wait = { until: now + DAY, attempts: lastError.attempt, admitted: false };
  const values = { failed, at: lastError.at, waiting: attentionKey(inbox.subscription, 'waiting', pk), now, wait };
  const update = 'SET attentionKey = :waiting, #since = :now, #wait = :wait';
  const unchanged = '#format = :format AND attentionKey = :failed AND lastError.#at = :at';
  await updateItem(inbox, updateOf(inbox.name, pk, update, unchanged, values));
}

interface Postponement {
  /** It is in the queue now. */
  readonly sent?: Pick<Wait, 'sends' | 'sentAt'>;
  /** A handler has it, so a lost one has not yet waited at all. */
  readonly running?: boolean;
}

/** Sets when the monitor comes back to the event, if nothing has settled it by then. */
export async function postponeWait(
  inbox: Inbox,
  item: WaitingItem,
  againAt: number,
  { sent, running }: Postponement = {},
): Promise<void> {
  const restart = running && isLost(item) ? ', lastError.retryingSince = :againAt' : '';
  const values = { ...asRead(item), againAt, wait: { ...item.wait, ...sent } };
  const update = `SET #since = :againAt, #wait = :wait${restart}`;
  await updateItem(inbox, updateOf(inbox.name, item.pk, update, UNCHANGED, values));
}

/** Makes it a plain failure, which needs a person. */
export async function giveUpWait(inbox: Inbox, item: WaitingItem): Promise<void> {
  const failed = attentionKey(inbox.subscription, 'failure', item.pk);
  const values = { ...asRead(item), failed, began: retryingSince(item) };
  const update = 'SET attentionKey = :failed, #since = :began REMOVE #wait';
  await updateItem(inbox, updateOf(inbox.name, item.pk, update, UNCHANGED, values));
}

/** For an event that another item now keeps. An erased one goes on needing its tombstone. */
export async function deleteFailure(inbox: Inbox, item: FailureItem, retentionSeconds: number): Promise<void> {
  if (item.erasure) {
    const Item = tombstoneItem(item.pk, item as Tombstone, inbox.link.system.now(), retentionSeconds);
    return void (await putItem(inbox, { TableName: inbox.name, Item, ...onlyIf(UNCHANGED, asRead(item)) }));
  }
  const input = { TableName: inbox.name, Key: keyOf(item.pk), ...onlyIf(UNCHANGED, asRead(item)) };
  await request(inbox, new DeleteItemCommand(input)).catch((error) => {
    if (!isNamed(error, 'ConditionalCheckFailedException')) throw error;
  });
}

/**
 * Counts the waiting events, up to about `limit` a shard. The index has only their due times, so the age is that of a
 * sample: in each shard the first to be due, and the last, whose backoff has grown the most.
 */
export async function measureWaits(inbox: Inbox, limit = Infinity): Promise<ListedCount & { firstDueAt: number }> {
  const now = inbox.link.system.now();
  let count = 0;
  let oldest = now;
  let firstDueAt = Infinity;
  let partial: true | undefined;
  const measure = async (partition: string): Promise<void> => {
    let read = 0;
    let first: string | undefined;
    let last: string | undefined;
    for await (const page of attentionEntries(inbox, partition)) {
      read += page.length;
      first ??= page[0]?.pk;
      firstDueAt = Math.min(firstDueAt, page[0]?.since ?? Infinity);
      last = page.at(-1)?.pk ?? last;
      if (read >= limit) break;
    }
    count += read;
    if (read >= limit) partial = true;
    for (const pk of new Set([first, last])) {
      const item = pk === undefined ? undefined : (await inspectFailure(inbox, pk))?.fields;
      if (isWaiting(item)) oldest = Math.min(oldest, waitingSince(item));
    }
  };
  await Promise.all(attentionPartitions(inbox.subscription, 'waiting').map(measure));
  return { count, oldestSeconds: Math.floor((now - oldest) / SECOND), partial, firstDueAt };
}
