import { MINUTE } from '../../base/time.js';
import { everyShard, joinKey, shardOf, splitKey } from '../dynamo/keys.js';
import { LOG_SHARDS, OPEN_INDEX } from '../dynamo/schema.js';
import { type Item, queryIndex, type Table } from '../dynamo/table.js';

/** How far the index is taken to lag at most, by a reader who will not count again. */
export const LOG_SETTLES_MS = 5 * MINUTE;

const PREFIX = 'published#';
/** Of each shard. */
const PAGE_SIZE = 1000;

/** A published event, as the `open` index has it. */
export interface LogEntry {
  readonly pk: string;
  readonly source: string;
  readonly eventId: string;
  readonly eventType: string;
  readonly availableAt: number;
  readonly publishedAt: number;
}

/** Times of publication, from `since` up to but not including `until`, so that spans in a row share no entry. */
export interface LogSpan {
  readonly since: number;
  readonly until: number;
}

/** Every entry of its span, by time and then by key. To resume after it, read from its `until`. */
export interface LogPage extends LogSpan {
  readonly entries: LogEntry[];
}

/** What puts an event's item in the log. The index projects `eventType` and no source, so that attribute holds both. */
export function logAttributes(pk: string, event: { source: string; type: string }, publishedAt: number): Item {
  return {
    openKey: { S: PREFIX + shardOf(pk, LOG_SHARDS) },
    dueAt: { N: `${publishedAt}` },
    eventType: { S: joinKey(event.type, event.source) },
  };
}

/** The item as it would be if it were not in the log. */
export function withoutLogAttributes(item: Item): Item {
  if (!item.openKey?.S?.startsWith(PREFIX)) return item;
  const { openKey, dueAt, ...rest } = item;
  return { ...rest, eventType: { S: toEntry(item).eventType } };
}

function toEntry(item: Item): LogEntry {
  const pk = item.pk?.S as string;
  const [eventType = '', source = ''] = splitKey(item.eventType?.S ?? '');
  const publishedAt = Number(item.dueAt?.N);
  const availableAt = Number(item.availableAt?.N ?? publishedAt);
  return { pk, source, eventId: splitKey(pk)[1] ?? pk, eventType, availableAt, publishedAt };
}

class ShardReader {
  /** Everything before this has been fetched. More entries of that very millisecond may follow. */
  reached: number;
  readonly #pages: AsyncGenerator<Item[], unknown>;
  readonly #until: number;
  readonly #pageSize: number;
  #entries: LogEntry[] = [];

  constructor(table: Table, shard: number, { since, until }: LogSpan, pageSize: number) {
    const range = { from: { order: since, skip: 'none' }, upTo: Math.ceil(until) - 1, pageSize } as const;
    this.#pages = queryIndex(table, OPEN_INDEX, PREFIX + shard, range);
    this.#until = until;
    this.#pageSize = pageSize;
    this.reached = since;
  }

  /** Fetches a page if this shard holds the others up at `time`, or is about to. */
  async fill(time: number): Promise<void> {
    if (this.reached === this.#until || (this.reached > time && this.#entries.length > this.#pageSize / 2)) return;
    const page = await this.#pages.next();
    if (!page.done) this.#entries.push(...page.value.map(toEntry));
    this.reached = page.done ? this.#until : (this.#entries.at(-1)?.publishedAt ?? this.reached);
  }

  takeBefore(time: number): LogEntry[] {
    const end = this.#entries.findIndex(({ publishedAt }) => publishedAt >= time);
    return this.#entries.splice(0, end < 0 ? Infinity : end);
  }
}

/**
 * Reads a span from the index alone, in pages that follow each other with no gap. The last ends at the span's `until`,
 * and may be empty. An event that was marked twice may come under both times.
 */
export async function* readLog(table: Table, span: LogSpan, pageSize = PAGE_SIZE): AsyncGenerator<LogPage> {
  const end = Math.min(Math.ceil(span.until), Number.MAX_SAFE_INTEGER);
  let since = Math.max(0, Math.ceil(span.since));
  const shards = everyShard(LOG_SHARDS).map((shard) => new ShardReader(table, shard, { since, until: end }, pageSize));
  while (since < end) {
    await Promise.all(shards.map((shard) => shard.fill(since)));
    const until = Math.min(...shards.map(({ reached }) => reached));
    if (until === since) continue;
    const entries = shards.flatMap((shard) => shard.takeBefore(until));
    yield { since, until, entries: entries.sort((a, b) => a.publishedAt - b.publishedAt || (a.pk < b.pk ? -1 : 1)) };
    since = until;
  }
}

/** Cuts pages to about `size` entries. Those of one millisecond stay together, since a page ends at a time. */
export async function* cutPages(pages: AsyncIterable<LogPage>, size: number): AsyncGenerator<LogPage> {
  for await (const { entries, ...span } of pages) {
    let { since } = span;
    let first = 0;
    for (const [index, { publishedAt }] of entries.entries()) {
      if (index - first < size || publishedAt === entries[index - 1]?.publishedAt) continue;
      yield { since, until: publishedAt, entries: entries.slice(first, index) };
      [since, first] = [publishedAt, index];
    }
    yield { since, until: span.until, entries: entries.slice(first) };
  }
}

/** What a span held. A count alone would miss an entry that came late where a second mark took another away. */
export interface LogTally {
  readonly count: number;
  readonly digest: number;
}

export const EMPTY_TALLY: LogTally = { count: 0, digest: 0 };

/** Adds `entries` to a tally. Neither their order nor how they are cut into pages matters. */
export function tallyOf(entries: readonly LogEntry[], before = EMPTY_TALLY): LogTally {
  const digest = entries.reduce((sum, { pk }) => (sum + shardOf(pk, 2 ** 32)) % 2 ** 32, before.digest);
  return { count: before.count + entries.length, digest };
}

export function isSameTally(a: LogTally, b: LogTally): boolean {
  return a.count === b.count && a.digest === b.digest;
}

/** Counts a span again, to find whether the index has gained an entry since it was read. */
export async function tallyLog(table: Table, span: LogSpan): Promise<LogTally> {
  let tally = EMPTY_TALLY;
  for await (const { entries } of readLog(table, span)) tally = tallyOf(entries, tally);
  return tally;
}
