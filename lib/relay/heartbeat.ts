import type { TimeBudget } from '../base/time.js';
import { outboxDimensions } from '../deployment/metric-names.js';
import type { HeartbeatDetail } from '../events/heartbeat.js';
import { receiveHeartbeat } from '../store/outbox/heartbeats.js';
import type { RelayDependencies } from './timers.js';

/** The target of the heartbeat's rule: the far end of table, stream, relay and bus. */
export function createHeartbeatReceiver({
  settings,
  dynamo,
  emitMetrics,
}: RelayDependencies): (event: { detail: HeartbeatDetail }, context: TimeBudget) => Promise<void> {
  return async ({ detail }, context) => {
    const now = dynamo.system.now();
    const table = {
      name: settings.tableName,
      link: dynamo,
      deadline: { at: now + context.getRemainingTimeInMillis() },
    };
    if (!(await receiveHeartbeat(table, detail, now))) return;
    emitMetrics(outboxDimensions(settings.tableName), { HeartbeatLatency: Math.max(0, now - detail.sentAt) });
  };
}
