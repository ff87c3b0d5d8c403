import type { Context } from '../service.js';
import type { FunctionError, Outcome } from './outcome.js';

/** One execution environment, which runs one invocation at a time. */
export abstract class Sandbox {
  protected death: FunctionError | undefined;
  #finish: ((outcome: Outcome) => void) | undefined;
  /** The calls of the current invocation that a fault is holding. */
  readonly #holds = new Set<symbol>();
  #unpark: (() => void) | undefined;

  protected constructor(
    protected readonly context: Context,
    protected readonly timeoutMs: number,
  ) {}

  abstract invoke(payload: string, traceHeader?: string): Promise<Outcome>;

  abstract kill(error: FunctionError): Promise<void>;

  get alive(): boolean {
    return !this.death;
  }

  protected get idle(): boolean {
    return !this.#finish;
  }

  get held(): boolean {
    return this.#holds.size > 0;
  }

  /** Excuses the current invocation from `settle` until every returned function has been called, or it ends. */
  park(): () => void {
    if (this.idle) return () => {};
    const hold = Symbol();
    if (!this.held) this.#unpark = this.context.activity.park();
    this.#holds.add(hold);
    return () => {
      if (this.#holds.delete(hold) && !this.held) this.#unpark?.();
    };
  }

  protected finish(outcome: Outcome): void {
    this.#finish?.(outcome);
  }

  /**
   * Waits for `finish`. Timeouts run on real time, so a test can jump the clock past the lease of a function that it
   * is holding.
   */
  protected next(timeoutMs: number): Promise<Outcome> {
    const errorMessage = `Task timed out after ${(timeoutMs / 1000).toFixed(2)} seconds`;
    const timer = setTimeout(() => void this.kill({ errorType: 'Sandbox.Timedout', errorMessage }), timeoutMs);
    return new Promise((resolve) => {
      this.#finish = (outcome) => {
        clearTimeout(timer);
        this.#finish = undefined;
        this.#holds.clear();
        this.#unpark?.();
        resolve(outcome);
      };
    });
  }
}
