import { errorName, OutboxError } from '../base/errors.js';
import { jobTimeout, pollJob, startOf } from '../consumer/effects/job.js';
import { decodeResult, encodeResult } from '../consumer/effects/result.js';
import { type EffectOutcome, isDefinite, unknownOutcome } from '../consumer/effects/turn.js';
import type { Effect, Job } from '../consumer/handler/handlers.js';

interface Stubs {
  readonly effects?: Readonly<Record<string, unknown>>;
  readonly failedEffects?: Readonly<Record<string, unknown>>;
  readonly unknownEffects?: readonly string[];
  readonly timedOutJobs?: readonly string[];
}

/** Stands in for `run`, or is absent for an outcome that is unknown. */
type Stub = (() => unknown) | undefined;

const TIMES_OUT: Stub = () => {};

function readStubs({
  effects = {},
  failedEffects = {},
  unknownEffects = [],
  timedOutJobs = [],
}: Stubs): Map<string, Stub> {
  const entries = [
    ...Object.entries(effects).map(([name, result]): [string, Stub] => [name, () => result]),
    ...Object.entries(failedEffects).map(([name, error]): [string, Stub] => [name, () => Promise.reject(error)]),
    ...unknownEffects.map((name): [string, Stub] => [name, undefined]),
    ...timedOutJobs.map((name): [string, Stub] => [name, TIMES_OUT]),
  ];
  // A later entry wins, so that a test can fail one effect of a shared set of results.
  return new Map(entries);
}

/** Whether two names differ only in case, punctuation, or the order of their letters. */
function looksLike(a: string, b: string): boolean {
  const letters = (name: string): string => `${name.toLowerCase().match(/\p{L}/gu)?.sort()} ${name.match(/\d/g)}`;
  return letters(a) === letters(b);
}

/** The effects of a handler under `runHandler`. */
export class StubbedEffects {
  readonly #stubs: Map<string, Stub>;
  readonly #unused: Set<string>;
  readonly #real: string[] = [];

  constructor(stubs: Stubs) {
    this.#stubs = readStubs(stubs);
    this.#unused = new Set(this.#stubs.keys());
  }

  async run(name: string, key: string, effect: Effect<unknown>): Promise<EffectOutcome> {
    const run = this.#stubs.has(name) ? this.#stubs.get(name) : this.#realRun(name, key, effect);
    this.#unused.delete(name);
    if (run === TIMES_OUT) throw new OutboxError('INVALID_ARGUMENT', `timedOutJobs has ${name}, which is no job.`);
    if (!run) throw unknownOutcome(name, 'the test says so.');
    let result: unknown;
    try {
      result = await run();
    } catch (cause) {
      if (isDefinite(effect, cause)) return { definiteFailure: cause };
      throw unknownOutcome(name, `run threw ${errorName(cause)}.`, cause);
    }
    const encoded = encodeResult(result);
    if ('why' in encoded) throw unknownOutcome(name, `${encoded.why}.`, encoded.cause);
    return encoded;
  }

  /** A stub in `effects` is the job's result. With none, the job is really started, and polled once. */
  async runJob(name: string, key: string, job: Job<unknown, unknown>, now: number): Promise<EffectOutcome> {
    if (this.#stubs.get(name) === TIMES_OUT) {
      this.#unused.delete(name);
      return { definiteFailure: jobTimeout(name, job) };
    }
    const outcome = await this.run(name, key, startOf(job));
    if (this.#stubs.has(name) || 'definiteFailure' in outcome) return outcome;
    // No time passes, so it cannot time out.
    return (await pollJob(name, job, { id: decodeResult(name, outcome.json), at: now }, () => now)) as EffectOutcome;
  }

  /** An unused stub may be a slip if an effect was really run. It may also belong to a set that several tests share. */
  warnOfUnused(): void {
    if (this.#unused.size === 0 || this.#real.length === 0) return;
    console.warn(
      `runHandler has a stub for ${[...this.#unused].join(', ')}, which the handler did not use, and it really ran ` +
        `${this.#real.join(', ')}. Correct the name, or remove the stub.`,
    );
  }

  #realRun(name: string, key: string, effect: Effect<unknown>): Stub {
    const misspelt = [...this.#unused].find((stub) => looksLike(stub, name));
    if (misspelt !== undefined) {
      const message = `runHandler has a stub for ${misspelt}, but the effect is ${name}, so it was not run. Correct the name.`;
      throw new OutboxError('INVALID_ARGUMENT', message);
    }
    this.#real.push(name);
    return () => effect.run(key);
  }
}
