import { RetryLaterError } from '../../base/errors.js';
import { MINUTE, SECOND, type System, within } from '../../base/time.js';

const UNKNOWN_IN_A_ROW = 3;
const FIRST_PAUSE_MS = MINUTE;
/** With the monitor's minute, still under the longest backoff of any other event. */
const LONGEST_PAUSE_MS = 13 * MINUTE;
/** How long a run waits for a probe's outcome before it gives up its invocation. */
const PROBE_PATIENCE_MS = 3 * SECOND;
const AFTER_SLOW_PROBE_SECONDS = 10;
/** Names may be made from data, so there can be any number of them. */
const MAX_NAMES = 100;

/** `other` is a run that was not made, or that failed definitely. Neither shows whether the provider is back. */
export type RunEnd = 'done' | 'unknown' | 'other';

interface Trouble {
  unknown: number;
  pauses: number;
  pausedUntil: number;
  probe?: Promise<void>;
}

/**
 * A circuit breaker, in one process, for effects that cannot be repeated. Each run that ends as unknown is work for a
 * person, so after one they run one at a time, and after a few in a row only a probe runs now and then.
 */
export class EffectRestraint {
  readonly #troubles = new Map<string, Trouble>();

  constructor(private readonly system: System) {}

  /** Gives the function to tell how the run ended, or throws `RetryLaterError` if it must not be made now. */
  async admit(name: string): Promise<(end: RunEnd) => void> {
    const { system } = this;
    const patience = { at: system.now() + PROBE_PATIENCE_MS };
    let trouble = this.#troubles.get(name);
    while (trouble?.probe) {
      await within(trouble.probe, patience, system, 'A probe').catch(() => {
        throw heldBack(name, AFTER_SLOW_PROBE_SECONDS);
      });
      trouble = this.#troubles.get(name);
    }
    if (!trouble) return (end) => this.#record(name, end);
    if (system.now() < trouble.pausedUntil) throw heldBack(name, (trouble.pausedUntil - system.now()) / SECOND);

    const probed = trouble;
    let finish: () => void;
    probed.probe = new Promise((resolve) => {
      finish = resolve;
    });
    return (end) => {
      this.#record(name, end);
      probed.probe = undefined;
      finish();
    };
  }

  #record(name: string, end: RunEnd): void {
    if (end === 'done') this.#troubles.delete(name);
    if (end !== 'unknown') return;
    const trouble = this.#troubles.get(name) ?? { unknown: 0, pauses: 0, pausedUntil: 0 };
    this.#troubles.set(name, trouble);
    if (this.#troubles.size > MAX_NAMES) this.#troubles.delete(this.#troubles.keys().next().value as string);
    const now = this.system.now();
    // Runs that were already under way end during the pause, and do not lengthen it.
    if (++trouble.unknown < UNKNOWN_IN_A_ROW || now < trouble.pausedUntil) return;
    trouble.pausedUntil = now + Math.min(FIRST_PAUSE_MS * 4 ** trouble.pauses++, LONGEST_PAUSE_MS);
  }
}

function heldBack(name: string, afterSeconds: number): RetryLaterError {
  const message = `The effect ${name} was not started, since its last runs ended as unknown and it cannot be repeated.`;
  return new RetryLaterError(message, { afterSeconds });
}
