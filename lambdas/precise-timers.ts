import type { DynamoDBStreamEvent } from 'aws-lambda';
import type { TimeBudget } from '../lib/base/time.js';
import { createRelay } from '../lib/relay/relay.js';
import { createSweeper } from '../lib/relay/sweeper.js';
import { createTimerHandler } from '../lib/relay/timers.js';
import { relayWithTimersFromEnvironment } from '../lib/relay/timers-environment.js';

const dependencies = relayWithTimersFromEnvironment();
const relay = createRelay(dependencies);
const sweeper = createSweeper(dependencies);

// CloudFormation changes a handler's name and its code in two steps, so the name is that of the plain bundles.
export const handler = (event: Partial<DynamoDBStreamEvent> | undefined, context: TimeBudget): Promise<unknown> =>
  event?.Records ? relay(event as DynamoDBStreamEvent, context) : sweeper(event, context);
export const timer = createTimerHandler(dependencies);
