import type { DynamoDBStreamEvent } from 'aws-lambda';
import type { TimeBudget } from '../base/time.js';
import { createRelay } from './relay.js';
import { createSweeper } from './sweeper.js';
import type { RelayDependencies } from './timers.js';

/**
 * One handler for both, so that under `preciseTimers` each keeps its handler's name. CloudFormation changes that name
 * and the code in two steps, and between them the function would fail.
 */
export function createRelayOrSweeper(
  dependencies: RelayDependencies,
): (event: Partial<DynamoDBStreamEvent> | undefined, context: TimeBudget) => Promise<unknown> {
  const relay = createRelay(dependencies);
  const sweeper = createSweeper(dependencies);
  return (event, context) => (event?.Records ? relay(event as DynamoDBStreamEvent, context) : sweeper(event, context));
}
