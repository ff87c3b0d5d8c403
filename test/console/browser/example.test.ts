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
  let changes = 0;
  async function carryOut(verb) {
    await confirm(page, new RegExp(`^${verb}`), 'As the guide says');
    await picture(`example-${++changes}`);
    await close(page);
  }

  await seen(page, /Every event up to .* is accounted for/);
  await seen(page, '3 events were lost on the way to timeline and recovered');
  await picture('example');
  const causes = await page.getByRole('region', { name: 'Needs you' }).getByRole('listitem').allInnerTexts();
  expect(causes).toHaveLength(5);
  // Both name a line of the example's own source: the one that threw, and the one that staged the write.
  expect(causes[0]).toMatch(/^inventory.*The stock of MUG is not a whole number.*inventory\.ts:\d+.*12 failed/s);
  expect(causes.join()).toMatch(/INVALID_WRITE.*timeline\.ts:\d+/);

  await link(page, 'See parked events').click();
  await button(page, 'Retry all').click();
  await carryOut('Retry');
  await link(page, 'Unknown effects').click();
  await button(page, 'Resolve').click();
  await dialog.getByLabel('It did not happen').check();
  await carryOut('Resolve');

  await link(page, /^Failures/).click();
  await picture('example-failures');
  for (const cause of ['The stock of MUG', 'INVALID_WRITE']) {
    await button(row(page, cause), 'Retry').click();
    await carryOut('Retry');
  }
  for (const subscription of ['checkout', 'inventory', 'timeline']) {
    await button(row(page, 'INVALID_EVENT').filter({ hasText: subscription }), 'Discard').click();
    await carryOut('Discard');
  }
  await link(page, 'Overview').click();
  await seen(page, 'Nothing needs you');

  child.kill('SIGINT');
  expect(await once(child, 'exit')).toEqual([0, null]);
}, 240_000);
