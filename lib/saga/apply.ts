import { againOrThrow, retry } from '../base/retry.js';
import type { Invocation } from '../consumer/batch/invocation.js';
import { Turn } from '../consumer/commit/turns.js';
import { type Applied, type ApplyWithState, markOnly } from '../consumer/delivery/apply.js';
import { notTried } from '../consumer/failure/failures.js';
import type { Consumer } from '../consumer/process.js';
import { CONSUMER_VARIABLE, type ConsumerSettings, readSettings } from '../deployment/settings.js';
import { AFTER_REFUSAL, contention, failedRead } from '../store/dynamo/transaction.js';
import { checkSagaUnchanged, putSaga, readSaga, type SagaItem } from '../store/inbox/sagas.js';
import { arrivalOf, dropOf, isEarly, type SagaCode, Step, type StepWorld } from './step.js';

/** How many races an event may lose to other invocations before it goes back to the queue. */
const RACES = 12;

/** The sagas as one invocation last read or wrote them, by key. Each commit's condition catches a copy that is stale. */
type Known = Map<string, SagaItem | undefined>;

function worldOf({ system, settings }: Consumer): StepWorld {
  // With no construct, whoever wired the function has the rule to make.
  const isDeployed = ({ subscription }: ConsumerSettings) => subscription === settings.subscription;
  const lacksTimeouts = !settings.timeouts && readSettings<ConsumerSettings[]>(CONSUMER_VARIABLE)?.some(isDeployed);
  return { now: system.now, token: system.token, lacksTimeouts };
}

/** Runs each event's handler on its saga's latest state, and commits the new state with the event's marker. */
export function applyToSagas(code: SagaCode): ApplyWithState {
  const knownBy = new WeakMap<Invocation, Known>();

  return async ({ consumer, invocation, delivery, route, json, run }) => {
    const { inbox, time, commits } = invocation;
    const arrival = await arrivalOf(code, route, delivery.envelope, json);
    const { key } = arrival;
    const known: Known = knownBy.get(invocation) ?? new Map();
    knownBy.set(invocation, known);
    const turn = new Turn<never>();

    async function readInTurn(): Promise<SagaItem | undefined> {
      // Not the item's own name, or the commit would wait for this very turn.
      await commits.turns.take(turn, [` ${key}`]);
      if (time.isUp()) throw notTried();
      if (!known.has(key)) known.set(key, await readSaga(inbox, key).catch(failedRead));
      return known.get(key);
    }

    async function takeStep(stored: SagaItem | undefined): Promise<Applied> {
      const step = new Step(code, arrival, stored, worldOf(consumer));
      const applied = await run({
        routeFor: (late) => step.routeFor(late),
        actions: () => (step.next ? [putSaga(inbox, key, step.next, consumer.settings.markerRetentionSeconds)] : []),
      });
      if (applied.status === 'applied') known.set(key, step.next);
      return applied;
    }

    return retry<Applied>({ deadline: inbox.deadline, system: consumer.system, maxAttempts: RACES }, async () => {
      let stored = await readInTurn();
      if (isEarly(arrival, stored)) {
        // To the back of the line, since the start may be in this very batch.
        commits.turns.release(turn);
        stored = await readInTurn();
      }
      const drop = dropOf(code, arrival, stored);
      if (drop === 'stale') {
        commits.turns.release(turn);
        return markOnly(consumer, inbox, delivery, drop, []);
      }
      // A timeout can be published before the commit that set it has reached the saga, so only a condition is proof.
      const applied = await (drop
        ? markOnly(consumer, inbox, delivery, drop, [checkSagaUnchanged(inbox, key, stored)])
        : takeStep(stored));
      if (applied.status !== 'overtaken') return applied;
      known.delete(key);
      return againOrThrow(contention('other events kept changing the saga first'), AFTER_REFUSAL);
    }).finally(() => commits.turns.release(turn));
  };
}
