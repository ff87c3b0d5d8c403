import { createLogger } from '../lib/base/logger.js';
import { once } from '../lib/base/once.js';
import { createSystem, type TimeBudget } from '../lib/base/time.js';
import { createMetrics } from '../lib/deployment/metrics.js';
import { checkSettings, type MonitorSettings } from '../lib/deployment/settings.js';
import { createInboxMonitor } from '../lib/monitor/monitor.js';
import { createDynamoLink } from '../lib/store/dynamo/table.js';
import { createLambdaLink } from '../lib/transport/mappings.js';
import { createSqsLink } from '../lib/transport/queue.js';

const system = createSystem();
const services = {
  dynamo: createDynamoLink({}, system),
  sqs: once(() => createSqsLink({}, system)),
  lambda: once(() => createLambdaLink({}, system)),
  logger: createLogger(),
};

// Each consumer's schedule brings its own settings.
export const handler = async (input: MonitorSettings, context: TimeBudget): Promise<void> =>
  createInboxMonitor(services, createMetrics(checkSettings("The schedule's input", input)))(input, context);
