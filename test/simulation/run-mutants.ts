import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { loadSimulator, patchedSources, type Simulator } from './bundle.js';
import { FOCUS } from './focus.js';
import type { Mutant } from './mutant.js';
import { MUTANTS } from './mutants.js';
import { PARTS } from './parts.js';

/** The seed that last caught each mutant. It is tried first, which only saves the search. */
const KNOWN_SEEDS = join(__dirname, 'mutant-seeds.json');

const knownSeeds = (): Record<string, number> => JSON.parse(readFileSync(KNOWN_SEEDS, 'utf8'));

function recordSeed(name: string, seed: number): void {
  const seeds = { ...knownSeeds(), [name]: seed };
  const current = Object.fromEntries(MUTANTS.map((mutant) => [mutant.name, seeds[mutant.name]]));
  writeFileSync(KNOWN_SEEDS, `${JSON.stringify(current, null, 2)}\n`);
}

/** A mutant whose name begins with a part's is looked for in that part alone. */
const partOf = (name: string) => Object.keys(PARTS).find((part) => name.startsWith(`${part}: `)) ?? 'main';

function runFor(simulator: Simulator, name: string, seed: number) {
  return simulator.simulate(seed, { only: partOf(name), focus: FOCUS[name] });
}

/** A seed on which the mutant breaks one of the rules that it should. */
async function hunt({ name, breaks, patches }: Mutant, seeds: readonly number[]) {
  const simulator = await loadSimulator(patches);
  let tries = 0;
  for (const seed of new Set(seeds)) {
    const { violation } = await runFor(simulator, name, seed);
    tries++;
    if (violation && breaks.includes(violation.rule)) return { seed, tries, ...violation };
  }
  return undefined;
}

async function main(): Promise<void> {
  const options = {
    record: { type: 'boolean' },
    seeds: { type: 'string', default: '400' },
    // Leaves out the known seeds, which shows what the search costs once they are stale.
    from: { type: 'string' },
  } as const;
  const { values, positionals } = parseArgs({ options, allowPositionals: true });
  const chosen = MUTANTS.filter(
    ({ name }) => positionals.length === 0 || positionals.some((text) => name.includes(text)),
  );
  if (chosen.length === 0)
    throw new Error(`No mutant has "${positionals.join('" or "')}" in its name. See mutants.ts.`);
  const unchanged = await loadSimulator();
  // Faults make a great many errors, and their stacks are a good part of a run's time.
  Error.stackTraceLimit = 0;
  const passed = new Set<string>();
  const search = Array.from({ length: Number(values.seeds) }, (_, index) => Number(values.from ?? 1) + index);
  let [caught, tries] = [0, 0];
  for (const mutant of chosen) {
    const { name } = mutant;
    try {
      patchedSources(mutant.patches);
    } catch (error) {
      console.log(`STALE     ${name}: ${error.message}`);
      continue;
    }
    const known = values.from ? undefined : knownSeeds()[name];
    const found = await hunt(mutant, known ? [known, ...search] : search);
    tries += found?.tries ?? search.length;
    const run = JSON.stringify([found?.seed, partOf(name), FOCUS[name]]);
    if (!found) console.log(`SURVIVED  ${name}, for ${values.seeds} seeds`);
    else if (!passed.has(run) && (await runFor(unchanged, name, found.seed)).violation) {
      console.log(`UNPROVEN  ${name}: seed ${found.seed} fails without it too`);
    } else {
      caught++;
      passed.add(run);
      console.log(
        `caught    ${name}\n            seed ${found.seed} at try ${found.tries}, ${found.rule}: ${found.message}`,
      );
      if (values.record) recordSeed(name, found.seed);
    }
  }
  console.log(`${caught} of ${chosen.length} mutants caught, in ${tries} tries`);
  process.exitCode = caught === chosen.length ? 0 : 1;
}

main().catch((error) => {
  console.error(error.message);
  process.exitCode = 1;
});
