import { joinKey } from '../dynamo/keys.js';
import { fromItem, getItem, onlyIf, putItem, toItem } from '../dynamo/table.js';
import type { Inbox } from './attention.js';
import { type Birth, type Deployed, firstRecord, type SubscriptionRecord } from './subscription-record.js';

/** The routings are JSON, since their keys are the user's text. */
type Stored = Omit<SubscriptionRecord, 'routings'> & { readonly routings: string };

function recordKey({ subscription }: Inbox): string {
  return joinKey('subscription', subscription);
}

/** Nothing if no monitor has run for it, as for a function that is wired by hand. */
export async function readRecord(inbox: Inbox): Promise<SubscriptionRecord | undefined> {
  const stored = fromItem<Stored>(await getItem(inbox, recordKey(inbox)));
  return stored && { ...stored, routings: JSON.parse(stored.routings) };
}

/** The record to start with, which is not stored yet. It takes in what release 1.1 stored. */
export async function draftRecord(inbox: Inbox, deployed: Deployed): Promise<SubscriptionRecord> {
  const birth = fromItem<Birth>(await getItem(inbox, joinKey('birth', inbox.subscription)));
  return firstRecord(deployed, birth, inbox.link.system.now());
}

/** Stores a changed record and gives it back, or nothing if another has been written since it was read. */
export async function saveRecord(inbox: Inbox, changed: SubscriptionRecord): Promise<SubscriptionRecord | undefined> {
  const record = { ...changed, revision: changed.revision + 1 };
  const writer = inbox.link.system.token();
  const Item = toItem('subscription', {
    ...record,
    pk: recordKey(inbox),
    routings: JSON.stringify(record.routings),
    writer,
  });
  const unchanged = changed.revision === 0 ? 'attribute_not_exists(pk)' : '(#format = :format AND revision = :before)';
  // Its own write is accepted too, so that a retry after a lost response succeeds.
  const condition = onlyIf(`${unchanged} OR writer = :writer`, { before: changed.revision, writer });
  return (await putItem(inbox, { TableName: inbox.name, Item, ...condition })).written ? record : undefined;
}
