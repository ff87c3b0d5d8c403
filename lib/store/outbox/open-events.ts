import { everyShard } from '../dynamo/keys.js';
import { OPEN_INDEX, OPEN_SHARDS } from '../dynamo/schema.js';
import { type IndexRange, queryIndex, type Table } from '../dynamo/table.js';
import { type OpenStatus, openKey } from './events.js';

export interface OpenPartition {
  readonly status: OpenStatus;
  readonly shard: number;
}

export interface OpenEntry {
  readonly pk: string;
  readonly dueAt: number;
  readonly availableAt: number;
}

export function openPartitions(...statuses: OpenStatus[]): OpenPartition[] {
  return statuses.flatMap((status) => everyShard(OPEN_SHARDS).map((shard) => ({ status, shard })));
}

/** The entries of one partition of the `open` index, soonest due first. */
export async function* openEntries(
  table: Table,
  { status, shard }: OpenPartition,
  range?: IndexRange,
): AsyncGenerator<OpenEntry[]> {
  for await (const page of queryIndex(table, OPEN_INDEX, openKey(status, shard), range)) {
    yield page.map((entry) => ({
      pk: entry.pk?.S as string,
      dueAt: Number(entry.dueAt?.N),
      availableAt: Number(entry.availableAt?.N ?? entry.dueAt?.N),
    }));
  }
}

export interface PartitionCount extends OpenPartition {
  readonly count: number;
  readonly firstDueAt: number;
  readonly firstAvailableAt: number;
}

/** Counts one partition from the index alone, and stops at the end of the page that reaches `limit`. */
export async function countOpen(table: Table, partition: OpenPartition, limit = Infinity): Promise<PartitionCount> {
  const counted = { ...partition, count: 0, firstDueAt: Infinity, firstAvailableAt: Infinity };
  for await (const page of openEntries(table, partition)) {
    for (const entry of page) {
      counted.count++;
      counted.firstDueAt = Math.min(counted.firstDueAt, entry.dueAt);
      counted.firstAvailableAt = Math.min(counted.firstAvailableAt, entry.availableAt);
    }
    if (counted.count >= limit) break;
  }
  return counted;
}

export interface OpenTotals extends Record<OpenStatus, number> {
  /** Of the events that are pending or past their schedule. Parked ones have an alarm of their own. */
  readonly oldestUnpublishedSeconds: number;
}

export function totalOpen(counts: readonly PartitionCount[], now: number): OpenTotals {
  const totals = { scheduled: 0, pending: 0, parked: 0 };
  let oldest = now;
  for (const { status, count, firstAvailableAt } of counts) {
    totals[status] += count;
    if (status !== 'parked') oldest = Math.min(oldest, firstAvailableAt);
  }
  return { ...totals, oldestUnpublishedSeconds: Math.floor((now - oldest) / 1000) };
}
