import { cpSync, mkdirSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { expect, it } from 'vitest';
import { shopCommands, shopFiles } from './shop.js';
import { emptyFolder, sh, write } from './user.js';

it('works in a fresh cdk init app, under its tsc and its jest', async () => {
  const app = join(emptyFolder(), 'shop');
  mkdirSync(app);
  await sh(app, `${resolve('node_modules/.bin/cdk')} init app --language typescript --generate-only --no-notices`);
  await sh(app, shopCommands('npm install'));
  for (const { name, code } of shopFiles) write(app, name, code.replace('./contracts.js', './contracts'));
  cpSync('test/install/jest-suite.ts', join(app, 'test/outbox.test.ts'));
  expect(
    await sh(app, `npx tsc --noEmit\nnpx cdk synth --quiet --no-notices --app 'npx tsx src/app.ts'\nnpx jest`),
  ).toMatch(/Tests: +4 passed/);
});
