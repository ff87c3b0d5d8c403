import { readFileSync } from 'node:fs';
import { bundle } from './harness/bundles.js';
import { format, sum, table } from './harness/figures.js';
import { startInstance } from './harness/instance.js';
import { warmUp } from './speed.js';

const ROUNDS = 5;

const PARTS = [
  ['Garbage collection', /^\(garbage/],
  ['AWS SDK', /node_modules\/@(aws|smithy)/],
  ['This package and its other dependencies', /\.(ts|m?js)$/],
  ['Node: HTTP, sockets, timers', /./],
];

/** In a bundle that is not minified, a comment names each module. */
function modulesByLine(file) {
  let module = '';
  return readFileSync(file, 'utf8')
    .split('\n')
    .map((line) => {
      module = /^\/\/ (\S+\.(?:ts|m?js))$/.exec(line)?.[1] ?? module;
      return module;
    });
}

/** Charges each sample to the nearest frame in the bundle, so that a module pays for what it asks of Node. */
function addSamples(totals, { nodes }, modules) {
  const byId = new Map(nodes.map((node) => [node.id, node]));
  const visit = ({ callFrame: { url, lineNumber, functionName }, hitCount, children = [] }, caller) => {
    const own = url.endsWith('index.mjs') ? modules[lineNumber] : caller;
    const name = own || (functionName.startsWith('(') ? functionName : 'Node');
    if (name !== '(idle)') totals.set(name, (totals.get(name) ?? 0) + hitCount);
    for (const id of children) visit(byId.get(id), own);
  };
  visit(nodes[0], undefined);
}

/** Where one of the timed cases spends its processor time: by part, and by module. */
export async function profileTables(server, { source, handler, job }) {
  const file = bundle(source, { minify: false });
  const modules = modulesByLine(file);
  const instance = await startInstance(server, file, handler);
  const totals = new Map();
  await warmUp(instance, job);
  for (let round = 0; round < ROUNDS; round++) {
    addSamples(totals, (await instance.run({ ...job(), profiled: true })).profile, modules);
  }
  await instance.stop();

  const samples = [...totals].sort((a, b) => b[1] - a[1]);
  const share = (some) => `${format((100 * sum(some.map(([, hits]) => hits))) / sum([...totals.values()]), 1)}%`;
  const partOf = (name) => PARTS.find(([, pattern]) => pattern.test(name))[0];
  const parts = PARTS.map(([part]) => [part, share(samples.filter(([name]) => partOf(name) === part))]);
  const busiest = samples.slice(0, 40).map((sample) => [sample[0].replace(/.*node_modules\//, ''), share([sample])]);
  return [table(['Part', 'Share'], parts), table(['Module', 'Share'], busiest)];
}
