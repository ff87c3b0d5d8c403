import { cutBatches } from '../../base/batches.js';
import { checkCounts } from '../../base/checks.js';
import { sha256 } from '../../base/hash.js';
import { HOUR, isoTime, SECOND } from '../../base/time.js';
import { type BackfillMark, formatMessage } from '../../events/message.js';
import { type BackfillItem, readBackfill } from '../../store/inbox/backfills.js';
import { STALE_WRITES_END_MS } from '../../store/outbox/holding.js';
import { LOG_SETTLES_MS } from '../../store/outbox/log.js';
import { readQueue } from '../../transport/dead-letters.js';
import { SEND_LIMITS, sendBatch } from '../../transport/send-batch.js';
import { CHANGE_KEYS, type ChangeOptions, type ChangeReport, ChangeRun } from '../change/change-run.js';
import { SENT } from '../change/sending.js';
import { Coverage, requireOutboxes } from '../reading/coverage.js';
import { checkHasHistory, noteExternal } from '../reading/external.js';
import { HISTORY_KEYS, type HistoryFilter } from '../reading/history-filter.js';
import { type History, historyOf } from '../reading/published.js';
import { say } from '../session/advice.js';
import { checkFlags, type Keys } from '../session/arguments.js';
import { advisedError } from '../session/errors.js';
import type { Omission } from '../session/omissions.js';
import { consumerNamed, SCOPE_KEYS } from '../session/scope.js';
import type { Consumer, Session } from '../session/session.js';
import { noArchive } from './archives.js';
import { type BackfillProgress, Checkpoint } from './backfill-progress.js';
import { BEGINNING, countObjects, type Step, walkHistory } from './backfill-walk.js';
import { type Birth, birthOf } from './birth.js';

const DEFAULT_RATE = 1000;
const DEFAULT_QUEUE_DEPTH = 1000;
/** The most events between two checkpoints, and so the most that a run which was killed sends again. */
const ROUND_EVENTS = 100;
const MAX_SKIPPED = 50;

/** Which history to send to a subscription, and what its handlers may do with it. */
export interface BackfillOptions extends Omit<HistoryFilter, 'since'>, Omit<ChangeOptions, 'ratePerSecond'> {
  /** A subscription's name, or its consumer's construct path. */
  readonly subscription: string;
  /** A date or epoch milliseconds. By default, the oldest event kept. */
  readonly since?: Date | number;
  /** Let `tx.effect` run for history. By default it fails the event for good. */
  readonly allowEffects?: boolean;
  /** Let `tx.emit` and `tx.cancel` commit for history. By default they fail the event for good. */
  readonly allowEmits?: boolean;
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
  /** The subscription's birth. Only what was published before it is sent. */
  readonly birth: string;
  /** It went on from an earlier run, whose events `changed` leaves out. */
  readonly resumed: boolean;
  readonly progress: BackfillProgress;
  /** What it left out. Those that need attention are among the refused changes too. */
  readonly omissions: readonly Omission[];
}

export const BACKFILL_KEYS: Keys<BackfillOptions> = [
  ...SCOPE_KEYS,
  ...CHANGE_KEYS,
  ...HISTORY_KEYS,
  'force',
  'allowEffects',
  'allowEmits',
  'restart',
  'maxQueueDepth',
  'onProgress',
];

/** Sends history to one queue in rounds, each when the queue has room, and saves the position after each. */
class Feed {
  readonly #maxDepth: number;
  readonly #roundSize: number;
  #fewestDeadLetters = Infinity;

  constructor(
    private readonly run: ChangeRun,
    private readonly consumer: Consumer,
    private readonly mark: BackfillMark,
    private readonly checkpoint: Checkpoint,
    private readonly options: BackfillOptions,
  ) {
    this.#maxDepth = options.maxQueueDepth ?? DEFAULT_QUEUE_DEPTH;
    this.#roundSize = Math.min(ROUND_EVENTS, Math.ceil(this.#maxDepth / 2), Math.floor(run.ratePerSecond));
  }

  /** Whether it reached the end. */
  async take(steps: AsyncIterable<Step>): Promise<boolean> {
    let round: Step[] = [];
    let events = 0;
    if (this.run.interrupted) return false;
    for await (const step of steps) {
      if (this.run.interrupted) return false;
      // Of the steps that only move on, the last says all.
      if (round.length > 0 && !round.at(-1)?.envelope && !round.at(-1)?.skipped) round.pop();
      round.push(step);
      if (step.envelope) events++;
      if (events < this.#roundSize && !this.checkpoint.isDue) continue;
      if (!(await this.#send(round))) return false;
      [round, events] = [[], 0];
    }
    return this.#send(round);
  }

  async #send(round: readonly Step[]): Promise<boolean> {
    const { run, consumer, checkpoint } = this;
    const admitted = this.options.force === true;
    const messages = round.flatMap(({ envelope }) =>
      envelope ? { id: envelope.eventId, body: formatMessage({ envelope, admitted, backfill: this.mark }) } : [],
    );
    if (messages.length > 0 && !run.dryRun && !(await this.#waitForRoom(messages.length))) return false;
    await run.each([cutBatches(messages, SEND_LIMITS, ({ body }) => Buffer.byteLength(body))], async (batch) => {
      await run.write(
        consumer,
        () =>
          sendBatch(
            consumer.queue,
            batch.map(({ body }) => body),
          ),
        batch.length,
      );
      for (const { id } of batch) run.note('changed', consumer, id, SENT);
    });
    // Some of the round may not have been sent, so the position stays before it.
    if (run.interrupted) return false;
    const { sent, skipped, position } = checkpoint.item;
    await checkpoint.save({
      state: 'running',
      position: round.at(-1)?.position ?? position,
      sent: sent + messages.length,
      skipped: [...new Set([...skipped, ...round.flatMap((step) => step.skipped ?? [])])].slice(0, MAX_SKIPPED),
    });
    return true;
  }

  /** False if the run must stop. */
  async #waitForRoom(count: number): Promise<boolean> {
    const { run, consumer, mark } = this;
    const { system } = run.session;
    while (!run.interrupted) {
      const [queue, dead] = await Promise.all([readQueue(consumer.queue), readQueue(consumer.deadLetters.handler)]);
      const deadLetters = dead.visible + dead.inFlight;
      this.#fewestDeadLetters = Math.min(this.#fewestDeadLetters, deadLetters);
      const failed = deadLetters - this.#fewestDeadLetters;
      // A consumer that refuses history empties its queue quickly, and would otherwise be sent all of it.
      if (failed >= Math.max(this.#maxDepth, ROUND_EVENTS)) {
        run.omissions.add(
          consumer,
          say(
            { code: 'backfill-failing', count: failed, subscription: consumer.label },
            `Stopped, since ${failed} messages have been dead-lettered during this run.`,
            `Run: outbox list dead-letters --subscription ${consumer.label}`,
          ),
        );
        return false;
      }
      if (!this.options.force && system.now() >= mark.until) {
        run.omissions.add(
          consumer,
          say(
            { code: 'backfill-expired', at: isoTime(mark.until) },
            `Stopped, since from ${isoTime(mark.until)} the inbox may have forgotten what it applied.`,
            'To go on at that risk, add --force.',
          ),
        );
        return false;
      }
      if (queue.visible + queue.inFlight + count <= this.#maxDepth) return true;
      await this.checkpoint.keepAlive('waiting');
      await system.sleep(SECOND);
    }
    return false;
  }
}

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

function planOf({ outboxes }: Session, consumer: Consumer, history: History, mark: BackfillMark): string {
  const { since, until, types, source, workflowId, aggregate } = history;
  const filter = [since, until, types?.toSorted(), source, workflowId, aggregate?.type, aggregate?.id];
  const sources = outboxes.map(({ tableName, archive }) => [tableName, archive?.bucket, archive?.prefix]);
  const target = [consumer.queueUrl, consumer.types, consumer.ordering, mark.effects, mark.emits];
  return sha256(JSON.stringify([filter, sources, target, consumer.where]));
}

/**
 * A publisher's mark can land up to two minutes after the time that it gives. One that came behind the walk would turn an
 * event into history too late for the backfill, and `verify` would leave it out for being history.
 */
async function awaitLateMarks(run: ChangeRun, birth: Birth, since: number, checkpoint: Checkpoint): Promise<void> {
  const { system } = run.session;
  // Until the log has settled, even a short span would take a scan of the whole table.
  const wait = since > 0 ? LOG_SETTLES_MS : STALE_WRITES_END_MS;
  // Counted down, since a test's clock may stand still.
  let left = birth.at + wait - system.now();
  for (; left > 0 && !run.interrupted; left -= SECOND) {
    await checkpoint.keepAlive('starting');
    await system.sleep(SECOND);
  }
}

function reportLimits(run: ChangeRun, consumer: Consumer, birth: Birth, history: History): void {
  for (const outbox of run.session.outboxes) {
    const keptSince = run.stamp.at - outbox.eventRetentionSeconds * SECOND;
    if (outbox.archive || history.since >= keptSince) continue;
    run.omissions.add(outbox, noArchive(isoTime(keptSince)), false);
  }
  noteExternal([consumer], history, run.omissions);
  run.omissions.add(
    undefined,
    say(
      { code: 'live-since', at: isoTime(birth.at), subscription: consumer.label },
      `What was published since ${isoTime(birth.at)} is live for ${consumer.label}, and was not sent.`,
      `For events that missed its rule while it was being deployed, run: outbox verify --repair --subscription ${consumer.label}`,
    ),
    false,
  );
}

export async function backfill(session: Session, options: BackfillOptions): Promise<BackfillReport> {
  const { allowEffects, allowEmits, force, restart, maxQueueDepth } = options;
  checkFlags({ allowEffects, allowEmits, force, restart });
  checkCounts({ maxQueueDepth }, 'INVALID_ARGUMENT');
  const filter = historyOf(options);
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
  // By a producer's clock, an event can become available after it was published. `verify` takes that for history too.
  const history = { ...filter, until: Math.max(filter.since, Math.min(filter.until, birth.at + HOUR)) };

  const plan = planOf(session, consumer, history, mark);
  const last = await readBackfill(consumer.inbox);
  const resumed = !restart && last?.plan === plan && last.state !== 'done';
  const { actor, at } = run.stamp;
  // A restart must be the later run whatever this machine's clock says, or it could not save its place.
  const start = last?.plan === plan ? Math.max(at, last.startedAt + 1) : at;
  const from: Partial<BackfillItem> = resumed ? last : {};
  const { startedAt = start, position = BEGINNING, sent = 0, skipped = [] } = from;
  if (skipped.length > 0)
    run.omissions.add(
      consumer,
      say(
        { code: 'skipped-earlier', names: skipped },
        `Before it was resumed, this backfill skipped ${skipped.join(', ')}.`,
      ),
    );
  const objects = await countObjects(session, history);
  const item: BackfillItem = {
    plan,
    state: 'running',
    actor,
    startedAt,
    updatedAt: at,
    position,
    sent,
    objects,
    skipped,
  };
  const checkpoint = new Checkpoint(run, consumer, item, options.onProgress);
  await awaitLateMarks(run, birth, history.since, checkpoint);
  await checkpoint.save({ state: 'running' });

  const coverage = new Coverage(session, run.omissions);
  const onBusy = (): Promise<void> => checkpoint.keepAlive('running');
  const steps = walkHistory(
    { session, consumer, history, birth: birth.at, omissions: run.omissions, coverage, onBusy },
    position,
  );
  const ended = await new Feed(run, consumer, mark, checkpoint, options).take(steps).catch(async (error) => {
    // If this fails too, the item's silence says the same.
    await checkpoint.save({ state: 'stopped' }).catch(() => {});
    throw error;
  });
  await checkpoint.save({ state: ended ? 'done' : 'stopped' });
  if (ended) await coverage.report(history, false);
  reportLimits(run, consumer, birth, history);
  const report = await run.finish();
  return { ...report, birth: isoTime(birth.at), resumed, progress: checkpoint.progress, omissions: run.omissions.list };
}
