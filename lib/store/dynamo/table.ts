import {
  type AttributeValue,
  DynamoDBClient,
  GetItemCommand,
  type Put,
  PutItemCommand,
  QueryCommand,
  type Update,
  UpdateItemCommand,
} from '@aws-sdk/client-dynamodb';
import { marshall, unmarshall } from '@aws-sdk/util-dynamodb';
import { newerFormat } from '../../base/errors.js';
import { type Connection, createLink, isNamed, type Link, type LinkOptions, request } from '../../base/requests.js';
import type { System } from '../../base/time.js';
import { FORMAT } from '../../events/envelope.js';
import { exactNumber } from './numbers.js';
import type { IndexSchema } from './schema.js';

export type Item = Record<string, AttributeValue>;

/** An item as DynamoDB returned it. Outside the store it can only be handed back to one of the store's readers. */
export type Found = object;

export interface Table extends Connection {
  readonly name: string;
  /** Takes over `getItem`, to send it with others. */
  gather?(table: Table, pk: string): Promise<Item | undefined>;
}

/** Another account's table is given by its ARN, which ends in its name. */
export function tableNameOf(nameOrArn: string): string {
  return nameOrArn.slice(nameOrArn.lastIndexOf('/') + 1);
}

export function createDynamoLink(options: LinkOptions, system: System): Link {
  return createLink((config) => new DynamoDBClient({ ...config, cacheMiddleware: true }), options, system);
}

export function keyOf(pk: string): Item {
  return { pk: { S: pk } };
}

export function toItem(kind: string, fields: { readonly pk: string } & Record<string, unknown>): Item {
  const item = marshall(fields, { removeUndefinedValues: true });
  return Object.assign(item, { kind: { S: kind }, format: { N: `${FORMAT}` } });
}

/** Of an event's item whose envelope is compressed. No other kind has this format. */
export const COMPRESSED_FORMAT = 2;

export function isNewer(item: Item | undefined): boolean {
  return Number(item?.format?.N) > (item?.kind?.S === 'event' ? COMPRESSED_FORMAT : FORMAT);
}

/** Throws for an item of a newer format, so that nothing acts on a guess at its meaning. */
export function checkFormat(found: Found | undefined): void {
  const item = found as Item | undefined;
  if (isNewer(item)) throw newerFormat(`An item of kind ${item?.kind?.S?.slice(0, 20)}`, item?.format?.N);
}

export function fromItem<Shape>(found: Found | undefined): Shape | undefined {
  checkFormat(found);
  return found && (unmarshall(found as Item, { wrapNumbers: exactNumber }) as Shape);
}

/** The value of the TTL attribute, in seconds. */
export function expiry(from: number, retentionSeconds: number): number {
  return Math.ceil(from / 1000) + retentionSeconds;
}

/**
 * Adds the names and values that `expressions` use. `#x` stands for the attribute x, and `:format` and `:compressed` for
 * the formats that this code writes. No text of a user's becomes part of an expression, since values go as values.
 */
export function withPlaceholders<Expressions extends Record<string, string | undefined>>(
  expressions: Expressions,
  values: Record<string, unknown> = {},
): Expressions & { ExpressionAttributeNames?: Record<string, string>; ExpressionAttributeValues?: Item } {
  const text = Object.values(expressions).join(' ');
  const all: Record<string, unknown> = { format: FORMAT, compressed: COMPRESSED_FORMAT, ...values };
  const names = text.match(/#\w+/g)?.map((name) => [name, name.slice(1)]);
  const used = text.match(/:\w+/g)?.map((name) => [name, all[name.slice(1)]]);
  return {
    ...expressions,
    ExpressionAttributeNames: names && Object.fromEntries(names),
    ExpressionAttributeValues: used && marshall(Object.fromEntries(used), { removeUndefinedValues: true }),
  };
}

/** A condition that, when it fails, hands back the item that failed it. */
export function onlyIf(condition: string, values?: Record<string, unknown>) {
  const expression = withPlaceholders({ ConditionExpression: condition }, values);
  return { ...expression, ReturnValuesOnConditionCheckFailure: 'ALL_OLD' as const };
}

/** An update of an existing or new item, which hands back the item that failed its condition. */
export function updateOf(tableName: string, pk: string, update: string, condition: string, values: object): Update {
  return {
    TableName: tableName,
    Key: keyOf(pk),
    ...withPlaceholders({ UpdateExpression: update, ConditionExpression: condition }, { ...values }),
    ReturnValuesOnConditionCheckFailure: 'ALL_OLD',
  };
}

/** A strongly consistent read. */
export function getItem(table: Table, pk: string): Promise<Item | undefined> {
  return table.gather ? table.gather(table, pk) : getItemAlone(table, pk);
}

export async function getItemAlone(table: Table, pk: string): Promise<Item | undefined> {
  const command = new GetItemCommand({ TableName: table.name, Key: keyOf(pk), ConsistentRead: true });
  return (await request(table, command)).Item;
}

/** `item` is the new item after an update that was written, and the old one after a write that was not. */
export interface WriteResult {
  readonly written: boolean;
  readonly item?: Item;
}

function notWritten(error: unknown): WriteResult {
  if (!isNamed(error, 'ConditionalCheckFailedException')) throw error;
  return { written: false, item: (error as { Item?: Item }).Item };
}

export function putItem(table: Table, put: Put): Promise<WriteResult> {
  return request(table, new PutItemCommand(put)).then(() => ({ written: true }), notWritten);
}

export function updateItem(table: Table, update: Update, returns: 'ALL_NEW' | 'NONE' = 'NONE'): Promise<WriteResult> {
  const command = new UpdateItemCommand({ ...update, ReturnValues: returns });
  return request(table, command).then(({ Attributes }) => ({ written: true, item: Attributes }), notWritten);
}

export interface IndexRange {
  /** The highest sort key to read. */
  readonly upTo?: number;
  readonly pageSize?: number;
  readonly descending?: boolean;
  /**
   * Where to start. Of the entries whose sort key is `order`, it skips none, those up to and including one, or, if
   * there is no `upTo`, all.
   */
  readonly from?: { readonly order: number; readonly skip: 'none' | 'all' | { readonly pk: string } };
}

function comparisonOf({ upTo, descending, from }: IndexRange): string | undefined {
  if (!from) return upTo === undefined ? undefined : '<= :upTo';
  if (upTo !== undefined) return 'BETWEEN :from AND :upTo';
  return `${descending ? '<' : '>'}${from.skip === 'all' ? '' : '='} :upTo`;
}

/** One partition of an index, a page at a time, by default lowest sort key first. A page may be empty. */
export async function* queryIndex(
  table: Table,
  index: IndexSchema,
  partition: string,
  range: IndexRange = {},
): AsyncGenerator<Item[]> {
  const { pageSize = 1000, descending, from } = range;
  const comparison = comparisonOf(range);
  const bound = comparison ? ` AND #${index.sortKey} ${comparison}` : '';
  const values = { partition, from: from?.order, upTo: range.upTo ?? from?.order };
  const query = {
    TableName: table.name,
    IndexName: index.name,
    Limit: pageSize,
    ...(descending && { ScanIndexForward: false }),
    ...withPlaceholders({ KeyConditionExpression: `#${index.partitionKey} = :partition${bound}` }, values),
  };
  let start: Item | undefined =
    typeof from?.skip === 'object'
      ? marshall({ pk: from.skip.pk, [index.partitionKey]: partition, [index.sortKey]: from.order })
      : undefined;
  do {
    const page = await request(table, new QueryCommand({ ...query, ExclusiveStartKey: start }));
    yield page.Items ?? [];
    start = page.LastEvaluatedKey;
  } while (start);
}
