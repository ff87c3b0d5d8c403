import type { ChangeOptions } from './options.js';
import type { Stamp } from './results.js';

/** `completed` by its own code, or `ended` by an operator. Either is kept for the inbox's marker retention. */
export type SagaStatus = 'open' | 'completed' | 'ended';

/** Names one saga. */
export interface SagaId {
  /** The name in `defineSaga`, or its consumer's construct path. */
  readonly subscription: string;
  /** What the definition's `key` gives for its events. */
  readonly key: string;
}

/** One saga, without its state. Only its id is certain for an item that cannot be read. */
export interface SagaEntry extends SagaId {
  readonly status?: SagaStatus;
  readonly startedAt?: string;
  /** When it last changed. */
  readonly updatedAt?: string;
  /** When it was completed or ended. */
  readonly completedAt?: string;
  /** It is open, and older than its consumer's `maxAge`. */
  readonly overdue?: true;
  /** How many events and timeouts it has handled. */
  readonly steps?: number;
  /** The type of the last event that it handled, or `timeout NAME`. */
  readonly lastStep?: string;
  /** Those that are set, soonest first. `eventId` is that of the scheduled event, which `show` takes. */
  readonly timeouts: readonly { readonly name: string; readonly dueAt?: string; readonly eventId: string }[];
  /** That of its first event, or else one made from its name and key. `timeline` takes it. */
  readonly workflowId?: string;
  /** Its state has been erased. */
  readonly erased?: true;
  /** The operator's change that ended it. */
  readonly audit?: Stamp;
  /** Why the item cannot be read. */
  readonly unreadable?: string;
}

/** An event or a timeout that a saga has handled. */
export interface SagaHistoryEntry {
  readonly at?: string;
  readonly eventId: string;
  /** The event's type, or `timeout NAME`. */
  readonly step: string;
}

/** All that is known of one saga. */
export interface SagaReport extends SagaEntry {
  /** Its last 20 steps, oldest first. */
  readonly history: readonly SagaHistoryEntry[];
  /** The version of the schema that the state was stored under. */
  readonly stateVersion?: number;
  /** As it is stored, and only if asked for. */
  readonly state?: unknown;
}

/** Which saga to show. */
export interface ShowSagaOptions extends SagaId {
  /** Include the state, which may hold what payloads hold. Default: false. */
  readonly state?: boolean;
}

/** Which saga to end by hand. */
export interface EndSagaOptions extends SagaId, ChangeOptions {
  /** Why, for the audit log. */
  readonly reason: string;
}

/** What became of one saga. */
export type SagaChangeAdvice =
  | { readonly code: 'saga-ended'; readonly timeouts: readonly string[] }
  | { readonly code: 'saga-over'; readonly status: SagaStatus }
  | { readonly code: 'saga-changed' | 'saga-erased' | 'no-saga-state' }
  | { readonly code: 'saga-still-open'; readonly subscription: string };

/** What `status` found wrong with a subscription's sagas. */
export interface SagaProblemAdvice {
  readonly code: 'sagas-overdue';
  readonly subscription: string;
  readonly maxAgeSeconds: number;
}

/** Why an operation on a saga could not run. */
export interface SagaErrorAdvice {
  readonly code: 'saga-not-found' | 'not-a-saga';
  readonly subscription: string;
}

/** The advice about sagas. */
export type SagaAdvice = SagaChangeAdvice | SagaProblemAdvice | SagaErrorAdvice;
