import { isOutboxError, type OutboxError } from '../../base/errors.js';
import { CLOCK_SKEW_MS, MINUTE, SECOND, timedOut } from '../../base/time.js';
import { availableSince } from '../../events/envelope.js';
import { REDACTED, stageOf } from '../../events/erased.js';
import { type Action, commitActions } from '../../store/dynamo/transaction.js';
import { type EffectItem, putEffect, replaceEffect, writeEffect } from '../../store/inbox/effects.js';
import { checkUnmarked } from '../../store/inbox/markers.js';
import type { Invocation } from '../batch/invocation.js';
import type { Delivery } from '../delivery/delivery.js';
import { isLastDelivery, longestBackoffMs } from '../failure/backoff.js';
import { DeliveryError, type Setback } from '../failure/setback.js';
import type { Effect, Reconciliation } from '../handler/handlers.js';
import type { Consumer } from '../process.js';
import { KEEP_CALL, type KeepsCalls, LONGEST_LEASE_MS } from './keeper.js';
import { encodeResult } from './result.js';
import type { EffectRoll } from './roll.js';
import { identifiersOf } from './standing-failure.js';

const LEASE_ATTEMPTS = 5;
const RECORDING_MS = 3 * SECOND;
/** How late a retry may be before its effect is shown to an operator. */
const RETRY_GRACE_MS = 5 * MINUTE;
/** The queue's visibility timeout, in function timeouts, after which a dead worker's message comes again. */
const VISIBILITY_TIMEOUTS = 6;

/** A throw means that the outcome is not settled, which no handler may catch and commit over. */
export type EffectOutcome =
  | { readonly json?: string; readonly stored?: EffectItem }
  | {
      readonly definiteFailure: unknown;
      readonly absent?: EffectItem;
      /** For a failure that stands for an earlier one: what the event fails with if the handler does not know it. */
      readonly ifUncaught?: OutboxError;
    };

export type EffectConsumer = Pick<
  Consumer,
  'system' | 'settings' | 'policy' | 'effectDurations' | 'effectRestraint' | 'reporting' | 'record'
>;

/** One call of `tx.effect`. */
export interface EffectCall {
  readonly name: string;
  readonly key: string;
  readonly effect: Effect<unknown>;
  readonly roll: EffectRoll;
  /** The error to end with, if the provider must not be called this late in the invocation. */
  tooLate(): OutboxError | undefined;
}

/** For an effect whose lease is another worker's. The message comes again no sooner than `retryAt`. */
export function inProgress(name: string, retryAt?: number): OutboxError {
  const message = `Another worker holds the effect ${name}. The event will be tried again.`;
  return new DeliveryError({ kind: 'busy', retryAt }, 'EFFECT_IN_PROGRESS', message);
}

/** One worker's turn at an effect, from its lease to its recorded outcome. */
export class EffectTurn {
  private lease: EffectItem;

  constructor(
    private readonly consumer: EffectConsumer,
    private readonly invocation: Pick<Invocation, 'inbox' | 'time' | 'lambdaContext'>,
    private readonly delivery: Delivery,
    private readonly call: EffectCall,
    private readonly stored: EffectItem | undefined,
  ) {
    const now = consumer.system.now();
    const inDoubt = stored !== undefined && stored.status !== 'absent';
    const forgotten = consumer.record.mayHaveRun(delivery, stored);
    this.lease = {
      key: call.key,
      name: call.name,
      source: delivery.envelope.source,
      eventId: delivery.envelope.eventId,
      status: 'running',
      fence: consumer.system.token(),
      firstAttemptAt: inDoubt ? stored.firstAttemptAt : forgotten ? availableSince(delivery.envelope) : now,
      unknownSince: inDoubt || forgotten ? (stored?.unknownSince ?? now) : undefined,
      audit: stored?.audit,
      erased: inDoubt ? stored.erased : undefined,
      redacted: inDoubt ? stored.redacted : stageOf(delivery.envelope) === REDACTED || undefined,
    };
  }

  async take(): Promise<EffectOutcome> {
    await this.takeLease();
    const ended = this.settle();
    (this.invocation.lambdaContext as KeepsCalls)[KEEP_CALL]?.({
      messageId: this.delivery.messageId,
      ended,
      leaseLeftMs: () => this.leaseLeftMs(),
      renew: (milliseconds) => this.renew(milliseconds),
    });
    return ended;
  }

  private async settle(): Promise<EffectOutcome> {
    if (this.lease.unknownSince === undefined) return this.run();
    const answer = await this.reconcile();
    if (answer.status === 'done') return this.finish(answer.result);
    if (answer.status === 'absent') {
      await this.record({ status: 'running', firstAttemptAt: this.consumer.system.now(), unknownSince: undefined });
      return this.run();
    }
    return this.mayRepeat() ? this.run() : this.leaveUnknown(answer.why);
  }

  /** Records the intent. The marker must be absent, or a late duplicate could act after the effect's record expired. */
  private async takeLease(): Promise<void> {
    const { inbox, time } = this.invocation;
    const { system, settings } = this.consumer;
    const lease = (onRoll: Action[]): Promise<boolean> => {
      this.lease = { ...this.lease, ...this.termTo(Math.min(time.endsAt, system.now() + LONGEST_LEASE_MS)) };
      const actions = [
        checkUnmarked(inbox, this.delivery.envelope),
        putEffect(inbox, this.stored, this.lease, settings.markerRetentionSeconds),
        ...onRoll,
      ];
      return commitActions(inbox, actions, { guarded: true, maxAttempts: LEASE_ATTEMPTS });
    };
    const leased = await this.call.roll.enrol({ ...this.call, isNew: !this.stored }, lease).catch(async (error) => {
      // If the lease did land, it would lapse into an unknown outcome of a call that was never made.
      if (isOutboxError(error, 'OUTCOME_UNKNOWN')) await this.release().catch(() => {});
      throw error;
    });
    // Where it was the marker, recording this failure finds that, and the delivery ends as a duplicate.
    if (!leased) throw inProgress(this.call.name);
  }

  /** The times of a lease whose process will have ended, or renewed it, by `endsAt`. */
  private termTo(endsAt: number): Pick<EffectItem, 'leaseUntil' | 'needsPersonAt'> {
    const span = Math.min(endsAt - this.invocation.time.startedAt, LONGEST_LEASE_MS);
    return {
      // Past that end, so that nobody takes over from a worker that is still calling the provider.
      leaseUntil: endsAt + 2 * CLOCK_SKEW_MS,
      needsPersonAt: this.needsPersonAt(endsAt + (VISIBILITY_TIMEOUTS - 1) * span),
    };
  }

  private leaseLeftMs(): number {
    return (this.lease.leaseUntil as number) - 2 * CLOCK_SKEW_MS - this.consumer.system.now();
  }

  private async renew(milliseconds: number): Promise<boolean> {
    const { system, settings } = this.consumer;
    const { lease } = this;
    if (lease.status !== 'running') return false;
    const renewed = { ...lease, ...this.termTo(system.now() + milliseconds) };
    // The fence stays, so that a renewal whose answer is lost cannot shut its own worker out.
    const written = await writeEffect(this.anyTime(), lease, renewed, settings.markerRetentionSeconds);
    // This turn wrote the effect meanwhile, with the old term. The next renewal will tell.
    if (this.lease !== lease) return true;
    if (written) this.lease = renewed;
    return written;
  }

  /** However late, an outcome is worth recording. The fence, and not the clock, decides whether it may be. */
  private anyTime(): Invocation['inbox'] {
    return { ...this.invocation.inbox, deadline: { at: this.consumer.system.now() + RECORDING_MS } };
  }

  /** Gives the lease back, with the provider not called. */
  private release(): Promise<void> {
    const status = this.lease.unknownSince === undefined ? 'absent' : 'unknown';
    return this.record({ status, failure: this.stored?.failure });
  }

  /** The first attempt was timed by another worker's clock, which may be ahead of this one. */
  private repeatUntil(): number {
    return this.lease.firstAttemptAt + (this.call.effect.repeatWithinSeconds ?? -Infinity) * SECOND - CLOCK_SKEW_MS;
  }

  private mayRepeat(): boolean {
    return this.consumer.system.now() < this.repeatUntil();
  }

  /** Until when another delivery could settle an unknown outcome. */
  private recoverableUntil(): number {
    return this.call.effect.reconcile ? Infinity : this.repeatUntil();
  }

  /** When the delivery that is due at `retryAt` is overdue, or nothing if no delivery could help. */
  private needsPersonAt(retryAt: number): number | undefined {
    if (isLastDelivery(this.consumer.policy.backoff, this.delivery)) return undefined;
    const at = Math.min(retryAt + RETRY_GRACE_MS, this.recoverableUntil());
    return at > this.consumer.system.now() ? Math.ceil(at) : undefined;
  }

  private async reconcile(): Promise<
    Exclude<Reconciliation<unknown>, { status: 'unknown' }> | { status: 'unknown'; why: string }
  > {
    const { effect, key } = this.call;
    if (!effect.reconcile) return { status: 'unknown', why: 'it has no reconcile function' };
    try {
      const answer = await effect.reconcile(key);
      if (answer?.status === 'done' || answer?.status === 'absent') return answer;
      const known = answer?.status === 'unknown';
      return {
        status: 'unknown',
        why: known ? 'reconcile cannot tell' : "reconcile gave no { status: 'done' | 'absent' | 'unknown' }",
      };
    } catch (error) {
      return { status: 'unknown', why: `reconcile threw ${this.consumer.reporting.describe(error)}` };
    }
  }

  private async run(): Promise<EffectOutcome> {
    // A worker that stalled since it took the lease must not start a call that could outlive it.
    const tooLate = this.call.tooLate() ?? (this.leaseLeftMs() <= 0 && timedOut("The effect's lease"));
    if (tooLate) {
      await this.release();
      throw tooLate;
    }
    let result: unknown;
    try {
      result = await this.callProvider();
    } catch (error) {
      // That a repeat was refused says nothing about the attempt before it.
      if (this.lease.unknownSince !== undefined || !isDefinite(this.call.effect, error)) {
        return this.leaveUnknown(`run threw ${this.consumer.reporting.describe(error)}`, error);
      }
      const at = this.stored?.failure?.at ?? this.consumer.system.now();
      await this.record({ status: 'absent', failure: { at, ...identifiersOf(error) } });
      return { definiteFailure: error, absent: this.lease };
    }
    return this.finish(result);
  }

  private async callProvider(): Promise<unknown> {
    const { system, effectDurations } = this.consumer;
    const startedAt = system.now();
    try {
      return await this.call.effect.run(this.call.key);
    } finally {
      effectDurations.add(this.call.name, system.now() - startedAt);
    }
  }

  private async finish(result: unknown): Promise<EffectOutcome> {
    const encoded = encodeResult(result);
    if ('why' in encoded) return this.leaveUnknown(encoded.why, encoded.cause);
    await this.record({ status: 'done', result: encoded.json });
    return { ...encoded, stored: this.lease };
  }

  private async leaveUnknown(why: string, cause?: unknown): Promise<never> {
    const { system, policy } = this.consumer;
    const now = system.now();
    const { name, key, unknownSince = now } = this.lease;
    const needsPersonAt = this.needsPersonAt(now + longestBackoffMs(policy.backoff, this.delivery.attempt));
    await this.record({ status: 'unknown', unknownSince, needsPersonAt });
    const next = needsPersonAt
      ? `The next delivery will try again, under the key ${key}.`
      : `Ask the provider about the key ${key}, and run: outbox effect resolve.`;
    const retryBy = this.recoverableUntil();
    // With nothing to ask and no leave to repeat, another delivery could only end the same way.
    const setback: Setback = retryBy <= now ? { kind: 'permanent' } : { kind: 'fault', retryBy };
    throw unknownOutcome(name, `${why}. ${next}`, cause, setback);
  }

  private async record(change: Parameters<typeof replaceEffect>[2]): Promise<void> {
    const { settings } = this.consumer;
    const written = await replaceEffect(this.anyTime(), this.lease, change, settings.markerRetentionSeconds);
    if (!written) throw inProgress(this.lease.name);
    this.lease = written;
  }
}

export function unknownOutcome(
  name: string,
  why: string,
  cause?: unknown,
  setback: Setback = { kind: 'fault' },
): OutboxError {
  return new DeliveryError(setback, 'EFFECT_UNKNOWN', `The outcome of the effect ${name} is unknown: ${why}`, {
    cause,
  });
}

/** Whether an error from `run` proves that nothing happened. A test that throws proves nothing. */
export function isDefinite(effect: Effect<unknown>, error: unknown): boolean {
  try {
    return effect.isDefiniteFailure?.(error) === true;
  } catch {
    return false;
  }
}
