import { errorName, OutboxError } from '../base/errors.js';
import { CLOCK_SKEW_MS, SECOND, timedOut } from '../base/time.js';
import { LIMITS } from '../events/limits.js';
import { type EffectItem, isRunning, putEffect, readEffect, replaceEffect } from '../store/effects.js';
import { transactInbox } from '../store/inbox-transaction.js';
import { checkUnmarked, outlivesMarker } from '../store/markers.js';
import type { Delivery } from './delivery.js';
import { effectKey } from './effect-key.js';
import { tooOld } from './failures.js';
import type { Effect, Reconciliation } from './handlers.js';
import type { Invocation } from './invocation.js';
import type { Consumer } from './process.js';

const LEASE_ATTEMPTS = 5;
const RECORDING_MS = 3 * SECOND;

type EffectConsumer = Pick<Consumer, 'system' | 'settings'>;
type EffectInvocation = Pick<Invocation, 'inbox' | 'time'>;

/** A throw means that the outcome is not settled, which no handler may catch and commit over. */
export type EffectOutcome =
  { readonly json?: string } | { readonly definiteFailure: unknown; readonly absent?: EffectItem };

/** For an effect whose lease is another worker's. The message comes again no sooner than `retryAt`. */
export function inProgress(name: string, retryAt?: number): OutboxError {
  const message = `Another worker holds the effect ${name}. The event will be tried again.`;
  return Object.assign(new OutboxError('EFFECT_IN_PROGRESS', message), { retryAt });
}

/** Records the intent. The marker must be absent, or a late duplicate could act after the effect's record expired. */
async function takeLease(
  { system, settings }: EffectConsumer,
  { inbox, time }: EffectInvocation,
  { envelope }: Delivery,
  name: string,
  key: string,
  stored?: EffectItem,
): Promise<EffectItem> {
  const now = system.now();
  const inDoubt = stored !== undefined && stored.status !== 'absent';
  const lease: EffectItem = {
    key,
    name,
    source: envelope.source,
    eventId: envelope.eventId,
    status: 'running',
    fence: system.token(),
    firstAttemptAt: inDoubt ? stored.firstAttemptAt : now,
    unknownSince: inDoubt ? (stored.unknownSince ?? now) : undefined,
    // Past the invocation's end, so that nobody takes over from a worker that is still calling the provider.
    leaseUntil: time.endsAt + 2 * CLOCK_SKEW_MS,
    audit: stored?.audit,
  };
  const actions = [checkUnmarked(inbox, envelope), putEffect(inbox, stored, lease, settings.markerRetentionSeconds)];
  const leased = await transactInbox(inbox, actions, { guarded: true, maxAttempts: LEASE_ATTEMPTS });
  // Where it was the marker, recording this failure finds that, and the delivery ends as a duplicate.
  if (!leased) throw inProgress(name);
  return lease;
}

/** One worker's turn at an effect, from its lease to its recorded outcome. */
class EffectTurn {
  constructor(
    private readonly consumer: EffectConsumer,
    private readonly invocation: EffectInvocation,
    private readonly effect: Effect<unknown>,
    private lease: EffectItem,
  ) {}

  async take(): Promise<EffectOutcome> {
    if (this.lease.unknownSince === undefined) return this.run();
    const answer = await this.reconcile();
    if (answer.status === 'done') return this.finish(answer.result);
    if (answer.status === 'absent') {
      await this.record({ status: 'running', firstAttemptAt: this.consumer.system.now(), unknownSince: undefined });
      return this.run();
    }
    return this.mayRepeat() ? this.run() : this.leaveUnknown(answer.why);
  }

  private mayRepeat(): boolean {
    // The first attempt was timed by another worker's clock, which may be ahead of this one.
    const age = this.consumer.system.now() + CLOCK_SKEW_MS - this.lease.firstAttemptAt;
    return age < (this.effect.repeatWithinSeconds ?? -Infinity) * SECOND;
  }

  private async reconcile(): Promise<
    Exclude<Reconciliation<unknown>, { status: 'unknown' }> | { status: 'unknown'; why: string }
  > {
    if (!this.effect.reconcile) return { status: 'unknown', why: 'it has no reconcile function' };
    try {
      const answer = await this.effect.reconcile(this.lease.key);
      if (answer?.status === 'done' || answer?.status === 'absent') return answer;
      const known = answer?.status === 'unknown';
      return {
        status: 'unknown',
        why: known ? 'reconcile cannot tell' : "reconcile gave no { status: 'done' | 'absent' | 'unknown' }",
      };
    } catch (error) {
      return { status: 'unknown', why: `reconcile threw ${errorName(error)}` };
    }
  }

  private async run(): Promise<EffectOutcome> {
    const inDoubt = this.lease.unknownSince !== undefined;
    // A worker that stalled since it took the lease must not start a call that could outlive it.
    if (this.invocation.time.isUp()) {
      await this.record({ status: inDoubt ? 'unknown' : 'absent' });
      throw timedOut('The handler');
    }
    let result: unknown;
    try {
      result = await this.effect.run(this.lease.key);
    } catch (error) {
      // That a repeat was refused says nothing about the attempt before it.
      if (inDoubt || this.effect.isDefiniteFailure?.(error) !== true) {
        return this.leaveUnknown(`run threw ${errorName(error)}`, error);
      }
      await this.record({ status: 'absent' });
      return { definiteFailure: error, absent: this.lease };
    }
    return this.finish(result);
  }

  private async finish(result: unknown): Promise<EffectOutcome> {
    let json: string | undefined;
    try {
      json = JSON.stringify(result);
    } catch (error) {
      return this.leaveUnknown('its result cannot be written as JSON', error);
    }
    if (Buffer.byteLength(json ?? '') > LIMITS.resultBytes) {
      return this.leaveUnknown(`its result is over the limit of ${LIMITS.resultBytes} bytes`);
    }
    await this.record({ status: 'done', result: json });
    return { json };
  }

  private async leaveUnknown(why: string, cause?: unknown): Promise<never> {
    const { name, key, unknownSince = this.consumer.system.now() } = this.lease;
    await this.record({ status: 'unknown', unknownSince });
    const message = `The outcome of the effect ${name} is unknown: ${why}. Ask the provider about the key ${key}, and run: outbox effect resolve.`;
    // With nothing to ask and no leave to repeat, another delivery could only end the same way.
    const permanent = !this.effect.reconcile && !this.mayRepeat();
    throw Object.assign(new OutboxError('EFFECT_UNKNOWN', message, { cause }), { permanent });
  }

  private async record(change: Parameters<typeof replaceEffect>[2]): Promise<void> {
    const { system, settings } = this.consumer;
    // However late, an outcome is worth recording. The fence, and not the clock, decides whether it may be.
    const inbox = { ...this.invocation.inbox, deadline: { at: system.now() + RECORDING_MS } };
    const written = await replaceEffect(inbox, this.lease, change, settings.markerRetentionSeconds);
    if (!written) throw inProgress(this.lease.name);
    this.lease = written;
  }
}

/** Gives an effect's stored result, or takes its lease and then runs or reconciles it. */
export async function runEffect(
  consumer: EffectConsumer,
  invocation: EffectInvocation,
  delivery: Delivery,
  name: string,
  effect: Effect<unknown>,
): Promise<EffectOutcome> {
  const { system, settings } = consumer;
  const { inbox } = invocation;
  const key = effectKey(inbox.subscription, name, delivery.envelope);
  const stored = await readEffect(inbox, key);
  if (stored?.status === 'done') return { json: stored.result };
  if (stored && isRunning(stored, system.now())) throw inProgress(name, stored.leaseUntil);
  // A cursor outlives the record of an effect, so an ordered event can get here long after that expired.
  if (
    !stored &&
    !delivery.admitted &&
    outlivesMarker(delivery.envelope, settings.markerRetentionSeconds, system.now())
  ) {
    throw tooOld();
  }
  return new EffectTurn(
    consumer,
    invocation,
    effect,
    await takeLease(consumer, invocation, delivery, name, key, stored),
  ).take();
}
