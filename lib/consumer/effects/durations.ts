import { SECOND } from '../../base/time.js';

const UNMEASURED_MS = SECOND;
const MARGIN = 1.5;
/** With each faster call, a slow one counts for this much less. */
const DECAY = 0.9;
/** Names may be made from data, so there can be any number of them. */
const MAX_NAMES = 100;

/** How long this process's effects have lately taken, so that none is started only to be cut off. */
export class EffectDurations {
  readonly #slowest = new Map<string, number>();

  add(name: string, milliseconds: number): void {
    const before = this.#slowest.get(name) ?? UNMEASURED_MS / MARGIN;
    this.#slowest.delete(name);
    this.#slowest.set(name, Math.max(milliseconds, before * DECAY));
    if (this.#slowest.size > MAX_NAMES) this.#slowest.delete(this.#slowest.keys().next().value as string);
  }

  /** The time that a call should have. A name that is new is taken to be as slow as the slowest. */
  neededMs(name: string): number {
    return MARGIN * (this.#slowest.get(name) ?? Math.max(UNMEASURED_MS / MARGIN, ...this.#slowest.values()));
  }
}
