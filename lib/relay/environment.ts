import { createLogger } from '../base/logger.js';
import { createSystem } from '../base/time.js';
import { createMetrics } from '../deployment/metrics.js';
import { RELAY_VARIABLE, type RelaySettings, requireSettings } from '../deployment/settings.js';
import { createDynamoLink } from '../store/dynamo/table.js';
import { createEventBridgeLink, createEventBridgePublisher } from '../transport/eventbridge.js';
import type { RelayDependencies } from './timers.js';

/** A claim waits for a socket behind hundreds of others, and that wait counts. */
const REQUEST_TIMEOUT_MS = 8000;

/** What the outbox's own Lambdas run with. */
export function relayFromEnvironment(): RelayDependencies {
  const settings = requireSettings<RelaySettings>(RELAY_VARIABLE);
  const system = createSystem();
  const options = { timeoutMs: REQUEST_TIMEOUT_MS };
  return {
    settings,
    dynamo: createDynamoLink(options, system),
    publisher: createEventBridgePublisher(createEventBridgeLink(options, system), settings.busArn),
    logger: createLogger(),
    emitMetrics: createMetrics(settings),
  };
}
