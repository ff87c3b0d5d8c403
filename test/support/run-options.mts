import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import type { TestUserConfig } from 'vitest/config';

/** Most of the runtime's threads end before V8's optimizer has paid for itself, so it waits for hotter code. */
const lateOptimizer = process.versions.node.startsWith('20.')
  ? '--interrupt-budget=2000000'
  : '--invocation-count-for-turbofan=45000';

/** vitest keys a transform by the file's path and content, and overlooks the compiler's settings. */
const settings = createHash('sha256')
  .update(readFileSync(new URL('../../tsconfig.json', import.meta.url)))
  .digest('hex')
  .slice(0, 12);

/** How the test files are run, whichever they are. */
export const runOptions: TestUserConfig = {
  isolate: false,
  setupFiles: ['test/support/isolation.ts', 'test/support/environment.ts'],
  execArgv: [lateOptimizer],
  experimental: { fsModuleCache: true, fsModuleCachePath: `node_modules/.cache/vitest-${settings}` },
};
