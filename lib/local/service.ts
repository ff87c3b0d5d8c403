import type { Activity } from './activity.js';
import type { Clock } from './clock.js';
import type { Deployment } from './cloudformation/deployment.js';
import type { Metrics } from './cloudwatch/metrics.js';
import type { Usage } from './dynamodb/engine.js';
import type { Permission } from './iam.js';
import type { Journal } from './journal.js';
import type { Advice, SourceHooks } from './types.js';
import type { Json } from './wire.js';

/** A function's instance, or a service that delivers. A client outside the stacks is no caller, and may do anything. */
export interface Caller {
  readonly name: string;
  /** Names the rule and its target, if a schedule is calling. */
  readonly schedule?: string;
  /** Throws a `ServiceError` unless the caller has the permission. */
  authorize(permission: Permission, service: string): void;
  /** Excuses the caller's work from `settle` until the returned function is called. */
  park(): () => void;
  kill?(): Promise<void>;
}

export interface Request {
  readonly service: string;
  readonly action: string;
  readonly input: Json;
  readonly caller: Caller | undefined;
  readonly usage: Usage;
  /** The HTTP request, for a service that passes it on whole. */
  readonly http?: HttpRequest;
  /** Error codes that a fault has chosen for the entries of a batch, by position. */
  readonly entryErrors?: (string | undefined)[];
}

export interface HttpRequest {
  readonly method: string;
  readonly url: string;
  readonly headers: Record<string, string>;
  /** Names and values in turn, as the client spelt them. */
  readonly rawHeaders?: string[];
  readonly body: Uint8Array;
}

export interface HttpResponse {
  readonly status: number;
  readonly headers: Record<string, string | string[]>;
  readonly body: Uint8Array | string;
}

/** A part that answers an AWS API. */
export interface Service {
  permissions(request: Request): Permission[];
  call(request: Request): Promise<Json>;
}

/** A part that the templates configure. */
export interface Deployed {
  /**
   * Checks the templates, and returns a function that puts them into effect. Until then nothing changes, so a
   * deployment that any part refuses leaves the last one running.
   */
  prepare(deployment: Deployment): () => void;
}

/** What every part of one runtime shares. */
export interface Context {
  readonly endpoint: string;
  readonly account: string;
  readonly region: string;
  readonly clock: Clock;
  readonly activity: Activity;
  readonly metrics: Metrics;
  readonly journal: Journal;
  readonly advice: Advice;
  readonly sources: SourceHooks | undefined;
  /** The one in effect. */
  readonly deployment: Deployment;
  /** Whether transactions take time, and so can meet. */
  readonly conflicts: boolean;
}
