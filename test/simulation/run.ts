import { Command, Option } from 'commander';
import { wholeNumber } from '../../lib/cli/flags/values.js';
import { BRANCH_PATCHES, BranchCounts, LEAST_SEEDS } from './branches.js';
import { loadSimulator } from './bundle.js';
import { FIRST_LONG_SEED } from './core/scenario.js';
import { addCounts, explainFailure, formatCounts } from './report.js';

const EXPLAINED_FAILURES = 3;
const LAST_SEED = 2 ** 31 - 1;

async function main(): Promise<void> {
  const options = new Command('npm run simulate --')
    .description('Runs the package under seeded faults, and checks its guarantees.')
    .option('--seeds <count>', 'how many seeds to run', wholeNumber(1, LAST_SEED), 100)
    .addOption(
      new Option('--events <count>', 'run seeds until they have had this many events')
        .argParser(wholeNumber(1, LAST_SEED))
        .conflicts('seeds'),
    )
    .option('--from <seed>', `the first seed; those from ${FIRST_LONG_SEED} on are long`, wholeNumber(0, LAST_SEED), 1)
    .addOption(
      new Option('--seed <seed>', 'run this seed alone')
        .argParser(wholeNumber(0, LAST_SEED))
        .conflicts(['seeds', 'events', 'from']),
    )
    .option('--only <part>', 'run this part of each seed alone')
    .option('--trace', 'print every step')
    .option('--stats', 'print how often each fault struck, and each path was taken')
    .option('--branches', `fail if fewer than ${LEAST_SEEDS} seeds reach one of the branches that keep a guarantee`)
    .option('--json', 'end with the totals as one line of JSON')
    .parse()
    .opts();
  const [first, seeds] = options.seed === undefined ? [options.from, options.seeds] : [options.seed, 1];
  const simulator = await loadSimulator(options.branches ? BRANCH_PATCHES : []);
  const branches = new BranchCounts();
  // Faults make a great many errors, and their stacks are a good part of a run's time.
  if (seeds > 1) Error.stackTraceLimit = 0;
  const totals = { seeds: 0, events: 0, faults: 0, violations: 0 };
  const isDone = () => (options.events ? totals.events >= options.events : totals.seeds === seeds);
  const sentence = () =>
    Object.entries(totals)
      .map(([name, count]) => `${name}: ${count.toLocaleString('en-US')}`)
      .join(', ');
  const faults: Record<string, number> = {};
  const reached: Record<string, number> = {};

  for (let seed = first; !isDone(); seed++) {
    const trace = options.trace ? [] : undefined;
    const run = await simulator.simulate(seed, { trace, only: options.only });
    if (trace) console.log([`Seed ${seed}: ${JSON.stringify(run.scenario)}`, ...trace].join('\n'));
    totals.seeds++;
    branches.endSeed();
    totals.events += run.events;
    totals.faults += Object.values(run.faults).reduce((sum, count) => sum + count, 0);
    addCounts(faults, run.faults);
    addCounts(reached, run.reached);
    if (run.violation) {
      const explained = ++totals.violations <= EXPLAINED_FAILURES && !trace;
      const { rule, message, part } = run.violation;
      console.log(explained ? await explainFailure(simulator, seed, part) : `Seed ${seed} breaks ${rule}: ${message}`);
    }
    if (totals.seeds % (seed < FIRST_LONG_SEED ? 100 : 10) === 0 && !isDone()) console.error(`So far ${sentence()}`);
  }

  if (options.stats) console.log(`${formatCounts('Faults', faults)}\n${formatCounts('Paths', reached)}`);
  const rare = options.branches ? branches.rare : [];
  if (options.branches && options.stats) console.log(formatCounts('Seeds that reach each branch', branches.seeds));
  for (const name of rare) console.log(`Only ${branches.seeds[name]} seeds reach the branch "${name}"`);
  console.log(options.json ? JSON.stringify(totals) : sentence());
  process.exitCode = totals.violations > 0 || rare.length > 0 ? 1 : 0;
}

main();
