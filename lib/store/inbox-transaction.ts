import type { Put } from '@aws-sdk/client-dynamodb';
import type { Inbox } from './attention.js';
import type { AuditStamp } from './audit.js';
import { fromItem, putItem } from './table.js';
import { type Action, runTransaction, type TransactionOptions } from './transaction.js';

/** Commits actions on inbox items together. False if a condition failed, and nothing was written. */
export async function transactInbox(inbox: Inbox, actions: Action[], options: TransactionOptions): Promise<boolean> {
  const { failed } = await runTransaction(inbox, actions, options);
  // Throws for an item of a newer format, which no other attempt would get past.
  for (const item of failed.values()) fromItem(item);
  return failed.size === 0;
}

/** Writes an item that bears `stamp`, and says whether it is stored. A retry after a lost response finds its own. */
export async function putStamped(inbox: Inbox, put: Put, stamp: AuditStamp): Promise<boolean> {
  const { written, item } = await putItem(inbox, put);
  return written || item?.audit?.M?.id?.S === stamp.id;
}
