import { built, SOURCES } from './harness/bundles.js';
import { format, median, sum, table, withSpread } from './harness/figures.js';
import { startInstance } from './harness/instance.js';
import { SPEED_GROUPS } from './speed-cases.js';

const WARM_UP = { requests: 3000, ms: 8000 };
const COLD_STARTS = 21;

/**
 * V8 optimises the SDK by how often it has run, so equal rounds would leave the cases with the fewest requests the
 * coldest. Returns the rate of the first round, which is that of a new process.
 */
export async function warmUp(instance, job) {
  const runs = [];
  const isWarm = () => Object.entries(WARM_UP).some(([field, enough]) => sum(runs.map((run) => run[field])) >= enough);
  while (!isWarm()) runs.push(await instance.run(job()));
  return (1000 * runs[0].events) / runs[0].ms;
}

/** Every case once a round, so that a busy spell on the machine cannot fall on one case alone. */
async function measureGroup(server, rounds, cases) {
  const entries = [];
  for (const [name, { label, source, handler, job }] of Object.entries(cases)) {
    const instance = await startInstance(server, built(source), handler);
    const firstRate = await warmUp(instance, job);
    entries.push({ name, label, job, instance, firstRate, warmUpLogBytes: instance.logBytes(), runs: [] });
  }
  for (let round = 0; round < rounds; round++) {
    for (const { instance, job, runs } of round % 2 ? entries.toReversed() : entries) {
      runs.push(await instance.run(job()));
    }
  }
  const results = entries.map(({ name, label, instance, firstRate, warmUpLogBytes, runs }) => {
    instance.stop();
    const perEvent = (field) => runs.map((run) => run[field] / run.events);
    const result = {
      label,
      firstRate,
      rates: perEvent('ms').map((ms) => 1000 / ms),
      requests: perEvent('requests'),
      transactions: perEvent('transactions'),
      cpuMs: median(perEvent('cpuMs')),
      invocations: median(perEvent('invocations')),
      logBytes: (instance.logBytes() - warmUpLogBytes) / sum(runs.map((run) => run.events)),
    };
    return [name, result];
  });
  return Object.fromEntries(results);
}

/** A group at a time, so that no process idles for long between its rounds. */
export async function measureSpeed(server, rounds, groups = SPEED_GROUPS) {
  const results = {};
  for (const cases of groups) Object.assign(results, await measureGroup(server, rounds, cases));
  return results;
}

/** Import times in fresh processes. Both bundles make their two clients as they load. */
export async function measureColdStarts(server) {
  const files = { relay: built(SOURCES.relay), clients: built(SOURCES.otherRelays) };
  const importMs = { relay: [], clients: [] };
  for (let round = 0; round < COLD_STARTS; round++) {
    for (const [name, file] of Object.entries(files)) {
      const instance = await startInstance(server, file, 'handler');
      importMs[name].push(instance.importMs);
      await instance.stop();
    }
  }
  return importMs;
}

export function speedTable(speed) {
  const rows = Object.values(speed).map(({ label, rates, firstRate, requests, cpuMs }) => [
    label,
    withSpread(rates),
    format(firstRate),
    format(median(requests), 2),
    format(cpuMs, 2),
  ]);
  return table(['Work', 'Events a second', 'In a new process', 'Requests an event', 'CPU ms an event'], rows);
}

export function coldStartTable({ relay, clients }) {
  const rows = [
    ['Relay', withSpread(relay)],
    ['↳ its two clients alone', withSpread(clients)],
  ];
  return table(['Bundle', 'Import, ms'], rows);
}
