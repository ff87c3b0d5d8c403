import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: {
    include: ['test/console/browser/*.test.ts'],
    setupFiles: ['test/support/environment.ts'],
    maxWorkers: 1,
    testTimeout: 120_000,
    hookTimeout: 120_000,
    expect: { poll: { timeout: 20_000 } },
  },
});
