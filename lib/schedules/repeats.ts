import { checkKeys } from '../base/checks.js';
import { OutboxError } from '../base/errors.js';
import { parseTime } from '../events/fields.js';
import { type Interval, type Repeat, type Rule, UNITS } from '../events/repeat.js';
import { calendarOf } from './calendar.js';

interface RepeatOptions {
  /** An IANA zone, such as `Europe/London`, whose calendar and clocks apply. By default `UTC`. */
  readonly timeZone?: string;
  /** Which times are sent after an outage. By default `'all'`. */
  readonly ifMissed?: 'all' | 'latest';
}

const MAX_EXPRESSION_LENGTH = 256;

function refusal(message: string, cause?: unknown): OutboxError {
  return new OutboxError('INVALID_ARGUMENT', message, { cause });
}

function readOptions({ timeZone = 'UTC', ifMissed = 'all' }: RepeatOptions): Required<RepeatOptions> {
  if (ifMissed !== 'all' && ifMissed !== 'latest') throw refusal("ifMissed must be 'all' or 'latest'.");
  try {
    // An offset would be taken by some versions of Node, and perhaps not by the sweeper's.
    if (!/^[a-z]/i.test(timeZone)) throw new RangeError('Not a name.');
    calendarOf({ every: { days: 1 }, from: 0, timeZone, ifMissed });
  } catch (cause) {
    throw refusal('timeZone must be the name of an IANA time zone, such as Europe/London.', cause);
  }
  return { timeZone, ifMissed };
}

function repeatOf(ruleAt: (now: number) => Rule): Repeat {
  return {
    start(now) {
      const rule = ruleAt(now);
      const nextAt = calendarOf(rule)(now);
      if (nextAt === undefined) throw refusal('The schedule has no time in the future. Check its days and months.');
      return { rule, nextAt };
    },
  };
}

/**
 * Repeats at an interval. The times count from `from`, by default the commit, so a month after 31 January is the end
 * of February, and two months after it is 31 March.
 *
 * @example
 * ```ts
 * import { every } from 'dynamodb-outbox';
 *
 * export const monthly = every({ months: 1 }, { from: '2030-01-31T09:00:00Z' });
 * ```
 */
export function every(interval: Interval, options: RepeatOptions & { readonly from?: Date | string } = {}): Repeat {
  checkKeys(interval, UNITS, 'The interval of every', 'INVALID_ARGUMENT');
  checkKeys(options, ['from', 'timeZone', 'ifMissed'], 'every', 'INVALID_ARGUMENT');
  const counts = UNITS.map((unit) => [unit, interval[unit] ?? 0] as const).filter(([, count]) => count !== 0);
  if (counts.length === 0 || counts.some(([, count]) => !Number.isSafeInteger(count) || count < 0)) {
    throw refusal('every takes whole numbers that add up to a minute or more, such as { days: 1 }.');
  }
  const given = typeof options.from === 'object' ? (options.from?.toJSON?.() ?? null) : options.from;
  const from = given === undefined ? undefined : parseTime(given, 'from');
  const common = { every: Object.fromEntries(counts), ...readOptions(options) };
  const repeat = repeatOf((now) => ({ ...common, from: from ?? now }));
  return Object.assign(repeat, { toJSON: () => ({ ...common, from }) });
}

/**
 * Repeats at the times of a cron expression: minute, hour, day of the month, month, and day of the week.
 *
 * @example
 * ```ts
 * import { cron } from 'dynamodb-outbox';
 *
 * export const mondays = cron('0 9 * * MON', { timeZone: 'Europe/London', ifMissed: 'latest' });
 * ```
 */
export function cron(expression: string, options: RepeatOptions = {}): Repeat {
  checkKeys(options, ['timeZone', 'ifMissed'], 'cron', 'INVALID_ARGUMENT');
  const fits = typeof expression === 'string' && expression.length <= MAX_EXPRESSION_LENGTH;
  const fields = fits ? expression.trim().split(/\s+/) : [];
  const form = "five fields (minute, hour, day, month and weekday), such as '0 9 * * MON'";
  if (fields.length !== 5) throw refusal(`cron takes ${form}, with no seconds or year.`);
  const rule = { cron: fields.join(' ').replaceAll('?', '*'), ...readOptions(options) };
  try {
    calendarOf(rule);
  } catch (cause) {
    throw refusal(`The cron expression is not valid (${(cause as Error).message}). It has ${form}.`, cause);
  }
  const repeat = repeatOf(() => rule);
  repeat.start(0);
  return Object.assign(repeat, { toJSON: () => rule });
}
