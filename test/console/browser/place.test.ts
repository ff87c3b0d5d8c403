import { beforeAll, expect, it } from 'vitest';
import { Paid } from '../shop.js';
import { order, type Shop, serveForFile, startShop } from '../stack.js';
import { button, close, confirm, focused, link, row, seen, useBrowser } from './browser.js';

// The console keeps a person's place, and its audit log says what happened.

const open = useBrowser();
let shop: Shop;
let url = '';

beforeAll(async () => {
  shop = await startShop();
  await shop.storeFailures('a', 120);
  const served = await serveForFile(shop);
  url = served.url;
  return served.stop;
});

it('closes a dialog on Back, and comes back to the same rows and scroll', async () => {
  const page = await open(url, '/failures');
  await link(page, 'TimeoutError').click();
  await button(page, 'Show more').click();
  const far = link(row(page, 'a-90'), 'order.placed');
  await far.scrollIntoViewIfNeeded();
  const top = await page.evaluate(() => scrollY);
  await far.click();
  await button(page, 'Retry').click();
  await page.getByRole('dialog').waitFor();
  await page.goBack();
  await seen(page, 'The first 100 events.');
  await expect.poll(() => page.evaluate(() => scrollY)).toBe(top);
  expect([top > 2000, await page.getByRole('dialog').count()]).toEqual([true, 0]);
});

it('starts one run for a double click, and still has its result after another screen', async () => {
  const page = await open(url, '/checks?tab=verify');
  const started = [];
  page.on('request', (request) => request.method() === 'POST' && started.push(request.postDataJSON().operation));
  await button(page, 'Verify').dblclick();
  await seen(page, 'No event is missing');
  await link(page, 'History').click();
  await link(page, 'Checks').click();
  await link(page, 'Deliveries').click();
  await seen(page, 'No event is missing');
  expect(started).toEqual(['verify']);
});

it('unfolds a bad option, links the ids of a result, and keeps the focus when its row goes', async () => {
  await shop.storeFailures('b', 1, () => ({ message: 'RangeError' }));
  const page = await open(url, '/failures');
  await button(row(page, 'RangeError'), 'Retry').click();
  const dialog = page.getByRole('dialog');
  const rate = dialog.getByLabel('The most events a second');
  await dialog.getByText('Options').click();
  await rate.fill('0');
  await dialog.getByText('Options').click();
  await button(dialog, 'Retry').click();
  await expect.poll(() => rate.evaluate((input) => input === document.activeElement)).toBe(true);
  await rate.fill('');
  await seen(await confirm(page, 'Retry'), '1 event was applied');
  expect(await link(dialog, 'b-0').getAttribute('href')).toBe('/event?id=b-0');
  await close(page);
  await row(page, 'RangeError').waitFor({ state: 'detached' });
  expect(await focused(page)).toBe('SECTION');
});

it('says in the audit log what was changed and why it had failed, and counts a run that was stopped', async () => {
  const stop = new AbortController();
  const ids = Array.from({ length: 60 }, (_, n) => `a-${n}`);
  await shop.operator.discard({ ids, subscription: 'stock', reason: 'Test orders', ratePerSecond: 1000 });
  const slowly = { ratePerSecond: 5, signal: stop.signal, onChange: () => stop.abort() };
  const { changed } = await shop.operator.retry({ all: true, force: true, reason: 'Too soon', ...slowly });
  const page = await open(url, '/checks?tab=audit');
  const discard = row(page, 'Test orders');
  await seen(discard, '60 order.placed had failed with TimeoutError');
  await discard.getByText('The first 50 of 60 ids').click();
  expect(await discard.getByRole('link').count()).toBe(50);
  expect(await row(page, 'Too soon').innerText()).toMatch(
    new RegExp(`All, forced.*${changed}\\schanged\\s+Stopped`, 's'),
  );
  expect(await page.locator('main').innerText()).not.toContain('{');
});

it('searches again for the same id, and gives an event with no workflow a timeline in the order of its commit', async () => {
  const page = await open(url, '/search?q=c-2');
  await seen(page, 'Nothing matches');
  const aggregate = { type: 'order', id: 'c', version: 'next' };
  await shop.emit(...['c-3', 'c-2', 'c-1'].map((eventId) => Paid.create({ id: 'c' }, { eventId, aggregate })));
  await page.getByRole('searchbox').press('Enter');
  const timeline = page.getByRole('region', { name: 'Aggregate order/c' });
  await expect.poll(() => timeline.locator('.id').allInnerTexts()).toEqual(['c-3', 'c-2', 'c-1']);

  const [eventId] = await shop.emit(order('d', {}, { aggregate: undefined, workflowId: undefined }));
  await page.goto(`/event?id=${eventId}`);
  await link(page, 'See its timeline').click();
  await seen(page.getByRole('region', { name: 'Timeline' }), eventId);
});
