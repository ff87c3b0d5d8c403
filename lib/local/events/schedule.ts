// aws-cron-parser is not used: it fails on a range that wraps (20-2) and on LW, and takes April 31 for May 1.
const MINUTE_MS = 60_000;
const DAY_MS = 86_400_000;
const UNIT_MS: Record<string, number> = { minute: MINUTE_MS, hour: 60 * MINUTE_MS, day: DAY_MS };
const LAST_YEAR = 2199;

type Test = (at: Date) => boolean;

interface Field {
  readonly min: number;
  readonly max: number;
  readonly names?: string;
  read(at: Date): number;
  /** Reads the forms that only this field has. */
  special?(text: string): Test | undefined;
}

const lastDay = (at: Date): number => new Date(Date.UTC(at.getUTCFullYear(), at.getUTCMonth() + 1, 0)).getUTCDate();

/** `L` is the last day, `L-2` two days before it, and `15W` the weekday of the same month that is nearest the 15th. */
function dayOfMonth(text: string): Test | undefined {
  const match = /^(?:L(?:-(\d+))?|(\d+)(?=W))(W?)$/.exec(text);
  if (!match) return undefined;
  const [, before = 0, fixed, weekday] = match;
  return (at) => {
    const last = lastDay(at);
    const day = fixed ? Number(fixed) : last - Number(before);
    const dayOfWeek = new Date(Date.UTC(at.getUTCFullYear(), at.getUTCMonth(), day)).getUTCDay();
    const fromSaturday = day === 1 ? 2 : -1;
    const fromSunday = day === last ? -2 : 1;
    const shift = (weekday && { 6: fromSaturday, 0: fromSunday }[dayOfWeek]) || 0;
    return day <= last && at.getUTCDate() === day + shift;
  };
}

/** `L` is Saturday, `6L` the month's last Friday, and `3#2` its second Tuesday. */
function dayOfWeek(text: string): Test | undefined {
  if (text === 'L') return (at) => at.getUTCDay() === 6;
  const [, day, nth] = /^([1-7])(?:L|#([1-5]))$/.exec(text) ?? [];
  if (!day) return undefined;
  return (at) =>
    at.getUTCDay() + 1 === Number(day) &&
    (nth ? Math.ceil(at.getUTCDate() / 7) === Number(nth) : at.getUTCDate() + 7 > lastDay(at));
}

const FIELDS: Field[] = [
  { min: 0, max: 59, read: (at) => at.getUTCMinutes() },
  { min: 0, max: 23, read: (at) => at.getUTCHours() },
  { min: 1, max: 31, read: (at) => at.getUTCDate(), special: dayOfMonth },
  { min: 1, max: 12, read: (at) => at.getUTCMonth() + 1, names: 'JAN FEB MAR APR MAY JUN JUL AUG SEP OCT NOV DEC' },
  { min: 1, max: 7, read: (at) => at.getUTCDay() + 1, names: 'SUN MON TUE WED THU FRI SAT', special: dayOfWeek },
  { min: 1970, max: LAST_YEAR, read: (at) => at.getUTCFullYear() },
];

function compileField(text: string, { min, max, names = '', read, special }: Field): Test {
  const numbered = text
    .toUpperCase()
    .replace(/[A-Z]{3}/g, (name) => String(names.split(' ').indexOf(name) + 1 || name));
  const own = special && (text === '?' ? () => true : special(numbered));
  if (own) return own;
  const size = max - min + 1;
  const parts = numbered.split(',').map((part) => {
    const match = /^(?:\*|(\d+)(?:-(\d+))?)(?:\/([1-9]\d*))?$/.exec(part);
    const [, from, to, step] = match ?? [];
    const low = Number(from ?? min);
    const high = Number(to ?? (from && !step ? from : max));
    if (!match || [low, high].some((value) => value < min || value > max)) {
      throw new Error(`the cron field "${text}" is not valid. Its values are from ${min} to ${max}`);
    }
    // Counted from the start of the range, which may wrap around, as 20-2 does.
    const distance = (value: number): number => (value - low + size) % size;
    return (value: number) => distance(value) <= distance(high) && distance(value) % Number(step ?? 1) === 0;
  });
  return (at) => parts.some((part) => part(read(at)));
}

/** Compiles `rate()` or `cron()` to a function that gives the first firing after a time. A rate counts from `start`. */
export function compileSchedule(expression: string, start: number): (after: number) => number {
  const [, count, unit = '', plural] = /^rate\(([1-9]\d*) +(minute|hour|day)(s?)\)$/.exec(expression) ?? [];
  if (count) {
    if ((count === '1') === Boolean(plural))
      throw new Error(`the unit in "${expression}" must be singular for 1, and only then`);
    const period = Number(count) * (UNIT_MS[unit] as number);
    return (after) => start + (Math.floor((after - start) / period) + 1) * period;
  }
  const texts = /^cron\((.*)\)$/.exec(expression)?.[1]?.trim().split(/\s+/);
  if (texts?.length !== 6) throw new Error(`the schedule "${expression}" is neither rate() nor cron() with six fields`);
  if ((texts[2] === '?') === (texts[4] === '?')) {
    throw new Error(`"${expression}" must have ? for either the day of the month or the day of the week`);
  }
  const fields = FIELDS.map((field, index) => compileField(texts[index] as string, field));
  return (after) => {
    for (let time = (Math.floor(after / MINUTE_MS) + 1) * MINUTE_MS; ; ) {
      const at = new Date(time);
      if (at.getUTCFullYear() > LAST_YEAR) return Number.POSITIVE_INFINITY;
      const lastMiss = fields.findLastIndex((matches) => !matches(at));
      if (lastMiss < 0) return time;
      time = lastMiss > 1 ? (Math.floor(time / DAY_MS) + 1) * DAY_MS : time + MINUTE_MS;
    }
  };
}
