import { joinKey } from '../dynamo/keys.js';
import { expiry, fromItem, getItem, putItem, toItem } from '../dynamo/table.js';
import type { Inbox } from './attention.js';

/** SQS keeps a dead letter for at most 14 days. One that is redriven and fails again is recorded anew. */
const RETENTION_SECONDS = 15 * 86_400;

/**
 * Which event a failed external message holds. A dead letter is EventBridge's own message, and only the consumer's code
 * can work its identity out.
 */
export interface Arrival {
  readonly source: string;
  readonly eventId: string;
}

function arrivalKey({ subscription }: Inbox, busEventId: string): string {
  return joinKey('arrival', subscription, busEventId);
}

export async function recordArrival(inbox: Inbox, busEventId: string, { source, eventId }: Arrival): Promise<void> {
  const expiresAt = expiry(inbox.link.system.now(), RETENTION_SECONDS);
  const Item = toItem('arrival', { pk: arrivalKey(inbox, busEventId), source, eventId, expiresAt });
  await putItem(inbox, { TableName: inbox.name, Item });
}

export async function readArrival(inbox: Inbox, busEventId: string): Promise<Arrival | undefined> {
  return fromItem(await getItem(inbox, arrivalKey(inbox, busEventId)));
}
