import { createSystem, type TimeBudget } from '../lib/base/time.js';
import { createInboxMonitor } from '../lib/consumer/monitor.js';
import { createMetrics } from '../lib/deployment/metrics.js';
import { checkSettings, type MonitorSettings } from '../lib/deployment/settings.js';
import { createDynamoLink } from '../lib/store/table.js';

const monitor = createInboxMonitor(createDynamoLink({}, createSystem()), createMetrics());

export const handler = async (input: MonitorSettings, context: TimeBudget): Promise<void> =>
  monitor(checkSettings("The schedule's input", input), context);
