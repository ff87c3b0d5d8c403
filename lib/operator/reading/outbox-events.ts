import { type InspectedEvent, inspectEvent } from '../../store/inspection.js';
import { listKeys, openListing } from '../../store/listing.js';
import { eventKey, type OpenStatus } from '../../store/outbox/events.js';
import { mapPages } from '../session/pages.js';
import type { Outbox } from '../session/session.js';

export interface StoredEvent extends InspectedEvent {
  readonly outbox: Outbox;
  /** It was read from the archive, and not from the table. */
  readonly archived?: true;
  /** Where a reader of a span can go on after it. */
  readonly position?: string;
}

export async function readEvent(outbox: Outbox, pk: string): Promise<StoredEvent | undefined> {
  const event = await inspectEvent(outbox.table, pk);
  return event && { ...event, outbox };
}

export async function findEvent(outbox: Outbox, eventId: string, source?: string): Promise<StoredEvent | undefined> {
  const first = await readEvent(outbox, eventKey(eventId));
  if (source === undefined || first?.envelope?.source === source) return first;
  // An unreadable item names no source, and may be the one that is meant.
  return (await readEvent(outbox, eventKey(eventId, source))) ?? (first?.envelope ? undefined : first);
}

/** The index that listed it may lag, so the item's own status decides. */
export async function readOpenEvent(outbox: Outbox, pk: string, status: OpenStatus): Promise<StoredEvent | undefined> {
  const event = await readEvent(outbox, pk);
  return event?.fields && event.fields.status !== status ? undefined : event;
}

export function parkedEvents(outbox: Outbox): AsyncGenerator<StoredEvent[]> {
  return mapPages(listKeys(openListing(outbox.table, 'parked')), ({ pk }) => readOpenEvent(outbox, pk, 'parked'));
}
