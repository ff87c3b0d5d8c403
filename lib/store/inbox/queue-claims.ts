import { joinKey } from '../dynamo/keys.js';
import { ATTENTION_INDEX } from '../dynamo/schema.js';
import { fromItem, getItem, onlyIf, putItem, queryIndex, type Table, toItem } from '../dynamo/table.js';
import type { Inbox } from './attention.js';

/** No subscription has an empty name, so this partition of the `attention` index is nobody's. */
const CLAIMS = /* @__PURE__ */ joinKey('', 'queues');

/** Which stored name a queue's events are applied under. It shows a rename, and lists the inbox's subscriptions. */
export interface QueueClaim {
  readonly url: string;
  readonly subscription: string;
  readonly since: number;
  /** The queue's, if the claimant knew. A deleted queue's name can be used again. */
  readonly createdAt?: number;
  /** Until `since`, the queue's events were another subscription's. */
  readonly inherited?: true;
  /** Its subscription was retired, so any name may have it. */
  readonly released?: true;
}

function claimKey(url: string): string {
  return joinKey('queue', url);
}

export async function readClaim(table: Table, url: string): Promise<QueueClaim | undefined> {
  return fromItem(await getItem(table, claimKey(url)));
}

/** Claims the queue for the inbox's subscription unless it is another's, and gives the claim that stands. */
export async function claimQueue(
  inbox: Inbox,
  url: string,
  createdAt?: number,
  from?: QueueClaim,
): Promise<QueueClaim> {
  const { subscription } = inbox;
  const isSameQueue = from !== undefined && (from.createdAt ?? createdAt) === (createdAt ?? from.createdAt);
  const standing = isSameQueue && !from.released ? from : undefined;
  // A consumer cannot read when its queue was made, so the monitor adds that to its claim.
  if (standing && (standing.subscription !== subscription || (standing.createdAt ?? createdAt) === standing.createdAt))
    return standing;
  const { since = inbox.link.system.now(), inherited } = standing ?? { inherited: isSameQueue || undefined };
  const claim = { url, subscription, since, createdAt, inherited };
  const Item = toItem('queue', { ...claim, pk: claimKey(url), attentionKey: CLAIMS });
  const unchanged = from ? onlyIf('#since = :since', { since: from.since }) : onlyIf('attribute_not_exists(pk)');
  const { written, item } = await putItem(inbox, { TableName: inbox.name, Item, ...unchanged });
  return written ? claim : claimQueue(inbox, url, createdAt, fromItem<QueueClaim>(item));
}

/** False if the queue has been claimed again since. */
export async function releaseClaim(
  table: Table,
  { url, subscription, since, createdAt }: QueueClaim,
): Promise<boolean> {
  const Item = toItem('queue', { pk: claimKey(url), url, subscription, since, createdAt, released: true });
  return (await putItem(table, { TableName: table.name, Item, ...onlyIf('#since = :since', { since }) })).written;
}

/** Those that have not been released, by an index that may lag. */
export async function listClaims(table: Table): Promise<QueueClaim[]> {
  const claims: (QueueClaim | undefined)[] = [];
  for await (const page of queryIndex(table, ATTENTION_INDEX, CLAIMS, { pageSize: 100 })) {
    const items = await Promise.all(page.map(({ pk }) => getItem(table, pk?.S as string)));
    claims.push(...items.map((item) => fromItem<QueueClaim>(item)));
  }
  return claims.filter((claim): claim is QueueClaim => claim !== undefined && !claim.released);
}
