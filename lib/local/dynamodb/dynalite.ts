import { join } from 'node:path';
import { Stream } from 'node:stream';
import { findEngine } from '../packages.js';
import { invalid, type Json, ServiceError } from '../wire.js';
import type { Entry, Item } from './item.js';
import { RequestCache } from './request-cache.js';
import { indexKeySuffix, type Range, type SortedEntries, type StagedWrite, type Table } from './table.js';

const OPTIONS = { maxItemSize: 409_600 };
const PAGE_BYTES = 1024 * 1024;
const MAX_EXPRESSION_BYTES = 4096;
const EXPRESSIONS = ['Condition', 'Update', 'KeyCondition', 'Filter', 'Projection'].map((kind) => `${kind}Expression`);

/** Thrown through dynalite once it has checked a request, since its streams are costly even with nothing in them. */
const EMPTY_RANGE = Symbol('empty range');

type Callback = (error?: unknown, value?: unknown) => void;

export interface Staged {
  /** Absent when the key itself was refused. */
  write?: StagedWrite;
  output?: Json;
  error?: ServiceError;
}

function toServiceError(error: Json): ServiceError {
  if (error instanceof ServiceError) return error;
  if (!error?.body) throw error;
  return new ServiceError(error.body.__type.split('#')[1], error.body.message ?? error.body.Message, error.statusCode);
}

/**
 * An index means the list as it was before the update, but dynalite closes each gap at once. So removals go last,
 * the deepest and then the highest index first.
 */
function removalsLast(a: Json, b: Json): number {
  if (a.type !== 'remove' || b.type !== 'remove') return Number(a.type === 'remove') - Number(b.type === 'remove');
  const index = ({ path }: Json): number => (typeof path.at(-1) === 'number' ? path.at(-1) : -1);
  return b.path.length - a.path.length || index(b) - index(a);
}

/**
 * Runs dynalite's validations and actions over in-memory tables. Its actions take a store with callbacks; these
 * stores call back at once, so a write never interleaves with another and needs no timer.
 */
export class Dynalite {
  readonly #folder = findEngine('dynalite');
  readonly #modules = new Map<string, Json>();
  readonly #requests = new RequestCache();
  readonly #db = this.#load('db');
  readonly #validations = this.#load('validations');

  /** Returns a checked copy of the input, with its expressions parsed. */
  validate(action: string, input: Json): Json {
    const key = this.#requests.keyOf(action, input);
    const known = key && this.#requests.get(key, input);
    // An item that is too large is refused before its condition is looked at.
    if (known && (!known.Item || this.#db.itemSize(known.Item) <= OPTIONS.maxItemSize)) return known;
    for (const name of EXPRESSIONS) {
      if (typeof input[name] === 'string' && Buffer.byteLength(input[name]) > MAX_EXPRESSION_BYTES) {
        throw invalid(`Invalid ${name}: Expression size has exceeded the maximum allowed size`);
      }
    }
    const { types, custom } = this.#load('validations', action);
    try {
      const data = this.#validations.checkTypes({ ...input }, types);
      this.#validations.checkValidations(data, types, custom, { options: OPTIONS });
      if (key) this.#requests.set(key, data);
      return data;
    } catch (error) {
      throw toServiceError(error);
    }
  }

  /** Works out a PutItem, UpdateItem or DeleteItem and changes nothing. */
  stage(action: string, table: Table, data: Json): Staged {
    const staged: Staged = {};
    data._updates?.sections.sort(removalsLast);
    let write: StagedWrite;
    const items = {
      lock(key: string, run: (release: (callback: Callback) => Callback) => void) {
        write = { table, key, before: table.items.byKey.get(key), indexWrites: [] };
        staged.write = write;
        run((callback) => callback);
      },
      get: (_key: string, done: Callback) => done(null, write.before?.item),
      del: (_key: string, done: Callback) => done(),
      put(_key: string, item: Item, done: Callback) {
        try {
          write.after = table.measure(item);
        } catch (error) {
          return done(error);
        }
        done();
      },
    };
    const getIndexDb = (_type: string, _table: string, index: string) => ({
      put(key: string, item: Item, done: Callback) {
        write.indexWrites.push({ index, key, item });
        done();
      },
      del(key: string, done: Callback) {
        write.indexWrites.push({ index, key });
        done();
      },
    });
    this.#run(action, table, data, { getItemDb: () => items, getIndexDb }, (error, output) => {
      if (error) staged.error = toServiceError(error);
      else staged.output = output;
    });
    return staged;
  }

  /** Runs a GetItem. `size` is that of the whole item, which is what a projection is billed for. */
  get(table: Table, data: Json): { key: string; item: Item | undefined; size: number } {
    const result = { key: '', item: undefined, size: 0 };
    const get = (key: string, done: Callback): void => {
      const entry = table.items.byKey.get(key);
      Object.assign(result, { key, size: entry?.size ?? 0 });
      done(null, entry?.item);
    };
    this.#run('GetItem', table, data, { getItemDb: () => ({ get }) }, (error, output: Json) => {
      if (error) throw toServiceError(error);
      result.item = output.Item;
    });
    return result;
  }

  /** Runs a Query or Scan. `size` is that of the items read, before any filter. */
  async page(action: string, table: Table, data: Json): Promise<{ output: Json; size: number }> {
    let stream = undefined as Stream | undefined;
    let entries: Iterable<Entry> = [];
    const source = (sorted: SortedEntries | undefined) => ({
      get: (key: string, done: Callback) => done(null, sorted?.byKey.get(key)?.item),
      createValueStream: (range: Range) => {
        if (data.IndexName && data.ExclusiveStartKey) {
          range[range.reverse ? 'lt' : 'gt'] += indexKeySuffix(
            this.#db.createKey(data.ExclusiveStartKey, table.description),
          );
        }
        if (!sorted || sorted.range(range).next().done) throw EMPTY_RANGE;
        entries = sorted.range(range);
        stream = new Stream();
        return stream;
      },
    });
    const store = { getItemDb: () => source(table.items), getIndexDb: () => source(table.indexes.get(data.IndexName)) };
    const answer = new Promise<Json>((resolve, reject) => {
      try {
        this.#run(action, table, data, store, (error, output) =>
          error ? reject(toServiceError(error)) : resolve(output),
        );
      } catch (thrown) {
        if (thrown !== EMPTY_RANGE) throw thrown;
        resolve({ ScannedCount: 0, Count: 0, Items: data.Select === 'COUNT' ? undefined : [] });
      }
    });
    if (!stream) return { output: await answer, size: 0 };

    // dynalite drains whatever it is given, so stop once its page is surely full.
    const sizes: number[] = [];
    let pageBytes = 0;
    for (const { item, size } of entries) {
      if (sizes.length >= data.Limit || pageBytes >= PAGE_BYTES) break;
      sizes.push(size);
      pageBytes += this.#db.itemSize(item, true);
      stream.emit('data', item);
    }
    stream.emit('end');
    const output = await answer;
    return { output, size: sizes.slice(0, output.ScannedCount).reduce((total, size) => total + size, 0) };
  }

  #run(action: string, table: Table, data: Json, store: object, done: Callback): void {
    const getTable = (_name: string, found: Callback): void => found(null, table.description);
    this.#load('actions', action)({ options: OPTIONS, getTable, ...store }, data, done);
  }

  #load(folder: string, action = 'Index'): Json {
    const id = folder + action;
    if (!this.#modules.has(id)) {
      const file = `${action.charAt(0).toLowerCase()}${action.slice(1)}.js`;
      this.#modules.set(id, require(join(this.#folder, folder, file)));
    }
    return this.#modules.get(id);
  }
}
