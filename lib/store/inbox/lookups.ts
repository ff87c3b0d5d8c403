import { readItems } from '../dynamo/batch-reads.js';
import type { Table } from '../dynamo/table.js';
import { decode, decodeEvent, type Inspected, type InspectedEvent } from '../inspection.js';
import type { Inbox } from './attention.js';
import { isTombstone } from './tombstones.js';
import { NOT_DELIVERED } from './waiting.js';

/** What is at a marker's key. `lost` is a failure that the monitor wrote, and no consumer has. */
export type Mark = 'marker' | 'discarded' | 'failure' | 'lost';

/**
 * What the inbox has under each of these keys. The read is the cheap kind and may miss a recent write, so whatever
 * acts on an absence must be conditional on it.
 */
export async function lookUpMarks(inbox: Inbox, pks: readonly string[]): Promise<(Mark | undefined)[]> {
  const items = await readItems(inbox, pks, { consistent: false, only: 'pk, #kind, outcome, lastError' });
  return pks.map((pk) => {
    const item = items.get(pk);
    if (!item || isTombstone(item)) return undefined;
    if (item.kind?.S !== 'failure') return item.outcome?.S === 'discarded' ? 'discarded' : 'marker';
    return item.lastError?.M?.category?.S === NOT_DELIVERED ? 'lost' : 'failure';
  });
}

/** Those of the keys that exist, by the same cheap read. */
export async function lookUpKeys(inbox: Inbox, pks: readonly string[]): Promise<Set<string>> {
  return new Set((await readItems(inbox, pks, { consistent: false, only: 'pk' })).keys());
}

/** As much of each item as can be read, in the order of the keys. */
export async function inspectAll<Shape>(
  table: Table,
  pks: readonly string[],
): Promise<(Inspected<Shape> | undefined)[]> {
  const items = await readItems(table, pks, { consistent: true });
  return pks.map((pk) => items.get(pk)).map((item) => item && decode<Shape>(item));
}

export async function inspectEvents(
  outbox: Table,
  pks: readonly string[],
  consistent: boolean,
): Promise<(InspectedEvent | undefined)[]> {
  const items = await readItems(outbox, pks, { consistent });
  return pks.map((pk) => items.get(pk)).map((item) => item && decodeEvent(item));
}
