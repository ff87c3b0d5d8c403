import { everyShard } from '../dynamo/keys.js';
import { OPEN_INDEX, OPEN_SHARDS } from '../dynamo/schema.js';
import { type IndexRange, queryIndex, type Table } from '../dynamo/table.js';
import { type OpenStatus, openKey } from './events.js';
import { isScheduleKey, scheduleOrder } from './schedule-puts.js';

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

/** Recurring schedules lie below this, in the partitions of scheduled events. */
export const EVENTS_START = { order: 0, skip: 'none' } as const;

async function* entries(
  table: Table,
  { status, shard }: OpenPartition,
  range: IndexRange,
): AsyncGenerator<OpenEntry[]> {
  for await (const page of queryIndex(table, OPEN_INDEX, openKey(status, shard), range)) {
    yield page.map((entry) => {
      const pk = entry.pk?.S as string;
      const dueAt = isScheduleKey(pk) ? scheduleOrder(Number(entry.dueAt?.N)) : Number(entry.dueAt?.N);
      return { pk, dueAt, availableAt: Number(entry.availableAt?.N ?? dueAt) };
    });
  }
}

/** The events of one partition of the `open` index, soonest due first. */
export function openEntries(table: Table, partition: OpenPartition, range?: IndexRange): AsyncGenerator<OpenEntry[]> {
  return entries(table, partition, partition.status === 'scheduled' ? { from: EVENTS_START, ...range } : { ...range });
}

/** The schedules of one shard whose next time is after `after`, and `upTo` at the latest, soonest first. */
export function scheduleEntries(table: Table, shard: number, after: number, upTo: number): AsyncGenerator<OpenEntry[]> {
  const range = { from: { order: scheduleOrder(upTo), skip: 'none' }, upTo: scheduleOrder(after + 1) } as const;
  return entries(table, { status: 'scheduled', shard }, { ...range, descending: true, pageSize: 200 });
}

export interface PartitionCount extends OpenPartition {
  readonly count: number;
  readonly firstDueAt: number;
  readonly firstAvailableAt: number;
  /** The soonest next time among the schedules that are due, or will be within `aheadMs`. */
  readonly firstScheduleAt: number;
}

/** Counts one partition from the index alone, and stops at the end of the page that reaches `limit`. */
export async function countOpen(
  table: Table,
  partition: OpenPartition,
  limit = Infinity,
  aheadMs = 0,
): Promise<PartitionCount> {
  const counted = {
    ...partition,
    count: 0,
    firstDueAt: Infinity,
    firstAvailableAt: Infinity,
    firstScheduleAt: Infinity,
  };
  const from = { ...EVENTS_START, order: scheduleOrder(table.link.system.now() + aheadMs) };
  for await (const page of entries(table, partition, partition.status === 'scheduled' ? { from } : {})) {
    for (const entry of page) {
      if (isScheduleKey(entry.pk)) {
        counted.firstScheduleAt = Math.min(counted.firstScheduleAt, entry.dueAt);
        continue;
      }
      counted.count++;
      counted.firstDueAt = Math.min(counted.firstDueAt, entry.dueAt);
      counted.firstAvailableAt = Math.min(counted.firstAvailableAt, entry.availableAt);
    }
    if (counted.count >= limit) break;
  }
  return counted;
}

export interface OpenTotals extends Record<OpenStatus, number> {
  /** Of the events that are pending or past their time, a schedule's included. Parked ones have an alarm of their own. */
  readonly oldestUnpublishedSeconds: number;
}

export function totalOpen(counts: readonly PartitionCount[], now: number): OpenTotals {
  const totals = { scheduled: 0, pending: 0, parked: 0 };
  let oldest = now;
  for (const { status, count, firstAvailableAt, firstScheduleAt } of counts) {
    totals[status] += count;
    if (status !== 'parked') oldest = Math.min(oldest, firstAvailableAt, firstScheduleAt);
  }
  return { ...totals, oldestUnpublishedSeconds: Math.floor((now - oldest) / 1000) };
}
