import { readItems } from '../dynamo/batch-reads.js';
import { scanItems } from '../dynamo/scans.js';
import type { Table } from '../dynamo/table.js';
import { decodeEvent, decodeEvents, type InspectedEvent } from '../inspection.js';

/**
 * Published events that became available in the range, and every event of a newer format. A page may be empty.
 * `after` is the key of an event that an earlier scan gave.
 */
export function scanPublished(
  table: Table,
  since: number,
  until: number,
  after?: string,
): AsyncGenerator<InspectedEvent[]> {
  const filter =
    '#kind = :event AND (#format > :compressed OR (#status = :published AND availableAt BETWEEN :since AND :until))';
  return decodeEvents(scanItems(table, filter, { event: 'event', published: 'published', since, until }, after));
}

/** The events of those keys that still exist, in that order. */
export async function inspectEvents(table: Table, pks: readonly string[]): Promise<InspectedEvent[]> {
  const items = await readItems(table, pks, { consistent: true });
  return pks
    .map((pk) => items.get(pk))
    .filter((item) => item !== undefined)
    .map(decodeEvent);
}
