import { isOutboxError } from '../../base/errors.js';
import { isoTime } from '../../base/time.js';
import { parseEnvelope } from '../../events/envelope.js';
import { describeRule } from '../../events/repeat.js';
import { calendarOf } from '../../schedules/calendar.js';
import type { Found } from '../../store/dynamo/table.js';
import { decodeSchedule } from '../../store/outbox/schedules.js';
import type { Outbox } from '../session/session.js';

/** A recurring schedule. One that is `unreadable` has only its outbox and its id. */
export interface ScheduleEntry {
  readonly outbox: string;
  /** Its item's key. */
  readonly id: string;
  readonly key?: readonly string[];
  readonly eventType?: string;
  /** In words, such as `every 1 month (UTC)`. */
  readonly repeat?: string;
  readonly nextAt?: string;
  /** It was replaced or ended at this time, and only sends what was due by then. */
  readonly endedAt?: string;
  readonly unreadable?: string;
}

/** Nothing if it has ended. */
export function describeSchedule(outbox: Outbox, id: string, item: Found | undefined): ScheduleEntry | undefined {
  try {
    const schedule = decodeSchedule(item);
    if (!schedule) return undefined;
    const { key, event, rule, nextAt, until } = schedule;
    // As the sweeper would, so that what stops it shows here.
    calendarOf(rule)(nextAt);
    const { eventType } = parseEnvelope(event);
    const times = { nextAt: isoTime(nextAt), ...(until !== undefined && { endedAt: isoTime(until) }) };
    return { outbox: outbox.label, id, key, eventType, repeat: describeRule(rule), ...times };
  } catch (error) {
    const newer = isOutboxError(error, 'UNSUPPORTED_FORMAT');
    return { outbox: outbox.label, id, unreadable: newer ? (error as Error).message : 'Its event or rule is damaged.' };
  }
}
