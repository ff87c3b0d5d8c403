import { median, table, withSpread } from './harness/figures.js';

// A figure has a sample for each round, and is judged by their median.
export const atLeast = (bound, ...samples) => ({ samples, target: `at least ${bound}`, met: median(samples) >= bound });
export const atMost = (bound, ...samples) => ({ samples, target: `at most ${bound}`, met: median(samples) <= bound });

/** From `{ key: [value, most] }`. */
export const eachAtMost = (figures) =>
  Object.fromEntries(Object.entries(figures).map(([key, [value, most]]) => [key, atMost(most, value)]));

/** Round by round, so that each ratio is of two runs under the same load. */
export const ratios = (ours, theirs) => ours.map((value, round) => value / theirs[round]);

export function targetTable(figures) {
  const rows = Object.entries(figures).map(([key, { samples, target, met }]) => [
    `\`${key}\``,
    withSpread(samples, 2),
    met ? target : `${target}: **missed**`,
  ]);
  return table(['Key', 'Result', 'Target'], rows);
}
