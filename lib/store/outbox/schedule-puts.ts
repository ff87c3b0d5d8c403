import { sha256 } from '../../base/hash.js';
import type { Rule } from '../../events/repeat.js';
import { joinKey } from '../dynamo/keys.js';
import { checkFormat, type Found, type Item, onlyIf, toItem } from '../dynamo/table.js';
import type { Action } from '../dynamo/transaction.js';
import { openKeyOf } from './events.js';

/** What a schedule sends, and when. */
export interface ScheduleContent {
  /** The JSON of an envelope, to which each occurrence gives its own id and times. */
  readonly event: string;
  readonly eventType: string;
  readonly rule: Rule;
  readonly nextAt: number;
}

/** Sets a schedule, or with no `content` ends it. */
export interface SchedulePut {
  readonly pk: string;
  readonly key: readonly string[];
  readonly content?: ScheduleContent;
}

/** By its hash, so that an erasure can remove a key that names a person. */
export function scheduleKey(key: readonly string[]): string {
  return joinKey('schedule', sha256(joinKey(...key)).slice(0, 32));
}

export function isScheduleKey(pk: string): boolean {
  return pk.startsWith('schedule#');
}

/**
 * A schedule lies among the scheduled events of the `open` index, at minus its next time. The query for due events
 * starts at minus the present, so it also finds the schedules that are due, and passes over all the others.
 * This turns a time into its place, and back.
 */
export function scheduleOrder(nextAt: number): number {
  return -nextAt;
}

/** What is left of a schedule that has ended. Putting it needs no right to delete. */
export function endedSchedule(pk: string, now: number): Item {
  return toItem('schedule', { pk, expiresAt: Math.ceil(now / 1000) });
}

/** Holds while nothing has replaced, erased or moved on the schedule that was read. */
export function scheduleUnchanged(seen: Item): ReturnType<typeof onlyIf> {
  const values = { revision: seen.revision?.S ?? '', seenAt: Number(seen.nextAt?.N) };
  return onlyIf('#format = :format AND #revision = :revision AND nextAt = :seenAt', values);
}

/**
 * The actions that replace or end a schedule at `now`. They fail if it is due, and give its item. Given that as `due`,
 * they also keep a copy that ends at `now`, so that no time that has come is dropped.
 */
export function putSchedule(TableName: string, { pk, key, content }: SchedulePut, now: number, due?: Found): Action[] {
  const stored = content && { key, ...content, rule: JSON.stringify(content.rule) };
  const Item = stored
    ? toItem('schedule', {
        pk,
        ...stored,
        revision: sha256(JSON.stringify([stored, now])).slice(0, 16),
        openKey: openKeyOf('scheduled', pk),
        dueAt: scheduleOrder(stored.nextAt),
      })
    : endedSchedule(pk, now);
  checkFormat(due);
  const seen = due as Item | undefined;
  if (!(Number(seen?.nextAt?.N) <= now)) {
    const notDue = onlyIf('attribute_not_exists(pk) OR (#format = :format AND NOT nextAt <= :now)', { now });
    return [{ Put: { TableName, Item, ...notDue } }];
  }
  const copy = { ...seen, pk: { S: `${pk}#${seen?.revision?.S}` }, until: { N: `${now}` } };
  return [{ Put: { TableName, Item, ...scheduleUnchanged(seen as Item) } }, { Put: { TableName, Item: copy } }];
}
