import { joinKey } from './dynamo/keys.js';
import { ATTENTION_INDEX, OPEN_INDEX } from './dynamo/schema.js';
import { expiry, onlyIf, putItem, type Table, toItem } from './dynamo/table.js';

export const AUDIT_RETENTION_SECONDS = 34_560_000;

/** Who changed something, when and why. It is kept on what was changed, and in an `audit` item of that id. */
export interface AuditStamp {
  readonly id: string;
  readonly action: string;
  readonly actor: string;
  readonly at: number;
  readonly reason?: string;
}

/** What some of the events that a run changed had last failed with. */
export interface AuditCause {
  readonly eventType?: string;
  readonly category?: string;
  readonly errorClass?: string;
  readonly frame?: string;
  readonly count: number;
}

/** All but the target is absent while the action runs, and if its process was killed. */
export interface AuditItem extends AuditStamp {
  /** What the action was aimed at, as JSON. Release 1.1 cut it at 1,000 characters. */
  readonly target: string;
  readonly changed?: number;
  readonly unchanged?: number;
  readonly refused?: number;
  readonly ended?: 'finished' | 'stopped' | 'failed';
  /** The advice code of the error that ended it. */
  readonly error?: string;
  /** The first of the events that it changed. */
  readonly ids?: readonly string[];
  readonly idsLeftOff?: number;
  /** The commonest first. */
  readonly causes?: readonly AuditCause[];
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
    expiresAt: expiry(entry.at, AUDIT_RETENTION_SECONDS),
  });
  // A late copy of the first write must not replace the last, which has the count.
  const condition = entry.changed === undefined && onlyIf('attribute_not_exists(pk)');
  await putItem(table, { TableName: table.name, Item, ...condition });
}
