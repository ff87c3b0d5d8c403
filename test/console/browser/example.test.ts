import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { expect, it, onTestFinished } from 'vitest';
import { button, close, confirm, link, row, seen, settled, useBrowser } from './browser.js';

const open = useBrowser();

it('npm start -- --console leaves things broken that can be repaired as its guide says', async () => {
  const child = spawn(process.execPath, ['--import', 'tsx', 'scripts/start.ts', '--console'], {
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  onTestFinished(() => void child.kill('SIGKILL'));
  let printed = '';
  child.stdout.on('data', (text) => {
    printed += text;
  });
  await expect.poll(() => printed, { timeout: 150_000 }).toContain('Ctrl-C stops it');
  const page = await open(/http:\S+/.exec(printed)[0]);
  const dialog = page.getByRole('dialog');
  async function picture(name) {
    await settled(page);
    if (process.env.SCREENSHOTS)
      await page.screenshot({ path: join(process.env.SCREENSHOTS, `${name}.png`), fullPage: true });
  }
  async function carryOut(verb) {
    await confirm(page, new RegExp(`^${verb}`), 'As the guide says');
    await picture(`example-${verb}`);
    await close(page);
  }

  await seen(page, 'The outcome of an outside effect is unknown.');
  await picture('example');
  await link(page, 'See parked events').click();
  await button(page, 'Retry all').click();
  await carryOut('Retry');
  await link(page, 'Unknown effects').click();
  await button(page, 'Resolve').click();
  await dialog.getByLabel('It did not happen').check();
  await carryOut('Resolve');
  await link(page, 'Dead letters').click();
  await button(row(page, 'timeline'), /^Redrive all.*Not delivered/).click();
  await carryOut('Redrive');

  await link(page, /^Failures/)
    .first()
    .click();
  await picture('example-failures');
  await button(row(page, 'INVALID_WRITE'), 'Retry').click();
  await carryOut('Retry');
  for (let left = await row(page, 'INVALID_EVENT').count(); left > 0; left--) {
    await expect.poll(() => row(page, 'INVALID_EVENT').count()).toBe(left);
    await button(row(page, 'INVALID_EVENT').first(), 'Discard').click();
    await carryOut('Discard');
  }
  await link(page, 'Overview').click();
  await seen(page, 'Nothing needs you');

  child.kill('SIGINT');
  expect(await once(child, 'exit')).toEqual([0, null]);
}, 240_000);
