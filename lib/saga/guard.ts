import { RetryLaterError, safeError } from '../base/errors.js';
import { type Again, againOrThrow } from '../base/retry.js';
import { SECOND } from '../base/time.js';
import type { Invocation } from '../consumer/batch/invocation.js';
import { Turn } from '../consumer/commit/turns.js';
import { type Delivery, logFields } from '../consumer/delivery/delivery.js';
import type { Guard, MakeGuard, Mark, Recognised, Run } from '../consumer/delivery/guard.js';
import { isDone, type Outcome } from '../consumer/delivery/outcome.js';
import { recogniseByMarker } from '../consumer/delivery/plain.js';
import { notTried } from '../consumer/failure/setback.js';
import { wake } from '../consumer/failure/wake.js';
import type { Route } from '../consumer/handler/handlers.js';
import type { Consumer } from '../consumer/process.js';
import { CONSUMER_VARIABLE, type ConsumerSettings, readSettings } from '../deployment/settings.js';
import { AFTER_REFUSAL, contention, failedRead } from '../store/dynamo/transaction.js';
import {
  checkSagaUnchanged,
  type EarlyEvent,
  listEarly,
  listFailed,
  readSaga,
  readSlot,
  type SagaItem,
  type SagaSlot,
  sagaIn,
} from '../store/inbox/sagas.js';
import { RESEND_MS } from '../store/inbox/waiting.js';
import { type Arrival, arrivalOf, dropOf, isEarly, type SagaCode } from './arrival.js';
import { unheardOf } from './early.js';
import { checkNotHeldUp } from './held-up.js';
import { HistoryWatch } from './history.js';
import { Step, type StepWorld } from './step.js';

/** The sagas as one invocation last read or wrote them, by key. Each commit's condition catches a copy that is stale. */
type Known = Map<string, SagaSlot>;

/** Within this time, an event that backs off is delivered again. */
function longestWaitMs({ policy }: Consumer): number {
  return policy.backoff.maxSeconds * SECOND + RESEND_MS;
}

function lacksTimeouts({ settings }: Consumer): boolean | undefined {
  // With no construct, whoever wired the function has the rule to make.
  const isDeployed = ({ subscription }: ConsumerSettings) => subscription === settings.subscription;
  return !settings.timeouts && readSettings<ConsumerSettings[]>(CONSUMER_VARIABLE)?.some(isDeployed);
}

/** The guard of a saga's event. Its handler runs on the latest state, and the new state commits with its marker. */
class SagaGuard implements Guard {
  /** How many races an event may lose to other invocations before it goes back to the queue. */
  readonly maxAttempts = 12;
  readonly #turn = new Turn<never>();
  #arrival?: Arrival;
  #step?: Step;
  #toWake: readonly EarlyEvent[] = [];

  constructor(
    private readonly consumer: Consumer,
    private readonly invocation: Invocation,
    private readonly delivery: Delivery,
    private readonly code: SagaCode,
    private readonly known: Known,
    private readonly history: HistoryWatch,
  ) {}

  /** Only once. If a concurrent delivery wins a race, the commit finds its marker. */
  async recognise(): Promise<Recognised> {
    return this.#arrival ? undefined : recogniseByMarker(this.consumer, this.invocation, this.delivery);
  }

  async rule(route: Route, json: string): Promise<Mark | Run> {
    const { consumer, code, delivery } = this;
    const { inbox, commits } = this.invocation;
    this.#arrival ??= await arrivalOf(code, route, delivery.envelope, json);
    const arrival = this.#arrival;
    if (!arrival) return { kind: 'mark', how: 'passed', conditions: [] };
    let slot = await this.#readInTurn(arrival.key);
    if (isEarly(arrival, sagaIn(slot))) {
      // To the back of the line, since the start may be in this very batch.
      commits.turns.release(this.#turn);
      slot = await this.#readInTurn(arrival.key);
    }
    const stored = sagaIn(slot);
    const early = isEarly(arrival, stored);
    // What only comes back from a wait is no sign that more history is on its way, and would wait for itself.
    const mayHaveWaited = delivery.attempt > 1 && (early || arrival.kind === 'timeout');
    if (delivery.backfill && !mayHaveWaited) await this.history.note(inbox);

    const drop = dropOf(code, arrival, stored);
    if (drop === 'stale') {
      commits.turns.release(this.#turn);
      return { kind: 'mark', how: drop, conditions: [] };
    }
    // Its start may be further on in the history.
    const mayYetStart = drop && early && delivery.backfill && (await this.#reasonToWaitForHistory());
    if (drop && !mayYetStart) {
      // An event can be published before the commit that made it has reached the saga, so only a condition is proof.
      return { kind: 'mark', how: drop, conditions: [checkSagaUnchanged(inbox, arrival.key, slot)] };
    }
    if (stored && arrival.kind === 'timeout') {
      await this.#checkAllHeard(stored);
      await checkNotHeldUp(consumer, inbox, delivery);
    }
    this.#step = new Step(code, arrival, slot, this.#worldFor(arrival));
    return this.#step.asRun(inbox, consumer.settings.markerRetentionSeconds);
  }

  overtaken(): Again<never> {
    this.#step = undefined;
    this.known.delete(this.#arrival?.key as string);
    return againOrThrow(contention('other events kept changing the saga first'), AFTER_REFUSAL);
  }

  release(outcome: Outcome | undefined): void {
    if (this.#arrival && isDone(outcome, 'applied')) {
      const next = this.#step?.next;
      this.known.set(this.#arrival.key, next);
      if (next?.steps === 1) this.#toWake = next.early ?? [];
    }
    this.invocation.commits.turns.release(this.#turn);
  }

  async follow(outcome: Outcome): Promise<Outcome> {
    if (outcome.kind !== 'done') await this.#holdTimeouts();
    const waitsForStart = outcome.kind !== 'done' && this.#step?.waitsForStart;
    if (this.#toWake.length === 0 && !waitsForStart) return outcome;
    const { settings, reporting } = this.consumer;
    const { bookkeeping, queue } = this.invocation;
    try {
      const events = waitsForStart ? await this.#missedByStart() : this.#toWake;
      const unheard = await unheardOf(bookkeeping, events, settings.markerRetentionSeconds);
      await wake(
        queue(),
        unheard.flatMap(({ failure }) => failure ?? []),
      );
    } catch (error) {
      // They come after their backoff instead, and the timeouts wait for them.
      const { category, message: reason } = safeError(error);
      const fields = { ...logFields(settings.subscription, this.delivery), category, reason };
      reporting.logger.warn("Could not wake a saga's early events", fields);
    }
    return outcome;
  }

  /** A start that committed before this event's wait was stored has found nothing to wake, so the event wakes itself. */
  async #missedByStart(): Promise<EarlyEvent[]> {
    const { key, envelope } = this.#arrival as Arrival;
    const hasStarted = await readSaga(this.invocation.bookkeeping, key);
    return hasStarted ? [{ source: envelope.source, eventId: envelope.eventId, at: this.consumer.system.now() }] : [];
  }

  /** A bug in the handler of a payment must not let the timeout cancel the order. */
  async #holdTimeouts(): Promise<void> {
    const arrival = this.#arrival;
    if (!arrival || !this.#step?.holdsTimeouts) return;
    this.known.delete(arrival.key);
    // If this fails, the event's next delivery tries again.
    await listFailed(this.invocation.bookkeeping, arrival.key, arrival.envelope).catch(() => {});
  }

  /** A timeout stands for what did not happen, so it waits while the saga may have been told that it did. */
  async #checkAllHeard({ early = [], timeoutsFrom = 0, hasHistory }: SagaItem): Promise<void> {
    const { settings, system } = this.consumer;
    const unheard = await unheardOf(this.invocation.inbox, early, settings.markerRetentionSeconds);
    const leftMs = timeoutsFrom - system.now();
    if (unheard.length > 0 || leftMs > 0) {
      // The start may have ended before it could wake them.
      if (this.delivery.attempt === 1) this.#toWake = early;
      throw new RetryLaterError(
        'It waits for events that its saga has not handled yet. If one has failed, retry or discard that.',
        { afterSeconds: leftMs > 0 ? leftMs / SECOND : undefined },
      );
    }
    const reason = hasHistory && (await this.#reasonToWaitForHistory());
    if (reason) throw reason;
  }

  /** An operator can force an event on, as after a backfill that will never be finished. */
  async #reasonToWaitForHistory(): Promise<RetryLaterError | undefined> {
    // Not history, all of which a forced backfill admits.
    if (this.delivery.admitted && !this.delivery.backfill) return undefined;
    return this.history.reasonToWait(this.invocation.inbox, longestWaitMs(this.consumer));
  }

  #worldFor({ key, envelope }: Arrival): StepWorld {
    const { consumer, known, invocation } = this;
    return {
      now: consumer.system.now,
      token: consumer.system.token,
      lacksTimeouts: lacksTimeouts(consumer),
      longestWaitMs: longestWaitMs(consumer),
      listEarly() {
        known.delete(key);
        return listEarly(invocation.inbox, key, envelope, consumer.settings.markerRetentionSeconds).catch(failedRead);
      },
    };
  }

  async #readInTurn(key: string): Promise<SagaSlot> {
    const { known } = this;
    const { inbox, time, commits } = this.invocation;
    // Not the item's own name, or the commit would wait for this very turn.
    await commits.turns.take(this.#turn, [` ${key}`]);
    if (time.isUp()) throw notTried();
    if (!known.has(key)) known.set(key, await readSlot(inbox, key).catch(failedRead));
    return known.get(key);
  }
}

export function sagaGuards(code: SagaCode): MakeGuard {
  const knownBy = new WeakMap<Invocation, Known>();
  const history = new HistoryWatch();
  return (consumer, invocation, delivery) => {
    const known: Known = knownBy.get(invocation) ?? new Map();
    knownBy.set(invocation, known);
    return new SagaGuard(consumer, invocation, delivery, code, known, history);
  };
}
