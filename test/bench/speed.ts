import { built } from './harness/bundles.js';
import { format, median, sum, table, withSpread } from './harness/figures.js';
import { startInstance } from './harness/instance.js';
import { SPEED_GROUPS } from './speed-cases.js';
import { atLeast, atMost, ratios } from './targets.js';

const WARM_UP = { requests: 3000, ms: 5000 };

/**
 * V8 optimises the SDK by how often it has run, so equal rounds would leave the cases with the fewest requests the
 * coldest.
 */
export async function warmUp(instance, job) {
  const runs = [];
  const isWarm = () => Object.entries(WARM_UP).some(([field, enough]) => sum(runs.map((run) => run[field])) >= enough);
  while (!isWarm()) runs.push(await instance.run(job()));
}

/** Every case once a round, so that a busy spell on the machine cannot fall on one case alone. */
async function measureGroup(server, rounds, cases) {
  const entries = [];
  for (const [name, { label, source, handler, job }] of Object.entries(cases)) {
    const instance = await startInstance(server, built(source), handler);
    await warmUp(instance, job);
    entries.push({ name, label, job, instance, warmUpLogBytes: instance.logBytes(), runs: [] });
  }
  for (let round = 0; round < rounds; round++) {
    for (const { instance, job, runs } of round % 2 ? entries.toReversed() : entries) {
      runs.push(await instance.run(job()));
    }
  }
  const results = entries.map(({ name, label, instance, warmUpLogBytes, runs }) => {
    instance.stop();
    const perEvent = (field) => runs.map((run) => run[field] / run.events);
    const result = {
      label,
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

export function speedTable(speed) {
  const rows = Object.values(speed).map(({ label, rates, requests, cpuMs }) => [
    label,
    withSpread(rates),
    format(median(requests), 2),
    format(cpuMs, 2),
  ]);
  return table(['Work', 'Events a second', 'Requests an event', 'CPU ms an event'], rows);
}

export function speedTargets(speed) {
  const versus = (ours, theirs) => ratios(speed[ours].rates, speed[theirs].rates);
  return {
    relayVsBaseline: atLeast(20, ...versus('relay', 'carefulRelay')),
    relayVsLimit: atLeast(0.95, ...versus('relay', 'bareRelay')),
    relayRequestsPerEvent: atMost(0.15, ...speed.relay.requests),
    sweeperVsBaseline: atLeast(4, ...versus('sweeper', 'carefulRelay')),
    consumerVsPeer10: atLeast(1.6, ...versus('consumer10', 'peer10')),
    consumerVsLimit10: atLeast(0.97, ...versus('consumer10', 'bareConsumer10')),
    consumerVsPeer100: atLeast(4, ...versus('consumer100', 'peer100')),
    consumerRequestsPerEvent: atMost(1, ...speed.consumer10.requests),
    sequentialRequestsPerEvent: atMost(1.5, ...speed.inOrder.requests),
    sequentialVsUnordered: atLeast(0.6, ...versus('inOrder', 'consumer10')),
    shuffledVsUnordered: atLeast(0.4, ...versus('shuffled', 'consumer10')),
    incrementVsUpdate: atLeast(20, ...versus('increment', 'update')),
    incrementTransactionsPerEvent: atMost(0.1, ...speed.increment.transactions),
    commitVsLimit: atLeast(0.95, ...versus('commit50', 'bareCommit50')),
    compressedCommitVsLimit: atLeast(0.95, ...versus('webhookCommit', 'bareWebhookCommit')),
    replayVsLimit: atLeast(0.7, ...versus('replay', 'bareReplay')),
  };
}
