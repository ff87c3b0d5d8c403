import type { SafeError } from '../../base/errors.js';
import { availableSince, type Envelope } from '../../events/envelope.js';
import type { AuditStamp } from '../audit.js';
import { joinKey, shardOf } from '../dynamo/keys.js';
import { OPEN_SHARDS } from '../dynamo/schema.js';
import { type Found, fromItem, type Item, onlyIf, type Table, toItem, updateItem, updateOf } from '../dynamo/table.js';
import type { Action } from '../dynamo/transaction.js';
import { unpackEnvelope } from './compression.js';

/** Part of every condition on a stored event, so that one of a newer format is left alone. */
export const READABLE_EVENT = '#format IN (:format, :compressed)';

export type OpenStatus = 'scheduled' | 'pending' | 'parked';
export type EventStatus = OpenStatus | 'published' | 'discarded';

export interface EventItem {
  readonly pk: string;
  readonly envelope: string;
  readonly eventType: string;
  readonly status: EventStatus;
  readonly availableAt: number;
  readonly dueAt?: number;
  readonly attempts: number;
  readonly lastError?: SafeError & { readonly at: number };
  readonly publishedAt?: number;
  readonly cancelledAt?: number;
  readonly audit?: AuditStamp;
}

/** An event is found by its id alone. `source` is added only where another source already has that id. */
export function eventKey(eventId: string, source?: string): string {
  return source === undefined ? joinKey('event', eventId) : joinKey('event', eventId, source);
}

export function openKey(status: OpenStatus, shard: number): string {
  return `${status}#${shard}`;
}

export function openKeyOf(status: OpenStatus, pk: string): string {
  return openKey(status, shardOf(pk, OPEN_SHARDS));
}

export function aggregateKey({ type, id }: { readonly type: string; readonly id: string }): string {
  return joinKey(type, id);
}

export function isScheduled(envelope: Envelope): boolean {
  return availableSince(envelope) > Date.parse(envelope.occurredAt);
}

export function statusOf(found: Found | undefined): EventStatus | undefined {
  return fromItem<EventItem>(found)?.status;
}

/** The envelope's text, whatever the item's format, or nothing if it cannot be read. */
export function envelopeTextOf(found: Found | undefined): string | undefined {
  try {
    return found && unpackEnvelope(found as Item);
  } catch {
    return undefined;
  }
}

/** The source of a stored event, or nothing if its envelope does not say. */
export function sourceOf(found: Found | undefined): string | undefined {
  try {
    const { source } = JSON.parse(envelopeTextOf(found) ?? '');
    return typeof source === 'string' ? source : undefined;
  } catch {
    return undefined;
  }
}

/** Stores a new event. Unless it is scheduled, its initial lease is the stream relay's, which so needs no claim. */
export function putEvent(
  outbox: { readonly tableName: string; readonly leaseSeconds: number },
  pk: string,
  envelope: Envelope,
  json: string,
): Action {
  const availableAt = availableSince(envelope);
  const status = isScheduled(envelope) ? 'scheduled' : 'pending';
  const { aggregate, eventType, workflowId } = envelope;
  const Item = toItem('event', {
    pk,
    envelope: json,
    eventType,
    status,
    availableAt,
    attempts: 0,
    openKey: openKeyOf(status, pk),
    dueAt: status === 'scheduled' ? availableAt : availableAt + outbox.leaseSeconds * 1000,
    workflowId,
    aggregateKey: aggregate && aggregateKey(aggregate),
    position: aggregate && (aggregate.version ?? availableAt),
  });
  return { Put: { TableName: outbox.tableName, Item, ...onlyIf('attribute_not_exists(pk)') } };
}

/** A claim makes a scheduled event pending, so this fails once any publisher may have sent it. */
export function cancelEvent(tableName: string, eventId: string, now: number, expiresAt: number): Action {
  return {
    Update: updateOf(
      tableName,
      eventKey(eventId),
      'SET #status = :discarded, cancelledAt = if_not_exists(cancelledAt, :now), expiresAt = :expiresAt ' +
        'REMOVE openKey, dueAt',
      `${READABLE_EVENT} AND (#status = :scheduled OR attribute_exists(cancelledAt))`,
      { discarded: 'discarded', scheduled: 'scheduled', now, expiresAt },
    ),
  };
}

/** Nothing holds a lease on a parked event, so its status is all that an operator's change needs to check. */
async function changeParked(
  table: Table,
  pk: string,
  update: string,
  values: { readonly audit: AuditStamp } & Record<string, unknown>,
): Promise<boolean> {
  const condition = `${READABLE_EVENT} AND #status = :parked`;
  const change = updateOf(table.name, pk, update, condition, { parked: 'parked', ...values });
  const { written, item } = await updateItem(table, change);
  // A retry after a lost response finds its own stamp.
  return written || item?.audit?.M?.id?.S === values.audit.id;
}

export function reopenParked(table: Table, pk: string, audit: AuditStamp): Promise<boolean> {
  const update =
    'SET #status = :status, openKey = :openKey, dueAt = :now, attempts = :zero, #audit = :audit ' +
    'REMOVE strikes, failingSince';
  const values = { status: 'pending', openKey: openKeyOf('pending', pk), now: audit.at, zero: 0, audit };
  return changeParked(table, pk, update, values);
}

export function discardParked(table: Table, pk: string, audit: AuditStamp, expiresAt: number): Promise<boolean> {
  const update = 'SET #status = :status, expiresAt = :expiresAt, #audit = :audit REMOVE openKey, dueAt';
  return changeParked(table, pk, update, { status: 'discarded', expiresAt, audit });
}
