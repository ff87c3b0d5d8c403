import { isOutboxError, type OutboxError } from '../../base/errors.js';
import { timedOut, within } from '../../base/time.js';
import type { Action } from '../../store/dynamo/transaction.js';
import { checkEffectUnchanged, type EffectItem, isRunning, readEffect } from '../../store/inbox/effects.js';
import { mayBeForgotten } from '../../store/inbox/markers.js';
import type { Invocation } from '../batch/invocation.js';
import type { Delivery } from '../delivery/delivery.js';
import { DeliveryError, tooOld } from '../failure/setback.js';
import type { Effect } from '../handler/handlers.js';
import { effectKey } from './key.js';
import type { RunEnd } from './restraint.js';
import { type EffectConsumer, type EffectOutcome, EffectTurn, inProgress } from './turn.js';

/** A delivery that begins within this share of its invocation would have no more time in another. */
const EARLY_SHARE = 0.1;

/** The effects of one delivery, over all the runs of its handler. */
export class DeliveryEffects {
  /** Those that failed definitely, as this worker left them. */
  readonly #absent = new Map<string, EffectItem>();
  /** Whether another delivery could reach the next effect with more time left. */
  #worthPostponing: boolean;

  constructor(
    private readonly consumer: EffectConsumer,
    private readonly invocation: Pick<Invocation, 'inbox' | 'time' | 'waitFor'>,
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
    const key = effectKey(invocation.inbox.subscription, name, delivery.envelope);
    const stored = await readEffect(invocation.inbox, key);
    const now = consumer.system.now();
    if (stored?.status === 'done') {
      this.#absent.delete(name);
      return { json: stored.result };
    }
    if (stored && isRunning(stored, now)) throw inProgress(name, stored.leaseUntil);
    // A cursor outlives the record of an effect, so an ordered event can get here long after that expired.
    const forgotten = !stored && mayBeForgotten(delivery, consumer.settings.markerRetentionSeconds, now);
    if (forgotten && !delivery.admitted) throw tooOld();

    const call = { name, key, effect, tooLate: () => this.#tooLate(name) };
    const tooLate = call.tooLate();
    if (tooLate) throw tooLate;
    const take = () => invocation.waitFor(new EffectTurn(consumer, invocation, delivery, call, stored).take());
    const isNewRun = !stored || stored.status === 'absent';
    const outcome = await (isNewRun && effect.repeatWithinSeconds === undefined
      ? this.#restrained(name, take)
      : take());
    if ('absent' in outcome && outcome.absent) {
      this.#absent.set(name, outcome.absent);
    } else {
      this.#absent.delete(name);
      // Another delivery gets this result with no call.
      this.#worthPostponing = true;
    }
    return outcome;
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
