import { readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, it } from 'vitest';
import { shopCommands, shopFiles } from './shop.js';
import { emptyFolder, sh, startInTerminal, write } from './user.js';

const app = emptyFolder();
let installed = [];

// What npm installs does not depend on the project's type, so both use one install.
beforeAll(async () => {
  write(app, 'package.json', '{}');
  await sh(app, shopCommands('npm install'));
  installed = readdirSync(app);
});

it.each(['module', 'commonjs'])('follows the README in a project of type %s', async (type) => {
  for (const name of readdirSync(app)) if (!installed.includes(name)) rmSync(join(app, name), { recursive: true });
  await sh(app, `npm pkg set type=${type}`);
  for (const { name, code } of shopFiles) write(app, name, code);
  expect(await sh(app, shopCommands('echo').replace('cdk synth', 'cdk synth --no-notices'))).toContain(
    'Published 2 times, applied once.',
  );
  expect(
    await sh(app, 'npx outbox contracts export src/contracts.ts && npx outbox contracts check src/contracts.ts'),
  ).toContain('order.placed.v1');

  // Without npx, so that the exit code is the command's own.
  const dev = startInTerminal(app, 'exec node_modules/.bin/outbox dev');
  await dev.until(() => expect(dev.printed).toContain('Ready'));
  const [url] = /(?<=Shop\/PlaceOrder +)http:\S+/.exec(dev.printed);
  const [, curl, status] = shopCommands('npx outbox dev').split('\n');
  expect(await sh(app, curl.replace('URL', url))).toContain('eventIds');
  await dev.until(() => expect(dev.printed).toContain('order.placed'));
  expect(await sh(app, status)).toContain('revenue');
  expect(await dev.interrupt()).toBe(0);
});
