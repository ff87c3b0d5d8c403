import type { Put } from '@aws-sdk/client-dynamodb';
import type { AuditStamp } from '../audit.js';
import { putItem } from '../dynamo/table.js';
import type { Inbox } from './attention.js';

/** Writes an item that bears `stamp`, and says whether it is stored. A retry after a lost response finds its own. */
export async function putStamped(inbox: Inbox, put: Put, stamp: AuditStamp): Promise<boolean> {
  const { written, item } = await putItem(inbox, put);
  return written || item?.audit?.M?.id?.S === stamp.id;
}
