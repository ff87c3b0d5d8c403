import { AsyncLocalStorage } from 'node:async_hooks';

/** The call of `tx.effect` or `tx.job` that some code is running inside. A later delivery skips all such code. */
export interface Inside {
  /** The run of a handler that made it. */
  readonly owner: unknown;
  readonly name: string;
  /** It was itself made from inside one. */
  readonly nested: boolean;
}

// By async context, since another branch of the handler may rightly use `tx` while a call is under way.
export const inside = /* @__PURE__ */ new AsyncLocalStorage<Inside>();
