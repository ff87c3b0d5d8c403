import { MINUTE } from '../../../lib/base/time.js';
import type { ItemChange } from '../../../lib/local/dynamodb/engine.js';
import type { Item } from '../../../lib/local/dynamodb/item.js';
import type { Json } from '../../../lib/local/wire.js';
import type { IndexSchema } from '../../../lib/store/dynamo/schema.js';
import type { World } from '../core/world.js';

interface Partition {
  readonly entries: Map<string, Item>;
  /** How many changes have yet to show. */
  behind: number;
}

function isInRange(
  order: number,
  { KeyConditionExpression: condition, ExpressionAttributeValues: values }: Json,
): boolean {
  const [from, bound] = [Number(values[':from']?.N), Number(values[':upTo']?.N)];
  const comparison = / AND \S+ (\S+)/.exec(condition)?.[1];
  if (!comparison) return true;
  if (comparison === 'BETWEEN') return order >= from && order <= bound;
  return order === bound ? comparison.endsWith('=') : order < bound === comparison.startsWith('<');
}

/** A copy of one index that takes each item's changes late, though in order. The engine's own never lags. */
export class LaggingIndex {
  readonly #partitions = new Map<string, Partition>();
  readonly #caughtUpAt = new Map<string, number>();

  constructor(
    private readonly world: World,
    readonly schema: IndexSchema,
  ) {}

  follow({ keys, oldItem, newItem }: ItemChange, leastLag: number): void {
    const { world } = this;
    const [from, to] = [oldItem, newItem].map((item) => this.#partition(item?.[this.schema.partitionKey]?.S));
    if (!from && !to) return;
    const pk = keys.pk.S;
    const show = () => {
      from?.entries.delete(pk);
      to?.entries.set(pk, newItem as Item);
    };
    const lag = Math.max(leastLag, world.strikes('staleIndex') ? world.random.scale(100, 3 * MINUTE) : 0);
    const earlier = this.#caughtUpAt.get(pk) ?? 0;
    if (lag === 0 && earlier < world.now) {
      show();
      return;
    }
    const time = Math.max(earlier, world.now + lag);
    this.#caughtUpAt.set(pk, time);
    for (const partition of [from, to]) if (partition) partition.behind++;
    world.scheduler.at(time, () => {
      for (const partition of [from, to]) if (partition) partition.behind--;
      show();
    });
  }

  /** Answers for a partition that lags, or that is empty, which most are. Any other is left to the engine. */
  query(input: Json): Json {
    const { ExpressionAttributeValues: values, ExclusiveStartKey: start, Limit, ScanIndexForward } = input;
    const partition = this.#partitions.get(values[':partition'].S);
    if (!partition || partition.entries.size === 0) return { Items: [], Count: 0 };
    // The two order equal sort keys differently, so a later page could miss entries.
    if (partition.behind === 0 && partition.entries.size < Limit && !start) return undefined;

    const { partitionKey, sortKey, projects = [] } = this.schema;
    const compare = (a: Item, b: Item) =>
      (ScanIndexForward === false ? -1 : 1) *
      (a[sortKey].N - b[sortKey].N || Number(a.pk.S > b.pk.S) - Number(a.pk.S < b.pk.S));
    const project = (item: Item, names: readonly string[]) =>
      Object.fromEntries(['pk', partitionKey, sortKey, ...names].map((name) => [name, item[name]]));
    const page = [...partition.entries.values()]
      .filter((item) => isInRange(Number(item[sortKey].N), input))
      .filter((item) => !start || compare(item, start) > 0)
      .sort(compare)
      .slice(0, Limit);
    const LastEvaluatedKey = page.length === Limit ? project(page[Limit - 1], []) : undefined;
    return { Items: page.map((item) => project(item, projects)), Count: page.length, LastEvaluatedKey };
  }

  #partition(name: string | undefined): Partition | undefined {
    if (name === undefined) return undefined;
    if (!this.#partitions.has(name)) this.#partitions.set(name, { entries: new Map(), behind: 0 });
    return this.#partitions.get(name);
  }
}
