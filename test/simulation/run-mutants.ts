import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { loadSimulator, type Simulator } from './bundle.js';
import { MUTANTS } from './mutants.js';

const MAX_SEEDS = 400;
/** The seed that last caught each mutant. It is tried first, which only saves the search. */
const KNOWN_SEEDS = join(__dirname, 'mutant-seeds.json');

const knownSeeds = (): Record<string, number> => JSON.parse(readFileSync(KNOWN_SEEDS, 'utf8'));

function recordSeed(name: string, seed: number): void {
  const seeds = { ...knownSeeds(), [name]: seed };
  const current = Object.fromEntries(MUTANTS.map((mutant) => [mutant.name, seeds[mutant.name]]));
  writeFileSync(KNOWN_SEEDS, `${JSON.stringify(current, null, 2)}\n`);
}

/** A seed on which the mutant breaks one of the rules that it should. */
async function hunt(simulate: Simulator['simulateHistory'], breaks: readonly string[], likely = 1) {
  for (const seed of new Set([likely, ...Array.from({ length: MAX_SEEDS }, (_, index) => index + 1)])) {
    const { violation } = await simulate(seed);
    if (violation && breaks.includes(violation.rule)) return { seed, ...violation };
  }
  return undefined;
}

async function main(): Promise<void> {
  const { values, positionals } = parseArgs({ options: { record: { type: 'boolean' } }, allowPositionals: true });
  const words = positionals.join(' ');
  const chosen = MUTANTS.filter(({ name }) => name.includes(words));
  if (chosen.length === 0) throw new Error(`No mutant has "${words}" in its name. See mutants.ts.`);
  const unchanged = await loadSimulator();
  // Faults make a great many errors, and their stacks are a good part of a run's time.
  Error.stackTraceLimit = 0;
  let caught = 0;
  for (const { name, breaks, patches } of chosen) {
    const run = name.startsWith('history: ') ? 'simulateHistory' : 'simulate';
    const found = await hunt((await loadSimulator(patches))[run], breaks, knownSeeds()[name]);
    if (!found) console.log(`SURVIVED  ${name}, for ${MAX_SEEDS} seeds`);
    else if ((await unchanged[run](found.seed)).violation) {
      console.log(`UNPROVEN  ${name}: seed ${found.seed} fails without it too`);
    } else {
      caught++;
      console.log(`caught    ${name}\n            seed ${found.seed}, ${found.rule}: ${found.message}`);
      if (values.record) recordSeed(name, found.seed);
    }
  }
  console.log(`${caught} of ${chosen.length} mutants caught`);
  process.exitCode = caught === chosen.length ? 0 : 1;
}

main().catch((error) => {
  console.error(error.message);
  process.exitCode = 1;
});
