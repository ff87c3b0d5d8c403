import { isOutboxError, OutboxError } from '../../base/errors.js';
import { timedOut, within } from '../../base/time.js';
import { type Action, commitActions } from '../../store/dynamo/transaction.js';
import {
  checkEffectUnchanged,
  type EffectItem,
  effectKey,
  isRunning,
  putEffect,
  readEffect,
} from '../../store/inbox/effects.js';
import { checkUnmarked } from '../../store/inbox/markers.js';
import type { Invocation } from '../batch/invocation.js';
import { COMMIT_ATTEMPTS } from '../commit/batch-commits.js';
import type { Delivery } from '../delivery/delivery.js';
import { DeliveryError, tooOld } from '../failure/setback.js';
import type { Effect, Job } from '../handler/handlers.js';
import { jobTimeout, pollJob, startOf } from './job.js';
import { jobEndKey, storedNameOfEffect } from './key.js';
import type { RunEnd } from './restraint.js';
import { decodeResult } from './result.js';
import { EffectRoll } from './roll.js';
import { standingFailure } from './standing-failure.js';
import { type EffectConsumer, type EffectOutcome, EffectTurn, inProgress } from './turn.js';

/** A delivery that begins within this share of its invocation would have no more time in another. */
const EARLY_SHARE = 0.1;

/** The effects of one delivery, over all the runs of its handler. */
export class DeliveryEffects {
  /** Those that failed definitely, as this worker left them. */
  readonly #absent = new Map<string, EffectItem>();
  /** Their errors, for another run of the handler. */
  readonly #failures = new Map<string, EffectOutcome>();
  /** Whether another delivery could reach the next effect with more time left. */
  #worthPostponing: boolean;
  #roll: EffectRoll | undefined;

  constructor(
    private readonly consumer: EffectConsumer,
    private readonly invocation: Pick<Invocation, 'inbox' | 'time' | 'waitFor' | 'lambdaContext'>,
    private readonly delivery: Delivery,
  ) {
    const { startedAt, endsAt } = invocation.time;
    const beganEarly = consumer.system.now() - startedAt <= EARLY_SHARE * (endsAt - startedAt);
    // A handler that is slow once may be slow by chance. One that always is must still get to make its call.
    this.#worthPostponing = !beganEarly || delivery.attempt === 1;
  }

  /** Gives an effect's stored result, or takes its lease and then runs or reconciles it. */
  async run(name: string, effect: Effect<unknown>): Promise<EffectOutcome> {
    const { consumer, invocation, delivery } = this;
    const storedName = storedNameOfEffect(name, effect);
    this.#roll ??= new EffectRoll(invocation.inbox, delivery, consumer.settings.markerRetentionSeconds);
    this.#roll.ask(storedName);
    const key = effectKey(invocation.inbox.subscription, storedName, delivery.envelope);
    const stored = await readEffect(invocation.inbox, key);
    const now = consumer.system.now();
    if (stored?.status === 'done') {
      this.#absent.delete(storedName);
      return { json: stored.result, stored };
    }
    if (stored && isRunning(stored, now)) throw inProgress(name, stored.leaseUntil);
    // Another try could succeed beside what the handler did instead, such as charging a second card.
    const sequel = stored?.failure && (await this.#roll.sequelTo(stored.failure.at));
    if (sequel) {
      this.#absent.set(storedName, stored);
      return this.#failures.get(storedName) ?? standingFailure(stored, sequel);
    }
    // A cursor outlives the record of an effect, so an ordered event can get here long after that expired.
    // So can a correction, whose mark speaks only of its own marker.
    const event = delivery.backfill?.correction ? { envelope: delivery.envelope } : delivery;
    const forgotten = !stored && consumer.record.mayBeForgotten(event, now);
    if (forgotten && !delivery.admitted) throw tooOld();

    const call = { name, key, effect, roll: this.#roll, tooLate: () => this.#tooLate(name) };
    const tooLate = call.tooLate();
    if (tooLate) throw tooLate;
    const take = () => invocation.waitFor(new EffectTurn(consumer, invocation, delivery, call, stored).take());
    const isNewRun = (!stored || stored.status === 'absent') && !consumer.record.mayHaveRun(delivery, stored);
    const outcome = await (isNewRun && effect.repeatWithinSeconds === undefined
      ? this.#restrained(name, take)
      : take());
    if ('absent' in outcome && outcome.absent) {
      this.#absent.set(storedName, outcome.absent);
      this.#failures.set(storedName, outcome);
    } else {
      this.#absent.delete(storedName);
      // Another delivery gets this result with no call.
      this.#worthPostponing = true;
    }
    return outcome;
  }

  /** Starts a job once, and then gives its recorded end, or polls it. A timeout is a definite failure. */
  async runJob(name: string, job: Job<unknown, unknown>): Promise<EffectOutcome> {
    const { system, settings, policy } = this.consumer;
    const { inbox } = this.invocation;
    if (!policy.hasMonitor) {
      const message = `The job ${name} was not started, since no monitor would bring its event back. Use the inbox and queue of a Consumer construct.`;
      throw new OutboxError('INVALID_CONFIG', message);
    }
    const started = await this.run(name, startOf(job));
    if ('definiteFailure' in started) return started;
    const start = started.stored as EffectItem;
    const key = jobEndKey(start.key);
    let end = await readEffect(inbox, key);
    // A timeout is recorded too, since the handler may have acted on it. Only a longer time reopens the job.
    if (!end || (end.timedOutAfter ?? Infinity) < job.timeoutSeconds) {
      const id = decodeResult(name, started.json);
      const found = await pollJob(name, job, { id, at: start.firstAttemptAt }, system.now);
      const outcome = 'timedOutAfter' in found ? found : { result: found.json };
      const to = { ...start, key, fence: system.token(), result: undefined, audit: undefined, ...outcome };
      // Or a poll that began before an erasure could store its result after it.
      const stillWanted = checkUnmarked(inbox, this.delivery.envelope);
      const actions = [stillWanted, putEffect(inbox, end, to, settings.markerRetentionSeconds)];
      if (!(await commitActions(inbox, actions, { maxAttempts: COMMIT_ATTEMPTS }))) throw inProgress(name);
      end = to;
    }
    return end.timedOutAfter ? { definiteFailure: jobTimeout(name, job) } : { json: end.result };
  }

  /** A definite failure frees the effect. If a concurrent delivery has run it since, this one must not commit. */
  guards(): Action[] {
    return [...this.#absent.values()].map((effect) => checkEffectUnchanged(this.invocation.inbox, effect));
  }

  /** Call it when a commit was overtaken. Throws if one of `guards` may have been the cause. */
  checkNotOvertaken(): void {
    if (this.#absent.size > 0) throw inProgress([...this.#absent.keys()].join(', '));
  }

  /** Takes a turn at an effect that cannot be repeated, unless its last runs say that it would end as unknown. */
  async #restrained(name: string, take: () => Promise<EffectOutcome>): Promise<EffectOutcome> {
    const { effectRestraint, system } = this.consumer;
    if (!effectRestraint) return take();
    const report = await effectRestraint.admit(name);
    const turn = take();
    const end = turn.then<RunEnd, RunEnd>(
      (outcome) => ('definiteFailure' in outcome ? 'other' : 'done'),
      (error) => (isOutboxError(error, 'EFFECT_UNKNOWN') ? 'unknown' : 'other'),
    );
    // A call that hangs is unknown too, and may never settle.
    report(await within(end, this.invocation.inbox.deadline, system, 'An effect').catch((): RunEnd => 'unknown'));
    return turn;
  }

  #tooLate(name: string): OutboxError | undefined {
    const { inbox, time } = this.invocation;
    if (time.isUp()) return timedOut('The handler');
    // At most half, so that one very slow call cannot keep all later ones from starting.
    const needed = Math.min(this.consumer.effectDurations.neededMs(name), (inbox.deadline.at - time.startedAt) / 2);
    if (!this.#worthPostponing || inbox.deadline.at - this.consumer.system.now() >= needed) return undefined;
    const message = `The effect ${name} was not started, since too little time was left. Raise the function's timeout, or its concurrency.`;
    return new DeliveryError({ kind: 'not-tried' }, 'TIMEOUT', message);
  }
}
