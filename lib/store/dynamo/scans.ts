import { ScanCommand } from '@aws-sdk/client-dynamodb';
import { request } from '../../base/requests.js';
import { type Item, keyOf, type Table, withPlaceholders } from './table.js';

/** The items that pass `filter`, read consistently, from the start or past the key `after`. A page may be empty. */
export async function* scanItems(
  table: Table,
  filter: string,
  values: Record<string, unknown>,
  after?: string,
): AsyncGenerator<Item[]> {
  const scan = {
    TableName: table.name,
    ConsistentRead: true,
    Limit: 1000,
    ...withPlaceholders({ FilterExpression: filter }, values),
  };
  let start = after === undefined ? undefined : keyOf(after);
  do {
    const page = await request(table, new ScanCommand({ ...scan, ExclusiveStartKey: start }));
    yield page.Items ?? [];
    start = page.LastEvaluatedKey;
  } while (start);
}
