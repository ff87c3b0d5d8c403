import { MINUTE } from '../../base/time.js';
import type { Inbox } from '../../store/inbox/attention.js';
import { listClaims, type QueueClaim } from '../../store/inbox/queue-claims.js';
import type { SubscriptionRecord } from '../../store/inbox/subscription-record.js';
import { readRecord } from '../../store/inbox/subscriptions.js';
import { type Consumer, type InboxTable, logOf, type Session } from '../session/session.js';
import { readMapping } from './mappings.js';

/** The monitor notes every four minutes that a subscription is deployed. */
export const SILENCE_MS = 10 * MINUTE;

/** A stored name that an inbox knows, and that no consumer in view has. */
export interface Absentee {
  readonly home: InboxTable;
  readonly inbox: Inbox;
  readonly claims: readonly QueueClaim[];
  readonly record?: SubscriptionRecord;
  /** The consumer that has its queue now, under a new name. */
  readonly successor?: Consumer;
  /** When it was last known to be deployed, or 0. */
  readonly seenAt: number;
  /** Otherwise it is, or may be, in a stack that is not in view. */
  readonly isGone: boolean;
}

/** Each inbox table in view, also one whose own stack is not. */
export function inboxTablesOf({ inboxes, consumers }: Session): InboxTable[] {
  const ofConsumers = consumers.map((consumer): InboxTable => {
    const { dynamodbOutbox, inboxTableName: tableName } = consumer;
    return {
      dynamodbOutbox,
      kind: 'inbox',
      path: tableName,
      label: tableName,
      tableName,
      table: logOf(consumer).table,
    };
  });
  return [...new Map([...ofConsumers, ...inboxes].map((inbox) => [inbox.tableName, inbox])).values()];
}

export async function absenteeOf(
  session: Session,
  home: InboxTable,
  subscription: string,
  allClaims: readonly QueueClaim[],
): Promise<Absentee> {
  const inbox = { ...home.table, subscription };
  const claims = allClaims.filter((claim) => claim.subscription === subscription);
  const record = await readRecord(inbox);
  const queueUrl = record?.queue.url ?? claims.at(-1)?.url;
  const successor = session.consumers.find((each) => each.queueUrl === queueUrl);
  const seenAt = Math.max(record?.seenAt ?? 0, ...claims.map(({ since }) => since));
  // Its mapping tells at once, and even if its monitor is silent. Another stack's may not be ours to read.
  const mapping = record?.mappingId && !successor ? await readMapping(session, record).catch(() => {}) : undefined;
  const isSilent = session.system.now() - seenAt >= SILENCE_MS;
  const isGone = successor !== undefined || (mapping ? mapping.State === 'Missing' : isSilent);
  return { home, inbox, claims, record, successor, seenAt, isGone };
}

/** The subscriptions of one inbox that were removed or renamed, and have not been retired. */
export async function undeployedIn(session: Session, home: InboxTable): Promise<Absentee[]> {
  const claims = await listClaims(home.table);
  const names = new Set(claims.map(({ subscription }) => subscription));
  for (const { inbox } of session.consumers) if (inbox.name === home.tableName) names.delete(inbox.subscription);
  const found = await Promise.all([...names].sort().map((name) => absenteeOf(session, home, name, claims)));
  return found.filter(({ isGone }) => isGone);
}
