// Loaded into the CDK app's process with --require. An assembly does not say what its assets were made from, so this
// notes it as the CDK works: the esbuild command of each bundle, and the source of each file that it copies.
// Each note goes in the asset's own folder, since the CDK renames that afterwards.
import { basename, dirname, join, relative, sep } from 'node:path';
import { COPIES_FILE, RECIPE_FILE, type Recipe } from './recipe.js';

// The modules themselves, since an import is a view that cannot be changed.
const childProcess = require('node:child_process');
const fs = require('node:fs');
const { spawnSync } = childProcess;
const { copyFileSync } = fs;
const outdir = process.env.CDK_OUTDIR as string;

/** An external source map leaves the bundle as it would be deployed. */
function withSourceMap(args: string[]): string[] {
  if (!args.some((arg) => arg.startsWith('--sourcemap')))
    return [...args, '--sourcemap=external', '--sources-content=false'];
  return args.map((arg) => (arg === '--sourcemap=inline' ? '--sourcemap=both' : arg));
}

childProcess.spawnSync = (command: string, args: string[], ...rest: [{ cwd?: string }?]) => {
  const outfileArg =
    Array.isArray(args) && args.includes('--bundle') && args.find((arg) => arg.startsWith(`--outfile=${outdir}`));
  if (!outfileArg) return spawnSync(command, args, ...rest);
  const outfile = outfileArg.slice('--outfile='.length);
  const all = withSourceMap(args);
  const recipe: Recipe = {
    cwd: rest[0]?.cwd ?? process.cwd(),
    args: all.slice(all.indexOf('--bundle')).filter((arg) => arg !== outfileArg),
    output: basename(outfile),
  };
  fs.writeFileSync(join(dirname(outfile), RECIPE_FILE), JSON.stringify(recipe));
  return spawnSync(command, all, ...rest);
};

fs.copyFileSync = (source: unknown, copy: unknown, mode?: number) => {
  copyFileSync(source, copy, mode);
  const [folder = '', ...inside] = relative(outdir, String(copy)).split(sep);
  if (!folder.startsWith('asset.') || inside.length === 0 || String(source).includes('node_modules')) return;
  fs.appendFileSync(
    join(outdir, folder, COPIES_FILE),
    `${JSON.stringify([fs.realpathSync(source), join(...inside)])}\n`,
  );
};
