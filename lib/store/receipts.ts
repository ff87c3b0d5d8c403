import { sha256 } from '../base/hash.js';
import { joinKey } from './keys.js';
import { type Found, fromItem, getItem, onlyIf, type Table, toItem } from './table.js';
import type { Action } from './transaction.js';

export interface ReceiptItem {
  readonly pk: string;
  /** Tells a commit's own receipt from a concurrent call's. */
  readonly commitId: string;
  readonly fingerprint?: string;
  readonly fingerprintVersion?: number;
  readonly eventIds: readonly string[];
  readonly versions: readonly (number | null)[];
  readonly committedAt: number;
  /** JSON. */
  readonly result?: string;
  readonly expiresAt: number;
}

export function receiptKey(parts: readonly string[]): string {
  return joinKey('receipt', sha256(joinKey(...parts)));
}

export function putReceipt(tableName: string, receipt: ReceiptItem): Action {
  const Item = toItem('receipt', { ...receipt });
  return { Put: { TableName: tableName, Item, ...onlyIf('attribute_not_exists(pk)') } };
}

export function toReceipt(found: Found | undefined): ReceiptItem | undefined {
  return fromItem(found);
}

export async function readReceipt(table: Table, pk: string): Promise<ReceiptItem | undefined> {
  return toReceipt(await getItem(table, pk));
}
