import type { Link } from '../base/requests.js';
import { SECOND, type TimeBudget } from '../base/time.js';
import { inboxDimensions } from '../deployment/metric-names.js';
import type { EmitMetrics } from '../deployment/metrics.js';
import { isMonitored, type MonitorSettings } from '../deployment/settings.js';
import { countWaiting } from '../store/attention.js';

/** A count stops here in each shard, so that a backlog does not make every run read all of it. */
const COUNT_LIMIT = 1000;

/** The handler that measures, each minute, what waits in the inbox for the subscription that its schedule names. */
export function createInboxMonitor(
  link: Link,
  emitMetrics: EmitMetrics,
): (event: MonitorSettings, context: TimeBudget) => Promise<void> {
  return async (settings, context) => {
    if (!isMonitored(settings)) return;
    const { inboxTableName, subscription } = settings;
    const deadline = { at: link.system.now() + context.getRemainingTimeInMillis() - SECOND };
    const inbox = { name: inboxTableName, subscription, link, deadline };
    const [held, failed, unknown] = await Promise.all([
      countWaiting(inbox, 'held', COUNT_LIMIT),
      countWaiting(inbox, 'failure', COUNT_LIMIT),
      countWaiting(inbox, 'effect', COUNT_LIMIT),
    ]);
    emitMetrics(inboxDimensions(inboxTableName, subscription), {
      MonitorRuns: 1,
      HeldEvents: held.count,
      OldestHeldAge: held.oldestSeconds,
      FailedEvents: failed.count,
      OldestFailureAge: failed.oldestSeconds,
      UnknownEffects: unknown.count,
    });
  };
}
