import { times } from '../support/times.js';
import { built, SOURCES } from './harness/bundles.js';
import { format, sum, table } from './harness/figures.js';
import { startInstance } from './harness/instance.js';
import { envelope, ORDER_TOTAL, queueBatches } from './harness/workload.js';
import { atMost } from './targets.js';

const EVENTS = 2000;
const INSTANCES = 20;
const BATCH_SIZE = 100;
const MAX_RECEIVES = 9;

/** Delivers events as SQS would, but with no backoff. Returns how many used up their receives. */
async function deliverUntilSettled(instance, envelopes) {
  let queued = envelopes;
  for (let receives = 1; receives <= MAX_RECEIVES && queued.length > 0; receives++) {
    const batches = queueBatches(queued, BATCH_SIZE, receives);
    const answers = await instance.invoke(batches, { lanes: INSTANCES });
    const failed = new Set(answers.flatMap((answer) => answer.batchItemFailures).map((one) => one.itemIdentifier));
    const records = batches.flatMap(({ Records }) => Records);
    queued = queued.filter((_, index) => failed.has(records[index].messageId));
  }
  return queued.length;
}

async function contend(server, handler, events) {
  // Each delivery that loses would log a warning.
  const instance = await startInstance(server, built(SOURCES.consumers), handler, { POWERTOOLS_LOG_LEVEL: 'ERROR' });
  await server.reset([]);
  const start = performance.now();
  let deadLetters = await deliverUntilSettled(
    instance,
    times(events, () => envelope()),
  );
  let waited = 0;
  // As the monitor would send them, but at once.
  for (let due = await server.waiting(); due.length > 0 && deadLetters === 0; due = await server.waiting()) {
    waited += due.length;
    deadLetters += await deliverUntilSettled(instance, due);
  }
  const seconds = (performance.now() - start) / 1000;
  const { revenue, transactions } = await server.totals();
  await instance.stop();
  return { handler, events, seconds, transactions, waited, deadLetters, sumError: revenue - events * ORDER_TOTAL };
}

/** Twenty invocations at a time add to one item. Turns end with an invocation, so they fight as instances would. */
export async function measureHotItem(server) {
  return [await contend(server, 'increment', EVENTS), await contend(server, 'update', EVENTS)];
}

export function hotItemTable(runs) {
  const rows = runs.map(({ handler, events, seconds, transactions, waited, deadLetters, sumError }) => [
    handler === 'update' ? 'A plain `Update`' : '`increment`',
    format(events),
    format(seconds),
    format(transactions / events, 2),
    ...[waited, deadLetters, sumError].map((count) => format(count)),
  ]);
  return table(
    ['One item, by', 'Events', 'Seconds', 'Transactions an event', 'Waits', 'Dead letters', 'Sum off by'],
    rows,
  );
}

export const hotItemTargets = (runs) => ({
  hotItemDeadLetters: atMost(0, sum(runs.map(({ deadLetters }) => deadLetters))),
  hotItemSumError: atMost(0, sum(runs.map(({ sumError }) => Math.abs(sumError)))),
});
