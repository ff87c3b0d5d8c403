import { joinKey } from '../dynamo/keys.js';
import { type Found, fromItem, getItem, onlyIf, type Table, toItem } from '../dynamo/table.js';
import type { Action } from '../dynamo/transaction.js';

export function headKey(source: string, aggregate: { readonly type: string; readonly id: string }): string {
  return joinKey('head', source, aggregate.type, aggregate.id);
}

/** The aggregate's last version, or null if it has none. */
export function headVersion(found: Found | undefined): number | null {
  return fromItem<{ version: number }>(found)?.version ?? null;
}

export async function readHead(table: Table, pk: string): Promise<number | null> {
  return headVersion(await getItem(table, pk));
}

/** A head never expires, so a version stays taken after its event has been pruned. */
export function moveHead(tableName: string, pk: string, from: number | null, to: number): Action {
  const condition = from === null ? 'attribute_not_exists(pk)' : '#format = :format AND #version = :from';
  return { Put: { TableName: tableName, Item: toItem('head', { pk, version: to }), ...onlyIf(condition, { from }) } };
}
