import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: {
    include: ['test/install/*.test.ts'],
    globalSetup: ['test/install/pack.ts'],
    setupFiles: ['test/support/environment.ts'],
    // One more than two cores, since the tutorial and each install spend much of their time waiting.
    maxWorkers: 3,
    testTimeout: 900_000,
    hookTimeout: 900_000,
  },
});
