import { overLimit } from '../../base/checks.js';
import { sha256 } from '../../base/hash.js';
import type { Place, Session } from '../session/session.js';

/** About 400 MB of fingerprints. */
const MAX_COUNTED = 10_000_000;

function fingerprintOf({ path }: Place, key: string): number {
  return Number.parseInt(sha256(`${path} ${key}`).slice(0, 13), 16);
}

/** One pass of an operation over what it changes: its count, the run that is held to that, or a run with no count. */
export class Pass {
  /** Called if the operation throws. */
  onError?: (error: unknown) => Promise<void>;
  /** What a count has met, or what a run has met that its count did not. */
  readonly #met = new Set<number>();
  #start?: number;

  constructor(private readonly heldTo?: Pass | 'counting') {}

  /** What "two hours ago" counts from. A run keeps its count's, or the oldest events would drop out while a person decides. */
  startedAt(now: number): number {
    this.#start ??= this.heldTo instanceof Pass ? this.heldTo.startedAt(now) : now;
    return this.#start;
  }

  /** How many things it has left, since they were not there at the count. */
  get cameLater(): number {
    return this.heldTo instanceof Pass ? this.#met.size : 0;
  }

  takes(place: Place, key: string): boolean {
    const { heldTo } = this;
    if (!heldTo) return true;
    const fingerprint = fingerprintOf(place, key);
    if (heldTo !== 'counting' && heldTo.#met.has(fingerprint)) return true;
    if (this.#met.add(fingerprint).size > MAX_COUNTED) {
      throw overLimit('The count', this.#met.size, MAX_COUNTED, 'events', 'Select fewer, or do not ask for a count.');
    }
    return heldTo === 'counting';
  }
}

export interface ChangeSession extends Session {
  readonly pass?: Pass;
}
