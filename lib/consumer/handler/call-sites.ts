import { isOutboxError } from '../../base/errors.js';

/** The lists that a commit's errors point into, by the method of `tx` that adds to each. */
const LISTS: Readonly<Record<string, string>> = {
  write: 'writes',
  increment: 'increments',
  emit: 'events',
  cancel: 'cancel',
};
const STAGED = /\b(writes|increments|events|cancel)\[(\d+)\]/;

const sites = new WeakMap<object, Error>();

/** For an error of the package's own: an error whose second frame is the user's call that led to it. */
export function callSiteOf(error: object): Error | undefined {
  return sites.get(error);
}

export function withCallSite<Thrown>(error: Thrown, site: Error | undefined): Thrown {
  if (site && isOutboxError(error) && !sites.has(error)) sites.set(error, site);
  return error;
}

/** Where one run of a handler made each call on `tx`. V8 formats a stack only when it is read, after a failure. */
export class CallSites {
  readonly #staged: Record<string, Error[]> = { writes: [], increments: [], events: [], cancel: [] };
  /** The call that is being made. */
  current?: Error;

  /** The same methods, which now note who calls them. */
  watch<Methods extends object>(methods: Methods): Methods {
    const watched: Record<string, unknown> = {};
    for (const [name, method] of Object.entries(methods)) {
      watched[name] = (...values: unknown[]): unknown => {
        const site = new Error();
        this.current = site;
        const list = this.#staged[LISTS[name] ?? ''];
        for (let left = name === 'cancel' ? 1 : values.length; left > 0; left--) list?.push(site);
        try {
          return method(...values);
        } catch (error) {
          throw withCallSite(error, site);
        }
      };
    }
    return watched as Methods;
  }

  /** Ties an error of the commit to the call that staged what it names. */
  blame(error: unknown): void {
    if (!isOutboxError(error)) return;
    const [, list = '', index] = STAGED.exec(error.path ?? error.message) ?? [];
    const named = this.#staged[list]?.[Number(index)];
    withCallSite(error, named ?? (error.code === 'INVALID_WRITE' ? this.#onlyWrite() : undefined));
  }

  /** DynamoDB refuses some writes without saying which. */
  #onlyWrite(): Error | undefined {
    const [first, other] = new Set([...(this.#staged.writes ?? []), ...(this.#staged.increments ?? [])]);
    return other ? undefined : first;
  }
}
