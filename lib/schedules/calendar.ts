import { fromAbsolute, toCalendarDateTime, toZoned, type ZonedDateTime } from '@internationalized/date';
import { Cron } from 'croner';
import { DAY, HOUR, MINUTE } from '../base/time.js';
import { type Interval, type Rule, UNITS } from '../events/repeat.js';

/** The start of the year 9000. The libraries' calendars end soon after. */
const END_OF_TIME = 221_845_392_000_000;
const LONGEST = { years: 366 * DAY, months: 31 * DAY, weeks: 7 * DAY, days: DAY, hours: HOUR, minutes: MINUTE };

/** Gives the first time after the one that it is given, if there is one. */
export type Calendar = (after: number) => number | undefined;

function intervalCalendar(every: Interval, from: number, timeZone: string): Calendar {
  const first = fromAbsolute(from, timeZone);
  const longest = UNITS.reduce((sum, unit) => sum + (every[unit] ?? 0) * LONGEST[unit], 0);
  // Always from the first, so that a short month does not pull every later one back to the 28th.
  const nth = (n: number): number =>
    first
      .add(Object.fromEntries(UNITS.map((unit) => [unit, (every[unit] ?? 0) * n])))
      .toDate()
      .getTime();
  return (after) => {
    // One short, since a change of the clocks lengthens a day.
    for (let n = Math.max(0, Math.floor((after - from) / longest) - 1); from + n * longest < END_OF_TIME; n++) {
      const time = n === 0 ? from : nth(n);
      if (time > after) return time;
    }
    return undefined;
  };
}

/** What the zone's clocks show, as the time at which those of UTC show the same. */
function wallOf(time: ZonedDateTime): number {
  return time.toDate().getTime() + time.offset;
}

/** When the zone's clocks first show `wall`, or if they jump over it, when they do so. */
function instantOf(wall: number, timeZone: string): number {
  const time = toZoned(toCalendarDateTime(fromAbsolute(wall, 'UTC')), timeZone);
  return wallOf(time) === wall ? time.toDate().getTime() : instantOf(wall + MINUTE, timeZone);
}

/** The pattern is matched on the wall clock, so that each time that it names comes once when the clocks change. */
function cronCalendar(expression: string, timeZone: string): Calendar {
  const pattern = new Cron(expression, { utcOffset: 0, sloppyRanges: true });
  return (after) => {
    let wall: number | undefined = wallOf(fromAbsolute(after, timeZone));
    for (;;) {
      wall = pattern.nextRun(new Date(wall))?.getTime();
      if (wall === undefined || wall >= END_OF_TIME) return undefined;
      const time = instantOf(wall, timeZone);
      if (time > after) return time;
    }
  };
}

/** Throws for an expression or a zone that the libraries do not know. */
export function calendarOf(rule: Rule): Calendar {
  return 'cron' in rule
    ? cronCalendar(rule.cron, rule.timeZone)
    : intervalCalendar(rule.every, rule.from, rule.timeZone);
}

/** The last of the times from `first` to `end`. It looks back from the end, since a week has 10,000 minutes. */
function latestTime(calendar: Calendar, first: number, end: number): number {
  let latest = first;
  for (let back = MINUTE; latest === first && end - back > first; back *= 2) {
    const time = calendar(end - back) ?? Infinity;
    if (time <= end) latest = time;
  }
  for (let time = calendar(latest); time !== undefined && time <= end; time = calendar(time)) latest = time;
  return latest;
}

/** Up to `limit` of the times to send from `first` to `end`, and the time after those. */
export function timesDue(rule: Rule, first: number, end: number, limit: number): { times: number[]; nextAt?: number } {
  const calendar = calendarOf(rule);
  const times: number[] = [];
  let nextAt: number | undefined = rule.ifMissed === 'latest' ? latestTime(calendar, first, end) : first;
  for (; nextAt !== undefined && nextAt <= end && times.length < limit; nextAt = calendar(nextAt)) times.push(nextAt);
  return { times, nextAt };
}
