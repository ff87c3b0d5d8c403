import { errorName, OutboxError } from '../../base/errors.js';

/** What the promises that stem from one call have in common. */
interface Chain {
  /** One of them has a `catch`, so the handler has provided for a failure, whenever it comes. */
  caught: boolean;
  onRejected(promise: Watched<unknown>, error: unknown): void;
}

/** A promise that knows whether anything follows it. `await` shows itself only to a subclass's `then`. */
class Watched<T> extends Promise<T> {
  static override get [Symbol.species](): PromiseConstructor {
    return Promise;
  }

  followed = false;

  constructor(
    source: Promise<T>,
    private readonly chain: Chain,
  ) {
    super((resolve, reject) => source.then(resolve, reject));
    super.then(undefined, (error) => chain.onRejected(this, error));
  }

  // biome-ignore lint/suspicious/noThenProperty: it is a promise.
  override then<A = T, B = never>(
    onValue?: ((value: T) => A | PromiseLike<A>) | null,
    onError?: ((error: unknown) => B | PromiseLike<B>) | null,
  ): Promise<A | B> {
    this.followed = true;
    return new Watched(super.then(onValue, onError), this.chain);
  }

  override catch<B = never>(onError?: ((error: unknown) => B | PromiseLike<B>) | null): Promise<T | B> {
    this.chain.caught = true;
    return this.then(undefined, onError);
  }
}

/** For a caller that must not go on, and whose rejection nothing would handle. */
export function never<T>(): Promise<T> {
  return new Promise(() => {});
}

function unseen(call: string, cause: unknown): OutboxError {
  const message = `${call} failed with ${errorName(cause)}, which its handler never saw. Await it.`;
  return new OutboxError('INVALID_ARGUMENT', message, { cause });
}

/** The asynchronous calls that one run of a handler makes on `tx`. It finds the failures that the handler missed. */
export class TxCalls {
  readonly #running: Promise<unknown>[] = [];
  readonly #failures: { readonly error: OutboxError; wasSeen(): boolean }[] = [];
  #phase: 'handler' | 'waiting' | 'over' = 'handler';

  /** `onLateFailure` gets a failure that comes after `finish`. */
  constructor(private readonly onLateFailure: (error: OutboxError) => void) {}

  /** Returns the promise to give the handler in place of `work`. */
  watch<T>(call: string, work: Promise<T>): Promise<T> {
    const chain: Chain = {
      caught: false,
      onRejected: (promise, cause) => {
        if (this.#phase !== 'over')
          this.#failures.push({ error: unseen(call, cause), wasSeen: () => promise.followed });
        else if (!promise.followed) this.onLateFailure(unseen(call, cause));
      },
    };
    const given = work.catch((cause) => {
      if (this.#phase === 'handler' || chain.caught) throw cause;
      // Whatever awaits it is awaited by nobody, so a rejection would end the process under the whole batch.
      this.#failures.push({ error: unseen(call, cause), wasSeen: () => false });
      return never<T>();
    });
    this.#running.push(work);
    return new Watched(given, chain);
  }

  /** Call it when the handler has ended. It waits for every call, and returns the first failure that was missed. */
  async finish(): Promise<OutboxError | undefined> {
    this.#phase = 'waiting';
    await Promise.allSettled(this.#running);
    this.#phase = 'over';
    return this.#failures.find((failure) => !failure.wasSeen())?.error;
  }
}
