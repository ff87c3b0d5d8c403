import { checkKeys, overLimit } from '../base/checks.js';
import { OutboxError } from '../base/errors.js';
import type { NewEvent } from '../events/definition.js';
import { checkName, invalid } from '../events/fields.js';
import { LIMITS } from '../events/limits.js';
import type { Repeat } from '../events/repeat.js';
import { type SchedulePut, scheduleKey } from '../store/outbox/schedule-puts.js';
import { type DraftContext, draftEvent, seal } from './drafts.js';

/** Names a schedule within its outbox. An array scopes it: `['renewal', customerId]`. */
export type ScheduleKey = string | readonly string[];

/** A schedule to set. */
export interface Scheduling {
  readonly key: ScheduleKey;
  /** What each time sends. */
  readonly event: NewEvent;
  /** The result of `every` or `cron`. */
  readonly repeat: Repeat;
}

export type ScheduleChange = Scheduling | { readonly key: ScheduleKey; readonly ends: true };

/** Those of a `commit`. The last change of a key counts, so one that is in both lists is set. */
export function scheduleChanges(schedule: readonly Scheduling[], unschedule: readonly ScheduleKey[]): ScheduleChange[] {
  if (!Array.isArray(schedule) || !Array.isArray(unschedule)) {
    throw new OutboxError('INVALID_ARGUMENT', 'schedule and unschedule must be arrays.');
  }
  for (const entry of schedule) checkKeys(entry, ['key', 'event', 'repeat'], 'A schedule', 'INVALID_ARGUMENT');
  return [...Array.from(unschedule, (key) => ({ key, ends: true }) as const), ...schedule];
}

function readScheduleKey(key: ScheduleKey): string[] {
  const parts: unknown[] = Array.isArray(key) && key.length > 0 ? [...key] : [key];
  for (const part of parts) checkName(part, "A schedule's key", LIMITS.idBytes);
  checkName(parts.join(''), "A schedule's key", LIMITS.idempotencyKeyBytes);
  return parts as string[];
}

async function planSchedule(change: ScheduleChange, { now, inherited }: DraftContext): Promise<SchedulePut> {
  const key = readScheduleKey(change.key);
  const pk = scheduleKey(key);
  if ('ends' in change) return { pk, key };
  const { event, repeat } = change;
  const path = "A schedule's event";
  if (typeof repeat?.start !== 'function') throw invalid("A schedule's repeat", 'must be the result of every or cron.');
  const { eventId, operationId, availableAt, aggregate } = event?.options ?? {};
  // Under one operationId every renewal would share the first one's charge.
  if ((eventId ?? operationId ?? availableAt ?? aggregate?.version) !== undefined) {
    throw invalid(
      path,
      'can have no eventId, operationId, availableAt or version, since each time has its own. Remove it.',
    );
  }
  // It stays in the table, since the payload bucket may expire objects while the schedule goes on.
  const draft = await draftEvent(event, path, { now, inherited });
  // Each time starts afresh, or one trace would never end.
  const header = { ...draft.header, trace: undefined, hops: undefined, sagaSteps: undefined };
  const { json } = seal({ ...draft, header }, undefined);
  const bytes = Buffer.byteLength(json);
  if (bytes > LIMITS.scheduleBytes) throw overLimit(path, bytes, LIMITS.scheduleBytes, 'bytes', 'Send an id instead.');
  return { pk, key, content: { event: json, eventType: header.eventType, ...repeat.start(now) } };
}

/** The last change of each key. */
export async function planSchedules(changes: readonly ScheduleChange[], context: DraftContext): Promise<SchedulePut[]> {
  const puts = new Map<string, SchedulePut>();
  for (const change of changes) {
    const put = await planSchedule(change, context);
    puts.set(put.pk, put);
  }
  return [...puts.values()];
}
