import { readFileSync } from 'node:fs';
import { defineConfig } from 'vitest/config';
import { BaseSequencer } from 'vitest/node';
import base from '../../vitest.config.mjs';

const files: string[] = JSON.parse(readFileSync('round.json', 'utf8')).trials.map(({ file }) => file);

/** Runs a file once for each trial that names it. */
class TrialSequencer extends BaseSequencer {
  override async sort(specifications) {
    return files.map((file) => specifications.find(({ moduleId }) => moduleId.endsWith(`/${file}`)));
  }
}

export default defineConfig({
  cacheDir: '.tools/vite',
  test: {
    ...base.test,
    include: [...new Set(files)],
    runner: 'test/mutation/runner.ts',
    sequence: { sequencer: TrialSequencer },
    maxWorkers: 1,
    // trials.ts keeps the time, since it can also stop an endless loop.
    testTimeout: 0,
    hookTimeout: 0,
    reporters: [{}],
    silent: true,
    experimental: { fsModuleCache: true, fsModuleCachePath: '.tools/modules' },
  },
});
