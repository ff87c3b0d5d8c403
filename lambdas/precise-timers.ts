import { createRelay } from '../lib/relay/relay.js';
import { createSweeper } from '../lib/relay/sweeper.js';
import { createTimerHandler } from '../lib/relay/timers.js';
import { relayWithTimersFromEnvironment } from '../lib/relay/timers-environment.js';

const dependencies = relayWithTimersFromEnvironment();

export const relay = createRelay(dependencies);
export const sweeper = createSweeper(dependencies);
export const timer = createTimerHandler(dependencies);
