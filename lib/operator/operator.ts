import { checkKeys, isRecord } from '../base/checks.js';
import { OutboxError } from '../base/errors.js';
import { erase } from './erase/erase.js';
import { archiveStatus } from './history/archives.js';
import { backfill } from './history/backfill.js';
import { backfills } from './history/backfill-progress.js';
import { verifyArchive } from './history/verify-archive.js';
import type { ArchiveOption, BackfillOptions, EraseOptions, VerifyArchiveOptions } from './history-options.js';
import type {
  ArchiveStatus,
  BackfillProgress,
  BackfillReport,
  EraseReport,
  VerifyArchiveReport,
} from './history-results.js';
import { type Causation, causation } from './look/causation.js';
import { doctor } from './look/doctor.js';
import { showEffect } from './look/effects.js';
import { type FailureGroups, type FailureGroupsOptions, failureGroups } from './look/failure-groups.js';
import { list, listPage } from './look/lists.js';
import { endSaga, showSaga } from './look/sagas.js';
import { show } from './look/show.js';
import { status } from './look/status.js';
import { timeline, timelinePage } from './look/timeline.js';
import { type Topology, topology } from './look/topology.js';
import type * as Options from './options.js';
import { FILTER_KEYS } from './reading/failure-filter.js';
import { discard } from './repair/discard.js';
import { setPolling } from './repair/mappings.js';
import { redrive, retry } from './repair/redrive.js';
import { replay } from './repair/replay.js';
import { resolveEffect, resolveEffects } from './repair/resolve.js';
import { skip } from './repair/skip.js';
import { verify } from './repair/verify.js';
import type * as Results from './results.js';
import type { EndSagaOptions, SagaReport, ShowSagaOptions } from './saga-types.js';
import { checkActor, checkShared } from './session/arguments.js';
import { explain } from './session/errors.js';
import { narrow } from './session/scope.js';
import { openSession, type Session } from './session/session.js';

/** What the `outbox` command does, for scripts and admin functions. */
export interface Operator {
  /** What waits where, and what needs a person. It reads no history. */
  status(options?: Options.StatusOptions): Promise<Results.Status>;
  /** The outboxes, buses and subscriptions that the stacks' outputs describe. */
  topology(): Promise<Topology>;
  /** Counts failed events by cause. Give a `group` to `list`, `retry`, `redrive` or `discard`. */
  failureGroups(options?: FailureGroupsOptions): Promise<FailureGroups>;
  /**
   * Every entry of a list, read as you iterate. If a part could not be read, it throws after the last entry. Listing dead
   * letters hides them from other readers until it ends.
   */
  list<Kind extends keyof Results.Lists>(kind: Kind, options?: Options.ListOptions): AsyncIterable<Results.Lists[Kind]>;
  /** One page of a list, and the token for the next. It keeps nothing between calls, so any process can go on. */
  listPage<Kind extends Results.PagedList>(
    kind: Kind,
    options?: Options.ListOptions & Options.PageOptions,
  ): Promise<Results.Page<Results.Lists[Kind]>>;
  /** One event's state at its outbox and at each consumer. */
  show(eventId: string, options?: Options.ShowOptions): Promise<Results.EventReport>;
  /** The chain of events that led to one, and those in its workflow or aggregate that it led to. */
  causation(eventId: string, options?: Pick<Options.ShowOptions, keyof Options.Scope | 'source'>): Promise<Causation>;
  /** What is recorded of an outside effect. With `result`, also what it returned. */
  showEffect(
    key: string,
    options?: { readonly subscription?: string; readonly result?: boolean },
  ): Promise<Results.EffectRecord>;
  /** One saga's open timeouts and history. With `state`, also its state. */
  showSaga(options: ShowSagaOptions): Promise<SagaReport>;
  /** A workflow's events by time, or an aggregate's by version. */
  timeline(options: Options.TimelineOptions & ArchiveOption): AsyncIterable<Results.TimelineEntry>;
  /** One page of a timeline, and the token for the next. Unlike `timeline`, it names the outboxes that are not in view. */
  timelinePage(options: Options.TimelineOptions & Options.PageOptions): Promise<Results.Page<Results.TimelineEntry>>;
  /** Gives parked events a new budget, and sends failed ones to their consumer again. */
  retry(options: Options.RetryOptions): Promise<Results.ChangeReport>;
  /** Gives up on parked and failed events, for good. */
  discard(options: Options.DiscardOptions): Promise<Results.ChangeReport>;
  /** Returns dead letters and failed events to their consumer's queue. */
  redrive(options: Options.RedriveOptions): Promise<Results.ChangeReport>;
  /** Moves a sequential consumer past versions that will never come. */
  skip(options: Options.SkipOptions): Promise<Results.ChangeReport>;
  /** Records what became of an unknown effect, and retries its event. */
  resolveEffect(options: Options.ResolveEffectOptions): Promise<Results.ChangeReport>;
  /** The same for many effects, with one pass through the dead letters for all of them. */
  resolveEffects(options: Options.ResolveEffectsOptions): Promise<Results.ChangeReport>;
  /** Ends an open saga as if it had completed. No handler runs, so nothing is compensated. */
  endSaga(options: EndSagaOptions): Promise<Results.ChangeReport>;
  /** Disables a subscription's event source mapping, and waits until Lambda has stopped. Its events stay in the queue. */
  pause(options: Options.PauseOptions): Promise<Results.ChangeReport>;
  /** Enables a paused subscription's event source mapping, and waits until Lambda has. */
  resume(options: Options.PauseOptions): Promise<Results.ChangeReport>;
  /** Delivers published events again. A consumer drops those that it has applied. */
  replay(options: Options.ReplayOptions): Promise<Results.ChangeReport>;
  /** Finds the published events that a subscription should have applied and has not. */
  verify(options?: Options.VerifyOptions): Promise<Results.VerifyReport>;
  /** Checks the deployed wiring, and sends a heartbeat through it. */
  doctor(options?: Options.DoctorOptions): Promise<Results.DoctorReport>;
  /** The state of each outbox's archive, from a few listings of its bucket. */
  archiveStatus(scope?: Options.Scope): Promise<ArchiveStatus[]>;
  /** Finds the published events that an outbox's table has and its archive lacks, and any damaged object. */
  verifyArchive(options?: VerifyArchiveOptions): Promise<VerifyArchiveReport>;
  /** Sends a subscription the events that were published before it existed. It resumes a run that did not finish. */
  backfill(options: BackfillOptions): Promise<BackfillReport>;
  /** How far the latest backfill of each subscription has come, whichever process runs it. */
  backfills(scope?: Options.Scope): Promise<BackfillProgress[]>;
  /** Removes the payloads of events for good, wherever this package keeps them. It needs `grantErase`. */
  erase(options: EraseOptions): Promise<EraseReport>;
}

const SCOPE = ['outbox', 'subscription'];
const PAGE = ['limit', 'pageToken'];
const CHANGE = ['actor', 'reason', 'dryRun', 'ratePerSecond', 'signal', 'onChange'];
const SELECTION = [...SCOPE, ...CHANGE, ...FILTER_KEYS, 'ids', 'all', 'source'];
const HISTORY = [...SCOPE, ...CHANGE, 'workflowId', 'aggregate', 'since', 'until', 'types', 'source', 'force'];

/** A misspelt `dryRun` must not run for real. */
const KEYS: Record<keyof Operator, readonly string[]> = {
  status: [...SCOPE, 'countLimit'],
  topology: [],
  failureGroups: [...SCOPE, ...FILTER_KEYS, 'limit', 'signal', 'onProgress'],
  list: [...SCOPE, ...FILTER_KEYS, 'status'],
  listPage: [...SCOPE, ...FILTER_KEYS, 'status', ...PAGE],
  causation: [...SCOPE, 'source'],
  show: [...SCOPE, 'source', 'payload', 'archive'],
  showEffect: ['subscription', 'result'],
  showSaga: ['subscription', 'key', 'state'],
  timeline: [...SCOPE, 'workflowId', 'aggregate', 'archive'],
  timelinePage: [...SCOPE, ...PAGE, 'workflowId', 'aggregate'],
  retry: [...SELECTION, 'only', 'force'],
  discard: [...SELECTION, 'only'],
  redrive: [...SELECTION, 'from', 'force'],
  skip: [...CHANGE, 'subscription', 'aggregate', 'source', 'toVersion'],
  resolveEffect: [...CHANGE, 'subscription', 'key', 'outcome', 'result'],
  resolveEffects: [...CHANGE, 'subscription', 'keys', 'all', 'name', 'source', 'since', 'until', 'outcome', 'result'],
  endSaga: [...CHANGE, 'subscription', 'key'],
  pause: [...CHANGE, 'subscription', 'waitSeconds'],
  resume: [...CHANGE, 'subscription', 'waitSeconds'],
  replay: [...HISTORY, 'ids', 'toAll'],
  verify: [...HISTORY, 'graceSeconds', 'repair', 'onFinding', 'onProgress'],
  doctor: [...SCOPE, 'timeoutSeconds', 'heartbeat', 'onCheck'],
  archiveStatus: SCOPE,
  verifyArchive: [...CHANGE, 'outbox', 'since', 'until', 'graceSeconds', 'repair', 'onFinding', 'onProgress'],
  backfill: [...HISTORY, 'allowEffects', 'allowEmits', 'restart', 'maxQueueDepth', 'onProgress'],
  backfills: SCOPE,
  erase: [...CHANGE, 'aggregates', 'workflowIds', 'ids', 'metadata', 'sagas', 'source'],
};

function checkOptions(options: Options.OperatorOptions): void {
  const keys = ['stacks', 'outputs', 'clientConfig', 'clients', 'clock', 'actor'];
  checkKeys(options, keys, 'createOperator', 'INVALID_CONFIG');
  const { stacks = [], outputs, clients = {}, actor } = options;
  checkKeys(clients, ['dynamodb', 'sqs', 'eventBridge', 'lambda', 's3', 'cloudFormation'], 'clients', 'INVALID_CONFIG');
  const named = Array.isArray(stacks) && stacks.every((stack) => typeof stack === 'string' && stack !== '');
  if (!named || (outputs === undefined ? stacks.length === 0 : !isRecord(outputs))) {
    throw new OutboxError(
      'INVALID_CONFIG',
      'createOperator needs { stacks }, a list of names, or { outputs }, an object.',
    );
  }
  checkActor(actor, 'INVALID_CONFIG');
}

/**
 * Makes an operator of deployed stacks, for scripts and admin functions. It reads the stacks' outputs on first use, and
 * keeps them. It never asks for confirmation. `grantOperate` gives its role the rights that it needs.
 *
 * @example
 * ```ts
 * import { createOperator } from 'dynamodb-outbox/operator';
 *
 * const operator = createOperator({ stacks: ['Orders'] });
 *
 * const { groups } = await operator.failureGroups({ subscription: 'inventory' });
 * for (const { group, category } of groups) {
 *   if (category === 'TIMEOUT') await operator.retry({ group, actor: 'nightly-retry' });
 * }
 * ```
 */
export function createOperator(options: Options.OperatorOptions): Operator {
  checkOptions(options);
  let opening: Promise<Session> | undefined;

  async function enter(name: keyof Operator, scope: Options.Scope): Promise<Session> {
    checkKeys(scope, KEYS[name], name, 'INVALID_ARGUMENT');
    checkShared({ ...scope });
    opening ??= openSession(options).catch((error) => {
      opening = undefined;
      throw error;
    });
    return narrow(await opening, scope);
  }

  async function call<Given extends Options.Scope, Result>(
    name: keyof Operator,
    given: Given,
    work: (session: Session, given: Given) => Promise<Result>,
  ): Promise<Result> {
    try {
      return await work(await enter(name, given), given);
    } catch (error) {
      throw explain(error);
    }
  }

  async function* stream<Entry>(
    name: keyof Operator,
    scope: Options.Scope,
    work: (session: Session) => AsyncIterable<Entry>,
  ): AsyncGenerator<Entry> {
    try {
      yield* work(await enter(name, scope));
    } catch (error) {
      throw explain(error);
    }
  }

  return {
    status: (scope = {}) => call('status', scope, status),
    topology: () => call('topology', {}, topology),
    failureGroups: (given = {}) => call('failureGroups', given, failureGroups),
    causation: (eventId, given = {}) => call('causation', given, (session) => causation(session, eventId, given)),
    list: (kind, given = {}) => stream('list', given, (session) => list(session, kind, given)),
    listPage: (kind, given = {}) => call('listPage', given, (session) => listPage(session, kind, given)),
    show: (eventId, given = {}) => call('show', given, (session) => show(session, eventId, given)),
    showEffect: (key, given = {}) => call('showEffect', given, (session) => showEffect(session, key, given.result)),
    showSaga: (given) => call('showSaga', given, showSaga),
    timeline: (given) => stream('timeline', given, (session) => timeline(session, given)),
    timelinePage: (given) => call('timelinePage', given, timelinePage),
    retry: (given) => call('retry', given, retry),
    discard: (given) => call('discard', given, discard),
    redrive: (given) => call('redrive', given, redrive),
    skip: (given) => call('skip', given, skip),
    resolveEffect: (given) => call('resolveEffect', given, resolveEffect),
    resolveEffects: (given) => call('resolveEffects', given, resolveEffects),
    endSaga: (given) => call('endSaga', given, endSaga),
    pause: (given) => call('pause', given, (session) => setPolling(session, given, false)),
    resume: (given) => call('resume', given, (session) => setPolling(session, given, true)),
    replay: (given) => call('replay', given, replay),
    verify: (given = {}) => call('verify', given, verify),
    doctor: (given = {}) => call('doctor', given, doctor),
    archiveStatus: (scope = {}) => call('archiveStatus', scope, archiveStatus),
    verifyArchive: (given = {}) => call('verifyArchive', given, verifyArchive),
    backfill: (given) => call('backfill', given, backfill),
    backfills: (scope = {}) => call('backfills', scope, backfills),
    erase: (given) => call('erase', given as EraseOptions & Options.Scope, erase),
  };
}
