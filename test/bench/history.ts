import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { DAY } from '../../lib/base/time.js';
import { ARCHIVER_VARIABLE } from '../../lib/deployment/archive.js';
import { DEFAULTS } from '../../lib/deployment/settings.js';
import { times } from '../support/times.js';
import { built } from './harness/bundles.js';
import { format, sum, table } from './harness/figures.js';
import { startHistoryServer } from './harness/history-server.js';
import { startInstance } from './harness/instance.js';
import { envelope, publishedEvent } from './harness/workload.js';
import { lambdaPrice, PRICES } from './prices.js';

const SIZES = [10_000, 100_000];
const PER_SECOND = 100;
const ARCHIVER_MB = 1024;
const STORED_BYTE_MONTH = 0.023 / 2 ** 30;
/** An alarm and a metric, over a month's events. */
const MONITORING_PER_EVENT = (PRICES.alarmMonth + PRICES.metricMonth) / (30 * 86_400 * PER_SECOND);
const ERASED_AGGREGATES = 1000;
const VERSIONS = 5;
/** The table still has this share of the events, the latest. */
const IN_TABLE = 0.2;

/** Each aggregate's versions are spread over the whole history. A payload is random text, which hardly compresses. */
function publishedItems(count) {
  const aggregates = count / VERSIONS;
  return times(count, (index) => {
    const aggregate = { type: 'order', id: `${index % aggregates}`, version: Math.floor(index / aggregates) + 1 };
    const event = envelope({ aggregate, ageMs: 2 * DAY - (1000 * index) / PER_SECOND });
    event.data.note = randomBytes(event.data.note.length).toString('base64').slice(0, event.data.note.length);
    return publishedEvent(event).Item;
  });
}

async function runOnce(server, source, handler, job) {
  const env = { [ARCHIVER_VARIABLE]: JSON.stringify({ tableName: 'outbox', bucket: 'archive', prefix: '' }) };
  const instance = await startInstance(server, built(source), handler, env);
  const run = await instance.run(job).finally(instance.stop);
  return { ...run, ...server.totals() };
}

async function measureSize(server, size) {
  const items = publishedItems(size);
  const { state } = server;
  const birth = { at: { N: `${Date.now() - DAY}` }, rememberedSeconds: { N: `${DEFAULTS.markerRetentionSeconds}` } };
  Object.assign(state, { objects: new Map(), events: items, birth });
  server.index();

  const archiving = await runOnce(server, 'lambdas/archiver', 'handler', { invocations: [{}], timeoutMs: 900_000 });
  assert.equal(archiving.itemsRead, size, 'The archiver did not read each event once.');
  state.events = items.slice(size * (1 - IN_TABLE));
  const storedBytes = sum([...state.objects.values()].map(({ length }) => length));
  const dollars =
    archiving.puts * PRICES.objectPut +
    archiving.readUnits * PRICES.readUnit +
    lambdaPrice({ invocations: archiving.invocations, seconds: archiving.ms / 1000, memoryMb: ARCHIVER_MB }) +
    storedBytes * STORED_BYTE_MONTH;

  const operate = (handler, job) => runOnce(server, 'test/bench/functions/history', handler, { ...job, gauge: 'live' });
  const backfill = await operate('backfill', { invocations: [{}], expected: { queued: size } });
  const step = size / VERSIONS / ERASED_AGGREGATES;
  const aggregates = times(ERASED_AGGREGATES, (index) => ({ type: 'order', id: `${index * step + (index % step)}` }));
  const erase = await operate('erase', { invocations: [{ aggregates }] });
  const { changed, refused } = erase.results[0];
  assert.deepEqual([changed, refused], [ERASED_AGGREGATES * VERSIONS * (1 + IN_TABLE), 0]);

  return {
    archiveReadUnitsPerEvent: archiving.readUnits / size,
    archiveSeconds: archiving.ms / 1000,
    archiveDollarsPerMillion: (dollars / size + MONITORING_PER_EVENT) * 1e6,
    backfillSeconds: backfill.ms / 1000,
    backfillMegabytes: backfill.peakBytes / 2 ** 20,
    eraseSeconds: erase.ms / 1000,
    eraseEventsASecond: (ERASED_AGGREGATES * VERSIONS) / (erase.ms / 1000),
    eraseMegabytes: erase.peakBytes / 2 ** 20,
    eraseReadsPerObject: erase.gets / state.objects.size,
  };
}

/** The archive's cost, and how backfill and erasure grow. Each figure has a value for each size. */
export async function measureHistory() {
  const server = await startHistoryServer();
  try {
    const [small, large] = [await measureSize(server, SIZES[0]), await measureSize(server, SIZES[1])];
    return Object.fromEntries(Object.keys(small).map((key) => [key, [small[key], large[key]]]));
  } finally {
    server.stop();
  }
}

const each = (bound, isMet) => ({ text: bound, isMet: (values) => values.every(isMet) });
const growsAtMost = (ratio) => ({ text: `ratio at most ${ratio}`, isMet: ([small, large]) => large / small <= ratio });

const ROWS = {
  archiveReadUnitsPerEvent: ['Archive, read units an event', 2, each('under 1.1', (value) => value < 1.1)],
  archiveSeconds: ['Archive, seconds', 1, growsAtMost(12)],
  archiveDollarsPerMillion: ['Archive, dollars a million events', 3, each('under 0.10', (value) => value < 0.1)],
  backfillSeconds: ['`backfill`, seconds', 1, growsAtMost(12)],
  backfillMegabytes: ['`backfill`, live MB', 1, growsAtMost(1.5)],
  eraseSeconds: ['`erase` of 1,000 aggregates, seconds', 1, growsAtMost(12)],
  eraseEventsASecond: [
    '`erase`, events a second by default',
    0,
    { text: 'at least 1,000 of 10,000', isMet: ([small]) => small >= 1000 },
  ],
  eraseMegabytes: ['`erase`, live MB', 1, growsAtMost(1.5)],
  eraseReadsPerObject: ['`erase`, reads of each object', 1, each('1', (value) => value === 1)],
};

/** Each figure at the larger size. */
export const historyTargets = (history) =>
  Object.fromEntries(
    Object.entries(ROWS).map(([key, [, , { text, isMet }]]) => [
      key,
      { samples: history[key].slice(1), target: text, met: isMet(history[key]) },
    ]),
  );

export function historyTable(history) {
  const rows = Object.entries(ROWS).map(([key, [label, digits, target]]) => {
    const [small, large] = history[key];
    const verdict = target.isMet(history[key]) ? target.text : `${target.text}: **missed**`;
    return [label, format(small, digits), format(large, digits), small ? format(large / small, 1) : '', verdict];
  });
  return table(['Work', ...SIZES.map((size) => `${format(size)} events`), 'Ratio', 'Target'], rows);
}
