import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';

const packageRoot = (): string => dirname(require.resolve('dynamodb-outbox/package.json'));

/** Finds an installed package or scope by its folder, since an `exports` map can hide it from `require.resolve`. */
export function findInstalled(name: string): string | undefined {
  for (const start of [packageRoot(), process.cwd()]) {
    for (let folder = start; ; folder = dirname(folder)) {
      const candidate = join(folder, 'node_modules', name);
      if (existsSync(candidate)) return candidate;
      if (folder === dirname(folder)) break;
    }
  }
  return undefined;
}

/** The folder of an optional peer. */
export function findEngine(name: 'dynalite' | 'fauxqs'): string {
  const folder = findInstalled(name);
  if (folder) return folder;
  const { dynalite, fauxqs } = require(join(packageRoot(), 'package.json')).peerDependencies;
  throw new Error(
    `The local runtime needs ${name}, which is not installed. ` +
      `Run: npm install --save-dev --save-exact dynalite@${dynalite} fauxqs@${fauxqs}`,
  );
}

/** A worker thread runs plain JavaScript, so its entry is the built file even when this one runs from source. */
export function workerEntry(folder: 'fauxqs' | 'lambda'): string {
  const file = join(packageRoot(), 'dist', 'lib', 'local', folder, 'worker.js');
  if (!existsSync(file)) throw new Error(`${file} is missing. Run "npm run build" in ${packageRoot()}.`);
  return file;
}
