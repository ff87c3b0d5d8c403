import { DEFAULT_ACCOUNT, DEFAULT_REGION, invalid, type Json, ServiceError, unsupportedAction } from '../wire.js';
import { Catalog } from './catalog.js';
import { Dynalite, type Staged } from './dynalite.js';
import { copy, type Item, readUnits, same, writeUnits } from './item.js';
import { Recovery } from './recovery.js';
import { type StagedWrite, type Table, tableName } from './table.js';
import {
  cancellation,
  conflictError,
  MAX_TRANSACTION_BYTES,
  type Reason,
  RequestTokens,
  requireDistinct,
  transactionMembers,
} from './transactions.js';

/** A committed change. The items are the stored ones, so a listener must not alter them. */
export interface ItemChange {
  readonly tableName: string;
  readonly keys: Item;
  readonly oldItem?: Item;
  readonly newItem?: Item;
  /** Whether TTL removed the item. */
  readonly expired: boolean;
  readonly time: number;
}

/** What a call consumed. A call that fails can consume too. */
export interface Usage {
  readUnits: number;
  writeUnits: number;
  scanned: number;
}

export interface DynamoEngineOptions {
  /** Epoch milliseconds. */
  now(): number;
  tableArn?(name: string): string;
  /**
   * Gives transactions a duration: one that can commit holds its items until this resolves, and other writes to them
   * are refused meanwhile. Without it, a transaction takes no time and meets no other.
   */
  transactionTime?(): Promise<void>;
}

export interface DynamoEngine {
  /**
   * Runs one action on wire JSON and adds its cost to `usage`. Rejects with a `ServiceError`. It takes effect before
   * this returns, unless it is a transaction under `transactionTime`.
   */
  call(action: string, input: Json, usage?: Usage): Promise<Json>;
  /** Checks a CreateTable request. Returns a function that creates the table, or changes it and keeps its items. */
  defineTable(input: Json, ttlAttribute: string | undefined, recoverable?: boolean): () => void;
  /** A table's own description, if it exists. */
  describe(name: string): Json;
  /** Reports each committed change, in order. Returns a function that ends the reports. */
  onChange(listener: (change: ItemChange) => void): () => void;
  /** Removes the items whose TTL has passed, or those of them that `where` picks, and counts them. */
  expireItems(where?: (item: Item, tableName: string) => boolean): number;
}

/** DynamoDB with no transport, no timers and no randomness: the same calls always give the same answers. */
export function createDynamoEngine(options: DynamoEngineOptions): DynamoEngine {
  return new Engine(options);
}

/** DynamoDB leaves an item alone if its TTL is more than five years past. */
const MAX_TTL_AGE_SECONDS = 5 * 365 * 86_400;
const MAX_BATCH_GET_BYTES = 16 * 1024 * 1024;
const ONE_ACTION_PER_ITEM = 'Transaction request cannot include multiple operations on one item';
const DUPLICATE_KEYS = 'Provided list of item keys contains duplicates';

// A ConditionCheck takes what a DeleteItem takes, so it is staged as one and never applied.
const WRITE_ACTIONS: Record<string, string> = {
  Put: 'PutItem',
  Update: 'UpdateItem',
  Delete: 'DeleteItem',
  ConditionCheck: 'DeleteItem',
};

class Meter {
  readonly byTable = new Map<string, number>();

  constructor(readonly usage: Usage) {}

  add(table: Table, kind: 'readUnits' | 'writeUnits', units: number): void {
    this.usage[kind] += units;
    this.byTable.set(table.name, (this.byTable.get(table.name) ?? 0) + units);
  }
}

const itemId = (write?: { table: Table; key: string }): string | undefined =>
  write && `${write.table.name}/${write.key}`;
const billedBytes = ({ before, after }: StagedWrite): number => Math.max(before?.size ?? 0, after?.size ?? 0);
const failedCondition = ({ error }: Staged): boolean => error?.name === 'ConditionalCheckFailedException';

function oldItemFor(request: Json, { write }: Staged): { Item?: Item } {
  const wanted = request.ReturnValuesOnConditionCheckFailure === 'ALL_OLD';
  return wanted && write?.before ? { Item: copy(write.before.item) } : {};
}

class Engine implements DynamoEngine {
  readonly #dynalite = new Dynalite();
  readonly #tokens = new RequestTokens();
  readonly #listeners = new Set<(change: ItemChange) => void>();
  readonly #catalog: Catalog;
  readonly #now: () => number;
  readonly #transactionTime: DynamoEngineOptions['transactionTime'];
  /** The items of the transactions in flight. Nothing else changes them, so what was staged for them stays true. */
  readonly #held = new Set<string | undefined>();

  constructor({ now, tableArn, transactionTime }: DynamoEngineOptions) {
    this.#now = now;
    this.#transactionTime = transactionTime;
    const defaultArn = (name: string): string => `arn:aws:dynamodb:${DEFAULT_REGION}:${DEFAULT_ACCOUNT}:table/${name}`;
    this.#catalog = new Catalog(this.#dynalite, now, tableArn ?? defaultArn);
  }

  async call(action: string, input: Json, usage: Usage = { readUnits: 0, writeUnits: 0, scanned: 0 }): Promise<Json> {
    const meter = new Meter(usage);
    const result = this.#dispatch(action, input, meter);
    const output = copy(result instanceof Promise ? await result : result);
    if (input.ReturnConsumedCapacity === 'TOTAL' || input.ReturnConsumedCapacity === 'INDEXES') {
      const consumed = [...meter.byTable].map(([TableName, CapacityUnits]) => ({ TableName, CapacityUnits }));
      output.ConsumedCapacity = /^(Batch|Transact)/.test(action) ? consumed : consumed[0];
    }
    return output;
  }

  defineTable(input: Json, ttlAttribute: string | undefined, recoverable = false): () => void {
    const recovery = recoverable ? new Recovery(this.#now()) : undefined;
    const table = Object.assign(this.#catalog.build(input), { ttlAttribute, recovery });
    return () => this.#catalog.replace(table);
  }

  describe(name: string): Json {
    return this.#catalog.tables.get(name)?.description;
  }

  onChange(listener: (change: ItemChange) => void): () => void {
    this.#listeners.add(listener);
    return () => void this.#listeners.delete(listener);
  }

  expireItems(where?: (item: Item, tableName: string) => boolean): number {
    const seconds = this.#now() / 1000;
    let count = 0;
    for (const table of this.#catalog.tables.values()) {
      if (!table.ttlAttribute) continue;
      for (const { item } of table.items.byKey.values()) {
        const age = seconds - Number(item[table.ttlAttribute]?.N);
        if (!(age >= 0 && age < MAX_TTL_AGE_SECONDS) || (where && !where(item, table.name))) continue;
        const { write } = this.#dynalite.stage('DeleteItem', table, { Key: table.keyOf(item) });
        if (this.#isHeld(write)) continue;
        this.#commit([write as StagedWrite], undefined);
        count++;
      }
    }
    return count;
  }

  #dispatch(action: string, input: Json, meter: Meter): Json {
    switch (action) {
      case 'PutItem':
      case 'UpdateItem':
      case 'DeleteItem':
        return this.#write(action, input, meter);
      case 'GetItem':
        return { Item: this.#get(...this.#validate(action, input), meter).item };
      case 'Query':
      case 'Scan':
        return this.#page(action, input, meter);
      case 'BatchWriteItem':
        return this.#batchWrite(input, meter);
      case 'BatchGetItem':
        return this.#batchGet(input, meter);
      case 'TransactWriteItems':
        return this.#transactWrite(input, meter);
      case 'TransactGetItems':
        return this.#transactGet(input, meter);
    }
    const manage = this.#catalog.actions[action] ?? this.#catalog.backups.actions[action];
    if (!manage) throw unsupportedAction('DynamoDB', action);
    return manage(input);
  }

  #validate(action: string, input: Json): [Table, Json] {
    const data = this.#dynalite.validate(action, { ...input, TableName: tableName(input.TableName) });
    return [this.#catalog.find(data.TableName), data];
  }

  #isHeld(item: { table: Table; key: string } | undefined): boolean {
    return this.#held.size > 0 && this.#held.has(itemId(item));
  }

  /** Without a meter, the writes are TTL's own. */
  #commit(writes: StagedWrite[], meter: Meter | undefined): void {
    for (const write of writes) {
      const indexUnits = write.table.apply(write);
      meter?.add(write.table, 'writeUnits', indexUnits);
    }
    const time = this.#now();
    for (const { table, key, before, after } of writes) {
      const item = (after ?? before)?.item;
      if (!item || (before?.size === after?.size && same(before?.item, after?.item))) continue;
      table.recovery?.record({ time, key, before });
      const keys = table.keyOf(item);
      const change = {
        tableName: table.name,
        keys,
        oldItem: before?.item,
        newItem: after?.item,
        expired: !meter,
        time,
      };
      for (const listener of this.#listeners) listener(change);
    }
  }

  #write(action: string, input: Json, meter: Meter): Json {
    const staged = this.#dynalite.stage(action, ...this.#validate(action, input));
    const { write, error, output } = staged;
    if (error && !failedCondition(staged)) throw error;
    if (write) meter.add(write.table, 'writeUnits', writeUnits(billedBytes(write)));
    if (this.#isHeld(write)) throw conflictError();
    if (error) throw new ServiceError(error.name, error.message, 400, oldItemFor(input, staged));
    this.#commit([write as StagedWrite], meter);
    return output;
  }

  #get(table: Table, data: Json, meter: Meter, factor = 1): { key: string; item: Item | undefined; size: number } {
    const found = this.#dynalite.get(table, data);
    meter.add(table, 'readUnits', readUnits(found.size, data.ConsistentRead) * factor);
    return found;
  }

  async #page(action: string, input: Json, meter: Meter): Promise<Json> {
    const [table, data] = this.#validate(action, input);
    const { output, size } = await this.#dynalite.page(action, table, data);
    meter.add(table, 'readUnits', readUnits(size, data.ConsistentRead));
    meter.usage.scanned += output.ScannedCount;
    return output;
  }

  #batchWrite(input: Json, meter: Meter): Json {
    const { RequestItems } = this.#dynalite.validate('BatchWriteItem', input);
    const UnprocessedItems: Record<string, Json[]> = {};
    const writes = Object.entries<Json[]>(RequestItems).flatMap(([name, requests]) =>
      requests.map(({ PutRequest, DeleteRequest }, index) => {
        const action = PutRequest ? 'PutItem' : 'DeleteItem';
        const { write, error } = this.#dynalite.stage(action, this.#catalog.find(name), PutRequest ?? DeleteRequest);
        if (error) throw error;
        if (this.#isHeld(write))
          UnprocessedItems[name] = [...(UnprocessedItems[name] ?? []), input.RequestItems[name][index]];
        return write as StagedWrite;
      }),
    );
    if (writes.length > 25) throw invalid('Too many items requested for the BatchWriteItem call');
    requireDistinct(writes.map(itemId), DUPLICATE_KEYS);
    const free = writes.filter((write) => !this.#isHeld(write));
    for (const write of free) meter.add(write.table, 'writeUnits', writeUnits(billedBytes(write)));
    this.#commit(free, meter);
    return { UnprocessedItems };
  }

  // dynalite's own action shuffles its answer at random.
  #batchGet(input: Json, meter: Meter): Json {
    const output: Json = { Responses: {}, UnprocessedKeys: {} };
    let bytes = 0;
    for (const [name, request] of Object.entries<Json>(this.#dynalite.validate('BatchGetItem', input).RequestItems)) {
      output.Responses[name] = [];
      for (const Key of request.Keys) {
        if (bytes >= MAX_BATCH_GET_BYTES) {
          output.UnprocessedKeys[name] ??= { ...input.RequestItems[name], Keys: [] };
          output.UnprocessedKeys[name].Keys.push(Key);
          continue;
        }
        const { item, size } = this.#get(this.#catalog.find(name), { ...request, Key }, meter);
        bytes += size;
        // DynamoDB promises no order, so do not reward code that expects the request's.
        if (item) output.Responses[name].unshift(item);
      }
    }
    return output;
  }

  #transactWrite(input: Json, meter: Meter): Json {
    const members = transactionMembers(input, Object.keys(WRITE_ACTIONS)).map(({ kind, request }) => {
      const action = WRITE_ACTIONS[kind] as string;
      const [table, data] = this.#validate(action, request);
      const putBytes = kind === 'Put' ? table.measure(data.Item).size : 0;
      return { kind, request, table, putBytes, ...this.#dynalite.stage(action, table, data) };
    });
    requireDistinct(
      members.map(({ write }) => itemId(write)),
      ONE_ACTION_PER_ITEM,
    );
    const bytes = members.reduce((total, { write, putBytes }) => total + (write?.after?.size ?? putBytes), 0);
    if (bytes > MAX_TRANSACTION_BYTES) throw invalid('Transaction request cannot be larger than 4 MB');

    const token = this.#tokens.check(input, this.#now());
    for (const { table, write, putBytes } of members) {
      const size = Math.max(putBytes, write ? billedBytes(write) : 0);
      if (token.repeated) meter.add(table, 'readUnits', 2 * readUnits(size, true));
      else meter.add(table, 'writeUnits', 2 * writeUnits(size));
    }
    if (token.repeated) return {};

    if (members.some(({ error, write }) => error || this.#isHeld(write))) {
      throw cancellation(
        members.map((member): Reason => {
          if (this.#isHeld(member.write)) return { Code: 'TransactionConflict' };
          if (failedCondition(member)) return { Code: 'ConditionalCheckFailed', ...oldItemFor(member.request, member) };
          return member.error ? { Code: 'ValidationError', Message: member.error.message } : { Code: 'None' };
        }),
      );
    }
    const writes = members.filter(({ kind }) => kind !== 'ConditionCheck').map(({ write }) => write as StagedWrite);
    const ids = members.map(({ write }) => itemId(write));
    const finish = (): Json => {
      token.committed();
      this.#commit(writes, meter);
      return {};
    };
    if (!this.#transactionTime) return finish();
    token.begun();
    for (const id of ids) this.#held.add(id);
    return this.#transactionTime().then(() => {
      for (const id of ids) this.#held.delete(id);
      if (members.every(({ table }) => this.#catalog.tables.get(table.name) === table)) return finish();
      // A table was redefined meanwhile, so what was staged belongs to one that is gone.
      token.abandoned();
      throw cancellation(members.map(() => ({ Code: 'TransactionConflict' })));
    });
  }

  #transactGet(input: Json, meter: Meter): Json {
    const found = transactionMembers(input, ['Get']).map(({ request }) => {
      const [table, data] = this.#validate('GetItem', { ...request, ConsistentRead: true });
      return { table, ...this.#get(table, data, meter, 2) };
    });
    requireDistinct(found.map(itemId), ONE_ACTION_PER_ITEM);
    if (found.reduce((total, { size }) => total + size, 0) > MAX_TRANSACTION_BYTES) {
      throw invalid('Transaction request cannot be larger than 4 MB');
    }
    if (found.some((item) => this.#isHeld(item))) {
      throw cancellation(found.map((item) => ({ Code: this.#isHeld(item) ? 'TransactionConflict' : 'None' })));
    }
    return { Responses: found.map(({ item }) => ({ Item: item })) };
  }
}
