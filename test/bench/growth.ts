import assert from 'node:assert/strict';
import { BatchWriteItemCommand, DynamoDBClient } from '@aws-sdk/client-dynamodb';
import { createOperator } from 'dynamodb-outbox/operator';
import { chunk } from '../../lib/base/batches.js';
import { times } from '../support/times.js';
import { built, SOURCES } from './harness/bundles.js';
import { format, sum, table } from './harness/figures.js';
import { startInstance } from './harness/instance.js';
import { replayJob, sweepJob } from './harness/jobs.js';
import { callsOf, SWEEPER } from './harness/stack.js';
import { envelope, marker, publishedEvent } from './harness/workload.js';

const SIZES = [1000, 10_000];

function historyJob(events) {
  const envelopes = times(events, () => envelope());
  const items = envelopes.flatMap((event) => [publishedEvent(event), marker(event)]);
  return { items, invocations: [{}], events };
}

const TASKS = {
  drain: { label: 'Drain', source: SOURCES.sweeper, handler: 'handler', job: sweepJob },
  replay: {
    label: '`replay`',
    source: SOURCES.operator,
    handler: 'replay',
    job: replayJob,
  },
  verify: {
    label: '`verify`',
    source: SOURCES.operator,
    handler: 'verify',
    job: historyJob,
    check: ({ events, results }) => assert.equal(results[0].subscriptions[0].counts.done, events),
  },
};

/** Time, and the most memory that survives a collection, at each size. */
export async function measureTaskGrowth(server) {
  const rows = {};
  for (const [name, { label, source, handler, job, check }] of Object.entries(TASKS)) {
    const instance = await startInstance(server, built(source), handler);
    await instance.run(job(2 * SIZES[0]));
    const runs = [];
    for (const size of SIZES) runs.push(await instance.run({ ...job(size), gauge: 'live' }));
    await instance.stop();
    for (const run of runs) check?.(run);
    rows[`${name}Time`] = { label: `${label}, seconds`, values: runs.map(({ ms }) => ms / 1000) };
    rows[`${name}Memory`] = { label: `${label}, live MB`, values: runs.map(({ peakBytes }) => peakBytes / 2 ** 20) };
  }
  return rows;
}

/** The read units of a sweep and of `status`, as published events are added to the table. */
export async function measureReadGrowth(aws) {
  const client = new DynamoDBClient(aws.clientConfig);
  const operator = createOperator({ outputs: aws.outputs, clientConfig: aws.clientConfig });
  const tableName = aws.resource('Bench/Outbox/Table').name;
  const readUnits = async (work) => sum((await callsOf(aws, work)).map((call) => call.readUnits));
  const sweepReads = { label: 'A sweep, read units', values: [] };
  const statusReads = { label: '`status` with four consumers, read units', values: [] };
  for (const [index, size] of SIZES.entries()) {
    const puts = times(size - (SIZES[index - 1] ?? 0), () => ({
      PutRequest: { Item: publishedEvent(envelope()).Item },
    }));
    for (const batch of chunk(puts, 25)) {
      await client.send(new BatchWriteItemCommand({ RequestItems: { [tableName]: batch } }));
    }
    sweepReads.values.push(await readUnits(() => aws.invoke(SWEEPER)));
    statusReads.values.push(await readUnits(() => operator.status()));
  }
  return { sweepReads, statusReads };
}

const growthOf = ({ values: [small, large] }) => large / small;

export function growthTable(growth) {
  const rows = Object.values(growth).map((row) => [
    row.label,
    ...[...row.values, growthOf(row)].map((value) => format(value, 1)),
  ]);
  return table(['Work', ...SIZES.map((size) => `${format(size)} events`), 'Ratio'], rows);
}
