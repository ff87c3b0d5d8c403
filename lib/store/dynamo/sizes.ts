import type { AttributeValue, TransactWriteItem } from '@aws-sdk/client-dynamodb';
import { significantDigits } from './numbers.js';
import type { Item } from './table.js';
import type { Action } from './transaction.js';

function sum<T>(values: readonly T[], sizeOf: (value: T) => number): number {
  return values.reduce((total, value) => total + sizeOf(value), 0);
}

function textBytes(text: string): number {
  return Buffer.byteLength(text);
}

function numberBytes(number: string): number {
  return Math.ceil(significantDigits(number).length / 2) + 1;
}

function valueBytes(value: AttributeValue): number {
  if (value.S !== undefined) return textBytes(value.S);
  if (value.N !== undefined) return numberBytes(value.N);
  if (value.B) return value.B.byteLength;
  if (value.M) return 3 + Object.keys(value.M).length + itemBytes(value.M);
  if (value.L) return 3 + value.L.length + sum(value.L, valueBytes);
  if (value.SS) return sum(value.SS, textBytes);
  if (value.NS) return sum(value.NS, numberBytes);
  return value.BS ? sum(value.BS, (binary) => binary.byteLength) : 1;
}

/** An item's size by DynamoDB's rules. */
export function itemBytes(item: Item = {}): number {
  return sum(Object.entries(item), ([name, value]) => textBytes(name) + valueBytes(value));
}

/** What an action sends. The stored item that an update touches counts as well, but only DynamoDB knows its size. */
export function actionBytes(action: Action): number {
  const { Put, Update, Delete, ConditionCheck } = action as TransactWriteItem;
  const keyed = Update ?? Delete ?? ConditionCheck;
  return itemBytes(Put?.Item ?? keyed?.Key) + itemBytes((Put ?? keyed)?.ExpressionAttributeValues);
}
