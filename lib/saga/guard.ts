import { type Again, againOrThrow } from '../base/retry.js';
import type { Invocation } from '../consumer/batch/invocation.js';
import { Turn } from '../consumer/commit/turns.js';
import type { Delivery } from '../consumer/delivery/delivery.js';
import type { Guard, MakeGuard, Mark, Recognised, Run } from '../consumer/delivery/guard.js';
import { isDone, type Outcome } from '../consumer/delivery/outcome.js';
import { recogniseByMarker } from '../consumer/delivery/plain.js';
import { notTried } from '../consumer/failure/setback.js';
import type { Route } from '../consumer/handler/handlers.js';
import type { Consumer } from '../consumer/process.js';
import { CONSUMER_VARIABLE, type ConsumerSettings, readSettings } from '../deployment/settings.js';
import { AFTER_REFUSAL, contention, failedRead } from '../store/dynamo/transaction.js';
import { checkSagaUnchanged, readSaga, type SagaItem } from '../store/inbox/sagas.js';
import { type Arrival, arrivalOf, dropOf, isEarly, type SagaCode, Step, type StepWorld } from './step.js';

/** The sagas as one invocation last read or wrote them, by key. Each commit's condition catches a copy that is stale. */
type Known = Map<string, SagaItem | undefined>;

function worldOf({ system, settings }: Consumer): StepWorld {
  // With no construct, whoever wired the function has the rule to make.
  const isDeployed = ({ subscription }: ConsumerSettings) => subscription === settings.subscription;
  const lacksTimeouts = !settings.timeouts && readSettings<ConsumerSettings[]>(CONSUMER_VARIABLE)?.some(isDeployed);
  return { now: system.now, token: system.token, lacksTimeouts };
}

/** The guard of a saga's event. Its handler runs on the latest state, and the new state commits with its marker. */
class SagaGuard implements Guard {
  /** How many races an event may lose to other invocations before it goes back to the queue. */
  readonly maxAttempts = 12;
  readonly #turn = new Turn<never>();
  #arrival?: Arrival;
  #step?: Step;

  constructor(
    private readonly consumer: Consumer,
    private readonly invocation: Invocation,
    private readonly delivery: Delivery,
    private readonly code: SagaCode,
    private readonly known: Known,
  ) {}

  /** Only once. If a concurrent delivery wins a race, the commit finds its marker. */
  async recognise(): Promise<Recognised> {
    return this.#arrival ? undefined : recogniseByMarker(this.consumer, this.invocation, this.delivery);
  }

  async rule(route: Route, json: string): Promise<Mark | Run> {
    const { consumer, code } = this;
    const { inbox, commits } = this.invocation;
    this.#arrival ??= await arrivalOf(code, route, this.delivery.envelope, json);
    const arrival = this.#arrival;
    let stored = await this.#readInTurn(arrival.key);
    if (isEarly(arrival, stored)) {
      // To the back of the line, since the start may be in this very batch.
      commits.turns.release(this.#turn);
      stored = await this.#readInTurn(arrival.key);
    }
    const drop = dropOf(code, arrival, stored);
    if (drop === 'stale') {
      commits.turns.release(this.#turn);
      return { kind: 'mark', how: drop, conditions: [] };
    }
    // A timeout can be published before the commit that set it has reached the saga, so only a condition is proof.
    if (drop) return { kind: 'mark', how: drop, conditions: [checkSagaUnchanged(inbox, arrival.key, stored)] };
    this.#step = new Step(code, arrival, stored, worldOf(consumer));
    return this.#step.asRun(inbox, consumer.settings.markerRetentionSeconds);
  }

  overtaken(): Again<never> {
    this.known.delete(this.#arrival?.key as string);
    return againOrThrow(contention('other events kept changing the saga first'), AFTER_REFUSAL);
  }

  release(outcome: Outcome | undefined): void {
    if (this.#arrival && isDone(outcome, 'applied')) this.known.set(this.#arrival.key, this.#step?.next);
    this.invocation.commits.turns.release(this.#turn);
  }

  async #readInTurn(key: string): Promise<SagaItem | undefined> {
    const { known } = this;
    const { inbox, time, commits } = this.invocation;
    // Not the item's own name, or the commit would wait for this very turn.
    await commits.turns.take(this.#turn, [` ${key}`]);
    if (time.isUp()) throw notTried();
    if (!known.has(key)) known.set(key, await readSaga(inbox, key).catch(failedRead));
    return known.get(key);
  }
}

export function sagaGuards(code: SagaCode): MakeGuard {
  const knownBy = new WeakMap<Invocation, Known>();
  return (consumer, invocation, delivery) => {
    const known: Known = knownBy.get(invocation) ?? new Map();
    knownBy.set(invocation, known);
    return new SagaGuard(consumer, invocation, delivery, code, known);
  };
}
