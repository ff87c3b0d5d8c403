import { execFile } from 'node:child_process';
import { copyFileSync, existsSync, readdirSync, readFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { promisify } from 'node:util';
import { COPIES_FILE, RECIPE_FILE, type Recipe } from './recipe.js';

const run = promisify(execFile);
const readJson = (file: string) => JSON.parse(readFileSync(file, 'utf8'));

/** A part of an assembly that can be made again from its sources, without the CDK. */
export interface Asset {
  /** Whether a synthesis would take its sources even if they do not parse. */
  readonly unchecked: boolean;
  sources: string[];
  /** Leaves the asset as it was if it fails. The error's `stderr` says why. */
  rebuild(): Promise<void>;
}

interface Copy {
  readonly source: string;
  readonly copy: string;
}

function esbuildOf(cwd: string): string {
  try {
    return require.resolve('esbuild/bin/esbuild', { paths: [cwd] });
  } catch {
    // As for the CDK, it may be installed globally.
    return 'esbuild';
  }
}

function bundle(folder: string): Asset[] {
  const { cwd, args, output }: Recipe = readJson(join(folder, RECIPE_FILE));
  const outfile = join(folder, output);
  // A command hook may have moved it.
  if (!existsSync(`${outfile}.map`)) return [];
  const sources = (): string[] =>
    readJson(`${outfile}.map`)
      .sources.filter((source: string) => !source.includes('node_modules'))
      .map((source: string) => resolve(folder, source));
  const asset = {
    unchecked: false,
    sources: sources(),
    async rebuild() {
      await run(esbuildOf(cwd), [...args, `--outfile=${outfile}`, '--log-level=error', '--color=false'], { cwd });
      asset.sources = sources();
    },
  };
  return [asset];
}

function copiedFile({ source, copy }: Copy): Asset {
  return {
    unchecked: true,
    sources: [source],
    async rebuild() {
      if (/\.[cm]?js$/.test(source)) await run(process.execPath, ['--check', source]);
      copyFileSync(source, copy);
    },
  };
}

function copiesIn(folder: string): Copy[] {
  const lines = readFileSync(join(folder, COPIES_FILE), 'utf8').trim().split('\n');
  return lines.map((line) => JSON.parse(line)).map(([source, copy]) => ({ source, copy: join(folder, copy) }));
}

/** The file that the CDK copied to this place in an assembly. For any other file, that file itself. */
export function originalOf(file: string): string {
  const [folder] = /^.*[\\/]asset\.[\da-f]{64}/.exec(file) ?? [];
  if (!folder || !existsSync(join(folder, COPIES_FILE))) return file;
  return copiesIn(folder).find(({ copy }) => copy === file)?.source ?? file;
}

/** What the recorder noted while the CDK wrote this assembly. */
export function assetsOf(assembly: string): Asset[] {
  const folders = readdirSync(assembly).map((name) => join(assembly, name));
  const having = (file: string): string[] => folders.filter((folder) => existsSync(join(folder, file)));
  return [...having(RECIPE_FILE).flatMap(bundle), ...having(COPIES_FILE).flatMap(copiesIn).map(copiedFile)];
}
