import type { AwsClient, ClientConfig } from '../base/requests.js';
import type { Clock } from '../base/time.js';
import type { ArchiveSpan } from './history-options.js';
import type { Change, Check, Finding } from './results.js';
import type { SagaStatus } from './saga-types.js';

/** Where an operator finds the stacks, and how it reaches AWS. Give `stacks`, `outputs` or both. */
export interface OperatorOptions {
  /** CloudFormation stacks whose outputs describe the outboxes and consumers. */
  readonly stacks?: readonly string[];
  /** Outputs by stack name, as `cdk deploy --outputs-file` writes them. */
  readonly outputs?: Readonly<Record<string, Readonly<Record<string, string>>>>;
  /** The endpoint, region and credentials of the operator's own clients. By default they follow the environment. */
  readonly clientConfig?: ClientConfig;
  /** Your own SDK clients. The operator makes any that you leave out. */
  readonly clients?: {
    readonly [Service in 'dynamodb' | 'sqs' | 'eventBridge' | 'lambda' | 's3' | 'cloudFormation']?: AwsClient;
  };
  /** Replaces the time and the waits, for tests. By default, the real ones. */
  readonly clock?: Partial<Clock>;
  /** Who the audit log says made each change, unless a call names another. By default, user@host. */
  readonly actor?: string;
}

/** Narrows an operation, which otherwise covers everything in the stacks. */
export interface Scope {
  /** An outbox's construct id, construct path or table name. By default, every outbox. */
  readonly outbox?: string;
  /** A subscription's name, or its consumer's construct path. By default, every subscription. */
  readonly subscription?: string;
}

/** What `status` covers, and how far it counts. */
export interface StatusOptions extends Scope {
  /** Stops each count at about this many, which bounds the cost, and marks it `partial`. By default it counts all. */
  readonly countLimit?: number;
}

/** Picks failed events, parked events and dead letters by their cause. A dead letter goes with its event's failure. */
export interface FailureFilter {
  /** The `group` or the `id` of one of `failureGroups`. By default, any. */
  readonly group?: string;
  /** Only these event types. By default, all. */
  readonly types?: readonly string[];
  /** The category of the last error, such as `TIMEOUT`. By default, any. */
  readonly category?: string;
  /**
   * A date or epoch milliseconds. It bounds when an event first failed, when a parked one became available, and when a
   * dead letter with no failure was sent. By default, however long ago.
   */
  readonly since?: Date | number;
  /** The other end of `since`. By default there is none. */
  readonly until?: Date | number;
}

/** Narrows a list. The filter is for `failed`, `parked` and `dead-letters`. For `sagas`, its times bound the start. */
export interface ListOptions extends Scope, FailureFilter {
  /** Which `sagas` to list. By default, the open ones. */
  readonly status?: SagaStatus;
}

/** Picks one page of a list or a timeline. */
export interface PageOptions extends Scope {
  /** The most entries to return, up to 1,000. Default: 100. */
  readonly limit?: number;
  /** The `nextPageToken` of the page before, from a call with the same other options. By default, the first page. */
  readonly pageToken?: string;
}

/** An aggregate, as its events name it. */
export interface AggregateId {
  /** Such as `order`. */
  readonly type: string;
  /** Unique among the aggregates of its type. */
  readonly id: string;
}

/** What `show` looks at and returns. */
export interface ShowOptions extends Scope {
  /** Where to look in the archive for an event that has expired. By default the archive is not read. */
  readonly archive?: ArchiveSpan;
  /** Needed only where two sources used the same id. */
  readonly source?: string;
  /** Include the payload, which is read from S3 if it is there. Default: false. */
  readonly payload?: boolean;
}

/** Picks the events of a workflow or of an aggregate. A timeline needs exactly one of the two. */
export interface TimelineOptions extends Scope {
  /** Only the events that have this `workflowId`. */
  readonly workflowId?: string;
  /** Only the events of this aggregate. */
  readonly aggregate?: AggregateId;
}

/** What every operation that changes things takes. */
export interface ChangeOptions {
  /** Who the audit log says made this change. By default, the operator's own `actor`. */
  readonly actor?: string;
  /** Why, for the audit log, in at most 1,000 characters. By default the log has none. */
  readonly reason?: string;
  /** Report what would change, and write nothing. Default: false. */
  readonly dryRun?: boolean;
  /** The most changes to make in a second. Default: 100. */
  readonly ratePerSecond?: number;
  /** Ends the run once the changes in progress are complete. */
  readonly signal?: AbortSignal;
  /** Called with every change, since the report lists only the first 100 of each outcome. */
  readonly onChange?: (change: Change) => void;
}

/** Give `ids`, `all` or a filter. */
export interface Selection extends Scope, FailureFilter {
  /** Event ids, or the SQS message ids of dead letters. */
  readonly ids?: readonly string[];
  /** Take everything in scope. Default: false. */
  readonly all?: boolean;
  /** Only events of this source. By default any, and an id that two sources have used is refused. */
  readonly source?: string;
}

/** For the operations that send events to a consumer. */
export interface Force {
  /** Send events that may be applied twice, being older than the inbox remembers, or out of order. Default: false. */
  readonly force?: boolean;
}

/** Which parked, failed and waiting events to try again. */
export interface RetryOptions extends Selection, ChangeOptions, Force {
  /** By default all three, but no parked events if `subscription` is given. */
  readonly only?: 'parked' | 'failed' | 'waiting';
}

/** Which parked and failed events to give up on. */
export interface DiscardOptions extends Selection, ChangeOptions {
  /** By default parked and failed events, or only failed ones if `subscription` is given. Waiting events go only by this or by id. */
  readonly only?: 'parked' | 'failed' | 'waiting';
  /** Why, for the audit log. */
  readonly reason: string;
}

/** Which dead letters and failed events to return to their queue. */
export interface RedriveOptions extends Selection, ChangeOptions, Force {
  /** The handler's dead-letter queue, the rule's, or the inbox's failure items. By default, all three. */
  readonly from?: 'handler' | 'delivery' | 'failures';
}

/** Which gap in an aggregate's versions to pass. */
export interface SkipOptions extends ChangeOptions {
  /** The sequential subscription that waits. */
  readonly subscription: string;
  /** The aggregate whose events are held. */
  readonly aggregate: AggregateId;
  /** Needed only where two sources have held events of that aggregate. */
  readonly source?: string;
  /** The highest version to skip. By default, all that are missing before the first held event. */
  readonly toVersion?: number;
  /** Why, for the audit log. */
  readonly reason: string;
}

/** What became of an effect whose outcome is unknown. */
export interface ResolveEffectOptions extends ChangeOptions {
  /** The effect's key, which its provider was given. */
  readonly key: string;
  /** Needed only where two subscriptions have the key. */
  readonly subscription?: string;
  /** `absent` means that it has not happened and now cannot, so it may run again. */
  readonly outcome: 'done' | 'absent';
  /** With `done`, what `tx.effect` returns to the handler: JSON of at most 64 KB. By default, undefined. */
  readonly result?: unknown;
  /** How you found out, for the audit log. */
  readonly reason: string;
}

/** What became of many effects. Give `keys` or `all`. The filters narrow `all`. */
export interface ResolveEffectsOptions extends Omit<ResolveEffectOptions, 'key'> {
  /** The effects' keys. If one is not found, nothing changes. */
  readonly keys?: readonly string[];
  /** Take every unknown effect that passes the filters. Default: false. */
  readonly all?: boolean;
  /** Only effects of this name in `tx.effect`. By default, any. */
  readonly name?: string;
  /** Only effects of this source's events. By default, any. */
  readonly source?: string;
  /** Only effects first attempted from this date or epoch milliseconds. By default, however old. */
  readonly since?: Date | number;
  /** Only effects first attempted up to this time. By default, the start of the call. */
  readonly until?: Date | number;
}

/** Which consumer to pause or resume. */
export interface PauseOptions extends ChangeOptions {
  /** A subscription's name, or its consumer's construct path. */
  readonly subscription: string;
  /** How long to wait for Lambda to finish the change, from 0 to 3,600. After that it counts as refused. Default: 20. */
  readonly waitSeconds?: number;
}

/** Picks published events. Times bound when an event became available: its commit, or its schedule. */
export interface HistoryFilter extends TimelineOptions {
  /** A date or epoch milliseconds. By default the oldest event kept, or for `verify` the creation of each queue. */
  readonly since?: Date | number;
  /** A date or epoch milliseconds. By default there is no end. */
  readonly until?: Date | number;
  /** Only these event types. By default, all. */
  readonly types?: readonly string[];
  /** Only this source. By default, all. */
  readonly source?: string;
}

/** Give `subscription` or `toAll`. */
export interface ReplayOptions extends HistoryFilter, ChangeOptions, Force {
  /** Only these events. By default, all that match the filters. */
  readonly ids?: readonly string[];
  /** Publish to the bus, so that every rule on it gets the events again, those of other stacks too. */
  readonly toAll?: boolean;
}

/** Which published events to compare with the inboxes, and whether to repair. */
export interface VerifyOptions extends HistoryFilter, ChangeOptions, Force {
  /** An event published this recently is in flight, and not missing. Default: 300. */
  readonly graceSeconds?: number;
  /** Deliver again what is missing, failed or held. Default: false. */
  readonly repair?: boolean;
  /** Called with every finding, since the report lists only the first 100. */
  readonly onFinding?: (finding: Finding) => void;
  /** Called with the number of comparisons made so far. */
  readonly onProgress?: (checked: number) => void;
}

/** What `doctor` checks, and how long it waits. */
export interface DoctorOptions extends Scope {
  /** How long to wait for the heartbeat, up to 3,600. Default: 20. */
  readonly timeoutSeconds?: number;
  /** Send the heartbeat, which is its only write. Without it, nothing shows that events get through. Default: true. */
  readonly heartbeat?: boolean;
  /** Called with each check as it ends. By default there is only the report. */
  readonly onCheck?: (check: Check) => void;
}
