import { OutboxError } from '../../base/errors.js';
import type { EventDefinition, EventOf } from '../../events/definition.js';
import type { HandlerTransaction, Route, Router } from './handlers.js';
import { never } from './tx-calls.js';

/** A middleware's `tx`. What it stages commits with what the handler stages. */
export interface MiddlewareTransaction extends HandlerTransaction {
  /** The name of the subscription. */
  readonly subscription: string;
  /** Marks the event as dealt with, and runs no handler. Call it in place of `next`. */
  skip(): void;
}

/**
 * Wraps each run of a handler, before the commit. It calls `next` once, or `tx.skip()`. `next` runs the later
 * middleware and the handler, with the `tx` that it is given or else with this one. Their error fails the delivery even
 * if it is caught here, though another may be thrown in its place.
 */
export type Middleware<Definition extends EventDefinition = EventDefinition> = (
  event: EventOf<Definition>,
  tx: MiddlewareTransaction,
  next: (tx?: HandlerTransaction) => Promise<void>,
) => unknown;

/** What a route's handler returns if it was skipped. Registered, since `runHandler` may be of the other module format. */
export const SKIPPED = Symbol.for('dynamodb-outbox.skipped');

function misused(index: number, problem: string): OutboxError {
  const path = `middleware[${index}]`;
  return new OutboxError('INVALID_ARGUMENT', `${path} ${problem}. Call next() once, or else tx.skip().`, { path });
}

function wrap(inner: Route['handler'], middleware: Middleware, index: number, subscription: string): Route['handler'] {
  return async (event, tx) => {
    let rest: Promise<unknown> | undefined;
    let misuse: OutboxError | undefined;
    let returned = false;

    /** Misuse is thrown afterwards, where the middleware cannot catch it. */
    function goOn(call: string, run: () => unknown): Promise<void> {
      // The delivery has been decided without this call, and nothing awaits its caller.
      if (returned) return never();
      if (rest) misuse ??= misused(index, `called ${call} after next() or tx.skip()`);
      rest ??= (async () => run())();
      const done = rest.then(() => {});
      // If the middleware does not await it, a rejection would end the process under the whole batch.
      done.catch(() => {});
      return done;
    }

    try {
      const skip = (): void => void goOn('tx.skip()', () => SKIPPED);
      await middleware(event, { ...tx, subscription, skip }, (given = tx) => goOn('next()', () => inner(event, given)));
    } finally {
      returned = true;
      // Even if the middleware did not wait: a handler that is still running would be committed by halves.
      await rest?.catch(() => {});
    }
    if (!rest) throw misused(index, 'returned without calling next() or tx.skip()');
    if (misuse) throw misuse;
    return rest;
  };
}

/** Puts each route's handler inside the middleware, the first outermost. */
export function withMiddleware(router: Router, middleware: readonly Middleware[], subscription: string): Router {
  return (envelope) => {
    const route = router(envelope);
    const handler = middleware.reduceRight<Route['handler']>(
      (inner, one, index) => wrap(inner, one, index, subscription),
      route.handler,
    );
    return { ...route, handler };
  };
}
