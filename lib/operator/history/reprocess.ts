import { checkCounts } from '../../base/checks.js';
import { sha256 } from '../../base/hash.js';
import { HOUR, isoTime, MINUTE, SECOND } from '../../base/time.js';
import { CORRECTION_NAME_RULE, isCorrectionName } from '../../events/correction.js';
import { noteCorrection, readCorrections } from '../../store/inbox/corrections.js';
import type { Remembering } from '../../store/inbox/subscription-record.js';
import { type ChangeOptions, type ChangeReport, ChangeRun } from '../change/change-run.js';
import { Coverage, requireOutboxes } from '../reading/coverage.js';
import { checkHasHistory, noteExternal } from '../reading/external.js';
import { type Mapping, readMapping, WORKER_STATE } from '../reading/mappings.js';
import { type History, historyOf } from '../reading/published.js';
import { recordOf } from '../reading/record.js';
import { type Statement, say } from '../session/advice.js';
import { badArgument, checkFlags, type Keys, millisecondsOf } from '../session/arguments.js';
import { advisedError } from '../session/errors.js';
import { consumerNamed } from '../session/scope.js';
import type { Consumer, Session } from '../session/session.js';
import { noArchive } from './archives.js';
import { BACKFILL_KEYS, type BackfillOptions, type BackfillReport, filtersOf } from './backfill.js';
import { Feed } from './backfill-feed.js';
import { EVERYTHING } from './backfill-missed.js';
import { type Ago, fixSpan, fixTime, planOf } from './backfill-plan.js';
import { DEFAULT_RATE, sendAll, startOf } from './backfill-run.js';
import { countObjects } from './backfill-walk.js';
import { type Applied, walkApplied } from './reprocess-applied.js';
import { checkNoFixSince } from './reprocess-end.js';
import { VersionOrder } from './reprocess-order.js';
import { typesCorrected } from './reprocess-question.js';

/** Which applied events to give to one of a consumer's corrections. Its other options are a backfill's. */
export interface ReprocessOptions
  extends Omit<BackfillOptions, 'force' | 'confirm'>,
    Pick<ChangeOptions<ReprocessReport>, 'confirm'> {
  /** The correction's name under `createConsumer`'s `reprocess`. */
  readonly name: string;
  /** Only events that were applied from then: a date, epoch milliseconds or `{ secondsAgo }`. By default, all that the inbox remembers. */
  readonly appliedSince?: Date | number | Ago;
  /** Like `appliedSince`. It is required if the function may have been deployed since then, and is otherwise when this correction first ran. */
  readonly appliedUntil?: Date | number | Ago;
  /** Says that an ordered subscription's worker is stopped, which cannot be seen as a pause can. Default: false. */
  readonly workerStopped?: boolean;
}

/** What one run of a correction sent. */
export interface ReprocessReport extends ChangeReport, Pick<BackfillReport, 'resumed' | 'progress'> {
  /** Absent if the time has no start. */
  readonly appliedSince?: string;
  readonly appliedUntil: string;
}

export const REPROCESS_KEYS: Keys<ReprocessOptions> = [
  ...BACKFILL_KEYS.filter((key) => key !== 'force'),
  'name',
  'appliedSince',
  'appliedUntil',
  'workerStopped',
];

type Window = Pick<Applied, 'since' | 'until'>;

/** For a run that began at `start`, of a correction that first ran at `firstAt`. */
function windowOf(options: ReprocessOptions, start: number, firstAt = start): Window {
  function timeOf(name: 'appliedSince' | 'appliedUntil', byDefault: number): number {
    const time = millisecondsOf(name, fixTime(name, options[name], start) ?? byDefault);
    if (options[name] === undefined || time <= start + MINUTE) return time;
    throw badArgument(`${name} is in the future, at ${isoTime(time)}. Check it, and its time zone.`);
  }
  const window = { since: timeOf('appliedSince', 0), until: timeOf('appliedUntil', firstAt) };
  if (window.since <= window.until) return window;
  const end =
    options.appliedUntil === undefined ? `${isoTime(firstAt)}, when ${options.name} first ran` : 'appliedUntil';
  throw badArgument(`appliedSince is after ${end}, so no event can match. Give a later appliedUntil.`);
}

/** What stands in the way of going in version order, if anything does. */
function unpaused({ label: subscription, ordering }: Consumer, { State }: Mapping, workerStopped = false) {
  if (!ordering || State === 'Disabled' || (State === WORKER_STATE && workerStopped)) return undefined;
  const fact = `${subscription} is ordered, so a correction must reach it before any later version does.`;
  const hint =
    State === WORKER_STATE
      ? 'Stop its worker, and add --worker-stopped.'
      : `Run outbox pause ${subscription} first, and outbox resume ${subscription} once all is sent.`;
  return say({ code: 'needs-pause', subscription }, fact, hint);
}

function noneForSagas({ label: subscription }: Consumer): Statement {
  const fact = `${subscription} is a saga, whose steps cannot be taken again. Send it an event that puts it right.`;
  return say({ code: 'saga-has-no-corrections', subscription }, fact);
}

/** What may have been applied in that time, and can no longer be found. Only a time that was asked for needs attention. */
function reportLimits(run: ChangeRun, consumer: Consumer, { since }: Window, history: History): void {
  const { at } = run.stamp;
  for (const outbox of run.session.outboxes) {
    const keptSince = at - outbox.eventRetentionSeconds * SECOND;
    if (outbox.archive || history.since >= keptSince) continue;
    run.omissions.add(outbox, noArchive(isoTime(keptSince)), since > 0 && since < keptSince);
  }
  const rememberedSince = at - consumer.markerRetentionSeconds * SECOND;
  if (since < rememberedSince) {
    const fact = `The inbox has forgotten what it applied before about ${isoTime(rememberedSince)}, so that is not corrected.`;
    run.omissions.add(consumer, say({ code: 'applied-forgotten', at: isoTime(rememberedSince) }, fact), since > 0);
  }
  noteExternal([consumer], history, run.omissions);
}

export async function reprocess(session: Session, options: ReprocessOptions): Promise<ReprocessReport> {
  const { name: correction, allowEffects, allowEmits, restart, workerStopped, maxQueueDepth, onProgress } = options;
  if (!isCorrectionName(correction)) throw badArgument(`The correction's name must be ${CORRECTION_NAME_RULE}.`);
  checkFlags({ allowEffects, allowEmits, restart, workerStopped });
  checkCounts({ maxQueueDepth }, 'INVALID_ARGUMENT');
  const consumer = consumerNamed(session, options.subscription);
  const run = new ChangeRun(session, 'reprocess', { ...options, ratePerSecond: options.ratePerSecond ?? DEFAULT_RATE });
  const at = run.session.pass?.startedAt(run.stamp.at) ?? run.stamp.at;
  const filterFrom = (start: number): History => historyOf({ ...options, ...fixSpan(options, start) });
  filterFrom(at);
  if (consumer.saga) throw advisedError('INVALID_ARGUMENT', noneForSagas(consumer));
  checkHasHistory(consumer);
  requireOutboxes(session);
  const { firstAt = at } = (await readCorrections(consumer.inbox)).find(({ name }) => name === correction) ?? {};
  const { since } = windowOf(options, at, firstAt);

  const mapping = await readMapping(session, consumer);
  const handled = await typesCorrected(run, consumer, mapping, correction);
  const stray = handled && options.types?.find((type) => !handled.includes(type));
  if (stray) throw badArgument(`${correction} has no handler for ${stray}, only for ${handled.join(', ')}.`);
  const obstacle = unpaused(consumer, mapping, workerStopped);
  if (obstacle && !run.dryRun) throw advisedError('INVALID_ARGUMENT', obstacle);
  if (obstacle) run.omissions.add(consumer, obstacle, false);

  if (options.appliedUntil === undefined) await checkNoFixSince(session, consumer, mapping, since);

  // An event may be applied long after it was published, but never much before it by its producer's clock.
  function historyFrom(start: number): History {
    const filter = filterFrom(start);
    const until = Math.min(filter.until, windowOf(options, start, firstAt).until + HOUR);
    return { ...filter, types: filter.types ?? handled, until: Math.max(filter.since, until) };
  }
  const mark = { correction, effects: allowEffects === true, emits: allowEmits === true };
  const asked = { appliedSince: options.appliedSince, appliedUntil: options.appliedUntil };
  const ofHistory = planOf(session, consumer, { ...filterFrom(at), types: options.types ?? handled }, options, mark);
  const { checkpoint, resumed, countsFrom } = await startOf(run, consumer, {
    plan: sha256(JSON.stringify([ofHistory, asked])),
    correction,
    filters: { ...asked, ...filtersOf(options) },
    restart,
    onProgress,
    objectsFrom: (start) => countObjects(session, historyFrom(start)),
  });
  const [history, window] = [historyFrom(countsFrom), windowOf(options, countsFrom, firstAt)];
  // Before anything is read, so that an erasure knows of the copies that this run sends.
  await run.write(consumer, () => noteCorrection(consumer.inbox, correction, at), 0);
  await checkpoint.save();

  const deployed = { since: 0, seconds: consumer.markerRetentionSeconds };
  const record: Remembering = (await recordOf(consumer)) ?? { retentions: [deployed] };
  const { omissions } = run;
  const coverage = new Coverage(session, omissions);
  const onBusy = (): Promise<void> => checkpoint.keepAlive('running');
  const walk = { session, consumer, history, missed: EVERYTHING, omissions, coverage, onBusy };
  const steps = walkApplied(run, walk, checkpoint.item.position, { ...window, record, mark });
  const order = consumer.ordering && new VersionOrder(run, consumer, correction);
  // A paused consumer's queue does not drain.
  const depth = { maxQueueDepth: order ? Number.MAX_SAFE_INTEGER : maxQueueDepth };
  const feed = new Feed(run, consumer, { ...mark, until: Infinity }, checkpoint, depth);
  const ended = await sendAll(feed, order ? order.sort(steps) : steps, checkpoint, async () => {
    await order?.holdLiveEvents();
    return !order || !run.interrupted;
  });

  if (order && !run.dryRun && unpaused(consumer, await readMapping(session, consumer), workerStopped)) {
    const fact = 'It was resumed before all was sent, so a later version may have been applied ahead of a correction.';
    omissions.add(consumer, say('resumed-early', fact));
  }
  if (ended) await coverage.report(history, false);
  reportLimits(run, consumer, window, history);
  const appliedSince = window.since > 0 ? isoTime(window.since) : undefined;
  const times = { appliedSince, appliedUntil: isoTime(window.until) };
  return { ...(await run.finish()), ...times, resumed, progress: checkpoint.progress };
}
