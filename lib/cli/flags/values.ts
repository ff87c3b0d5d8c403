import { InvalidArgumentError } from 'commander';
import { DAY, HOUR, MINUTE, SECOND } from '../../base/time.js';
import { isCalendarDay } from '../../events/fields.js';
import type { AggregateId } from '../../operator/session/names.js';
import { parseAggregateName } from '../../operator/session/names.js';

const UNITS: Readonly<Record<string, number>> = { s: SECOND, m: MINUTE, h: HOUR, d: DAY, w: 7 * DAY };
const DURATION = /^(\d{1,6}(?:\.\d+)?)([smhdw])$/;
const ISO_TIME = /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d(?::\d\d(?:\.\d+)?)?)(Z|[+-]\d\d:?\d\d)?)?$/;

/** In milliseconds. */
export function parseDuration(text: string): number {
  const [, amount, unit = ''] = DURATION.exec(text) ?? [];
  if (!amount) throw new InvalidArgumentError('Give a number and one of s, m, h, d and w, such as 90s or 2h.');
  return Math.round(Number(amount) * (UNITS[unit] as number));
}

/** A time with no zone is in UTC, like every time that the command prints. */
export function parseTime(text: string, now: number): Date {
  if (DURATION.test(text)) return new Date(now - parseDuration(text));
  const [, day, time = '00:00', zone = 'Z'] = ISO_TIME.exec(text) ?? [];
  const date = new Date(`${day}T${time}${zone}`);
  if (day && !Number.isNaN(date.getTime()) && isCalendarDay(day)) return date;
  throw new InvalidArgumentError('Give an ISO time such as 2027-01-31T08:00Z, or how long ago, such as 2h.');
}

/** The same, but how long ago stays so, for a command that goes on from an earlier run. */
export function parseTimeOrAgo(text: string): Date | { secondsAgo: number } {
  return DURATION.test(text) ? { secondsAgo: parseDuration(text) / SECOND } : parseTime(text, 0);
}

export function wholeNumber(least: number, most = Number.MAX_SAFE_INTEGER): (text: string) => number {
  return (text) => {
    if (/^\d+$/.test(text) && Number(text) >= least && Number(text) <= most) return Number(text);
    const range = most === Number.MAX_SAFE_INTEGER ? `of ${least} or more` : `from ${least} to ${most}`;
    throw new InvalidArgumentError(`Give a whole number ${range}.`);
  };
}

export function parseAggregate(text: string): AggregateId {
  const aggregate = parseAggregateName(text);
  if (!aggregate) throw new InvalidArgumentError('Give its type and id, such as order/42.');
  return aggregate;
}

export function repeated(text: string, earlier: readonly string[] = []): string[] {
  return [...earlier, text];
}

/** Collects `NAME=VALUE` pairs. */
export function pairs(text: string, earlier: Record<string, string> = {}): Record<string, string> {
  const [, name, value] = /^([^=]+)=(.*)$/s.exec(text) ?? [];
  if (!name || value === undefined) throw new InvalidArgumentError('Give a name, then =, then its value.');
  if (Object.hasOwn(earlier, name) && earlier[name] !== value) {
    throw new InvalidArgumentError(`${name} has been given another value. Give it once.`);
  }
  return { ...earlier, [name]: value };
}

export function formatAge(seconds: number): string {
  const milliseconds = Math.max(0, seconds) * SECOND;
  const unit = ['d', 'h', 'm'].find((name) => milliseconds >= 2 * (UNITS[name] as number)) ?? 's';
  return `${Math.floor(milliseconds / (UNITS[unit] as number))}${unit}`;
}
