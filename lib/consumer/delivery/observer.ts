import type { Delivery } from './delivery.js';
import type { Done, Overtaken } from './outcome.js';

/** Where a tracer's middleware keeps its observer. Registered, since it may be of the other module format. */
export const OBSERVER = Symbol.for('dynamodb-outbox.observer');

/** Wraps a handler's runs and their commit. A middleware ends before the commit, and so cannot know the outcome. */
export type Observer = (
  subscription: string,
  delivery: Delivery,
  work: () => Promise<Done | Overtaken>,
) => Promise<Done | Overtaken>;

export function observerOf(middleware: readonly object[] = []): Observer | undefined {
  return middleware.find((one): one is { [OBSERVER]: Observer } => OBSERVER in one)?.[OBSERVER];
}
