import type { Again } from '../../base/retry.js';
import type { Action } from '../../store/dynamo/transaction.js';
import type { Invocation } from '../batch/invocation.js';
import type { Route } from '../handler/handlers.js';
import type { LateWork } from '../handler/late-work.js';
import type { Consumer } from '../process.js';
import type { Delivery } from './delivery.js';
import type { Outcome, Overtaken } from './outcome.js';

/** Mark the event as dealt with, and run no handler. */
export interface Mark {
  readonly kind: 'mark';
  readonly how: 'passed' | 'stale';
  readonly conditions: readonly Action[];
}

/** Run a handler, perhaps more than once, and commit one run. */
export interface Run {
  readonly kind: 'run';
  routeFor(late: LateWork): Route;
  /** What must commit with the run that has just ended. */
  conditions(): readonly Action[];
}

/** For a handler that needs nothing of its guard but conditions. */
export function runOf(route: Route, conditions: readonly Action[] = []): Run {
  return { kind: 'run', routeFor: () => route, conditions: () => conditions };
}

/** What a guard can tell before the event is opened. Nothing means that it may be for a handler. */
export type Recognised = Outcome | Mark | Overtaken | undefined;

/**
 * Keeps one delivery from being applied twice or out of turn. It reads state, and adds conditions to the commit. If
 * one of them fails, it was overtaken, and is asked again. Its three forms are plain, ordered and saga.
 */
export interface Guard {
  /** How often it may be asked. */
  readonly maxAttempts: number;
  recognise(): Promise<Recognised>;
  /** Says what to do with the event, now that its handler and its payload are known. */
  rule(route: Route, json: string): Mark | Run | Promise<Mark | Run>;
  /** Forgets what it read, and says how soon to ask again. */
  overtaken(): Again<never>;
  /** Gives up what it holds, before any failure is recorded. After a throw there is no outcome. */
  release?(outcome: Outcome | undefined): void;
  /** Does what the outcome leaves to do, and gives the final one. Never throws. */
  follow?(outcome: Outcome): Promise<Outcome>;
}

export type MakeGuard = (consumer: Consumer, invocation: Invocation, delivery: Delivery) => Guard;
