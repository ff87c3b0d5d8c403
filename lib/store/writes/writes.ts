import { type marshallOptions, unmarshall, type unmarshallOptions } from '@aws-sdk/util-dynamodb';
import { isRecord, overLimit } from '../../base/checks.js';
import { OutboxError } from '../../base/errors.js';
import type { AwsClient } from '../../base/requests.js';
import { formatPath, isPlain } from '../../events/json.js';
import { LIMITS } from '../../events/limits.js';
import { numberReader } from '../dynamo/numbers.js';
import { itemBytes } from '../dynamo/sizes.js';
import type { Found, Item } from '../dynamo/table.js';
import type { Action } from '../dynamo/transaction.js';
import { Marshaller } from './values.js';

/**
 * One action of a transaction, with plain values as lib-dynamodb takes them. DynamoDB-Toolbox's `.params()`
 * returns this shape. With ElectroDB, wrap it: `{ Put: entity.create(item).params() }`.
 */
export interface Write {
  /** Creates or replaces an item: `{ TableName, Item, ConditionExpression? }`. */
  readonly Put?: object;
  /** Changes an item, or creates it: `{ TableName, Key, UpdateExpression, ConditionExpression? }`. */
  readonly Update?: object;
  /** Removes an item: `{ TableName, Key, ConditionExpression? }`. */
  readonly Delete?: object;
  /** Fails the commit unless an item meets a condition: `{ TableName, Key, ConditionExpression }`. */
  readonly ConditionCheck?: object;
}

const REQUIRED = {
  Put: ['TableName', 'Item'],
  Update: ['TableName', 'Key', 'UpdateExpression'],
  Delete: ['TableName', 'Key'],
  ConditionCheck: ['TableName', 'Key', 'ConditionExpression'],
} as const;
const OPERATIONS = Object.keys(REQUIRED) as (keyof typeof REQUIRED)[];
const OPTIONAL = [
  'ConditionExpression',
  'ExpressionAttributeNames',
  'ExpressionAttributeValues',
  'ReturnValuesOnConditionCheckFailure',
];
/** Libraries and single-item requests have these, and they say nothing about what is written. */
const HARMLESS = ['ToolboxItem', 'ReturnValues', 'ReturnConsumedCapacity', 'ReturnItemCollectionMetrics'];
const WIRE_TYPE = /^(S|N|B|SS|NS|BS|M|L|NULL|BOOL)$/;

export type MarshallOptions = marshallOptions;

/** The marshalling options of a document client, and none for any other. */
export function translationOf(client: AwsClient | undefined): {
  marshallOptions?: marshallOptions;
  unmarshallOptions?: unmarshallOptions;
} {
  return (client as { config?: { translateConfig?: object } } | undefined)?.config?.translateConfig ?? {};
}

function invalidWrite(index: number, path: string, problem: string): OutboxError {
  return new OutboxError('INVALID_WRITE', `${path} ${problem}`, { index, path });
}

/** A conditional delete and a condition check have the same fields, so the operation is never guessed. */
function whyNoOperation(write: unknown): string {
  if (Array.isArray(write)) return 'is an array. Pass its members one by one.';
  const fields = isRecord(write) ? write : {};
  if (typeof fields.params === 'function') {
    return 'is a builder. Call .params() on it, and with ElectroDB wrap the result: { Put: builder.params() }.';
  }
  if ('TransactItems' in fields) return 'is a whole transaction. Pass its TransactItems.';
  if ('TableName' in fields) {
    return 'does not say what to do. Wrap it as { Put }, { Update }, { Delete } or { ConditionCheck }.';
  }
  return 'must have exactly one of Put, Update, Delete and ConditionCheck.';
}

/** The SDK drops a field that it does not know, so a misspelt or misplaced condition would not be checked. */
function checkFields(fields: object, known: readonly string[], index: number, path: string, fix: () => string): void {
  for (const [name, value] of Object.entries(fields)) {
    if (value === undefined || known.includes(name) || HARMLESS.includes(name)) continue;
    throw invalidWrite(index, formatPath(path, [name]), `would be ignored by DynamoDB. ${fix()}`);
  }
}

/** The SDK would fail on any other value while it encodes the request, and that looks like a lost response. */
function checkTexts(action: Record<string, unknown>, index: number, path: string): void {
  for (const field of ['TableName', 'UpdateExpression', 'ConditionExpression', 'ReturnValuesOnConditionCheckFailure']) {
    if (typeof (action[field] ?? '') !== 'string') throw invalidWrite(index, `${path}.${field}`, 'must be a string.');
  }
  const names = action.ExpressionAttributeNames ?? {};
  if (!isRecord(names) || Object.values(names).some((name) => typeof (name ?? '') !== 'string')) {
    throw invalidWrite(index, `${path}.ExpressionAttributeNames`, 'must be an object of strings.');
  }
}

function isMarshalled(values: Record<string, unknown>): boolean {
  return Object.values(values).every((value) => isPlain(value) && WIRE_TYPE.test(Object.keys(value).join()));
}

function marshalValues(values: unknown, index: number, path: string, options?: marshallOptions): Item {
  if (!isRecord(values)) throw invalidWrite(index, path, 'must be an object.');
  const item = new Marshaller(index, path, options).attributes(values);
  const bytes = itemBytes(item);
  if (path.endsWith('.Item') && bytes > LIMITS.itemBytes) {
    throw overLimit(path, bytes, LIMITS.itemBytes, 'bytes', 'Split the item, or keep its bulk in S3.');
  }
  return item;
}

/** Checks a caller's write and marshals it, so that later changes to their object cannot alter a retry. */
export function prepareWrite(write: Write, index: number, options?: marshallOptions): Action {
  const operations = isRecord(write) ? OPERATIONS.filter((name) => write[name] !== undefined) : [];
  const [operation] = operations;
  if (!operation || operations.length > 1) throw invalidWrite(index, `writes[${index}]`, whyNoOperation(write));

  const path = `writes[${index}].${operation}`;
  const action: Record<string, unknown> = { ...write[operation] };
  const missing = REQUIRED[operation].find((field) => !action[field]);
  if (missing) throw invalidWrite(index, path, `has no ${missing}. Add it.`);
  const known = [...REQUIRED[operation], ...OPTIONAL];
  checkFields(write, [operation], index, `writes[${index}]`, () => `Move it inside ${operation}, or remove it.`);
  checkFields(action, known, index, path, () => `${operation} takes only ${[...new Set(known)].join(', ')}.`);

  const keyed = operation === 'Put' ? 'Item' : 'Key';
  // A key attribute is never a map, so this cannot mistake a plain item.
  if (isRecord(action[keyed]) && isMarshalled(action[keyed])) {
    throw invalidWrite(
      index,
      `${path}.${keyed}`,
      "is empty or already marshalled. Pass plain values: 'a', not { S: 'a' }.",
    );
  }
  for (const field of [keyed, 'ExpressionAttributeValues']) {
    if (action[field] !== undefined) action[field] = marshalValues(action[field], index, `${path}.${field}`, options);
  }
  checkTexts(action, index, path);
  if (action.ExpressionAttributeNames) action.ExpressionAttributeNames = { ...action.ExpressionAttributeNames };
  for (const field of ['UpdateExpression', 'ConditionExpression']) {
    const bytes = Buffer.byteLength(String(action[field] ?? ''));
    if (bytes > LIMITS.expressionBytes) {
      throw overLimit(`${path}.${field}`, bytes, LIMITS.expressionBytes, 'bytes', 'Shorten it.');
    }
  }
  return { [operation]: action };
}

/** Names a prepared write in a message, such as "Put on Orders". */
export function describeWrite(write: Action): string {
  const [operation, fields] = Object.entries(write)[0] as [string, { TableName: string }];
  return `${operation} on ${fields.TableName}`;
}

/** For a fingerprint of prepared writes, in which a set is a list whose order means nothing. */
export function withSetsUnordered(key: string, value: unknown): unknown {
  return /^[SNB]S$/.test(key) && Array.isArray(value) ? new Set(value) : value;
}

/** The caller's own item, as their client would give it, but with no number rounded or refused. */
export function toPlainItem(found: Found, client: AwsClient): Record<string, unknown> {
  return unmarshall(found as Item, { wrapNumbers: numberReader(translationOf(client).unmarshallOptions) });
}
