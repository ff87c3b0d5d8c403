import { writeFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import { Command } from 'commander';
import { wholeNumber } from '../../lib/cli/flags/values.js';
import { EQUIVALENT } from './equivalent.js';
import { hunt, passingTests, reaches, type Verdict } from './hunt.js';
import { draw, FOLDERS, type Mutant } from './pool.js';
import { buildSandbox, lastSandbox, SANDBOX } from './sandbox.js';
import { CRASHED, HUNG, Trials } from './trials.js';

const SIMULATION = 'test/mutation/seeds.ts';
/** The other folders test the constructs, the embedded runtime and the package, and add time rather than catches. */
const TESTS = [
  ...FOLDERS.map((folder) => folder.replace('lib', 'test')),
  ...['scenarios/', 'lifecycle/', 'worker/', 'otel/', 'cli/commands', 'console/operations', 'release/format'].map(
    (path) => `test/${path}`,
  ),
  SIMULATION,
];

const cut = (code: string) => (code.length > 100 ? `${code.slice(0, 99)}…` : code);
const describe = ({ id, file, line, original, replacement }: Mutant) =>
  `${id} ${file}:${line}  ${cut(original)}  →  ${cut(replacement)}`;

async function measure(trials: Trials, files: readonly string[]) {
  console.error(`Running ${files.length} test files unmutated, to see what each test reaches.`);
  const baseline = await trials.run(files.map((file) => ({ file, mutants: [] })));
  for (const { trial, results, failure } of baseline.filter(({ failure }) => failure)) {
    const failed = results.filter((result) => result.failure).map((result) => `${result.name}: ${result.failure}`);
    console.log(`Fails unmutated, and so catches nothing: ${trial.file}: ${failed.join('; ') || failure}`);
  }
  return passingTests(baseline);
}

async function main(): Promise<void> {
  const options = new Command('npm run test:mutation --')
    .description('Draws mutants of the source, and counts those that the tests or the simulation catch.')
    .option('--seed <seed>', 'decides the draw', wholeNumber(0, 2 ** 31 - 1), 1)
    .option('--count <count>', 'how many mutants to draw', wholeNumber(1, 100_000), 200)
    .option('--in <paths...>', 'mutate only the files whose paths start so', FOLDERS)
    .option('--tests <paths...>', 'run only the test files whose paths start so', TESTS)
    .option('--minimum <percent>', 'fail if fewer are caught', wholeNumber(0, 100), 90)
    .option('--resume', "keep the last run's copy of the project, and every outcome so far")
    .parse()
    .opts();
  for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => process.exit(1));
  const within = (paths: string[], file: string) => paths.some((path) => file.startsWith(path));

  const { files, ...sandbox } = options.resume ? lastSandbox() : await buildSandbox(options.in);
  const pool = sandbox.pool.filter(({ file }) => within(options.in, file));
  if (pool.length === 0) throw new Error(`There is nothing to mutate in ${options.in}. Give a path such as lib/saga.`);
  const testFiles = files.filter(
    (file) => (file.endsWith('.test.ts') || file === SIMULATION) && within(options.tests, file),
  );
  if (testFiles.length === 0) throw new Error(`There are no tests in ${options.tests}. Give a path such as test/saga.`);

  const trials = new Trials(SANDBOX, sandbox.pool.length);
  const drawn = draw(pool, options.seed, options.count);
  const tests = await measure(trials, testFiles);
  const isReached = (mutant: Mutant) => tests.some((test) => reaches(test, mutant));
  const unreached = pool.filter((mutant) => !isReached(mutant));
  const found = await hunt(
    drawn,
    pool,
    tests,
    (round) => trials.run(round),
    (caught, open) => console.error(`${caught} caught, ${open} undecided`),
  );
  const verdicts: Verdict[] = found.map(({ mutant, caughtBy }) => ({ mutant, reached: isReached(mutant), caughtBy }));

  writeFileSync(join(SANDBOX, 'unreached.txt'), unreached.map((mutant) => `${describe(mutant)}\n`).join(''));
  const caught = verdicts.filter(({ caughtBy }) => caughtBy);
  const lines = caught.map(({ mutant, caughtBy }) => `${describe(mutant)}\n  ${caughtBy.replaceAll('\n', ' ')}\n`);
  writeFileSync(join(SANDBOX, 'caught.txt'), lines.join(''));
  for (const { mutant, reached } of verdicts.filter(({ caughtBy }) => !caughtBy)) {
    const reason = EQUIVALENT[mutant.id];
    const label = reason ? 'equivalent' : reached ? 'SURVIVED' : 'UNREACHED';
    console.log(`${label.padEnd(10)} ${describe(mutant)}${reason ? `\n${' '.repeat(11)}${reason}` : ''}`);
  }

  const stopped = caught.filter(({ caughtBy }) => [CRASHED, HUNG].some((end) => caughtBy.endsWith(`: ${end}`)));
  const percent = (100 * caught.length) / verdicts.length;
  console.log(
    `Seed ${options.seed}: ${caught.length} of ${verdicts.length} mutants caught (${percent.toFixed(1)}%), ` +
      `drawn from ${pool.length}, of which no test reaches ${unreached.length}.\n` +
      `Of those caught, ${stopped.length} hung or ended the process.\n` +
      `See caught.txt and unreached.txt in ${relative('.', SANDBOX)}.`,
  );
  process.exitCode = percent >= options.minimum ? 0 : 1;
}

main().catch((error) => {
  console.error(error.message);
  process.exitCode = 1;
});
