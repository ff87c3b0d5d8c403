import { joinKey } from '../dynamo/keys.js';
import { fromItem, getItem, putItem, toItem } from '../dynamo/table.js';
import type { Inbox } from './attention.js';

function heardKey({ subscription }: Inbox): string {
  return joinKey('history-heard', subscription);
}

/** Records that a saga's subscription is being delivered history. */
export async function putHistoryHeard(inbox: Inbox, at: number): Promise<void> {
  await putItem(inbox, { TableName: inbox.name, Item: toItem('history-heard', { pk: heardKey(inbox), at }) });
}

/** When that was last recorded, or 0. */
export async function readHistoryHeard(inbox: Inbox): Promise<number> {
  return fromItem<{ at: number }>(await getItem(inbox, heardKey(inbox)))?.at ?? 0;
}
