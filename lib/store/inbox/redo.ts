import { joinKey } from '../dynamo/keys.js';
import { expiry, fromItem, getItem, putItem, toItem } from '../dynamo/table.js';
import type { Inbox } from './attention.js';

/** Says that an event was applied before the inbox went back in time, so that what it emitted then is not emitted again. */
export interface Redo {
  /** The timeouts that its saga's step set then, and that have run. */
  readonly fired?: readonly { readonly name: string; readonly token: string }[];
}

/** By the id alone, which is all that an event says of its cause. */
function redoKey({ subscription }: Inbox, eventId: string): string {
  return joinKey('redo', subscription, eventId);
}

export async function readRedo(inbox: Inbox, eventId: string): Promise<Redo | undefined> {
  return fromItem(await getItem(inbox, redoKey(inbox, eventId)));
}

export async function putRedo(inbox: Inbox, eventId: string, { fired }: Redo, retentionSeconds: number): Promise<void> {
  const expiresAt = expiry(inbox.link.system.now(), retentionSeconds);
  await putItem(inbox, {
    TableName: inbox.name,
    Item: toItem('redo', { pk: redoKey(inbox, eventId), fired, expiresAt }),
  });
}
