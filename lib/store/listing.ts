import { auditLogOf } from './audit.js';
import { everyShard } from './dynamo/keys.js';
import {
  AGGREGATE_INDEX,
  ATTENTION_INDEX,
  type IndexSchema,
  OPEN_INDEX,
  OPEN_SHARDS,
  WORKFLOW_INDEX,
} from './dynamo/schema.js';
import { type IndexRange, queryIndex, type Table } from './dynamo/table.js';
import { type AttentionKind, attentionPartitions, type Inbox } from './inbox/attention.js';
import { aggregateKey, type OpenStatus, openKey } from './outbox/events.js';
import { EVENTS_START } from './outbox/open-events.js';

const PAGE_SIZE = 100;

/** One partition of an index, whose entries come sorted. */
export interface Partition {
  readonly table: Table;
  readonly index: IndexSchema;
  readonly partition: string;
  readonly descending?: boolean;
  /** Where the listing starts, if it is not at an end of the partition. */
  readonly start?: IndexRange['from'];
}

/** An index entry, which is also a position that a listing can resume from. */
export interface ListedKey {
  readonly pk: string;
  readonly order: number;
  /** Which of the listing's partitions has it. */
  readonly part: number;
}

export type HistoryKey =
  { readonly workflowId: string } | { readonly aggregate: { readonly type: string; readonly id: string } };

/** Soonest due first. */
export function openListing(table: Table, status: OpenStatus): Partition[] {
  const start = status === 'scheduled' ? EVENTS_START : undefined;
  return everyShard(OPEN_SHARDS).map((shard) => ({
    table,
    index: OPEN_INDEX,
    partition: openKey(status, shard),
    start,
  }));
}

/** Recurring schedules, soonest first. */
export function scheduleListing(table: Table): Partition[] {
  const start = { ...EVENTS_START, skip: 'all' } as const;
  return openListing(table, 'scheduled').map((partition) => ({ ...partition, descending: true, start }));
}

/** Oldest first. */
export function attentionListing(inbox: Inbox, kind: AttentionKind): Partition[] {
  const partitions = attentionPartitions(inbox.subscription, kind);
  return partitions.map((partition) => ({ table: inbox, index: ATTENTION_INDEX, partition }));
}

/** A workflow's events by time, or an aggregate's by version. */
export function historyListing(table: Table, of: HistoryKey): Partition {
  if ('workflowId' in of) return { table, index: WORKFLOW_INDEX, partition: of.workflowId };
  return { table, index: AGGREGATE_INDEX, partition: aggregateKey(of.aggregate) };
}

/** Newest first. */
export function auditListing(table: Table, subscription: string | undefined): Partition {
  return { table, ...auditLogOf(subscription), descending: true };
}

/** Entries of equal order come partition by partition, so one position says where each partition goes on. */
function startOf(part: number, after: ListedKey): IndexRange['from'] {
  if (part === after.part) return { order: after.order, skip: { pk: after.pk } };
  return { order: after.order, skip: part < after.part ? 'all' : 'none' };
}

async function* keysIn(
  { table, index, partition, descending, start }: Partition,
  part: number,
  after?: ListedKey,
): AsyncGenerator<ListedKey, undefined> {
  const range = { pageSize: PAGE_SIZE, descending, from: after ? startOf(part, after) : start };
  for await (const page of queryIndex(table, index, partition, range)) {
    yield* page.map((entry) => ({ pk: entry.pk?.S as string, order: Number(entry[index.sortKey]?.N), part }));
  }
}

/**
 * Merges the partitions into sorted pages, holding one page of each at a time.
 * A partition that fails is left out, unless `onError` is missing or throws.
 */
export async function* listKeys(
  partitions: readonly Partition[],
  after?: ListedKey,
  onError?: (part: number, error: unknown) => undefined,
): AsyncGenerator<ListedKey[]> {
  const direction = partitions[0]?.descending ? -1 : 1;
  const readers = partitions.map((partition, part) => keysIn(partition, part, after));
  const read = async (part: number) =>
    readers[part]?.next().then(({ value }) => value, onError && ((error) => onError(part, error)));
  const heads = await Promise.all(readers.map((_, part) => read(part)));
  const earlier = (a?: ListedKey, b?: ListedKey) => (!a || (b && direction * (b.order - a.order) < 0) ? b : a);
  const page: ListedKey[] = [];
  for (let first = heads.reduce(earlier, undefined); first; first = heads.reduce(earlier, undefined)) {
    if (page.push(first) === PAGE_SIZE) yield page.splice(0);
    heads[first.part] = await read(first.part);
  }
  if (page.length > 0) yield page;
}
