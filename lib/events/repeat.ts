export const UNITS = ['years', 'months', 'weeks', 'days', 'hours', 'minutes'] as const;

/** How long from one time to the next, in whole numbers. */
export type Interval = { readonly [Unit in (typeof UNITS)[number]]?: number };

/** When a schedule's times are, as it is stored. */
export type Rule = { readonly timeZone: string; readonly ifMissed: 'all' | 'latest' } & (
  | { readonly every: Interval; readonly from: number }
  | { readonly cron: string }
);

/** When a schedule repeats. `every` and `cron` make it. */
export interface Repeat {
  /** For a commit at `now`. It is a method, so that only a bundle that makes a `Repeat` has a calendar in it. */
  start(now: number): { readonly rule: Rule; readonly nextAt: number };
}

/** A rule in a few words. */
export function describeRule(rule: Rule): string {
  const parts = 'cron' in rule ? [] : Object.entries(rule.every);
  const interval = parts.map(([unit, count]) => `${count} ${count === 1 ? unit.slice(0, -1) : unit}`).join(' ');
  return `${'cron' in rule ? `cron ${rule.cron}` : `every ${interval}`} (${rule.timeZone})`;
}
