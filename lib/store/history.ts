import { ScanCommand } from '@aws-sdk/client-dynamodb';
import { request } from '../base/requests.js';
import { decodeEvent, type InspectedEvent } from './inspection.js';
import { type Item, type Table, withPlaceholders } from './table.js';

/** Published events that became available in the range, and every event of a newer format. A page may be empty. */
export async function* scanPublished(table: Table, since: number, until: number): AsyncGenerator<InspectedEvent[]> {
  const FilterExpression =
    '#kind = :event AND (#format > :format OR (#status = :published AND availableAt BETWEEN :since AND :until))';
  const scan = {
    TableName: table.name,
    ConsistentRead: true,
    Limit: 1000,
    ...withPlaceholders({ FilterExpression }, { event: 'event', published: 'published', since, until }),
  };
  let start: Item | undefined;
  do {
    const page = await request(table, new ScanCommand({ ...scan, ExclusiveStartKey: start }));
    yield (page.Items ?? []).map(decodeEvent);
    start = page.LastEvaluatedKey;
  } while (start);
}
