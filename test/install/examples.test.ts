import { cpSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { samplesIn } from '../support/samples.js';
import { emptyFolder, sh, withSource } from './user.js';

// Each has an install of its own, which shows that its package.json lacks nothing.
it.each(['orders', 'approvals'])('runs a copy of the %s example by its README', async (name) => {
  const app = emptyFolder();
  cpSync(join('examples', name), app, { recursive: true });
  const [{ code }] = samplesIn(join(app, 'README.md'), 'sh');
  const script = `${withSource(code)}npx cdk synth --quiet --no-notices`;
  expect(await sh(app, script)).toContain('Everything took effect exactly once.');
});
