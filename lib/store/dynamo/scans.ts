import { ScanCommand } from '@aws-sdk/client-dynamodb';
import { request } from '../../base/requests.js';
import { type Item, keyOf, type Table, withPlaceholders } from './table.js';

export interface ScanPage {
  /** Those that passed the filter, which may be none. */
  readonly items: Item[];
  /** The key past which the scan goes on, unless it is over. */
  readonly after?: string;
}

/** One page of a consistent scan, from the start or past the key `after`. */
export async function scanPage(
  table: Table,
  filter: string,
  values: Record<string, unknown>,
  after?: string,
): Promise<ScanPage> {
  const command = new ScanCommand({
    TableName: table.name,
    ConsistentRead: true,
    Limit: 1000,
    ...withPlaceholders({ FilterExpression: filter }, values),
    ExclusiveStartKey: after === undefined ? undefined : keyOf(after),
  });
  const { Items = [], LastEvaluatedKey } = await request(table, command);
  return { items: Items, after: LastEvaluatedKey?.pk?.S };
}

/** The items that pass `filter`, from the start or past the key `after`. A page may be empty. */
export async function* scanItems(
  table: Table,
  filter: string,
  values: Record<string, unknown>,
  after?: string,
): AsyncGenerator<Item[]> {
  let start = after;
  do {
    const page = await scanPage(table, filter, values, start);
    yield page.items;
    start = page.after;
  } while (start !== undefined);
}
