import { cutBatches } from '../base/batches.js';
import { isRecord } from '../base/checks.js';
import { isOutboxError, safeError } from '../base/errors.js';
import { asCorrection } from '../events/correction.js';
import type { Envelope } from '../events/envelope.js';
import { type BackfillMark, parseKept } from '../events/message.js';
import type { AuditItem } from './audit.js';
import { splitKey } from './dynamo/keys.js';
import { fromItem, getItem, type Item, type Table } from './dynamo/table.js';
import type { Inbox } from './inbox/attention.js';
import { type Cursor, cursorKey, type HeldItem, type Stream } from './inbox/cursors.js';
import type { EffectItem } from './inbox/effects.js';
import type { FailureItem } from './inbox/markers.js';
import { type SagaItem, sagaIn } from './inbox/sagas.js';
import { compressedOf, plainBytesOf, unpackEnvelope } from './outbox/compression.js';
import type { EventItem } from './outbox/events.js';
import { withoutLogAttributes } from './outbox/log.js';

const UNPACKED_PAGE = { count: Infinity, bytes: 8_388_608 };

/** As much of an item as can be read. One bad item must never stop a listing. */
export interface Inspected<Shape> {
  readonly pk: string;
  readonly fields?: Shape;
  readonly envelope?: Envelope;
  /** Of a held or failed event that is history. */
  readonly backfill?: BackfillMark;
  readonly unreadable?: string;
  /** It is of a newer format, so nothing may change it. */
  readonly newer?: boolean;
}

export interface Identity {
  readonly source: string;
  readonly eventId: string;
}

export interface InspectedEvent extends Inspected<EventItem>, Pick<Identity, 'eventId'> {
  /** The envelope as it is stored, if that is not the text in `fields`. */
  readonly compressed?: Uint8Array;
}

export type InspectedFailure = Inspected<FailureItem> & Identity;
export type InspectedEffect = Inspected<EffectItem> & { readonly key: string };

export function decode<Shape>(item: Item): Inspected<Shape> {
  const pk = item.pk?.S as string;
  let fields: (Shape & { envelope?: string }) | undefined;
  try {
    const gzip = compressedOf(item);
    fields = fromItem(gzip ? { ...item, envelope: { S: '' } } : item);
    if (gzip && fields) fields.envelope = unpackEnvelope(item);
    const hasEnvelope = item.envelope !== undefined || item.kind?.S === 'event' || item.kind?.S === 'held';
    const kept = hasEnvelope ? parseKept(fields?.envelope) : undefined;
    return { pk, fields, envelope: kept?.envelope, backfill: kept?.backfill };
  } catch (error) {
    return { pk, fields, unreadable: safeError(error).message, newer: isOutboxError(error, 'UNSUPPORTED_FORMAT') };
  }
}

async function inspect<Shape>(table: Table, pk: string): Promise<Inspected<Shape> | undefined> {
  const item = await getItem(table, pk);
  return item && decode<Shape>(item);
}

/** The `attention` index may lag, so an item belongs in it only while it has the index's key. */
async function inspectListed<Shape>(inbox: Inbox, pk: string): Promise<Inspected<Shape> | undefined> {
  const item = await getItem(inbox, pk);
  return item?.attentionKey && decode<Shape>(item);
}

export function decodeEvent(item: Item): InspectedEvent {
  const event = decode<EventItem>(withoutLogAttributes(item));
  return { ...event, eventId: splitKey(event.pk)[1] ?? event.pk, compressed: compressedOf(item) };
}

/** The events of a scan's pages. Unpacked, one page could fill the memory, so it may come in parts. */
export async function* decodeEvents(pages: AsyncIterable<Item[]> | Iterable<Item[]>): AsyncGenerator<InspectedEvent[]> {
  for await (const page of pages) {
    if (page.length === 0) yield [];
    for (const part of cutBatches(page, UNPACKED_PAGE, plainBytesOf)) yield part.map(decodeEvent);
  }
}

export async function inspectEvent(table: Table, pk: string): Promise<InspectedEvent | undefined> {
  const item = await getItem(table, pk);
  return item && decodeEvent(item);
}

export function identityInMarkerKey(pk: string): Identity {
  const [, , source = '', eventId = '', correction] = splitKey(pk);
  return asCorrection({ source, eventId }, correction);
}

export async function inspectFailure(inbox: Inbox, pk: string): Promise<InspectedFailure | undefined> {
  const failure = await inspectListed<FailureItem>(inbox, pk);
  return failure && { ...failure, ...identityInMarkerKey(pk) };
}

/** Nothing for an effect whose outcome is known. */
export async function inspectOpenEffect(inbox: Inbox, pk: string): Promise<InspectedEffect | undefined> {
  const effect = await inspectListed<EffectItem>(inbox, pk);
  return effect && { ...effect, key: splitKey(pk)[2] ?? pk };
}

export function inspectHeld(inbox: Inbox, pk: string): Promise<Inspected<HeldItem> | undefined> {
  return inspectListed(inbox, pk);
}

export function inspectCursor(inbox: Inbox, stream: Stream): Promise<Inspected<Cursor> | undefined> {
  return inspect(inbox, cursorKey(inbox.subscription, stream));
}

export async function inspectSaga(inbox: Inbox, pk: string): Promise<Inspected<SagaItem> | undefined> {
  const saga = await inspect<SagaItem>(inbox, pk);
  if (!saga?.fields) return saga;
  if (!sagaIn(saga.fields)) return undefined;
  const { timeouts, history } = saga.fields;
  const whole = [timeouts, history].every((list) => Array.isArray(list) && list.every(isRecord));
  return whole ? saga : { pk, unreadable: 'Its timeouts or its history are damaged.' };
}

export function inspectAudit(table: Table, pk: string): Promise<Inspected<AuditItem> | undefined> {
  return inspect(table, pk);
}
