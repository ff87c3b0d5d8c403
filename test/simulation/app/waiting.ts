import { CONSUMER_VARIABLE } from '../../../lib/deployment/settings.js';
import { MAX_RETRY_SECONDS, type Scenario } from '../core/scenario.js';

/** Makes a call under the construct's settings for waiting. A consumer reads them before it first awaits. */
export function withSettings<T>(
  waiting: Scenario['waiting'],
  place: { subscription: string; inboxTableName: string; queueUrl: string },
  call: () => T,
): T {
  const maxRetrySeconds = waiting === 'retrying' ? MAX_RETRY_SECONDS : undefined;
  // A function that is wired by hand has no settings, and no monitor.
  process.env[CONSUMER_VARIABLE] = JSON.stringify(waiting === 'none' ? [] : [{ ...place, maxRetrySeconds }]);
  try {
    return call();
  } finally {
    delete process.env[CONSUMER_VARIABLE];
  }
}
