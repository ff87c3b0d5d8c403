import { readFileSync, realpathSync, rmSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join, sep } from 'node:path';
import { build, type Plugin } from 'esbuild';

export type Simulator = typeof import('./simulate.js');

/** A change to the source text, made as it is bundled. The files themselves are never touched. */
export interface Patch {
  readonly file: string;
  readonly find: string;
  readonly replace: string;
}

const ROOT = join(__dirname, '..', '..');
let bundles = 0;

export function patchedSources(patches: readonly Patch[]): Map<string, string> {
  const sources = new Map<string, string>();
  for (const { file, find, replace } of patches) {
    const path = join(ROOT, file);
    const parts = (sources.get(path) ?? readFileSync(path, 'utf8').replaceAll('\r\n', '\n')).split(find);
    if (parts.length !== 2) {
      throw new Error(`A patch no longer applies: ${file} has this ${parts.length - 1} times, and not once:\n${find}`);
    }
    sources.set(path, parts.join(replace));
  }
  return sources;
}

/**
 * A client of the SDK would use the network and real time, so the run would not replay. The package may catch the
 * error, so it is also left unhandled, which ends the run.
 */
const NO_REAL_CLIENTS: Patch = {
  file: 'lib/base/requests.ts',
  find: 'const client = make({',
  replace: `if (!options.clientConfig?.connect) {
    const error = new Error(\`No simulated client was given in place of \${make}\`);
    Promise.reject(error);
    throw error;
  }
  const client = make({`,
};

function simulationPlugin(sources: Map<string, string>): Plugin {
  const library = realpathSync(join(ROOT, 'lib')) + sep;
  return {
    name: 'simulation',
    setup(bundler) {
      bundler.onResolve({ filter: /^(@aws-sdk\/client-dynamodb|@aws-lambda-powertools\/metrics)$/ }, ({ importer }) =>
        importer.startsWith(library) ? { path: join(__dirname, 'aws', 'stand-ins.ts') } : undefined,
      );
      bundler.onLoad({ filter: /\.ts$/ }, ({ path }) =>
        sources.has(path) ? { contents: sources.get(path), loader: 'ts' } : undefined,
      );
    },
  };
}

/**
 * Bundles the simulator with the package's sources, and loads it. In a bundle even `import()` takes no real time,
 * which would otherwise let the disk decide the order of requests.
 */
export async function loadSimulator(patches: readonly Patch[] = []): Promise<Simulator> {
  // Inside the package, from where the bundle finds its dependencies.
  const outfile = join(ROOT, '.tools', `simulator-${process.pid}-${bundles++}.cjs`);
  await build({
    entryPoints: [join(__dirname, 'simulate.ts')],
    outfile,
    bundle: true,
    platform: 'node',
    packages: 'external',
    logLevel: 'error',
    plugins: [simulationPlugin(patchedSources([NO_REAL_CLIENTS, ...patches]))],
  });
  try {
    return createRequire(outfile)(outfile);
  } finally {
    rmSync(outfile);
  }
}
