import { createSystem, type TimeBudget } from '../lib/base/time.js';
import { createInboxMonitor } from '../lib/consumer/monitor.js';
import { createMetrics } from '../lib/deployment/metrics.js';
import { checkSettings, type MonitorSettings } from '../lib/deployment/settings.js';
import { createDynamoLink } from '../lib/store/table.js';

const link = createDynamoLink({}, createSystem());

// Each consumer's schedule brings its own settings.
export const handler = async (input: MonitorSettings, context: TimeBudget): Promise<void> =>
  createInboxMonitor(link, createMetrics(checkSettings("The schedule's input", input)))(input, context);
