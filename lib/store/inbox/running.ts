import { readItems } from '../dynamo/batch-reads.js';
import { joinKey } from '../dynamo/keys.js';
import { expiry, putItem, toItem } from '../dynamo/table.js';
import type { Identity } from '../inspection.js';
import type { Inbox } from './attention.js';

function runningKey({ subscription }: Inbox, { source, eventId }: Identity): string {
  return joinKey('running', subscription, source, eventId);
}

/** A sign of life: a process has the event, and will have ended by `until`. */
export async function markRunning(inbox: Inbox, event: Identity, until: number): Promise<void> {
  const Item = toItem('running', { pk: runningKey(inbox, event), until, expiresAt: expiry(until, 3600) });
  await putItem(inbox, { TableName: inbox.name, Item });
}

/** For each event, until when a process may have it. 0 if none has said so. */
export async function runningUntil(inbox: Inbox, events: readonly Identity[]): Promise<number[]> {
  const keys = events.map((event) => runningKey(inbox, event));
  const items = await readItems(inbox, keys, { consistent: true });
  return keys.map((pk) => Number(items.get(pk)?.until?.N ?? 0));
}
