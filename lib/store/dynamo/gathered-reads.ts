import { BatchGetItemCommand } from '@aws-sdk/client-dynamodb';
import { sendOnce } from '../../base/requests.js';
import { type Found, getItem, keyOf, type Table } from './table.js';

const MOST_KEYS = 100;
/** The longest that a read waits for company, so that a slow reader holds up no other. */
const PATIENCE_MS = 10;

/** A strongly consistent read of one item. */
export type ReadItem = (table: Table, pk: string) => Promise<Found | undefined>;

interface Wanted {
  readonly table: Table;
  readonly pk: string;
  resolve(item: Found | undefined | Promise<Found | undefined>): void;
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
    if (this.#wanted.push(wanted) === MOST_KEYS) this.#send();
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
    const together = wanted.length > 1 ? readTogether(wanted) : Promise.resolve(undefined);
    for (const { table, pk, resolve } of wanted) {
      // Whatever the batch did not answer is read alone, with the usual retries and an error of its own.
      resolve(together.then((items) => (items?.has(pk) ? items.get(pk) : getItem(table, pk))));
    }
  }
}

/** An entry for each key that DynamoDB looked up, or nothing if the request failed. */
async function readTogether(
  wanted: readonly Wanted[],
): Promise<Map<string | undefined, Found | undefined> | undefined> {
  const table = wanted.map((one) => one.table).reduce((a, b) => (a.deadline.at <= b.deadline.at ? a : b));
  // DynamoDB refuses a request that names a key twice.
  const keys = [...new Set(wanted.map(({ pk }) => pk))];
  const RequestItems = { [table.name]: { Keys: keys.map(keyOf), ConsistentRead: true } };
  const answer = await sendOnce(table, new BatchGetItemCommand({ RequestItems })).catch(() => undefined);
  if (!answer) return undefined;
  const items = new Map<string | undefined, Found | undefined>(wanted.map(({ pk }) => [pk, undefined]));
  // By value, since the answer may name the table otherwise than by the ARN that it was given.
  for (const item of Object.values(answer.Responses ?? {}).flat()) items.set(item.pk?.S, item);
  for (const { Keys = [] } of Object.values(answer.UnprocessedKeys ?? {}))
    for (const { pk } of Keys) items.delete(pk?.S);
  return items;
}
