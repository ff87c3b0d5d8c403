import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { buildSync } from 'esbuild';
import { lambdaBundling } from '../../scripts/lambda-bundling.js';

// Kept for the test files that share this process, which ends with the run.
const BUNDLES = Symbol.for('test.bundles');
globalThis[BUNDLES] ??= new Map();
const bundles = globalThis[BUNDLES];

/** Writes `NAME.mjs` for each of `{ NAME: sourceFile }`, bundled as the package's own Lambdas are. Gives the folder. */
export function bundleInto(folder, entries) {
  mkdirSync(folder, { recursive: true });
  for (const [name, file] of Object.entries(entries)) {
    if (!bundles.has(file)) {
      bundles.set(file, buildSync({ ...lambdaBundling, entryPoints: [file], write: false }).outputFiles[0].contents);
    }
    writeFileSync(join(folder, `${name}.mjs`), bundles.get(file));
  }
  return folder;
}
