import { TransactWriteItemsCommand } from '@aws-sdk/client-dynamodb';
import { request } from '../base/requests.js';
import type { Envelope } from '../events/envelope.js';
import type { AuditStamp } from './audit.js';
import { splitKey } from './dynamo/keys.js';
import { scanItems } from './dynamo/scans.js';
import { keyOf, type Table, updateItem, updateOf } from './dynamo/table.js';
import type { HeldItem } from './inbox/cursors.js';
import { type EffectItem, ERASED_RESULT } from './inbox/effects.js';
import type { FailureItem } from './inbox/markers.js';
import { decode, decodeEvents, type Inspected, type InspectedEvent } from './inspection.js';
import { READABLE_EVENT } from './outbox/events.js';

/** Changes nothing, and throws unless the caller has the grant for erasure. */
export async function checkMayErase(table: Table): Promise<void> {
  const check = { TableName: table.name, Key: keyOf('erase'), ConditionExpression: 'attribute_not_exists(pk)' };
  await request(table, new TransactWriteItemsCommand({ TransactItems: [{ ConditionCheck: check }] }));
}

/** Every event of an outbox, whatever its status. */
export function scanEvents(table: Table): AsyncGenerator<InspectedEvent[]> {
  return decodeEvents(scanItems(table, '#kind = :event', { event: 'event' }));
}

/** False if the item has changed since it was read, and still has a payload. */
async function replaceEnvelope(
  table: Table,
  pk: string,
  more: { readonly set: string; readonly condition: string },
  values: { readonly from: string | Uint8Array | undefined; readonly to: string } & Record<string, unknown>,
): Promise<boolean> {
  const condition = `envelope = :from AND ${more.condition}`;
  const change = updateOf(table.name, pk, `SET envelope = :to${more.set}`, condition, values);
  const { written, item } = await updateItem(table, change);
  // It has been applied or has expired, or this or another run has erased it.
  return written || item?.envelope === undefined || item.envelope.S === values.to;
}

/** On condition that nobody has claimed the event since it was read: a publisher writes back the envelope it claimed. */
export function eraseEvent(table: Table, event: InspectedEvent, erased: Envelope, audit: AuditStamp): Promise<boolean> {
  const { status, attempts, envelope } = event.fields ?? {};
  const set = ', #format = :format, #audit = :audit';
  const condition = `${READABLE_EVENT} AND #status = :status AND (attempts = :attempts OR attribute_not_exists(attempts))`;
  const from = event.compressed ?? envelope;
  const values = { from, to: JSON.stringify(erased), status, attempts: attempts ?? 0, audit };
  return replaceEnvelope(table, event.pk, { set, condition }, values);
}

type Kept<Kind, Shape> = Inspected<Shape> & { readonly kind: Kind; readonly subscription: string };

export type KeptEvent = Kept<'failure', FailureItem> | Kept<'held', HeldItem>;
export type KeptEffect = Kept<'effect', EffectItem>;

/**
 * The items of an inbox table that hold an event or an effect's result. A scan, since an index lags, has no finished
 * effects, and cannot name a subscription that has been removed.
 */
export async function* scanKept(table: Table): AsyncGenerator<(KeptEvent | KeptEffect)[]> {
  const kinds = { failure: 'failure', held: 'held', effect: 'effect' };
  for await (const page of scanItems(table, '#kind IN (:failure, :held, :effect)', kinds)) {
    yield page.map((item) => {
      const subscription = splitKey(item.pk?.S ?? '')[1];
      return { ...decode(item), kind: item.kind?.S, subscription } as KeptEvent | KeptEffect;
    });
  }
}

/** A failure's message goes too, since a handler wrote it. */
export function eraseKept(table: Table, { pk, kind, fields }: KeptEvent, erased: Envelope): Promise<boolean> {
  const set = kind === 'failure' ? ', lastError.#message = :message' : '';
  const values = { from: fields?.envelope, to: JSON.stringify(erased), kind, message: 'The event was erased.' };
  return replaceEnvelope(table, pk, { set, condition: '#format = :format AND #kind = :kind' }, values);
}

/** The effect stays done, or it would run again. False if it was written since it was read. */
export async function eraseResult(table: Table, { pk, fields }: KeptEffect): Promise<boolean> {
  const values = { erased: ERASED_RESULT, fence: fields?.fence };
  const change = updateOf(table.name, pk, 'SET #result = :erased', '#format = :format AND fence = :fence', values);
  const { written, item } = await updateItem(table, change);
  return written || item === undefined;
}
