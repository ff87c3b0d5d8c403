import { join } from 'node:path';
import { buildSync } from 'esbuild';
import { lambdaBundling } from '../../../scripts/lambda-bundling.js';

const ROOT = join(__dirname, '..', '..', '..');

/** Bundles a file as the shipped Lambdas are bundled. `dynamodb-outbox` is the built package. */
export function bundle(source, options = {}) {
  const outfile = join(ROOT, 'dist', 'bench', source, 'index.mjs');
  buildSync({ ...lambdaBundling, entryPoints: [join(ROOT, `${source}.ts`)], outfile, ...options });
  return outfile;
}

const bundles = new Map();

/** The package's own Lambdas are run from the very files that it ships. */
export function built(source) {
  if (source.startsWith('lambdas/')) return join(ROOT, 'dist', source, 'index.mjs');
  if (!bundles.has(source)) bundles.set(source, bundle(source));
  return bundles.get(source);
}

export const SOURCES = {
  relay: 'lambdas/relay',
  sweeper: 'lambdas/sweeper',
  producer: 'test/bench/functions/producer',
  consumers: 'test/bench/functions/consumers',
  operator: 'test/bench/functions/operator',
  otherRelays: 'test/bench/rivals/relays',
  otherConsumers: 'test/bench/rivals/consumers',
  otherSender: 'test/bench/rivals/sender',
  otherProducer: 'test/bench/rivals/producer',
};
