import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { promisify } from 'node:util';

export const ROOT = join(__dirname, '..', '..', '..');

/** What `.ci/tools` installs. */
export const PYTHON = join(ROOT, '.tools', 'python', 'bin', 'python');
export const NODE_24 = join(ROOT, '.tools', 'node24', 'bin', 'node');
export const DUCKDB = join(ROOT, '.tools', 'duckdb', 'bin', 'duckdb');
export const POSTGRES = join(ROOT, '.tools', 'postgres');

export const run = promisify(execFile);

/** A child's whole environment. Of the caller's it has only PATH, so no profile or endpoint setting can reach it. */
export function isolated(home: string, variables: Record<string, string | undefined>) {
  return { PATH: process.env.PATH, HOME: home, ...variables };
}
