import { isRecord } from '../base/checks.js';
import { errorName, OutboxError } from '../base/errors.js';
import { encodeResult } from '../consumer/effects/result.js';
import { type EffectOutcome, isDefinite, unknownOutcome } from '../consumer/effects/turn.js';
import type { Effect } from '../consumer/handler/handlers.js';

interface Stubs {
  readonly effects?: Readonly<Record<string, unknown>>;
  readonly failedEffects?: Readonly<Record<string, unknown>>;
  readonly unknownEffects?: readonly string[];
}

/** Stands in for `run`, or is absent for an outcome that is unknown. */
type Stub = (() => unknown) | undefined;

function readStubs({ effects = {}, failedEffects = {}, unknownEffects = [] }: Stubs): Map<string, Stub> {
  if (!isRecord(effects) || !isRecord(failedEffects) || !Array.isArray(unknownEffects)) {
    const message = 'runHandler takes effects and failedEffects as objects by name, and unknownEffects as an array.';
    throw new OutboxError('INVALID_ARGUMENT', message);
  }
  const entries = [
    ...Object.entries(effects).map(([name, result]): [string, Stub] => [name, () => result]),
    ...Object.entries(failedEffects).map(([name, error]): [string, Stub] => [name, () => Promise.reject(error)]),
    ...unknownEffects.map((name): [string, Stub] => [name, undefined]),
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
