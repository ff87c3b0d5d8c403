import { setTimeout as sleep } from 'node:timers/promises';
import { DynamoDBClient, GetItemCommand } from '@aws-sdk/client-dynamodb';
import { MINUTE, SECOND } from '../../lib/base/time.js';
import { eventKey } from '../../lib/store/outbox/events.js';
import { format, table } from './harness/figures.js';
import { PRODUCER, SWEEPER, withStack } from './harness/stack.js';
import { order } from './harness/workload.js';
import { atLeast, atMost } from './targets.js';

const DELAYS_SECONDS = [1, 3, 45, 170, 600, 7200];
/** The end of each wait passes in real time, so that no jump of the clock decides when an event is published. */
const REAL_MS = 3 * SECOND;

async function lateSecondsOf(aws, client, seconds) {
  const dueAt = aws.now() + seconds * SECOND;
  const options = { availableAt: new Date(dueAt).toISOString() };
  const { eventIds } = await aws.invoke(PRODUCER, { order: order(), options });
  await aws.advanceTime(Math.max(0, dueAt - 4 * MINUTE - aws.now()));
  while (dueAt - aws.now() > REAL_MS)
    await aws.advanceTime(Math.max(0, Math.min(20 * SECOND, dueAt - REAL_MS - aws.now())));

  const read = { TableName: aws.resource('Bench/Outbox/Table').name, Key: { pk: { S: eventKey(eventIds[0]) } } };
  while (aws.now() < dueAt + 2 * MINUTE) {
    const { Item } = await client.send(new GetItemCommand(read));
    if (Item.publishedAt) return (Item.publishedAt.N - dueAt) / SECOND;
    await sleep(200);
  }
  throw new Error(`A timer of ${seconds} seconds was not published.`);
}

/** How long after its time the bus accepts a scheduled event, under `preciseTimers` on the embedded runtime. */
export function measureTimers() {
  const measure = async (aws) => {
    const client = new DynamoDBClient(aws.clientConfig);
    aws.faults.startSchedule(SWEEPER);
    // Not counted: it starts each function's process.
    await lateSecondsOf(aws, client, 5);
    const timers = [];
    for (const seconds of DELAYS_SECONDS)
      timers.push({ seconds, lateSeconds: await lateSecondsOf(aws, client, seconds) });
    return timers;
  };
  return withStack(measure, {}, { preciseTimers: true });
}

export function timerTable(timers) {
  const rows = timers.map(({ seconds, lateSeconds }) => [format(seconds), format(lateSeconds, 2)]);
  return table(['Timer, seconds', 'Seconds late'], rows);
}

export function timerTargets(timers) {
  const late = timers.map(({ lateSeconds }) => lateSeconds);
  return { timerEarliestSeconds: atLeast(0, Math.min(...late)), timerLatestSeconds: atMost(2, Math.max(...late)) };
}
