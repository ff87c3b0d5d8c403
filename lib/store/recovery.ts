import { isDeepStrictEqual } from 'node:util';
import { DeleteItemCommand } from '@aws-sdk/client-dynamodb';
import { request } from '../base/requests.js';
import { SECOND } from '../base/time.js';
import type { Envelope } from '../events/envelope.js';
import { ERASED } from '../events/erased.js';
import { readItems } from './dynamo/batch-reads.js';
import { splitKey } from './dynamo/keys.js';
import { scanItems } from './dynamo/scans.js';
import { type Found, type Item, keyOf, onlyIf, putItem, type Table, toItem } from './dynamo/table.js';
import type { SagaItem } from './inbox/sagas.js';
import { NOT_DELIVERED } from './inbox/waiting.js';
import { decode, decodeEvents, type InspectedEvent } from './inspection.js';

/** What a recovery needs to know of any item of either table. */
export interface Entry {
  readonly pk: string;
  /** The parts of its key after the first. In an inbox, the subscription comes first. */
  readonly parts: readonly string[];
  readonly kind?: string;
  /** A cursor's or a head's version, or the revision of a saga or a record. */
  readonly progress?: number;
  /** A marker's outcome, or an effect's status. */
  readonly state?: string;
  /** The last time that the item itself shows its table in use, or 0. */
  readonly writtenAt: number;
  /** Until when a handler may have its event, or 0. */
  readonly busyUntil: number;
  /** When TTL may delete it. */
  readonly expiresAt: number;
  readonly found: Found;
}

/** Only these are times of writing. Others may lie in the future. */
const WRITTEN_AT: Readonly<Record<string, string>> = {
  marker: 'at',
  effect: 'firstAttemptAt',
  subscription: 'seenAt',
  log: 'sweptAt',
  receipt: 'committedAt',
  event: 'publishedAt',
};

function entryOf(item: Item): Entry {
  const pk = item.pk?.S as string;
  const kind = item.kind?.S;
  const progress = (item.version ?? item.revision)?.N;
  return {
    pk,
    parts: splitKey(pk).slice(1),
    kind,
    progress: progress === undefined ? undefined : Number(progress),
    state: (item.outcome ?? item.status)?.S,
    writtenAt: Number(item[item.status?.S === 'pending' ? 'availableAt' : (WRITTEN_AT[kind ?? ''] ?? '')]?.N) || 0,
    busyUntil: kind === 'running' ? Number(item.until?.N) : 0,
    expiresAt: Number(item.expiresAt?.N ?? Infinity) * SECOND,
    found: item,
  };
}

/** Every item that this package may have written. A page may be empty. */
export async function* scanEntries(table: Table): AsyncGenerator<Entry[]> {
  for await (const page of scanItems(table, 'attribute_exists(#kind)', {})) yield page.map(entryOf);
}

export function scanEveryEvent(table: Table): AsyncGenerator<InspectedEvent[]> {
  return decodeEvents(scanItems(table, '#kind = :event', { event: 'event' }));
}

export async function readEntries(table: Table, pks: readonly string[]): Promise<Map<string, Entry>> {
  const items = await readItems(table, pks, { consistent: true });
  return new Map(Array.from(items, ([pk, item]) => [pk, entryOf(item)]));
}

/** The event that a failure or a held item keeps. */
export function envelopeIn({ found }: Entry): Envelope | undefined {
  return decode(found as Item).envelope;
}

/** The name of the correction whose marker this is. */
export function correctionIn({ kind, parts }: Entry): string | undefined {
  return kind === 'marker' ? parts[3] : undefined;
}

/** Whether it is a failure that a consumer wrote, and not an event that only waits to be delivered. */
export function hasFailed(entry: Entry | undefined): boolean {
  return entry?.kind === 'failure' && (entry.found as Item).lastError?.M?.category?.S !== NOT_DELIVERED;
}

export function sagaOf({ kind, found }: Entry): SagaItem | undefined {
  return kind === 'saga' ? decode<SagaItem>(found as Item).fields : undefined;
}

function erasureOf({ found }: Entry): number {
  const { erasure, erased } = found as Item;
  return erased ? ERASED : Number(erasure?.N ?? 0);
}

/** Whether the old table's item is to take the place of the restored one. One that has lost ground there is damaged. */
export function isLater(old: Entry, restored: Entry | undefined): boolean {
  if (!restored) return true;
  if (restored.kind === 'marker' && old.kind !== 'marker') return false;
  if (old.kind !== 'marker' && erasureOf(old) < erasureOf(restored)) return false;
  if (restored.kind === 'effect' && restored.state === 'done' && old.state !== 'done') return false;
  return (old.progress ?? -1) >= (restored.progress ?? -1) && !isDeepStrictEqual(old.found, restored.found);
}

/** It needs no condition, since nothing else uses a table that awaits its recovery. */
export async function copyEntry(table: Table, { found }: Entry): Promise<void> {
  await putItem(table, { TableName: table.name, Item: found as Item });
}

export async function deleteHeld(table: Table, pk: string): Promise<void> {
  await request(table, new DeleteItemCommand({ TableName: table.name, Key: keyOf(pk) }));
}

/** Raises a head or a cursor, unless it is there already. */
export async function raiseVersion(table: Table, kind: 'head' | 'cursor', pk: string, version: number): Promise<void> {
  const below = onlyIf('attribute_not_exists(#version) OR #version < :version', { version });
  await putItem(table, { TableName: table.name, Item: toItem(kind, { pk, version }), ...below });
}
