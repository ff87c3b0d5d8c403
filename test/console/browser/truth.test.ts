import { beforeAll, expect, it } from 'vitest';
import { HOUR, MINUTE } from '../../support/fixture.js';
import { order, payment, type Shop, serveForFile, startShop } from '../stack.js';
import { button, close, confirm, link, row, seen, tally, useBrowser } from './browser.js';

// The console says nothing that is not so, and gives a next step wherever something is wrong.

const open = useBrowser();
let shop: Shop;
let url = '';

beforeAll(async () => {
  shop = await startShop();
  const served = await serveForFile(shop);
  url = served.url;
  return served.stop;
});

const green = (scope) => scope.locator('.notice.good').count();
const region = (page, name) => page.getByRole('region', { name });
const range = (first, last) => Array.from({ length: last - first + 1 }, (_, n) => first + n);

it('does not pass events that were just lost, groups findings by their step, and verifies again after a repair', async () => {
  // So that the loss is left for `verify` to find.
  const monitor = shop.aws.faults.stopSchedule('Test/Inbox/Monitor');
  await shop.loseAtLedger(payment('a', 1), payment('b', 1));
  const page = await open(url, '/checks?tab=verify');
  await button(page, 'Verify').click();
  await seen(page, '2 deliveries are not done, and too recent to be called missing');
  expect(await green(page)).toBe(0);

  await shop.emit(order('c', { fault: 'unpriced' }));
  await shop.aws.advanceTime(6 * MINUTE);
  await button(page, 'Verify').click();
  const failed = region(page, '1 failed at stock');
  expect(await link(failed, 'See failures').getAttribute('href')).toBe('/failures?subscription=stock');
  expect(await button(failed, 'Repair').count()).toBe(0);
  const missing = region(page, /^2 missing.* at ledger/);
  await button(missing, 'Repair').click();
  await seen(await confirm(page, 'Send 2'), '2 events were applied');
  await close(page);
  await seen(page, '1 delivery is not done');
  expect(await missing.count()).toBe(0);
  monitor.clear();
});

it('does not call a retry finished if it fails again, at once or after a wait', async () => {
  await shop.emit(order('d', { fault: 'busy' }));
  const page = await open(url, '/failures');
  for (const cause of ['has no price', 'The warehouse is closed']) {
    await button(row(page, cause), 'Retry').click();
    const dialog = await confirm(page, 'Retry');
    await seen(dialog, '1 event failed again');
    expect(await green(dialog)).toBe(0);
    await close(page);
  }
});

it('retries no more than it counted, and says that a paused consumer has applied none of it', async () => {
  const since = shop.aws.now() - 100;
  const failWith = (messageOf) => shop.storeFailures('e', 10, (n) => ({ message: messageOf(n) }), since);
  await failWith((n) => (n % 9 === 0 ? 'RangeError' : 'TimeoutError'));
  await shop.operator.pause({ subscription: 'stock' });
  const page = await open(url, '/failures');
  await button(row(page, 'RangeError'), 'Retry').click();
  await button(page, 'Retry 2').waitFor();
  await failWith(() => 'RangeError');
  const dialog = await confirm(page, 'Retry 2');
  await seen(dialog, 'stock is paused');
  await seen(dialog, '8 more came after the count');
  expect([await tally(dialog, 'Sent again'), await green(dialog)]).toEqual(['2', 0]);
  await close(page);

  await link(page, 'Checks').click();
  await button(page, 'Check the wiring').click();
  await button(row(page, 'The mapping of stock is disabled.'), 'Resume').click();
  await confirm(page, 'Resume');
  await close(page);
  await seen(page, /All \d+ checks passed/);
});

it('names the version that is missing on every page, and offers to send it', async () => {
  await shop.loseAtLedger(payment('f', 1));
  await shop.emit(...range(2, 54).map((n) => payment('f', n)));
  const page = await open(url, '/held');
  await button(page, 'Show more').click();
  await expect.poll(() => row(page, 'Version 1 is missing.').count()).toBe(53);
  expect(await button(page, 'Skip').count()).toBe(0);
  await button(page, 'Send version 1').last().click();
  await seen(await confirm(page, 'Send'), '1 event was applied');
  await shop.aws.settle();
  expect(await shop.timesApplied('ledger', 'f')).toBe(54);
});

it('offers to retry a parked version and to skip a discarded one, and says what became of the held events', async () => {
  await shop.emit(payment('g', 1));
  await shop.park(payment('g', 2), payment('g', 3));
  await shop.emit(payment('g', 4), payment('g', 5));
  const page = await open(url, '/held');
  await seen(page, 'Versions 2 to 3 are missing.');
  await button(page, 'Retry version 2').first().waitFor();
  await shop.operator.discard({ ids: ['g-2', 'g-3'], reason: 'Sent in error' });
  await button(page, 'Refresh').click();
  await button(page, 'Skip').first().click();
  await seen(await confirm(page, 'Skip', 'It will never come'), 'A version is still missing');
  await close(page);
  await seen(page, 'Version 3 is missing.');
  await button(page, 'Skip').first().click();
  await seen(await confirm(page, 'Skip', 'Nor will this'), '2 events were applied');
  expect(await shop.timesApplied('ledger', 'g')).toBe(3);
});

it('needs a result for an effect that happened, and lets a wrong one be corrected', async () => {
  await shop.emit(order('h', { fault: 'silent' }));
  const page = await open(url, '/effects');
  const dialog = page.getByRole('dialog');
  const result = dialog.getByLabel('What the handler gets back');
  await button(page, 'Resolve').click();
  await dialog.getByLabel('It happened').check();
  await dialog.getByLabel('Reason').fill('Seen at the provider');
  for (const [text, refusal] of [
    ['', 'Give the result'],
    ['ch_1', 'The result is not JSON'],
    ['12345678901234567890', 'too long to keep exactly'],
  ]) {
    await result.fill(text);
    await button(dialog, 'Resolve').click();
    await seen(dialog, refusal);
  }
  await result.fill('1');
  await seen(await confirm(page, 'Resolve', 'Seen at the provider'), '1 event failed again');
  await dialog.locator('.changes a[href^="/event"]').first().click();
  await seen(page, 'The charge has no id.');
  await button(page, 'Correct').click();
  await result.fill('"ch_1"');
  await seen(await confirm(page, 'Correct', 'It was the wrong column'), '1 event was applied');
  expect(await shop.get('domain', 'billing#h')).toMatchObject({ charge: 'ch_1' });
});

it('shows a job as no failure, a timeout that failed, what was recovered, and one row for each cause', async () => {
  await shop.operator.discard({ all: true, reason: 'For this test' });
  await shop.operator.discard({ all: true, only: 'waiting', reason: 'For this test' });
  await shop.emit(order('i', { fault: 'slow', note: 'late' }));
  // A loss just after the monitor first sees a subscription is put down to its deploy, and not counted.
  await shop.aws.advanceTime(10 * MINUTE, { step: 5 * MINUTE });
  await shop.loseAtLedger(payment('j', 1));
  await shop.aws.advanceTime(18 * MINUTE, { step: 6 * MINUTE });
  await shop.aws.advanceTime(6 * HOUR, { step: 3 * HOUR });
  await shop.emit(...['k', 'l', 'm'].map((id) => order(id, { fault: 'unpriced' })));
  await shop.storeFailures('n', 2, () => ({ message: 'RangeError' }));
  const page = await open(url);
  await seen(page, /Every event up to .*\d\d:\d\d UTC is accounted for/);
  await seen(page, '1 event was lost on the way to ledger and recovered');
  const rows = await region(page, 'Needs you').getByRole('listitem').allInnerTexts();
  expect(rows).toEqual([
    expect.stringMatching(/^stock.*has no price.*3 failed/s),
    expect.stringMatching(/^stock.*RangeError.*2 failed/s),
    expect.stringMatching(/^checkout.*Nobody cancels late orders.*1 failed/s),
  ]);
  expect(await green(page)).toBe(0);

  await link(page, /^Needs you/).click();
  await seen(page, '6 events in 3 groups');
  await page.goto('/jobs');
  await row(page, 'The job credit-check is running.').waitFor();
  await page.goto('/saga?subscription=checkout&id=i');
  await seen(page.getByRole('listitem').filter({ hasText: /timeout payment.*Failed/ }), 'Nobody cancels late orders.');
});
