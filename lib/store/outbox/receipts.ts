import { OutboxError } from '../../base/errors.js';
import { sha256 } from '../../base/hash.js';
import { isoTime } from '../../base/time.js';
import { joinKey } from '../dynamo/keys.js';
import { type Found, fromItem, getItem, onlyIf, type Table, toItem } from '../dynamo/table.js';
import type { Action } from '../dynamo/transaction.js';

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

/** Stands for a result that was erased. It is not JSON, so that no release can take it for one. */
export const ERASED_RECEIPT = 'erased';

export function receiptKey(parts: readonly string[]): string {
  return joinKey('receipt', sha256(joinKey(...parts)));
}

export function putReceipt(tableName: string, receipt: ReceiptItem): Action {
  const Item = toItem('receipt', { ...receipt });
  return { Put: { TableName: tableName, Item, ...onlyIf('attribute_not_exists(pk)') } };
}

function isWhole({ committedAt, eventIds, versions, result = 'null' }: ReceiptItem): boolean {
  try {
    JSON.parse(result);
    return typeof committedAt === 'number' && !!isoTime(committedAt) && [eventIds, versions].every(Array.isArray);
  } catch {
    return false;
  }
}

export function toReceipt(found: Found | undefined): ReceiptItem | undefined {
  const receipt = fromItem<ReceiptItem>(found);
  if (!receipt || isWhole(receipt)) return receipt;
  if (receipt.result === ERASED_RECEIPT) {
    const message = 'This idempotencyKey has been used, so nothing was written, and its result has since been erased.';
    throw new OutboxError('UNSUPPORTED_FORMAT', message);
  }
  throw new OutboxError(
    'UNSUPPORTED_FORMAT',
    `This idempotencyKey has been used, so nothing was written, but its receipt is damaged. Restore ${receipt.pk}.`,
  );
}

export async function readReceipt(table: Table, pk: string): Promise<ReceiptItem | undefined> {
  return toReceipt(await getItem(table, pk));
}
