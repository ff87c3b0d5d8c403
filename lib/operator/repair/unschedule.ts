import { isScheduleKey, scheduleKey } from '../../store/outbox/schedule-puts.js';
import { endSchedule, readSchedules } from '../../store/outbox/schedules.js';
import { CHANGE_KEYS, type ChangeOptions, type ChangeReport, ChangeRun, requireReason } from '../change/change-run.js';
import { describeSchedule } from '../reading/schedules.js';
import { say } from '../session/advice.js';
import { badArgument, type Keys } from '../session/arguments.js';
import { SCOPE_KEYS, type Scope } from '../session/scope.js';
import type { Outbox, Session } from '../session/session.js';

/** Which recurring schedule to end. */
export interface UnscheduleOptions extends Scope, ChangeOptions {
  /** As it was given to `tx.schedule`, or the `id` that the list of schedules shows. */
  readonly key: string | readonly string[];
  /** Why, for the audit log. */
  readonly reason: string;
}

export const UNSCHEDULE_KEYS: Keys<UnscheduleOptions> = [...SCOPE_KEYS, ...CHANGE_KEYS, 'key'];

function idOf(key: UnscheduleOptions['key']): string {
  const parts: unknown[] = [key].flat();
  if (parts.length === 0 || parts.some((part) => typeof part !== 'string' || part === '')) {
    throw badArgument("Give the schedule's key, as text or a list of texts.");
  }
  const [first] = parts as [string];
  return parts.length === 1 && isScheduleKey(first) && first.length > 40 ? first : scheduleKey(parts as string[]);
}

export async function unschedule(session: Session, options: UnscheduleOptions): Promise<ChangeReport> {
  const id = idOf(options.key);
  requireReason(options);
  // A key may name a person, and an erasure does not reach the audit log.
  const run = new ChangeRun(session, 'unschedule', { ...options, key: id } as UnscheduleOptions);

  async function endIn(outbox: Outbox): Promise<boolean> {
    const item = (await readSchedules(outbox.table, [id])).get(id);
    const entry = describeSchedule(outbox, id, item);
    if (!item || !entry) return false;
    if (entry.endedAt && !entry.unreadable) {
      run.note('unchanged', outbox, id, say('schedule-over', 'has ended, and only sends what was due by then'));
    } else if (await run.write(outbox, () => endSchedule(outbox.table, id, item, !!entry.unreadable))) {
      const due = entry.unreadable ? 'It was damaged, so it sends nothing more' : 'A time that was due is still sent';
      run.note('changed', outbox, id, say('schedule-ended', `ended. ${due}`));
    } else {
      run.note('refused', outbox, id, say('schedule-changed', 'came due just now, and was not ended. Run this again'));
    }
    return true;
  }

  let found = false;
  for (const outbox of session.outboxes) found = (await endIn(outbox)) || found;
  if (!found) run.note('refused', undefined, id, say('no-schedule', 'is no schedule. See: outbox list schedules'));
  return run.finish();
}
