import { cpus } from 'node:os';
import { Argument, InvalidArgumentError, Option, program } from 'commander';
import { offlineEnvironment } from '../../lib/local/offline.js';
import { median } from './harness/figures.js';
import { startServer } from './harness/server.js';
import { COUNTED, TIMED } from './parts.js';
import { profileTables } from './profile.js';
import { measureSpeed, speedTable } from './speed.js';
import { SPEED_CASES } from './speed-cases.js';
import { targetTable } from './targets.js';

const PARTS = { ...TIMED, ...COUNTED };
const machine = `${cpus().length} cores of ${cpus()[0]?.model}, Node ${process.versions.node}`;

function parseCount(text) {
  if (!/^[1-9]\d*$/.test(text)) throw new InvalidArgumentError('Give a whole number above 0.');
  return Number(text);
}

const print = (tables) => console.log(`${[tables].flat().join('\n\n')}\n`);

function jsonOf(figures, results) {
  const entries = Object.entries(figures);
  const report = {
    ...Object.fromEntries(entries.map(([key, { samples }]) => [key, median(samples)])),
    missed: entries.filter(([, { met }]) => !met).map(([key]) => key),
    machine,
    results,
  };
  return JSON.stringify(report, (_key, value) => (typeof value === 'number' ? Number(value.toPrecision(4)) : value));
}

/** Prints each part's tables as it ends, and then the targets. A part that fails does not stop the others. */
async function runParts(names, context) {
  const [figures, results] = [{}, {}];
  for (const name of names) {
    const { measure, tables, targets } = PARTS[name];
    const start = performance.now();
    try {
      results[name] = await measure(context);
      Object.assign(figures, targets?.(results[name]));
      if (!context.json) print(tables(results[name]));
      console.error(`Measured ${name} in ${Math.round((performance.now() - start) / 1000)} s`);
    } catch (error) {
      console.error(`Could not measure ${name}:`, error);
      process.exitCode = 1;
    }
  }
  print(context.json ? jsonOf(figures, results) : [targetTable(figures), machine]);
}

async function run(names, { only, profile, ...context }) {
  const { server, rounds } = context;
  if (profile) return print(await profileTables(server, SPEED_CASES[profile]));
  if (!only) return runParts(names.length > 0 ? names : Object.keys(PARTS), context);
  const cases = Object.fromEntries(only.map((name) => [name, SPEED_CASES[name]]));
  print(speedTable(await measureSpeed(server, rounds, [cases])));
}

const cases = Object.keys(SPEED_CASES);
void program
  .name('npm run bench --')
  .addArgument(new Argument('[parts...]', 'what to measure (default: all)').choices(Object.keys(PARTS)))
  .option('--json', 'print one line of JSON')
  .option('--rounds <count>', 'how often each case of speed is timed', parseCount, 7)
  .option('--release <folder>', 'another release, built, whose test loop the part "local" also times')
  .addOption(new Option('--only <cases...>', 'time just these cases of speed').choices(cases).conflicts('json'))
  .addOption(new Option('--profile <case>', 'profile one case').choices(cases).conflicts(['json', 'only']))
  .action(async (names, options) => {
    Object.assign(process.env, offlineEnvironment());
    const server = await startServer();
    await run(names, { ...options, server }).finally(server.stop);
    // A part that failed may have left a process or a server running.
    if (process.exitCode) process.exit();
  })
  .parseAsync();
