import { BatchGetItemCommand } from '@aws-sdk/client-dynamodb';
import { chunk } from '../../base/batches.js';
import { sendOnce } from '../../base/requests.js';
import { BATCH_KEYS } from './batch-reads.js';
import { type Found, getItemAlone, type Item, keyOf, type Table } from './table.js';

/** The longest that a read waits for company, so that a slow reader holds up no other. */
const PATIENCE_MS = 10;
/** So few reads are no quicker in one request than side by side. */
const FEW = 4;

/** A strongly consistent read of one item. */
export type ReadItem = (table: Table, pk: string) => Promise<Found | undefined>;

interface Wanted {
  readonly table: Table;
  readonly pk: string;
  resolve(item: Promise<Item | undefined>): void;
}

/**
 * Sends the reads of concurrent tasks on one table as one request. Each is sent after it was asked for, so it sees all
 * that a read of its own would.
 */
export class GatheredReads {
  #wanted: Wanted[] = [];
  #tasks = 0;
  #cancelTimer?: () => void;

  /** Runs a task that makes one read at a time. */
  async join<T>(task: (read: ReadItem) => Promise<T>): Promise<T> {
    this.#tasks++;
    try {
      return await task((table, pk) => new Promise((resolve) => this.#want({ table, pk, resolve })));
    } finally {
      this.#tasks--;
      this.#sendIfComplete();
    }
  }

  #want(wanted: Wanted): void {
    if (this.#wanted.push(wanted) === BATCH_KEYS) this.#send();
    // Later, since the other tasks of a batch may be about to join.
    else queueMicrotask(() => this.#sendIfComplete());
  }

  #sendIfComplete(): void {
    const [first] = this.#wanted;
    if (!first) return;
    if (this.#wanted.length >= this.#tasks) this.#send();
    else this.#cancelTimer ??= first.table.link.system.setTimer(() => this.#send(), PATIENCE_MS);
  }

  #send(): void {
    const wanted = this.#wanted;
    this.#cancelTimer?.();
    this.#cancelTimer = undefined;
    this.#wanted = [];
    answer(wanted);
  }
}

/** Gives a `gather` for tasks that do not know of each other. What they ask of a table in one moment goes together. */
export function gatherReads(): NonNullable<Table['gather']> {
  const byTable = new Map<string, Wanted[]>();
  function send(): void {
    for (const wanted of byTable.values()) chunk(wanted, wanted.length > FEW ? BATCH_KEYS : 1).forEach(answer);
    byTable.clear();
  }
  return (table, pk) =>
    new Promise((resolve) => {
      if (byTable.size === 0) table.link.system.setTimer(send, 0);
      if (!byTable.has(table.name)) byTable.set(table.name, []);
      byTable.get(table.name)?.push({ table, pk, resolve });
    });
}

function answer(wanted: readonly Wanted[]): void {
  const together = wanted.length > 1 ? readTogether(wanted) : Promise.resolve(undefined);
  for (const { table, pk, resolve } of wanted) {
    // Whatever the batch did not answer is read alone, with the usual retries and an error of its own.
    resolve(together.then((items) => (items?.has(pk) ? items.get(pk) : getItemAlone(table, pk))));
  }
}

/** An entry for each key that DynamoDB looked up, or nothing if the request failed. */
async function readTogether(wanted: readonly Wanted[]): Promise<Map<string | undefined, Item | undefined> | undefined> {
  const table = wanted.map((one) => one.table).reduce((a, b) => (a.deadline.at <= b.deadline.at ? a : b));
  // DynamoDB refuses a request that names a key twice.
  const keys = [...new Set(wanted.map(({ pk }) => pk))];
  const RequestItems = { [table.name]: { Keys: keys.map(keyOf), ConsistentRead: true } };
  const output = await sendOnce(table, new BatchGetItemCommand({ RequestItems })).catch(() => undefined);
  if (!output) return undefined;
  const items = new Map<string | undefined, Item | undefined>(wanted.map(({ pk }) => [pk, undefined]));
  // By value, since the answer may name the table otherwise than by the ARN that it was given.
  for (const item of Object.values(output.Responses ?? {}).flat()) items.set(item.pk?.S, item);
  for (const { Keys = [] } of Object.values(output.UnprocessedKeys ?? {}))
    for (const { pk } of Keys) items.delete(pk?.S);
  return items;
}
