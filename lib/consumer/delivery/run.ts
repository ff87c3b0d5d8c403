import { isOutboxError, type OutboxError } from '../../base/errors.js';
import { againOrThrow, retry } from '../../base/retry.js';
import { within } from '../../base/time.js';
import { isConflict } from '../../writer/outbox.js';
import type { Invocation } from '../batch/invocation.js';
import { DeliveryCommits } from '../commit/batch-commits.js';
import { commitPlanned, planCommit } from '../commit/commit.js';
import { DeliveryEffects } from '../effects/effects.js';
import { DeliveryError } from '../failure/setback.js';
import { callHandler, type Surroundings } from '../handler/call.js';
import { LateWork, logLostWork } from '../handler/late-work.js';
import type { Consumer } from '../process.js';
import type { Delivery } from './delivery.js';
import type { Run } from './guard.js';
import type { Done, Overtaken } from './outcome.js';
import { checkTurnInRedo, withoutRepeats } from './redo.js';

const HANDLER_RUNS = 5;
const MAX_ARTIFACT_BYTES = 67_108_864;

/** Runs the handler and commits what it staged. If a condition of the handler's own fails, it runs again. */
export function runAndCommit(
  consumer: Consumer,
  invocation: Invocation,
  delivery: Delivery,
  json: string,
  run: Run,
): Promise<Done | Overtaken> {
  const { objects, system, reporting } = consumer;
  const { inbox } = invocation;
  const { envelope } = delivery;
  const effects = new DeliveryEffects(consumer, invocation, delivery);
  const commits = new DeliveryCommits(invocation.commits);
  const around: Surroundings = {
    attempt: delivery.attempt,
    backfill: delivery.backfill,
    signal: invocation.time.signal,
    lambdaContext: invocation.lambdaContext,
    runEffect: (name, effect) => effects.run(name, effect),
    runJob: (name, job) => effects.runJob(name, job),
    readArtifact: (ref) => objects.read(ref, MAX_ARTIFACT_BYTES, inbox.deadline),
    memory() {
      const [now, retentionSeconds] = [system.now(), consumer.settings.markerRetentionSeconds];
      const forgettable = !delivery.admitted && consumer.record.mayBeForgotten(delivery, now);
      const { subscription, deadline } = inbox;
      return {
        subscription,
        correction: delivery.backfill?.correction,
        now,
        endsAt: deadline.at,
        retentionSeconds,
        forgettable,
      };
    },
  };
  const reportLoss = (error: OutboxError): void => {
    logLostWork(reporting.logger, inbox.subscription, delivery, error);
    // At once, since the invocation may be over.
    reporting.emitMetrics({ LostWork: 1 });
    reporting.onError(error, envelope);
  };

  return retry<Done | Overtaken>({ deadline: inbox.deadline, system, maxAttempts: HANDLER_RUNS }, async () => {
    if (system.now() < consumer.record.redoneUntil) await checkTurnInRedo(inbox, delivery);
    const late = new LateWork(reportLoss);
    const running = callHandler(run.routeFor(late), envelope, json, around, late);
    const staged = running.then((all) => withoutRepeats(consumer, inbox, delivery, all));
    const changes = await within(staged, inbox.deadline, system, 'The handler').catch((error) => {
      late.end('dropped');
      throw error;
    });
    const how = changes.skipped ? 'passed' : 'applied';
    let result: Done | Overtaken;
    try {
      const conditions = [...run.conditions(), ...effects.guards()];
      const commit = await planCommit(consumer, inbox, envelope, { changes, how, conditions });
      result = await commitPlanned(consumer, inbox, commit, (actions, outbox) =>
        commits.send(actions, outbox, () => late.check()),
      );
    } catch (error) {
      late.end(isOutboxError(error, 'OUTCOME_UNKNOWN') ? 'committed' : 'dropped');
      late.check();
      changes.sites.blame(error);
      if (!isConflict(error)) throw error;
      // The handler decided on a stale read. Another run reads afresh, and may decide otherwise.
      return againOrThrow(commits.lostRace ? DeliveryError.from(error as OutboxError, { kind: 'busy' }) : error);
    }
    late.end(result.kind === 'done' && result.how === how ? 'committed' : 'dropped');
    if (result.kind === 'overtaken') {
      late.check();
      effects.checkNotOvertaken();
    }
    return result;
  }).finally(() => commits.end());
}
