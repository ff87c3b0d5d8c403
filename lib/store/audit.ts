import { joinKey } from './dynamo/keys.js';
import { ATTENTION_INDEX, OPEN_INDEX } from './dynamo/schema.js';
import { expiry, onlyIf, putItem, type Table, toItem } from './dynamo/table.js';

const RETENTION_SECONDS = 34_560_000;

/** Who changed something, when and why. It is kept on what was changed, and in an `audit` item of that id. */
export interface AuditStamp {
  readonly id: string;
  readonly action: string;
  readonly actor: string;
  readonly at: number;
  readonly reason?: string;
}

export interface AuditItem extends AuditStamp {
  /** What the action was aimed at. */
  readonly target: string;
  /** Absent while the action runs, and if it was cut short. */
  readonly changed?: number;
}

/** An outbox's log lives in its `open` index, and a subscription's in its inbox's `attention` index. */
export function auditLogOf(subscription: string | undefined) {
  return subscription === undefined
    ? { index: OPEN_INDEX, partition: 'audit' }
    : { index: ATTENTION_INDEX, partition: joinKey(subscription, 'audit') };
}

export async function putAudit(table: Table, subscription: string | undefined, entry: AuditItem): Promise<void> {
  const { index, partition } = auditLogOf(subscription);
  const Item = toItem('audit', {
    ...entry,
    pk: joinKey('audit', subscription ?? '', entry.id),
    [index.partitionKey]: partition,
    [index.sortKey]: entry.at,
    expiresAt: expiry(entry.at, RETENTION_SECONDS),
  });
  // A late copy of the first write must not replace the last, which has the count.
  const condition = entry.changed === undefined && onlyIf('attribute_not_exists(pk)');
  await putItem(table, { TableName: table.name, Item, ...condition });
}
