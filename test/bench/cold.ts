import { built } from './harness/bundles.js';
import { format, median, table } from './harness/figures.js';
import { withFolder } from './harness/folder.js';
import { startInstance } from './harness/instance.js';
import { commitJob, consumerJob, relayJob } from './harness/jobs.js';
import { startServer } from './harness/server.js';
import { SPEED_CASES } from './speed-cases.js';
import { atMost, ratios } from './targets.js';

const ROUNDS = 5;

/** Cases of the speed table, and the one invocation that each process gets. */
const GROUPS = [
  [['relay', 'bareRelay'], () => relayJob(1000, 1)],
  [['consumer10', 'peer10', 'bareConsumer10'], () => consumerJob(10, 10)],
  [['consumer100', 'peer100', 'bareConsumer100'], () => consumerJob(100, 100)],
  [['commit1', 'bareCommit1'], () => commitJob(1, 1)],
];

async function firstInvocation(server, name, job) {
  const { source, handler } = SPEED_CASES[name];
  const instance = await startInstance(server, built(source), handler);
  const { ms, sockets } = await instance.run(job()).finally(instance.stop);
  return { importMs: instance.importMs, ms, sockets };
}

async function measureWith(servers) {
  const results = {};
  for (const [names, job] of GROUPS) {
    for (let round = 0; round < ROUNDS; round++) {
      for (const name of names) {
        results[name] ??= { plain: [], tls: [] };
        for (const way of ['plain', 'tls']) results[name][way].push(await firstInvocation(servers[way], name, job));
      }
    }
  }
  return results;
}

/** A function's first invocation, in a process of its own: V8 has optimised nothing, and each socket needs a handshake. */
export function measureCold(plain) {
  return withFolder(async (folder) => {
    const tls = await startServer(folder);
    return measureWith({ plain, tls }).finally(tls.stop);
  });
}

const samplesOf = (runs, field) => runs.map((run) => run[field]);

export function coldTable(cold) {
  const rows = Object.entries(cold).map(([name, { plain, tls }]) => {
    const columns = [
      samplesOf(plain, 'importMs'),
      samplesOf(plain, 'ms'),
      samplesOf(tls, 'ms'),
      samplesOf(tls, 'sockets'),
    ];
    return [SPEED_CASES[name].label, ...columns.map((samples) => format(median(samples)))];
  });
  return table(['In a new process', 'Import, ms', 'First invocation, ms', 'The same over TLS', 'Sockets'], rows);
}

export function coldTargets({ relay, bareRelay }) {
  const imports = ({ plain, tls }) => samplesOf([...plain, ...tls], 'importMs');
  return { coldStartVsLimit: atMost(1.2, ...ratios(imports(relay), imports(bareRelay))) };
}
