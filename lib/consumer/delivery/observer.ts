import type { Delivery } from './delivery.js';

/** Where a tracer's middleware keeps its observer. Registered, since it may be of the other module format. */
export const OBSERVER = Symbol.for('dynamodb-outbox.observer');

/** Wraps a handler's runs and their commit. A middleware ends before the commit, and so cannot know the outcome. */
export type Observer = <Applied extends { readonly status: string }>(
  subscription: string,
  delivery: Delivery,
  work: () => Promise<Applied>,
) => Promise<Applied>;

export function observerOf(middleware: readonly object[] = []): Observer | undefined {
  return middleware.find((one): one is { [OBSERVER]: Observer } => OBSERVER in one)?.[OBSERVER];
}
