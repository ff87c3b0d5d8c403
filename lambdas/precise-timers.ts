import { createRelayOrSweeper } from '../lib/relay/relay-or-sweeper.js';
import { createTimerHandler } from '../lib/relay/timers.js';
import { relayWithTimersFromEnvironment } from '../lib/relay/timers-environment.js';

const dependencies = relayWithTimersFromEnvironment();

export const handler = createRelayOrSweeper(dependencies);
export const timer = createTimerHandler(dependencies);
