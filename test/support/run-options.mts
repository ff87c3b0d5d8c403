import type { TestUserConfig } from 'vitest/config';

/** Most of the runtime's threads end before V8's optimizer has paid for itself, so it waits for hotter code. */
const lateOptimizer = process.versions.node.startsWith('20.')
  ? '--interrupt-budget=2000000'
  : '--invocation-count-for-turbofan=45000';

/** What every suite's configuration starts from. */
export const runOptions: TestUserConfig = {
  isolate: false,
  setupFiles: ['test/support/isolation.ts', 'test/support/environment.ts'],
  execArgv: [lateOptimizer],
  // Keyed by each file's path and content.
  experimental: { fsModuleCache: true },
};
