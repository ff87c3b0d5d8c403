import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import {
  chmodSync,
  cpSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  realpathSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { dirname, join } from 'node:path';
import { buildSync, transformSync } from 'esbuild';
import { buildConsolePage } from './build-console.js';
import { lambdaBundling } from './lambda-bundling.js';

const STAMP = 'dist/sources.sha256';
/** With no declarations to write, the compiler need not read any dependency. */
const NO_DECLARATIONS = ['--declaration', 'false', '--noResolve'];
const quick = process.argv.includes('--quick');

function sourcesIn(folder: string): string[] {
  const names = readdirSync(folder, { recursive: true, encoding: 'utf8' }).sort();
  return names.filter((name) => /\.(tsx?|css|html|svg)$/.test(name)).map((name) => join(folder, name));
}

function hashSources(): string {
  const files = [
    ...['bin', 'lib', 'lambdas', 'scripts'].flatMap(sourcesIn),
    'tsconfig.json',
    'package.json',
    'package-lock.json',
  ];
  const hash = createHash('sha256');
  for (const file of files.filter(existsSync)) hash.update(file).update(readFileSync(file));
  return hash.digest('hex');
}

/** Only emits. `npm run typecheck` does the checking, which takes most of the compiler's time. */
function tsc(...flags: string[]): void {
  const compiler = join(dirname(require.resolve('typescript/package.json')), 'bin', 'tsc');
  execFileSync(process.execPath, [compiler, '--noCheck', ...flags], { stdio: 'inherit' });
}

function buildCommonJs(): void {
  tsc(...(quick ? NO_DECLARATIONS : []));
  chmodSync('dist/bin/outbox.js', 0o755);
  // jest cannot run import(), so here S3's client is loaded on demand with require.
  for (const loader of ['dist/lib/transport/objects.js', 'dist/lib/transport/bucket.js']) {
    writeFileSync(loader, transformSync(readFileSync(loader), { supported: { 'dynamic-import': false } }).code);
  }
}

function buildEsModules(): void {
  tsc('--module', 'ES2022', '--moduleResolution', 'bundler', '--outDir', 'dist/esm', ...NO_DECLARATIONS);
  cpSync('dist/lib', 'dist/esm/lib', { recursive: true, filter: (path) => !path.endsWith('.js') });
  writeFileSync('dist/esm/package.json', JSON.stringify({ type: 'module', sideEffects: false }));
  // These find files beside themselves, so they ship as CommonJS only.
  for (const part of ['cdk', 'cli', 'console', 'contracts', 'local', 'testing']) {
    rmSync(join('dist/esm/lib', part), { recursive: true, force: true });
  }
}

function bundleLambdas(): void {
  const entryPoints = sourcesIn('lambdas').map((file) => ({
    in: file,
    out: join(file.slice(0, -'.ts'.length), 'index'),
  }));
  buildSync({ ...lambdaBundling, entryPoints, outdir: 'dist', outExtension: { '.js': '.mjs' } });
}

/** Lets the examples import the built package by its name, as if they had installed it. */
function linkForExamples(): void {
  const link = 'examples/node_modules/dynamodb-outbox';
  if (existsSync(link) && realpathSync(link) === realpathSync('.')) return;
  rmSync(link, { force: true });
  mkdirSync(dirname(link), { recursive: true });
  symlinkSync(join('..', '..'), link, 'junction');
}

// `npm start`, `npm test` and `cdk synth` all build first, and must not pull dist from under one another.
const stamp = hashSources();
const quickStamp = `${stamp} quick`;
const built = existsSync(STAMP) ? readFileSync(STAMP, 'utf8') : '';
if (built !== stamp && !(quick && built === quickStamp)) {
  rmSync('dist', { recursive: true, force: true });
  buildCommonJs();
  buildEsModules();
  bundleLambdas();
  buildConsolePage();
  writeFileSync(STAMP, quick ? quickStamp : stamp);
}
linkForExamples();
