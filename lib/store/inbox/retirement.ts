import { DeleteItemCommand } from '@aws-sdk/client-dynamodb';
import { request } from '../../base/requests.js';
import type { AuditStamp } from '../audit.js';
import { keyOf, putItem } from '../dynamo/table.js';
import type { Inbox } from './attention.js';
import { type EffectItem, putEffect } from './effects.js';

export async function deleteHeld(inbox: Inbox, pk: string): Promise<void> {
  await request(inbox, new DeleteItemCommand({ TableName: inbox.name, Key: keyOf(pk) }));
}

/** Takes an effect off the list. It stays unknown for ever, so a name that is used again cannot run it a second time. */
export async function unlistEffect(inbox: Inbox, from: EffectItem, audit: AuditStamp): Promise<boolean> {
  const unknownSince = from.unknownSince ?? audit.at;
  const to = { ...from, status: 'unknown', unknownSince, fence: inbox.link.system.token(), audit } as const;
  const { Item: { attentionKey: _listed, ...Item } = {}, ...put } = putEffect(inbox, from, to, 0).Put;
  return (await putItem(inbox, { ...put, Item })).written;
}
