import { createHash } from 'node:crypto';

export const FOLDERS = [
  'writer',
  'relay',
  'consumer',
  'monitor',
  'schedules',
  'saga',
  'archive',
  'store',
  'operator',
].map((name) => `lib/${name}/`);

export interface Mutant {
  /** Its switch in the instrumented code. */
  readonly number: number;
  /** Lasts until its own line changes. */
  readonly id: string;
  readonly file: string;
  readonly line: number;
  readonly kind: string;
  readonly original: string;
  readonly replacement: string;
}

interface Source {
  readonly name: string;
  readonly content: string;
}

const hash = (...parts: unknown[]) => createHash('sha256').update(JSON.stringify(parts)).digest('hex');
const oneLine = (code: string) => code.replace(/\s+/g, ' ').trim();

/**
 * Tells whether a mutant is on (bit 1), and notes that it was reached (bit 2). The bytes are shared with every worker
 * thread, and so with the bundles that the embedded runtime loads. The console's page bundles some of these files too,
 * which rules out an import.
 */
const SWITCH = `
var mutantSwitches;
function mutantIsOn(number) {
  mutantSwitches ??= globalThis.process?.getBuiltinModule('node:worker_threads').getEnvironmentData('mutants') ?? [];
  return (mutantSwitches[number] |= 2) & 1;
}
`;

/** Has Stryker put all its mutants into the sources at once, each behind a switch. */
export async function instrument(sources: readonly Source[]) {
  const { Instrumenter } = await import('@stryker-mutator/instrumenter');
  const logger = { debug() {}, info() {}, warn: console.warn, isDebugEnabled: () => false };
  const { files, mutants: found } = await new Instrumenter(logger).instrument(
    sources.map((source) => ({ ...source, mutate: true })),
    { plugins: null, excludedMutations: [], ignorers: [], noHeader: true },
  );

  const linesOf = new Map(sources.map(({ name, content }) => [name, content.split('\n')]));
  const repeats = new Map<string, number>();
  const mutants = found.map(
    ({ id, fileName: file, mutatorName: kind, replacement, location: { start, end } }): Mutant => {
      const lines = linesOf.get(file).slice(start.line, end.line + 1);
      const original = oneLine(lines.with(-1, lines.at(-1).slice(0, end.column)).join('\n').slice(start.column));
      const key = hash(
        file,
        lines[0].trim(),
        start.column - lines[0].search(/\S/),
        kind,
        start.line === end.line && replacement,
      );
      repeats.set(key, (repeats.get(key) ?? 0) + 1);
      const lasting = hash(key, repeats.get(key)).slice(0, 8);
      return {
        number: Number(id),
        id: lasting,
        file,
        line: start.line + 1,
        kind,
        original,
        replacement: oneLine(replacement),
      };
    },
  );

  return {
    files: files.map(({ name, content }) => ({
      name,
      content:
        content.replace(/stryMutAct_\w+\("(\d+)"\)/g, 'mutantIsOn($1)').replace(/stryCov_\w+\([^)]*\)/g, '0') + SWITCH,
    })),
    pool: mutants,
  };
}

/** Every mutant has the same chance. An edit elsewhere changes no mutant's rank, and so leaves most of a draw alone. */
export function draw(pool: readonly Mutant[], seed: number, count: number): Mutant[] {
  return pool
    .map((mutant) => ({ mutant, rank: hash(seed, mutant.id) }))
    .sort((a, b) => (a.rank < b.rank ? -1 : 1))
    .slice(0, count)
    .map(({ mutant }) => mutant)
    .sort((a, b) => a.number - b.number);
}
