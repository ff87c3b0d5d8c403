import { everyShard, joinKey, shardOf } from '../dynamo/keys.js';
import { ATTENTION_INDEX, ATTENTION_SHARDS } from '../dynamo/schema.js';
import { type IndexRange, queryIndex, type Table } from '../dynamo/table.js';

/** One subscription's part of an inbox table. */
export interface Inbox extends Table {
  readonly subscription: string;
}

export type AttentionKind = 'held' | 'failure' | 'waiting' | 'effect' | 'saga' | 'completed-saga';

export function attentionKey(subscription: string, kind: AttentionKind, spreadBy: string): string {
  return joinKey(subscription, kind, shardOf(spreadBy, ATTENTION_SHARDS));
}

export function attentionPartitions(subscription: string, kind: AttentionKind): string[] {
  return everyShard(ATTENTION_SHARDS).map((shard) => joinKey(subscription, kind, shard));
}

/** One partition of the `attention` index, earliest first. */
export async function* attentionEntries(
  inbox: Inbox,
  partition: string,
  range?: IndexRange,
): AsyncGenerator<{ pk: string; since: number }[]> {
  for await (const page of queryIndex(inbox, ATTENTION_INDEX, partition, range)) {
    yield page.map((entry) => ({ pk: entry.pk?.S as string, since: Number(entry.since?.N) }));
  }
}

export interface ListedCount {
  readonly count: number;
  readonly oldestSeconds: number;
  /** A shard reached the limit. */
  readonly partial?: true;
}

/** Counts the items of one kind, up to about `limit` a shard. An effect is listed from when it needs a person, and only then counts. */
export async function countListed(inbox: Inbox, kind: AttentionKind, limit = Infinity): Promise<ListedCount> {
  const now = inbox.link.system.now();
  const upTo = kind === 'effect' ? now : undefined;
  let count = 0;
  let oldest = now;
  let partial: true | undefined;
  const countPartition = async (partition: string): Promise<void> => {
    let read = 0;
    for await (const page of attentionEntries(inbox, partition, { upTo })) {
      read += page.length;
      oldest = Math.min(oldest, page[0]?.since ?? now);
      if (read >= limit) break;
    }
    count += read;
    if (read >= limit) partial = true;
  };
  await Promise.all(attentionPartitions(inbox.subscription, kind).map(countPartition));
  return { count, oldestSeconds: Math.floor((now - oldest) / 1000), partial };
}
