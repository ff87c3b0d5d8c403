import { createSystem } from '../lib/base/time.js';
import { createInboxMonitor } from '../lib/consumer/monitor.js';
import { createMetrics } from '../lib/deployment/metrics.js';
import { createDynamoLink } from '../lib/store/table.js';

export const handler = createInboxMonitor(createDynamoLink({}, createSystem()), createMetrics());
