import type { Advice, ChangeReport, FailureGroup, Finding, Operator, Status } from '../operator/index.js';
import type { DeadLetter } from '../operator/look/lists.js';
import type { Problem, Symptom } from '../operator/look/problems.js';
import type { Topology } from '../operator/look/topology.js';

// What the server and the page agree on. The page imports only types from here.

/** Operations that answer at once, as `GET /api/read/NAME?args=JSON`. */
export const READS = [
  'listPage',
  'show',
  'showSaga',
  'showEffect',
  'timelinePage',
  'causation',
  'archiveStatus',
  'backfills',
] as const;
/** Operations that take a while, and change something only under some options. */
export const INSPECTIONS = ['failureGroups', 'verify', 'doctor'] as const;
export const CHANGES = [
  'retry',
  'discard',
  'redrive',
  'replay',
  'skip',
  'resolveEffects',
  'pause',
  'resume',
  'endSaga',
  'unschedule',
] as const;

export type ReadName = (typeof READS)[number];
export type ChangeName = (typeof CHANGES)[number];
export type JobName = (typeof INSPECTIONS)[number] | ChangeName | 'deadLetters';

export interface Letters {
  readonly entries: readonly DeadLetter[];
  readonly more: boolean;
}

export type JobResult<Name extends JobName> = Name extends keyof Operator
  ? Awaited<ReturnType<Operator[Name]>>
  : Letters;

export interface JobRequest<Name extends JobName = JobName> {
  readonly operation: Name;
  readonly options: Readonly<Record<string, unknown>>;
  /** What the page calls it. */
  readonly title?: string;
  /** The id of the operation's dry run. This then takes what that counted, and nothing that came later. */
  readonly countedBy?: string;
}

export interface Fault {
  readonly code: string;
  readonly message: string;
  readonly advice?: Advice;
  /** The end of the message, if that is for the command line. */
  readonly hint?: string;
}

export interface Progress extends Pick<ChangeReport, 'changed' | 'unchanged' | 'refused'> {
  readonly checked: number;
}

/** The findings at one subscription that call for the same step. */
export interface FindingGroup {
  readonly count: number;
  readonly first: readonly [Finding, ...Finding[]];
}

/** An operation that runs in the server, so that it outlives a reload of the page. */
export interface Job<Name extends JobName = JobName> extends JobRequest<Name> {
  readonly id: string;
  readonly startedAt: string;
  readonly state: 'running' | 'stopping' | 'done' | 'failed';
  readonly progress: Progress;
  /** How many things its count met. */
  readonly total?: number;
  /** A change has been made since it began. */
  readonly outdated?: true;
  /** Of `verify`, whose own result has only the first findings. */
  readonly findings?: readonly FindingGroup[];
  /** While it runs, as much of the result as there is, for the operations that give that. */
  readonly result?: JobResult<Name>;
  readonly fault?: Fault;
}

export interface About {
  readonly topology: Topology;
  readonly allowChanges: boolean;
  /** The stacks run on the embedded runtime. */
  readonly local: boolean;
}

/** How much waited at each outbox and subscription, at one reading of the status. */
export interface Sample {
  readonly at: string;
  readonly outboxes: Readonly<Record<string, number>>;
  readonly subscriptions: Readonly<Record<string, number>>;
}

/** One error, at every subscription and event type that fails with it. */
export interface FailureCause {
  /** Largest first. */
  readonly groups: readonly [FailureGroup, ...FailureGroup[]];
  readonly count: number;
  /** Only the oldest failures were read, so there may be more. */
  readonly partial: boolean;
  readonly symptoms: readonly Symptom[];
}

export interface Overview {
  readonly status: Status;
  /** The status's problems, with those of failures told apart by their error. Largest first. */
  readonly causes: readonly (Problem | FailureCause)[];
  /** Oldest first. */
  readonly samples: readonly Sample[];
  /** The changes that are running. */
  readonly running: readonly Job[];
}
