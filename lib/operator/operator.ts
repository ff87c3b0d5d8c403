import { checkKeys } from '../base/checks.js';
import type { ChangeOptions, ChangeReport } from './change/change-run.js';
import { countAndRun } from './change/confirm.js';
import { type EraseReport, erase } from './erase/erase.js';
import { ERASE_KEYS, type EraseOptions } from './erase/selector.js';
import { type ArchiveStatus, archiveStatus } from './history/archives.js';
import { BACKFILL_KEYS, type BackfillOptions, type BackfillReport, backfill } from './history/backfill.js';
import { type BackfillProgress, backfills } from './history/backfill-progress.js';
import { REPROCESS_KEYS, type ReprocessOptions, type ReprocessReport, reprocess } from './history/reprocess.js';
import {
  VERIFY_ARCHIVE_KEYS,
  type VerifyArchiveOptions,
  type VerifyArchiveReport,
  verifyArchive,
} from './history/verify-archive.js';
import { CAUSATION_KEYS, type Causation, type CausationOptions, causation } from './look/causation.js';
import { DOCTOR_KEYS, type DoctorOptions, type DoctorReport, doctor } from './look/doctor.js';
import { SHOW_EFFECT_KEYS, type ShowEffectOptions, showEffect } from './look/effects.js';
import {
  FAILURE_GROUPS_KEYS,
  type FailureGroups,
  type FailureGroupsOptions,
  failureGroups,
} from './look/failure-groups.js';
import {
  LIST_KEYS,
  LIST_PAGE_KEYS,
  type ListOptions,
  type Lists,
  list,
  listPage,
  type PagedList,
} from './look/lists.js';
import { type SagaReport, SHOW_SAGA_KEYS, type ShowSagaOptions, showSaga } from './look/sagas.js';
import { type EventReport, SHOW_KEYS, type ShowOptions, show } from './look/show.js';
import { STATUS_KEYS, type Status, type StatusOptions, status } from './look/status.js';
import {
  TIMELINE_KEYS,
  TIMELINE_PAGE_KEYS,
  type TimelineEntry,
  type TimelineOf,
  timeline,
  timelinePage,
} from './look/timeline.js';
import { type Topology, topology } from './look/topology.js';
import type { ArchiveOption } from './reading/archive-search.js';
import type { EffectRecord } from './reading/describe.js';
import type { Page, PageOptions } from './reading/listing.js';
import { refuseIfAwaiting } from './reading/tables.js';
import { RECOVER_KEYS, type RecoverOptions, type RecoverReport } from './recover/options.js';
import { recover } from './recover/recover.js';
import { DISCARD_KEYS, type DiscardOptions, discard } from './repair/discard.js';
import { END_SAGA_KEYS, type EndSagaOptions, endSaga } from './repair/end-saga.js';
import { PAUSE_KEYS, type PauseOptions, setPolling } from './repair/pause.js';
import { REPLAY_KEYS, type ReplayOptions, replay } from './repair/replay.js';
import { RESOLVE_EFFECTS_KEYS, type ResolveEffectsOptions, resolveEffects } from './repair/resolve.js';
import { RETIRE_KEYS, type RetireOptions, retire } from './repair/retire.js';
import { REDRIVE_KEYS, RETRY_KEYS, type RedriveOptions, type RetryOptions, redrive, retry } from './repair/retry.js';
import { SKIP_KEYS, type SkipOptions, skip } from './repair/skip.js';
import { UNSCHEDULE_KEYS, type UnscheduleOptions, unschedule } from './repair/unschedule.js';
import { VERIFY_KEYS, type VerifyOptions, type VerifyReport, verify } from './repair/verify.js';
import { checkShared } from './session/arguments.js';
import { explain } from './session/errors.js';
import { checkOptions, type OperatorOptions } from './session/operator-options.js';
import { narrow, SCOPE_KEYS, type Scope } from './session/scope.js';
import { openSession, type Session } from './session/session.js';

/** What the `outbox` command does, for scripts and admin functions. */
export interface Operator {
  /** What waits where, and what needs a person. It reads no history. */
  status(options?: StatusOptions): Promise<Status>;
  /** The outboxes, buses and subscriptions that the stacks' outputs describe. */
  topology(): Promise<Topology>;
  /** Counts failed and waiting events by cause. Give a `group` to `list`, `retry`, `redrive` or `discard`. */
  failureGroups(options?: FailureGroupsOptions): Promise<FailureGroups>;
  /**
   * Every entry of a list, read as you iterate. If a part could not be read, it throws after the last entry. Listing dead
   * letters hides them from other readers until it ends.
   */
  list<Kind extends keyof Lists>(kind: Kind, options?: ListOptions): AsyncIterable<Lists[Kind]>;
  /** One page of a list, and the token for the next. It keeps nothing between calls, so any process can go on. */
  listPage<Kind extends PagedList>(kind: Kind, options?: ListOptions & PageOptions): Promise<Page<Lists[Kind]>>;
  /** One event's state at its outbox and at each consumer. */
  show(eventId: string, options?: ShowOptions): Promise<EventReport>;
  /** The chain of events that led to one, and those in its workflow or aggregate that it led to. */
  causation(eventId: string, options?: CausationOptions): Promise<Causation>;
  /** What is recorded of an outside effect. With `result`, also what it returned. */
  showEffect(key: string, options?: ShowEffectOptions): Promise<EffectRecord>;
  /** One saga's open timeouts and history. With `state`, also its state. */
  showSaga(options: ShowSagaOptions): Promise<SagaReport>;
  /** A workflow's events in commit order, or an aggregate's by version. Like `list`, it throws at the end if incomplete. */
  timeline(options: TimelineOf & ArchiveOption): AsyncIterable<TimelineEntry>;
  /** One page of a timeline, and the token for the next. */
  timelinePage(options: TimelineOf & PageOptions): Promise<Page<TimelineEntry>>;
  /** Tries whatever is stuck again: parked, failed, undelivered and waiting events. */
  retry(options: RetryOptions): Promise<ChangeReport>;
  /** Gives up on parked and failed events, for good. */
  discard(options: DiscardOptions): Promise<ChangeReport>;
  /** `retry`, narrowed to dead letters and failed events. */
  redrive(options: RedriveOptions): Promise<ChangeReport>;
  /** Moves a sequential consumer past versions that will never come. */
  skip(options: SkipOptions): Promise<ChangeReport>;
  /** Records what became of unknown effects, and retries their events. */
  resolveEffects(options: ResolveEffectsOptions): Promise<ChangeReport>;
  /** Ends an open saga as if it had completed. No handler runs, so nothing is compensated. */
  endSaga(options: EndSagaOptions): Promise<ChangeReport>;
  /** Ends a recurring schedule. A time that is already due is still sent. */
  unschedule(options: UnscheduleOptions): Promise<ChangeReport>;
  /** Gives up the unsettled work of a subscription that is no longer deployed. Its markers, cursors and effects stay. */
  retire(options: RetireOptions): Promise<ChangeReport>;
  /** Disables a subscription's event source mapping, and waits until Lambda has stopped. Its events stay in the queue. */
  pause(options: PauseOptions): Promise<ChangeReport>;
  /** Enables a paused subscription's event source mapping, and waits until Lambda has. */
  resume(options: PauseOptions): Promise<ChangeReport>;
  /** Delivers published events again. A consumer drops those that it has applied. */
  replay(options: ReplayOptions): Promise<ChangeReport>;
  /** Finds the published events that a subscription should have applied and has not. */
  verify(options?: VerifyOptions): Promise<VerifyReport>;
  /** Checks the deployed wiring, and sends a heartbeat through it. */
  doctor(options?: DoctorOptions): Promise<DoctorReport>;
  /** The state of each outbox's archive, from a few listings of its bucket. */
  archiveStatus(scope?: Scope): Promise<ArchiveStatus[]>;
  /** Finds the published events that an outbox's table has and its archive lacks, and any damaged object. */
  verifyArchive(options?: VerifyArchiveOptions): Promise<VerifyArchiveReport>;
  /** Sends a subscription the events that were published before it existed. It resumes a run that did not finish. */
  backfill(options: BackfillOptions): Promise<BackfillReport>;
  /** Gives events that a subscription has applied to one of its corrections, once each. It resumes as `backfill` does. */
  reprocess(options: ReprocessOptions): Promise<ReprocessReport>;
  /** How far each subscription's latest backfill and corrections have come, whichever process runs it. */
  backfills(scope?: Scope): Promise<BackfillProgress[]>;
  /** Removes the payloads of events for good, wherever this package keeps them. It needs `grantErase`. */
  erase(options: EraseOptions): Promise<EraseReport>;
  /** Lists what a restored table may have forgotten. Told which case it is, it mends that and puts the table to use. */
  recover(options?: RecoverOptions): Promise<RecoverReport>;
}

/** They send nothing, so they do not wait for a restored table's recovery. */
const BEFORE_RECOVERY: readonly (keyof Operator)[] = ['recover', 'erase', 'pause', 'resume'];

function waitsForRecovery(name: keyof Operator, { dryRun, repair }: { dryRun?: boolean; repair?: boolean }): boolean {
  return !BEFORE_RECOVERY.includes(name) && !dryRun && (!name.startsWith('verify') || repair === true);
}

/**
 * Makes an operator of deployed stacks, for scripts and admin functions. It reads the stacks' outputs on first use, and
 * keeps them. It asks only through a call's `confirm`. `grantOperate` gives its role the rights that it needs.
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
export function createOperator(options: OperatorOptions): Operator {
  checkOptions(options);
  let opening: Promise<Session> | undefined;

  async function enter(name: keyof Operator, keys: readonly string[], scope: Scope): Promise<Session> {
    checkKeys(scope, keys, name, 'INVALID_ARGUMENT');
    checkShared({ ...scope });
    opening ??= openSession(options).catch((error) => {
      opening = undefined;
      throw error;
    });
    // What is to be retired is in no stack's outputs.
    return narrow(await opening, name === 'retire' ? {} : scope);
  }

  async function call<Given extends Scope, Result>(
    name: keyof Operator,
    keys: readonly string[],
    given: Given,
    work: (session: Session, given: Given) => Promise<Result>,
  ): Promise<Result> {
    try {
      return await work(await enter(name, keys, given), given);
    } catch (error) {
      throw explain(error);
    }
  }

  function change<Given extends Scope & ChangeOptions<Result>, Result>(
    name: keyof Operator,
    keys: readonly string[],
    given: Given,
    work: (session: Session, given: Given) => Promise<Result>,
  ): Promise<Result> {
    return call(name, keys, given, async (session) => {
      if (waitsForRecovery(name, given)) await refuseIfAwaiting(session);
      return countAndRun(session, keys, given, work);
    });
  }

  async function* stream<Entry>(
    name: keyof Operator,
    keys: readonly string[],
    scope: Scope,
    work: (session: Session) => AsyncIterable<Entry>,
  ): AsyncGenerator<Entry> {
    try {
      yield* work(await enter(name, keys, scope));
    } catch (error) {
      throw explain(error);
    }
  }

  return {
    status: (scope = {}) => call('status', STATUS_KEYS, scope, status),
    topology: () => call('topology', [], {}, topology),
    failureGroups: (given = {}) => call('failureGroups', FAILURE_GROUPS_KEYS, given, failureGroups),
    causation: (eventId, given = {}) =>
      call('causation', CAUSATION_KEYS, given, (session) => causation(session, eventId, given)),
    list: (kind, given = {}) => stream('list', LIST_KEYS, given, (session) => list(session, kind, given)),
    listPage: (kind, given = {}) =>
      call('listPage', LIST_PAGE_KEYS, given, (session) => listPage(session, kind, given)),
    show: (eventId, given = {}) => call('show', SHOW_KEYS, given, (session) => show(session, eventId, given)),
    showEffect: (key, given = {}) =>
      call('showEffect', SHOW_EFFECT_KEYS, given, (session) => showEffect(session, key, given.result)),
    showSaga: (given) => call('showSaga', SHOW_SAGA_KEYS, given, showSaga),
    timeline: (given) => stream('timeline', TIMELINE_KEYS, given, (session) => timeline(session, given)),
    timelinePage: (given) => call('timelinePage', TIMELINE_PAGE_KEYS, given, timelinePage),
    retry: (given) => change('retry', RETRY_KEYS, given, retry),
    discard: (given) => change('discard', DISCARD_KEYS, given, discard),
    redrive: (given) => change('redrive', REDRIVE_KEYS, given, redrive),
    skip: (given) => change('skip', SKIP_KEYS, given, skip),
    resolveEffects: (given) => change('resolveEffects', RESOLVE_EFFECTS_KEYS, given, resolveEffects),
    unschedule: (given) => change('unschedule', UNSCHEDULE_KEYS, given, unschedule),
    endSaga: (given) => change('endSaga', END_SAGA_KEYS, given, endSaga),
    retire: (given) => change('retire', RETIRE_KEYS, given, retire),
    pause: (given) => change('pause', PAUSE_KEYS, given, (session, asked) => setPolling(session, asked, false)),
    resume: (given) => change('resume', PAUSE_KEYS, given, (session, asked) => setPolling(session, asked, true)),
    replay: (given) => change('replay', REPLAY_KEYS, given, replay),
    verify: (given = {}) => change('verify', VERIFY_KEYS, given, verify),
    doctor: (given = {}) => call('doctor', DOCTOR_KEYS, given, doctor),
    archiveStatus: (scope = {}) => call('archiveStatus', SCOPE_KEYS, scope, archiveStatus),
    verifyArchive: (given = {}) => change('verifyArchive', VERIFY_ARCHIVE_KEYS, given, verifyArchive),
    backfill: (given) => change('backfill', BACKFILL_KEYS, given, backfill),
    reprocess: (given) => change('reprocess', REPROCESS_KEYS, given, reprocess),
    backfills: (scope = {}) => call('backfills', SCOPE_KEYS, scope, backfills),
    recover: (given = {}) => change('recover', RECOVER_KEYS, given as RecoverOptions & Scope, recover),
    erase: (given) => change('erase', ERASE_KEYS, given as EraseOptions & Scope, erase),
  };
}
