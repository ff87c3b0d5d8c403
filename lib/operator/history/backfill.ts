import { checkCounts } from '../../base/checks.js';
import { HOUR, isoTime, SECOND } from '../../base/time.js';
import type { BackfillMark } from '../../events/message.js';
import { STALE_WRITES_END_MS } from '../../store/outbox/holding.js';
import { LOG_SETTLES_MS } from '../../store/outbox/log.js';
import { CHANGE_KEYS, type ChangeOptions, type ChangeReport, ChangeRun } from '../change/change-run.js';
import { SEND_KEYS, type SendOptions } from '../change/sending.js';
import { Coverage, requireOutboxes } from '../reading/coverage.js';
import { checkHasHistory, noteExternal } from '../reading/external.js';
import { HISTORY_KEYS, type HistoryFilter } from '../reading/history-filter.js';
import { type History, historyOf } from '../reading/published.js';
import { type Statement, say } from '../session/advice.js';
import { checkFlags, type Keys } from '../session/arguments.js';
import { advisedError } from '../session/errors.js';
import { consumerNamed, SCOPE_KEYS } from '../session/scope.js';
import type { Consumer, Session } from '../session/session.js';
import { noArchive } from './archives.js';
import { Feed } from './backfill-feed.js';
import { type Missed, missedBy } from './backfill-missed.js';
import { type Ago, fixSpan, planOf } from './backfill-plan.js';
import type { BackfillProgress, Checkpoint } from './backfill-progress.js';
import { DEFAULT_RATE, sendAll, startOf } from './backfill-run.js';
import { countObjects, walkHistory } from './backfill-walk.js';
import { type Birth, birthOf } from './birth.js';

/** Which history to send to a subscription, and what its handlers may do with it. */
export interface BackfillOptions
  extends Omit<HistoryFilter, 'since' | 'until'>,
    Omit<ChangeOptions<BackfillReport>, 'ratePerSecond'>,
    SendOptions {
  /** A subscription's name, or its consumer's construct path. */
  readonly subscription: string;
  /** A date, epoch milliseconds, or `{ secondsAgo }`, which a later run can repeat. By default, the oldest event kept. */
  readonly since?: Date | number | Ago;
  /** Like `since`. By default there is no end. */
  readonly until?: Date | number | Ago;
  /** Go on although the inbox may have forgotten what it applied, so that events can be applied twice. Default: false. */
  readonly force?: boolean;
  /** Start from the beginning. By default an unfinished backfill with the same options is resumed. */
  readonly restart?: boolean;
  /** Wait while this many messages are in the queue, and stop once as many have been dead-lettered. Default: 1,000. */
  readonly maxQueueDepth?: number;
  /** The most events to send in a second. Default: 1,000. */
  readonly ratePerSecond?: number;
  /** Called each time that the backfill has moved on or is waiting. */
  readonly onProgress?: (progress: BackfillProgress) => void;
}

/** What one run of a backfill sent. */
export interface BackfillReport extends ChangeReport {
  /** The subscription's birth. Of what was published since, only what it did not ask for then is sent. */
  readonly birth: string;
  /** It went on from an earlier run, whose events `changed` leaves out. */
  readonly resumed: boolean;
  readonly progress: BackfillProgress;
}

export const BACKFILL_KEYS: Keys<BackfillOptions> = [
  ...SCOPE_KEYS,
  ...CHANGE_KEYS,
  ...HISTORY_KEYS,
  ...SEND_KEYS,
  'restart',
  'maxQueueDepth',
  'onProgress',
];

function markFor(session: Session, consumer: Consumer, birth: Birth, options: BackfillOptions): BackfillMark {
  const until = birth.provenUntil;
  const subscription = consumer.label;
  const hint = 'Use a new name, or risk applying them twice with --force.';
  if (!options.force && birth.usedBefore) {
    throw advisedError(
      'EVENT_TOO_OLD',
      say(
        { code: 'birth-unknown', subscription },
        `The name ${subscription} is older than its queue, so it may have applied events that its inbox has forgotten. Nothing was sent.`,
        hint,
      ),
    );
  }
  if (!options.force && session.system.now() >= until) {
    throw advisedError(
      'EVENT_TOO_OLD',
      say(
        { code: 'birth-forgotten', subscription, at: isoTime(until) },
        `Since ${isoTime(until)}, ${subscription} may have forgotten events that it applied. Nothing was sent.`,
        hint,
      ),
    );
  }
  return { until, effects: options.allowEffects === true, emits: options.allowEmits === true };
}

export function filtersOf(options: Omit<BackfillOptions, 'confirm'>): object {
  const { outbox, since, until, types, source, workflowId, aggregate } = options;
  return { outbox, since, until, types: types?.toSorted(), source, workflowId, aggregate };
}

function alreadyApplied({ label: subscription }: Consumer, count: number): Statement {
  return say(
    { code: 'already-applied', count, subscription },
    `${subscription} has already applied or discarded ${count} of these events, and will not handle them again. To rebuild a table, backfill a subscription with a new name.`,
  );
}

/**
 * A publisher's mark can land up to two minutes after the time that it gives. One that came behind the walk would turn an
 * event into history too late for the backfill, and `verify` would leave it out for being history.
 */
async function awaitLateMarks(run: ChangeRun, missed: Missed, since: number, checkpoint: Checkpoint): Promise<void> {
  const { system } = run.session;
  // Until the log has settled, even a short span would take a scan of the whole table.
  const wait = since > 0 ? LOG_SETTLES_MS : STALE_WRITES_END_MS;
  // Counted down, since a test's clock may stand still.
  let left = missed.before + wait - system.now();
  for (; left > 0 && !run.interrupted; left -= SECOND) {
    await checkpoint.keepAlive('starting');
    await system.sleep(SECOND);
  }
}

function reportLimits(run: ChangeRun, consumer: Consumer, missed: Missed, history: History): void {
  for (const outbox of run.session.outboxes) {
    const keptSince = run.stamp.at - outbox.eventRetentionSeconds * SECOND;
    if (outbox.archive || history.since >= keptSince) continue;
    run.omissions.add(outbox, noArchive(isoTime(keptSince)), false);
  }
  noteExternal([consumer], history, run.omissions);
  run.omissions.add(
    undefined,
    say(
      { code: 'live-since', at: isoTime(missed.before), subscription: consumer.label },
      `What was published since ${isoTime(missed.before)} is live for ${consumer.label}, and was not sent.`,
    ),
    false,
  );
}

export async function backfill(session: Session, options: BackfillOptions): Promise<BackfillReport> {
  const { allowEffects, allowEmits, force, restart, maxQueueDepth } = options;
  checkFlags({ allowEffects, allowEmits, force, restart });
  checkCounts({ maxQueueDepth }, 'INVALID_ARGUMENT');
  const filterFrom = (start: number): History => historyOf({ ...options, ...fixSpan(options, start) });
  filterFrom(session.system.now());
  const consumer = consumerNamed(session, options.subscription);
  const run = new ChangeRun(session, 'backfill', { ...options, ratePerSecond: options.ratePerSecond ?? DEFAULT_RATE });
  if (consumer.ordering?.mode === 'sequential' && consumer.ordering.start === 'any') {
    throw advisedError(
      'INVALID_ARGUMENT',
      say(
        { code: 'backfill-starts-anywhere', subscription: consumer.label },
        `${consumer.label} has start: 'any', so it would drop history as late versions. Add it under a new name, with start: 'first'.`,
      ),
    );
  }
  checkHasHistory(consumer);
  requireOutboxes(session);
  const birth = await birthOf(session, consumer, run.dryRun);
  const mark = markFor(session, consumer, birth, options);
  const missedFrom = (start: number): Missed => missedBy(consumer, birth.record, start);
  // By a producer's clock, an event can become available after it was published. `verify` takes that for history too.
  function historyFrom(start: number): History {
    const filter = filterFrom(start);
    return { ...filter, until: Math.max(filter.since, Math.min(filter.until, missedFrom(start).before + HOUR)) };
  }

  // An end that is later than the birth moves when the monitor records the change, and the plan must not.
  const planned = missedFrom(run.stamp.at).before > birth.at ? filterFrom : historyFrom;
  const plan = planOf(session, consumer, planned(run.stamp.at), options, mark);
  const { checkpoint, resumed, countsFrom } = await startOf(run, consumer, {
    plan,
    filters: filtersOf(options),
    restart,
    onProgress: options.onProgress,
    objectsFrom: (start) => countObjects(session, historyFrom(start)),
  });
  const [history, missed] = [historyFrom(countsFrom), missedFrom(countsFrom)];
  await awaitLateMarks(run, missed, history.since, checkpoint);
  await checkpoint.save({ state: 'running' });

  const coverage = new Coverage(session, run.omissions);
  const onBusy = (): Promise<void> => checkpoint.keepAlive('running');
  const steps = walkHistory(
    { session, consumer, history, missed, omissions: run.omissions, coverage, onBusy },
    checkpoint.item.position,
  );
  const feed = new Feed(run, consumer, mark, checkpoint, options);
  const ended = await sendAll(feed, steps, checkpoint);
  if (ended) await coverage.report(history, false);
  if (feed.settled > 0) run.omissions.add(consumer, alreadyApplied(consumer, feed.settled), false);
  reportLimits(run, consumer, missed, history);
  const report = await run.finish();
  return { ...report, birth: isoTime(birth.at), resumed, progress: checkpoint.progress };
}
