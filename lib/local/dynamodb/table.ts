import { invalid, type Json } from '../wire.js';
import { copy, type Entry, type Item, itemSize, same, valueSize, writeUnits } from './item.js';
import type { Recovery } from './recovery.js';

/** A request may name its table by ARN. */
export function tableName(nameOrArn: Json): Json {
  return typeof nameOrArn === 'string' && nameOrArn.startsWith('arn:') ? nameOrArn.split('/')[1] : nameOrArn;
}

export interface Range {
  gt?: string;
  gte?: string;
  lt?: string;
  lte?: string;
  reverse?: boolean;
}

/** Beyond this many new keys, one sort is quicker. */
const MAX_INSERTS = 64;

/** Entries in the order of dynalite's keys. */
export class SortedEntries {
  readonly byKey = new Map<string, Entry>();
  #keys: string[] = [];
  /** Keys that wait to be put in order, since to insert each into a large table would move half of it. */
  readonly #added: string[] = [];

  set(key: string, entry: Entry | undefined): void {
    if (entry) {
      if (!this.byKey.has(key)) this.#added.push(key);
      this.byKey.set(key, entry);
    } else if (this.byKey.delete(key)) {
      this.#order();
      this.#keys.splice(this.#position(key, false), 1);
    }
  }

  *range({ gt, gte, lt, lte, reverse }: Range): Generator<Entry> {
    this.#order();
    const start = this.#position(gte ?? gt ?? '', gte === undefined);
    const end = this.#position(lte ?? lt ?? '\xff', lte !== undefined);
    for (let step = 0; step < end - start; step++) {
      yield this.byKey.get(this.#keys[reverse ? end - 1 - step : start + step] as string) as Entry;
    }
  }

  #order(): void {
    const added = this.#added.splice(0);
    if (added.length > MAX_INSERTS) this.#keys = this.#keys.concat(added).sort();
    else for (const key of added) this.#keys.splice(this.#position(key, false), 0, key);
  }

  /** The position of the first key at, or only after, the given one. */
  #position(key: string, after: boolean): number {
    let low = 0;
    let high = this.#keys.length;
    while (low < high) {
      const middle = (low + high) >>> 1;
      const found = this.#keys[middle] as string;
      if (found < key || (after && found === key)) low = middle + 1;
      else high = middle;
    }
    return low;
  }
}

/** A write that has been worked out but not applied. A transaction applies all of its own, or none. */
export interface StagedWrite {
  readonly table: Table;
  readonly key: string;
  readonly before: Entry | undefined;
  after?: Entry;
  readonly indexWrites: { index: string; key: string; item?: Item }[];
}

const MAX_ITEM_BYTES = 409_600;
const MAX_KEY_BYTES: Record<string, number> = { HASH: 2048, RANGE: 1024 };

export class Table {
  readonly name: string;
  readonly items = new SortedEntries();
  readonly indexes = new Map<string, SortedEntries>();
  readonly #keyAttributes: { AttributeName: string; KeyType: string }[];
  ttlAttribute: string | undefined;
  recovery: Recovery | undefined;

  /** `description` is in the form that DescribeTable returns. */
  constructor(readonly description: Json) {
    this.name = description.TableName;
    const indexes = [...(description.GlobalSecondaryIndexes ?? []), ...(description.LocalSecondaryIndexes ?? [])];
    for (const index of indexes) this.indexes.set(index.IndexName, new SortedEntries());
    this.#keyAttributes = [description, ...indexes].flatMap(({ KeySchema }) => KeySchema);
  }

  /** All that decides where an item is stored. */
  get schema(): { key: Json; indexes: Json } {
    const {
      KeySchema,
      AttributeDefinitions,
      GlobalSecondaryIndexes = [],
      LocalSecondaryIndexes = [],
    } = this.description;
    const definition = (name: string): Json =>
      AttributeDefinitions.find(({ AttributeName }: Json) => AttributeName === name);
    return {
      key: KeySchema.map(({ AttributeName }: Json) => definition(AttributeName)),
      indexes: [AttributeDefinitions, GlobalSecondaryIndexes, LocalSecondaryIndexes],
    };
  }

  keyOf(item: Item): Item {
    const key: Item = {};
    for (const { AttributeName } of this.description.KeySchema) key[AttributeName] = item[AttributeName];
    return key;
  }

  /** Checks the limits that dynalite measures in UTF-16 units or not at all. */
  measure(item: Item): Entry {
    const size = itemSize(item);
    if (size > MAX_ITEM_BYTES) throw invalid('Item size has exceeded the maximum allowed size');
    for (const { AttributeName, KeyType } of this.#keyAttributes) {
      if (!item[AttributeName]) continue;
      const bytes = valueSize(item[AttributeName]);
      const limit = MAX_KEY_BYTES[KeyType] as number;
      if (bytes === 0 || bytes > limit) {
        throw invalid(
          `One or more parameter values were invalid: key ${AttributeName} has ${bytes} bytes, and must have 1 to ${limit}`,
        );
      }
    }
    return { item, size };
  }

  /** Applies a write, and returns the write units that its index entries cost. */
  apply({ key, after, indexWrites }: StagedWrite): number {
    this.items.set(key, after);
    let units = 0;
    for (const write of indexWrites) {
      const index = this.indexes.get(write.index) as SortedEntries;
      const indexKey = write.key + indexKeySuffix(key);
      const old = index.byKey.get(indexKey);
      const item = write.item === after?.item ? write.item : copy(write.item);
      const entry = item && { item, size: itemSize(item) };
      if (!same(old?.item, item)) units += writeUnits(Math.max(old?.size ?? 0, entry?.size ?? 0));
      index.set(indexKey, entry);
    }
    return units;
  }
}

/** dynalite tells items with equal index keys apart by a 24-bit hash, which collides. The item's own key cannot. */
export function indexKeySuffix(itemKey: string): string {
  return `/${itemKey}`;
}
