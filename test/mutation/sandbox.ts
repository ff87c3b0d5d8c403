import { execFileSync } from 'node:child_process';
import { cpSync, existsSync, mkdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { instrument, type Mutant } from './pool.js';

const ROOT = join(__dirname, '..', '..');
/** A copy of the project with the mutants in it. The real sources are never touched. */
export const SANDBOX = join(ROOT, '.tools', 'mutation');
const CONTENTS = join(SANDBOX, 'sandbox.json');

export interface Sandbox {
  readonly files: string[];
  readonly pool: Mutant[];
}

export async function buildSandbox(mutated: readonly string[]): Promise<Sandbox> {
  rmSync(SANDBOX, { recursive: true, force: true });
  const listing = ['ls-files', '-z', '--cached', '--others', '--exclude-standard'];
  const files = execFileSync('git', listing, { cwd: ROOT, encoding: 'utf8' })
    .split('\0')
    .filter((file) => file && existsSync(join(ROOT, file)))
    .sort();
  for (const file of files) cpSync(join(ROOT, file), join(SANDBOX, file));
  mkdirSync(join(SANDBOX, '.tools'));
  symlinkSync(join(ROOT, 'node_modules'), join(SANDBOX, 'node_modules'), 'junction');

  const sources = files
    .filter((name) => name.endsWith('.ts') && mutated.some((path) => name.startsWith(path)))
    .map((name) => ({ name, content: readFileSync(join(SANDBOX, name), 'utf8') }));
  const { files: instrumented, pool } = await instrument(sources);
  for (const { name, content } of instrumented) writeFileSync(join(SANDBOX, name), content);
  execFileSync(process.execPath, [require.resolve('tsx/cli'), 'scripts/build.ts', '--quick'], {
    cwd: SANDBOX,
    stdio: 'inherit',
  });
  writeFileSync(CONTENTS, JSON.stringify({ files, pool }));
  return { files, pool };
}

export function lastSandbox(): Sandbox {
  if (!existsSync(CONTENTS)) throw new Error('There is no run to resume. Leave out --resume.');
  return JSON.parse(readFileSync(CONTENTS, 'utf8'));
}
