import type { ChangeRun } from '../change/change-run.js';
import { mapAll } from '../session/pages.js';

/** An event has a copy in the table and perhaps a large payload. A new table takes 4,000 write units a second. */
export const DEFAULT_RATE = 2000;
/** Within the 50 connections of an SDK client. */
const MOST_AT_ONCE = 48;

/** Works through `items` until they end or the run is interrupted. A slow run has few waiting, so that it stops soon. */
export function inParallel<T, R>(
  run: ChangeRun,
  items: readonly T[],
  work: (item: T) => Promise<R>,
): Promise<(R | undefined)[]> {
  const atOnce = Math.min(MOST_AT_ONCE, Math.ceil(run.ratePerSecond / 5));
  return mapAll(items, async (item) => (run.interrupted ? undefined : work(item)), atOnce);
}
