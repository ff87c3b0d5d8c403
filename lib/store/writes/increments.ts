import type { Update } from '@aws-sdk/client-dynamodb';
import { isRecord, overLimit } from '../../base/checks.js';
import { OutboxError } from '../../base/errors.js';
import { formatPath } from '../../events/json.js';
import { LIMITS } from '../../events/limits.js';
import { itemName, TableKeys } from '../dynamo/item-names.js';
import type { Item } from '../dynamo/table.js';
import type { Action } from '../dynamo/transaction.js';
import { Marshaller } from './values.js';

/** Whole numbers to add to one item. An item or an attribute that does not exist starts from 0. */
export interface Increment {
  /** One of your own tables. The type admits an environment variable, and the commit fails if it is not set. */
  readonly TableName: string | undefined;
  /** The item's key, with plain values. */
  readonly Key: Readonly<Record<string, unknown>>;
  /** How much to add to each top-level attribute, as a safe integer. A negative one subtracts. */
  readonly by: Readonly<Record<string, number>>;
}

/** All that is added to one item. The amounts are BigInts, since a sum of safe integers may not be one. */
export interface Sum {
  readonly item: string;
  readonly TableName: string;
  readonly Key: Item;
  readonly amounts: ReadonlyMap<string, bigint>;
}

const sums = /* @__PURE__ */ new WeakMap<Action, Sum>();

/** What the action adds, if it came from increments and so can be merged with others. */
export function sumOf(action: Action): Sum | undefined {
  return sums.get(action);
}

export function addSums(a: Sum | undefined, b: Sum): Sum {
  if (!a) return b;
  const amounts = new Map(a.amounts);
  for (const [name, amount] of b.amounts) amounts.set(name, (amounts.get(name) ?? 0n) + amount);
  return { ...a, amounts };
}

export function toUpdate(sum: Sum): Action {
  // Sorted, so that the order of the fields does not change a commit's fingerprint.
  const amounts = [...sum.amounts].sort(([a], [b]) => (a < b ? -1 : 1));
  const update: Update = {
    TableName: sum.TableName,
    Key: sum.Key,
    UpdateExpression: `ADD ${amounts.map((_, at) => `#n${at} :n${at}`).join(', ')}`,
    ExpressionAttributeNames: Object.fromEntries(amounts.map(([name], at) => [`#n${at}`, name])),
    ExpressionAttributeValues: Object.fromEntries(amounts.map(([, amount], at) => [`:n${at}`, { N: `${amount}` }])),
  };
  const action = { Update: update };
  sums.set(action, sum);
  return action;
}

function checkAttributeCount(count: number, index: number): void {
  if (count <= LIMITS.incrementAttributes) return;
  const fix = 'Spread them over several items.';
  throw overLimit(`The item of increments[${index}]`, count, LIMITS.incrementAttributes, 'attributes to add to', fix);
}

function refuse(index: number, steps: readonly string[], problem: string): never {
  const path = formatPath(`increments[${index}]`, steps);
  throw new OutboxError('INVALID_WRITE', `${path} ${problem}`, { index, path });
}

function readKey(key: unknown, index: number): Item {
  const Key = isRecord(key) ? new Marshaller(index, `increments[${index}].Key`).attributes(key) : {};
  const values = Object.values(Key);
  if ([1, 2].includes(values.length) && values.every(({ S, N, B }) => S || N || B?.length)) return Key;
  return refuse(index, ['Key'], "must hold the item's key as plain strings, numbers or bytes, such as { pk: 'a' }.");
}

function readIncrement(increment: Increment, index: number): Sum {
  if (!isRecord(increment)) refuse(index, [], 'must be { TableName, Key, by }.');
  const stray = Object.keys(increment).find((field) => !['TableName', 'Key', 'by'].includes(field));
  if (stray) refuse(index, [stray], 'is not one of TableName, Key and by. For a condition, use tx.write.');
  const { TableName, by } = increment;
  if (typeof TableName !== 'string' || !TableName) refuse(index, ['TableName'], "must be a table's name.");
  const Key = readKey(increment.Key, index);

  const entries = isRecord(by) ? Object.entries(by) : [];
  if (entries.length === 0) refuse(index, ['by'], 'must say what to add, such as { orders: 1 }.');
  checkAttributeCount(entries.length, index);
  for (const [name, amount] of entries) {
    if (!name || /\p{Surrogate}/u.test(name)) refuse(index, ['by'], 'has a name that no attribute can have.');
    if (Object.hasOwn(Key, name)) refuse(index, ['by', name], 'is part of the key, which cannot change.');
    if (!Number.isSafeInteger(amount))
      refuse(index, ['by', name], 'must be a safe integer. Count money in minor units, such as cents.');
  }
  const amounts = new Map(entries.map(([name, amount]) => [name, BigInt(amount)]));
  return { item: itemName(TableName, Object.keys(Key).sort(), Key) as string, TableName, Key, amounts };
}

/** Checks a commit's increments, and makes one update for each item. `writes` are the commit's other changes. */
export function prepareIncrements(increments: readonly Increment[], writes: readonly Action[]): Action[] {
  if (increments.length === 0) return [];
  const byItem = new Map<string, Sum>();
  const firstIndex = new Map<string, number>();
  for (const [index, increment] of increments.entries()) {
    const next = readIncrement(increment, index);
    const sum = addSums(byItem.get(next.item), next);
    checkAttributeCount(sum.amounts.size, index);
    if (!firstIndex.has(sum.item)) firstIndex.set(sum.item, index);
    // The commit is refused for their number.
    if (byItem.set(sum.item, sum).size > LIMITS.transactionActions) break;
  }
  const updates = [...byItem.values()].map(toUpdate);
  const written = new TableKeys().itemsOf([...writes, ...updates]).slice(0, writes.length);
  for (const [position, item] of written.entries()) {
    const index = firstIndex.get(item ?? '');
    if (index === undefined) continue;
    refuse(
      index,
      [],
      `is on the item of writes[${position}], and DynamoDB allows one action on it. ADD in that write.`,
    );
  }
  return updates;
}
