import { requireSettings } from '../deployment/settings.js';
import { TIMERS_VARIABLE, type TimerSettings } from '../deployment/timers.js';
import { createSqsLink } from '../transport/queue.js';
import { relayFromEnvironment } from './environment.js';
import type { RelayDependencies } from './pipeline.js';
import { Timers } from './timers.js';

/** What the outbox's own Lambdas run with under `preciseTimers`. It is apart, so that others bundle no SQS client. */
export function relayWithTimersFromEnvironment(): RelayDependencies & { readonly timers: Timers } {
  const dependencies = relayFromEnvironment();
  const { queueUrl } = requireSettings<TimerSettings>(TIMERS_VARIABLE);
  const link = createSqsLink({}, dependencies.dynamo.system);
  return { ...dependencies, timers: new Timers(link, queueUrl, dependencies.logger) };
}
