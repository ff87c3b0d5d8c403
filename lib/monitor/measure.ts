import { SECOND } from '../base/time.js';
import type { Measurements } from '../deployment/metrics.js';
import type { MonitorThresholds } from '../deployment/settings.js';
import { countListed, type ListedCount } from '../store/inbox/attention.js';
import type { SubscriptionRecord } from '../store/inbox/subscription-record.js';
import type { Run } from './run.js';
import type { Verified } from './verification.js';

/** A count stops here in each shard, so that a backlog does not make every run read all of it. */
export const COUNT_LIMIT = 1000;

/** Only a sequential subscription holds events. Any other is looked at in each round, for what it may have left. */
function mayHold({ record, round }: Verified): boolean {
  return round || record.routings.some(({ routing }) => routing?.ordering?.mode === 'sequential');
}

function lagSeconds({ checkpoints = [] }: SubscriptionRecord, now: number): number {
  return Math.max(0, ...checkpoints.map(({ readUntil }) => Math.floor((now - readUntil) / SECOND)));
}

function isOver(seconds: number | undefined, threshold = Infinity): boolean {
  return seconds !== undefined && seconds >= threshold;
}

/** The names of the ages that are past their thresholds. */
function stuckStates(measured: Record<string, number>, thresholds: Partial<MonitorThresholds>): string[] {
  const limits = {
    OldestHeldAge: thresholds.heldAge,
    OldestFailureAge: thresholds.failureAge,
    OldestWaitingAge: thresholds.waitingAge,
    OldestSagaAge: thresholds.sagaAge,
  };
  return Object.entries(limits).flatMap(([name, limit]) => (isOver(measured[name], limit) ? [name] : []));
}

/** Measures what is not settled. `verified` is absent if the run could not keep the record, or was given none to keep. */
export async function measure(run: Run, waiting: ListedCount, verified: Verified | undefined): Promise<Measurements> {
  const { inbox, settings } = run;
  const [held, failed, unknown, sagas] = await Promise.all([
    !verified || mayHold(verified) ? countListed(inbox, 'held', COUNT_LIMIT) : undefined,
    countListed(inbox, 'failure', COUNT_LIMIT),
    countListed(inbox, 'effect', COUNT_LIMIT),
    settings.saga ? countListed(inbox, 'saga', COUNT_LIMIT) : undefined,
  ]);
  // A metric is billed for the hours in which it is sent, so a state that has nothing in it sends none.
  const states = {
    ...(held?.count && { HeldEvents: held.count, OldestHeldAge: held.oldestSeconds }),
    ...(failed.count && { FailedEvents: failed.count, OldestFailureAge: failed.oldestSeconds }),
    ...(waiting.count && { WaitingEvents: waiting.count, OldestWaitingAge: waiting.oldestSeconds }),
    ...(sagas?.count && { OpenSagas: sagas.count, OldestSagaAge: sagas.oldestSeconds }),
    ...(unknown.count && { UnknownEffects: unknown.count }),
  };
  const stuck = stuckStates(states, settings.thresholds ?? {});
  if (stuck.length > 0) run.log('warn', 'Something has been unsettled for too long', { metrics: stuck });
  const lag = verified?.record.checkpoints?.length ? lagSeconds(verified.record, run.now()) : undefined;
  const behind = isOver(lag, settings.thresholds?.verificationLag);
  if (behind) run.log('warn', 'Verification is behind', { seconds: lag });
  const problems = run.recovered + run.problems + Number(behind);
  // A run that could not keep the record does not know that all is well, and its silence fires the alarm.
  const whole = verified !== undefined || !settings.verification;
  return {
    ...states,
    ...(whole && { MonitorRuns: 1 }),
    ...((whole || stuck.length > 0) && { StuckStates: stuck.length }),
    ...(lag !== undefined && { VerificationLag: lag }),
    ...(run.recovered > 0 && { RecoveredEvents: run.recovered }),
    ...(problems > 0 && { DeliveryProblems: problems }),
  };
}
