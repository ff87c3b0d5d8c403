import { isoTime } from '../../base/time.js';
import { type Envelope, parseEnvelope } from '../../events/envelope.js';
import type { Rule } from '../../events/repeat.js';
import { readItems } from '../dynamo/batch-reads.js';
import { splitKey } from '../dynamo/keys.js';
import { type Found, fromItem, type Item, onlyIf, type Table, updateOf } from '../dynamo/table.js';
import { type Action, commitActions } from '../dynamo/transaction.js';
import { endedSchedule, putSchedule, type ScheduleContent, scheduleOrder, scheduleUnchanged } from './schedule-puts.js';

/** A schedule that has times left. */
export interface Schedule extends ScheduleContent {
  readonly pk: string;
  readonly key: readonly string[];
  /** Set on the copy that a replaced or ended schedule leaves for the times that were due. */
  readonly until?: number;
  readonly item: Found;
}

export function readSchedules(table: Table, pks: readonly string[]): Promise<Map<string, Found>> {
  return readItems(table, pks, { consistent: true });
}

/** Nothing if it has ended. Throws if it is damaged, or of a newer format. */
export function decodeSchedule(item: Found | undefined): Schedule | undefined {
  const fields = fromItem<Omit<Schedule, 'rule'> & { rule: string }>(item);
  if (!item || fields?.nextAt === undefined) return undefined;
  return { ...fields, rule: JSON.parse(fields.rule) as Rule, item };
}

/** The event of one time. Its id is the same whoever makes it, and whatever has replaced the schedule since. */
export function occurrenceOf({ pk, event }: Schedule, time: number, now: number): { header: Envelope; json: string } {
  const own = { eventId: `${splitKey(pk)[1]}-${time}`, occurredAt: isoTime(now), availableAt: isoTime(time) };
  const header = { ...parseEnvelope(event), ...own };
  return { header, json: JSON.stringify(header) };
}

/** Moves a schedule on to `nextAt`, or ends it if that is past its last time. It fails if the item has changed. */
export function moveSchedule(table: Table, { pk, item, until }: Schedule, nextAt: number | undefined): Action {
  if (nextAt === undefined || nextAt > (until ?? Infinity)) {
    const Item = endedSchedule(pk, table.link.system.now());
    return { Put: { TableName: table.name, Item, ...scheduleUnchanged(item as Item) } };
  }
  const { revision, nextAt: seenAt } = item as Item;
  const values = { nextAt, dueAt: scheduleOrder(nextAt), revision: revision?.S ?? '', seenAt: Number(seenAt?.N) };
  const { ConditionExpression } = scheduleUnchanged(item as Item);
  return { Update: updateOf(table.name, pk, 'SET nextAt = :nextAt, dueAt = :dueAt', ConditionExpression, values) };
}

/** Ends the schedule that was read, as a commit does, or with `dropDue` its due times too. False if it has changed. */
export function endSchedule(table: Table, pk: string, item: Found, dropDue: boolean): Promise<boolean> {
  const now = table.link.system.now();
  const dropping = { Put: { TableName: table.name, Item: endedSchedule(pk, now), ...onlyIf('#format = :format') } };
  return commitActions(table, dropDue ? [dropping] : putSchedule(table.name, { pk, key: [] }, now, item));
}
