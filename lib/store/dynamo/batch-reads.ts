import { BatchGetItemCommand } from '@aws-sdk/client-dynamodb';
import { chunk, settleAll } from '../../base/batches.js';
import { budgetOf, request } from '../../base/requests.js';
import { againOrThrow, retry } from '../../base/retry.js';
import { timedOut } from '../../base/time.js';
import { type Item, keyOf, type Table, withPlaceholders } from './table.js';

/** The most that one request takes. */
export const BATCH_KEYS = 100;

export interface BatchRead {
  /** It costs twice as much. */
  readonly consistent: boolean;
  /** The attributes to fetch, with `pk` among them. */
  readonly only?: string;
}

/** The items that exist, by key. It sends all its requests at once. */
export async function readItems(
  table: Table,
  pks: readonly string[],
  { consistent, only }: BatchRead,
): Promise<Map<string, Item>> {
  const items = new Map<string, Item>();
  const { ExpressionAttributeValues, ...projection } = withPlaceholders({ ProjectionExpression: only });
  function readBatch(batch: string[]): Promise<void> {
    let Keys = batch.map(keyOf);
    return retry<void>(budgetOf(table), async () => {
      const RequestItems = { [table.name]: { Keys, ConsistentRead: consistent, ...projection } };
      const { Responses = {}, UnprocessedKeys = {} } = await request(table, new BatchGetItemCommand({ RequestItems }));
      // By value, since the answer may name the table otherwise than by the ARN that it was given.
      for (const item of Object.values(Responses).flat()) items.set(item.pk?.S as string, item);
      Keys = Object.values(UnprocessedKeys).flatMap((left) => left.Keys ?? []);
      return Keys.length === 0 ? undefined : againOrThrow(timedOut('A batch of reads'));
    });
  }
  await settleAll(chunk([...new Set(pks)], BATCH_KEYS).map(readBatch));
  return items;
}
