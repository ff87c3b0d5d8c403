import { joinKey } from '../dynamo/keys.js';
import { fromItem, getItem, onlyIf, putItem, toItem } from '../dynamo/table.js';
import type { Inbox } from './attention.js';

/** A place in a backfill's walk, which takes each outbox's table and then its archive. */
export interface BackfillPosition {
  /** The outbox's place among those of the backfill. */
  readonly outbox: number;
  readonly source: 'table' | 'archive';
  /** The key of the last item or object that is done with. */
  readonly after?: string;
  /** An object past `after` of which only the first lines are done with. */
  readonly partial?: { readonly key: string; readonly lines: number };
  /** Of all the outboxes' archives. */
  readonly objectsRead: number;
}

/** A subscription's latest backfill. All that comes before `position` has been sent. */
export interface BackfillItem {
  /** A hash of what decides which messages are sent. Only a run with the same one may go on from here. */
  readonly plan: string;
  readonly state: 'starting' | 'running' | 'waiting' | 'stopped' | 'done';
  readonly actor: string;
  readonly startedAt: number;
  readonly updatedAt: number;
  readonly position: BackfillPosition;
  readonly sent: number;
  readonly objects: number;
  /** The first few objects and items that could not be read. */
  readonly skipped: readonly string[];
}

function backfillKey({ subscription }: Inbox): string {
  return joinKey('backfill', subscription);
}

export async function readBackfill(inbox: Inbox): Promise<BackfillItem | undefined> {
  return fromItem(await getItem(inbox, backfillKey(inbox)));
}

/**
 * Needs no lease: each of two runs at once writes only what it has sent, and the inbox drops duplicates. But a restart
 * says that what was sent no longer counts, so an earlier run of the same plan leaves its item alone.
 */
export async function saveBackfill(inbox: Inbox, backfill: BackfillItem): Promise<void> {
  const { plan, startedAt } = backfill;
  const Item = toItem('backfill', { ...backfill, pk: backfillKey(inbox) });
  const condition = onlyIf('attribute_not_exists(pk) OR #plan <> :plan OR startedAt <= :startedAt', {
    plan,
    startedAt,
  });
  await putItem(inbox, { TableName: inbox.name, Item, ...condition });
}
