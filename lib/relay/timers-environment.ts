import { readSettings } from '../deployment/settings.js';
import { TIMERS_VARIABLE, type TimerSettings } from '../deployment/timers.js';
import { createSqsLink } from '../transport/queue.js';
import { relayFromEnvironment } from './environment.js';
import type { RelayDependencies } from './timers.js';
import { Timers } from './timers.js';

/** What the outbox's own Lambdas run with under `preciseTimers`. It is apart, so that others bundle no SQS client. */
export function relayWithTimersFromEnvironment(): RelayDependencies {
  const dependencies = relayFromEnvironment();
  const settings = readSettings<TimerSettings>(TIMERS_VARIABLE);
  // A deploy that turns the timers off takes their settings away before this code.
  if (!settings) return dependencies;
  const link = createSqsLink({}, dependencies.dynamo.system);
  return { ...dependencies, timers: new Timers(link, settings.queueUrl, dependencies.logger) };
}
