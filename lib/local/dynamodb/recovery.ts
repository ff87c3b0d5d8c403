import { MEGABYTE } from '../history.js';
import type { Entry } from './item.js';

export const RECOVERY_DAYS = 35;
export const RECOVERY_MS = RECOVERY_DAYS * 86_400_000;
/** How far DynamoDB's latest restorable time is behind the present. */
const LAG_MS = 300_000;
const MAX_BYTES = 16 * MEGABYTE;
/** About what a change holds beside its item. */
const CHANGE_BYTES = 100;

interface Change {
  readonly time: number;
  readonly key: string;
  readonly before: Entry | undefined;
}

const sizeOf = ({ before }: Change): number => CHANGE_BYTES + (before?.size ?? 0);

/** Point-in-time recovery, as what each write replaced. Stored items never change, so nothing is copied. */
export class Recovery {
  readonly #changes: Change[] = [];
  #bytes = 0;
  #since: number;

  constructor(now: number) {
    this.#since = now;
  }

  record(change: Change): void {
    this.#changes.push(change);
    this.#bytes += sizeOf(change);
    if (this.#bytes <= MAX_BYTES) return;
    const dropped = this.#changes.splice(0, Math.ceil(this.#changes.length / 4));
    for (const each of dropped) this.#bytes -= sizeOf(each);
    this.#since = (dropped.at(-1) as Change).time;
  }

  /** The times that can be restored, in epoch milliseconds. */
  window(now: number): { earliest: number; latest: number } {
    const earliest = Math.max(this.#since, now - RECOVERY_MS);
    return { earliest, latest: Math.max(earliest, now - LAG_MS) };
  }

  /** Takes back from `current` every write after `time`. */
  entriesAt(time: number, current: ReadonlyMap<string, Entry>): Map<string, Entry> {
    const entries = new Map(current);
    for (const { key, before } of this.#changes.filter((change) => change.time > time).reverse()) {
      if (before) entries.set(key, before);
      else entries.delete(key);
    }
    return entries;
  }
}
