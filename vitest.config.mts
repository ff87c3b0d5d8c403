import { defineConfig } from 'vitest/config';
import { runOptions } from './test/support/run-options.mjs';

export default defineConfig({
  test: {
    ...runOptions,
    include: ['test/**/*.test.ts'],
    exclude: ['test/conformance/**', 'test/console/browser/**', 'test/install/**'],
    maxWorkers: 2,
    // Only there to end a hang: the longest tests take half a minute, and five times that on a busy machine.
    testTimeout: 300_000,
    hookTimeout: 120_000,
  },
});
