import { type Put, TransactWriteItemsCommand } from '@aws-sdk/client-dynamodb';
import { sha256 } from '../base/hash.js';
import { request } from '../base/requests.js';
import { DAY } from '../base/time.js';
import type { Envelope } from '../events/envelope.js';
import { ERASED, stageOf } from '../events/erased.js';
import { type BackfillMark, keptValueOf } from '../events/message.js';
import { AUDIT_RETENTION_SECONDS, type AuditStamp } from './audit.js';
import { readItems } from './dynamo/batch-reads.js';
import { joinKey, splitKey } from './dynamo/keys.js';
import { scanItems } from './dynamo/scans.js';
import { expiry, type Item, keyOf, onlyIf, putItem, type Table, toItem, updateItem, updateOf } from './dynamo/table.js';
import { commitActions } from './dynamo/transaction.js';
import { attentionKey, type Inbox } from './inbox/attention.js';
import type { HeldItem } from './inbox/cursors.js';
import { type EffectItem, ERASED_RESULT } from './inbox/effects.js';
import { jsonOf } from './inbox/envelopes.js';
import { type FailureItem, isWaiting, type MarkerItem, markerKey } from './inbox/markers.js';
import type { SagaItem } from './inbox/sagas.js';
import { type Tombstone, tombstoneItem } from './inbox/tombstones.js';
import { decode, decodeEvents, type Inspected, type InspectedEvent } from './inspection.js';
import { READABLE_EVENT } from './outbox/events.js';
import { ERASED_RECEIPT, type ReceiptItem } from './outbox/receipts.js';
import { endedSchedule, type ScheduleContent } from './outbox/schedule-puts.js';

type Kept<Kind, Shape> = Inspected<Shape> & { readonly kind: Kind };

export type KeptSchedule = Kept<'schedule', Partial<ScheduleContent> & { readonly revision?: string }>;
export type KeptReceipt = Kept<'receipt', ReceiptItem>;
export type KeptEvent = Kept<'failure', FailureItem> | Kept<'held', HeldItem> | Kept<'tombstone', Tombstone>;
export type KeptEffect = Kept<'effect', EffectItem>;
export type KeptSaga = Kept<'saga', SagaItem>;
/** What can be at a marker's key. */
export type KeptMark = Kept<'marker', MarkerItem> | Exclude<KeptEvent, { kind: 'held' }>;

export interface OutboxPage {
  readonly events: readonly InspectedEvent[];
  readonly others: readonly (KeptSchedule | KeptReceipt)[];
}

function keptOf<Shape>(item: Item): Shape {
  return { ...decode(item), kind: item.kind?.S } as Shape;
}

export function subscriptionIn(pk: string): string {
  return splitKey(pk)[1] ?? '';
}

/** Changes nothing, and throws unless the caller has the grant for erasure. */
export async function checkMayErase(table: Table): Promise<void> {
  const check = { TableName: table.name, Key: keyOf('erase'), ConditionExpression: 'attribute_not_exists(pk)' };
  await request(table, new TransactWriteItemsCommand({ TransactItems: [{ ConditionCheck: check }] }));
}

/** Every event of an outbox, whatever its status, and its schedules and the receipts that have a result. */
export async function* scanOutbox(table: Table): AsyncGenerator<OutboxPage> {
  const filter =
    '#kind IN (:event, :schedule) OR (#kind = :receipt AND #result <> :erased AND attribute_exists(#result))';
  const values = { event: 'event', schedule: 'schedule', receipt: 'receipt', erased: ERASED_RECEIPT };
  for await (const page of scanItems(table, filter, values)) {
    const others = page
      .filter(({ kind }) => kind?.S !== 'event')
      .map((item) => keptOf<KeptSchedule | KeptReceipt>(item));
    for await (const events of decodeEvents([page.filter(({ kind }) => kind?.S === 'event')]))
      yield { events, others: others.splice(0) };
  }
}

/**
 * The items of an inbox table that can hold a person's data. A scan, since an index lags, has no finished effects, and
 * cannot name a subscription that has been removed.
 */
export async function* scanInbox(table: Table): AsyncGenerator<(KeptEvent | KeptEffect | KeptSaga)[]> {
  const kinds = { failure: 'failure', held: 'held', tombstone: 'tombstone', effect: 'effect', saga: 'saga' };
  for await (const page of scanItems(table, '#kind IN (:failure, :held, :tombstone, :effect, :saga)', kinds)) {
    yield page.map((item) => keptOf(item));
  }
}

// Each write below gives false if the item has changed since it was read. The next scan then meets it again.

/** On condition that nobody has claimed the event since it was read, so that its status says who can hold a copy. */
export async function eraseEvent(table: Table, event: InspectedEvent, left: Envelope, audit: AuditStamp) {
  const { status, attempts = 0, envelope } = event.fields ?? {};
  const change = updateOf(
    table.name,
    event.pk,
    'SET envelope = :to, #format = :format, #audit = :audit',
    `envelope = :from AND ${READABLE_EVENT} AND #status = :status AND (attempts = :attempts OR attribute_not_exists(attempts))`,
    { from: event.compressed ?? envelope, to: jsonOf(left), status, attempts, audit },
  );
  return (await updateItem(table, change)).written;
}

/** Ends it if nothing is left to send. Either way its revision goes, so a sweeper that has read it sends nothing. */
export async function eraseSchedule(table: Table, { pk, fields }: KeptSchedule, left: Envelope): Promise<boolean> {
  const { system } = table.link;
  const unchanged = '#format = :format AND #revision = :seen';
  const seen = fields?.revision;
  if (stageOf(left) === ERASED) {
    const Item = endedSchedule(pk, system.now());
    return (await putItem(table, { TableName: table.name, Item, ...onlyIf(unchanged, { seen }) })).written;
  }
  const values = { seen, event: jsonOf(left), revision: sha256(system.token()).slice(0, 16) };
  const change = updateOf(table.name, pk, 'SET #event = :event, #revision = :revision', unchanged, values);
  return (await updateItem(table, change)).written;
}

/** The receipt stays, or its commit could be made again. */
export async function eraseReceipt(table: Table, { pk, fields }: KeptReceipt): Promise<boolean> {
  const values = { erased: ERASED_RECEIPT, commitId: fields?.commitId };
  const change = updateOf(
    table.name,
    pk,
    'SET #result = :erased',
    '#format = :format AND commitId = :commitId',
    values,
  );
  return (await updateItem(table, change)).written;
}

function keptJson(envelope: Envelope, backfill: BackfillMark | undefined): string {
  return jsonOf(keptValueOf({ envelope, backfill, admitted: false })) as string;
}

export async function eraseHeld(table: Table, { pk, fields, backfill }: KeptEvent, left: Envelope): Promise<boolean> {
  const values = { from: fields?.envelope, to: keptJson(left, backfill) };
  const change = updateOf(table.name, pk, 'SET envelope = :to', '#format = :format AND envelope = :from', values);
  return (await updateItem(table, change)).written;
}

/** An effect that is done stays so, or it would run again. One that is open is kept from ever storing a result. */
export async function eraseResult(table: Table, { pk, fields }: KeptEffect): Promise<boolean> {
  const update = `SET erased = :yes${fields?.status === 'done' ? ', #result = :erased' : ''}`;
  const values = { yes: true, erased: ERASED_RESULT, fence: fields?.fence };
  return (await updateItem(table, updateOf(table.name, pk, update, '#format = :format AND fence = :fence', values)))
    .written;
}

/** What is at the key of each event's marker, in their order. */
export async function readMarks(inbox: Inbox, events: readonly Envelope[]): Promise<(KeptMark | undefined)[]> {
  const pks = events.map((event) => markerKey(inbox.subscription, event));
  const items = await readItems(inbox, pks, { consistent: true });
  return pks.map((pk) => items.get(pk)).map((item) => item && keptOf<KeptMark>(item));
}

/** Whether a fuller copy than `left` could still be committed or stored. */
export function needsTombstone(mark: KeptMark | undefined, left: Envelope): boolean {
  if (mark?.kind === 'marker' || mark?.newer) return false;
  return (mark?.fields?.erasure ?? 0) < stageOf(left);
}

function tombstonePut(inbox: Inbox, left: Envelope, retentionSeconds?: number): Put {
  const tombstone = { erasure: stageOf(left), envelope: keptJson(left, undefined) };
  const Item = tombstoneItem(markerKey(inbox.subscription, left), tombstone, inbox.link.system.now(), retentionSeconds);
  const free = 'attribute_not_exists(pk) OR (#kind = :tombstone AND #format = :format AND erasure <= :stage)';
  const condition = onlyIf(free, { tombstone: 'tombstone', stage: tombstone.erasure });
  return { TableName: inbox.name, Item, ...condition };
}

/** For an event that has neither a marker nor a failure. */
export async function putTombstone(inbox: Inbox, left: Envelope, retentionSeconds?: number): Promise<boolean> {
  return (await putItem(inbox, tombstonePut(inbox, left, retentionSeconds))).written;
}

/** In one request. False unless all are surely written, and each must then be put by itself, which says what is wrong. */
export function putTombstones(inbox: Inbox, lefts: readonly Envelope[], retentionSeconds?: number): Promise<boolean> {
  const actions = lefts.map((left) => ({ Put: tombstonePut(inbox, left, retentionSeconds) }));
  return commitActions(inbox, actions, { maxAttempts: 1 }).catch(() => false);
}

/**
 * Makes a failure the event's tombstone. Its message goes too, since a handler wrote it. If it is to be `sent`, it
 * becomes a waiting event, so that it moves its cursor or reaches its handler with no person.
 */
export async function eraseFailure(
  inbox: Inbox,
  { pk, fields, backfill, envelope }: Kept<'failure', FailureItem>,
  left: Envelope,
  sent: boolean,
): Promise<boolean> {
  const now = inbox.link.system.now();
  const stage = stageOf(left);
  // Without its envelope, nothing says whether it is history. One that waits has a time that its handler may need.
  const sendsNow = sent && (stage === ERASED || (envelope !== undefined && !isWaiting(fields)));
  const seen = fields?.lastError;
  const anew = sendsNow && { permanent: false, expired: undefined, messageId: undefined, retryingSince: now };
  const retryingSince = seen?.retryingSince ?? seen?.at;
  // A new time makes whoever has read the item read it again.
  const at = Math.max(now, (seen?.at ?? 0) + 1);
  const change = updateOf(
    inbox.name,
    pk,
    `SET envelope = :to, erasure = :stage, lastError = :lastError${sendsNow ? ', attentionKey = :waiting, #since = :now, #wait = :wait' : ''}`,
    '#format = :format AND #kind = :failure AND lastError.#at = :seen AND NOT erasure > :stage',
    {
      ...{ to: keptJson(left, backfill), stage, failure: 'failure', seen: seen?.at ?? 0, now },
      lastError: { ...seen, message: 'The event was erased.', at, retryingSince, ...anew },
      waiting: attentionKey(inbox.subscription, 'waiting', pk),
      wait: { until: now + DAY, attempts: Math.max(1, seen?.attempt ?? 0), admitted: fields?.wait?.admitted === true },
    },
  );
  return (await updateItem(inbox, change)).written;
}

/** A request is kept only as a hash, since it may name a person. */
function requestKey(request: string): string {
  return joinKey('erasure', sha256(request));
}

/** For each of these requests that an erasure has taken up, whether it finished. */
export async function readRequests(table: Table, requests: readonly string[]): Promise<Map<string, boolean>> {
  const items = await readItems(table, requests.map(requestKey), { consistent: true });
  return new Map(
    requests.flatMap((request) => {
      const item = items.get(requestKey(request));
      return item ? [[request, item.finished?.BOOL === true] as const] : [];
    }),
  );
}

export async function putRequest(table: Table, request: string, finished: boolean): Promise<void> {
  const expiresAt = expiry(table.link.system.now(), AUDIT_RETENTION_SECONDS);
  await putItem(table, {
    TableName: table.name,
    Item: toItem('erasure', { pk: requestKey(request), finished, expiresAt }),
  });
}
