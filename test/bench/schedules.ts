import assert from 'node:assert/strict';
import { chunk } from '../../lib/base/batches.js';
import { DAY, MINUTE, SECOND } from '../../lib/base/time.js';
import { outboxValues } from '../../lib/cdk/outbox/props.js';
import { cron } from '../../lib/schedules/repeats.js';
import { OPEN_SHARDS } from '../../lib/store/dynamo/schema.js';
import { putSchedule, scheduleKey } from '../../lib/store/outbox/schedule-puts.js';
import { times } from '../support/times.js';
import { built, SOURCES } from './harness/bundles.js';
import { format, table } from './harness/figures.js';
import { startInstance } from './harness/instance.js';
import { startScheduleServer } from './harness/schedule-server.js';
import { envelope, streamOf } from './harness/workload.js';
import { atMost } from './targets.js';

const NOT_DUE = 1_000_000;
const DUE = 100_000;
const MOST_SWEEPS = 10;
const SWEEP = { invocations: [{}], timeoutMs: outboxValues({}).sweeperTimeoutSeconds * SECOND };

/** Daily schedules in a zone, whose last midnight has not been sent. */
function dueItems(count) {
  const since = Date.now() - DAY;
  const start = cron('0 0 * * *', { timeZone: 'America/New_York' }).start(since);
  return times(count, (index) => {
    const content = { event: JSON.stringify(envelope({ bytes: 200 })), eventType: 'placed', ...start };
    const key = ['renewal', `${index}`];
    return putSchedule('outbox', { pk: scheduleKey(key), key, content }, since)[0].Put.Item;
  });
}

async function withOutbox(due, work) {
  const server = await startScheduleServer({ due: dueItems(due), notDue: NOT_DUE, shards: OPEN_SHARDS });
  const sweeper = await startInstance(server, built(SOURCES.sweeper), 'handler');
  return work(server, sweeper).finally(() => sweeper.stop().then(server.stop));
}

async function idleSweep(server, sweeper) {
  await sweeper.run(SWEEP);
  return server.totals().entriesRead;
}

/** A sweep starts each minute. One relay then publishes it all, where on AWS each shard's would run beside the sweeps. */
async function midnight(server, sweeper) {
  let sweeps = 0;
  let lastMs = 0;
  for (; server.events.size < DUE && sweeps < MOST_SWEEPS; sweeps++) lastMs = (await sweeper.run(SWEEP)).ms;
  assert.equal(server.events.size, DUE, 'The sweeps did not make one event of each schedule.');
  const relay = await startInstance(server, built(SOURCES.relay), 'handler');
  // The worst case: each is over a minute past its time, so the relay must claim it first.
  const invocations = chunk([...server.events.values()], 1000).map(streamOf);
  const { ms } = await relay.run({ invocations, expected: { accepted: DUE } }).finally(relay.stop);
  return { sweeps, sweepSeconds: ((sweeps - 1) * MINUTE + lastMs) / SECOND, relaySeconds: ms / SECOND };
}

/** The shipped sweeper and relay, on an outbox that has a million schedules which are not due. */
export async function measureSchedules() {
  return { idleEntries: await withOutbox(0, idleSweep), ...(await withOutbox(DUE, midnight)) };
}

export function scheduleTable({ idleEntries, sweeps, sweepSeconds, relaySeconds }) {
  return table(
    ['Schedules', 'Result'],
    [
      [`Entries that a sweep reads, of ${format(NOT_DUE)} that are not due`, format(idleEntries)],
      [`Sweeps to make the events of ${format(DUE)} that are due at once`, `${sweeps}, in ${format(sweepSeconds)} s`],
      ['One relay publishes those', `in ${format(relaySeconds)} s`],
    ],
  );
}

export const scheduleTargets = ({ idleEntries, sweepSeconds, relaySeconds }) => ({
  idleScheduleEntriesRead: atMost(0, idleEntries),
  // The first sweep may start a minute after midnight.
  midnightSeconds: atMost(300, 60 + sweepSeconds + relaySeconds),
});
