import { defineConfig } from 'vitest/config';
import { runOptions } from './test/support/run-options.mjs';

export default defineConfig({
  test: {
    ...runOptions,
    include: ['test/**/*.test.ts'],
    exclude: ['test/conformance/**', 'test/console/browser/**', 'test/install/**'],
    maxWorkers: 2,
    testTimeout: 120_000,
    hookTimeout: 120_000,
  },
});
