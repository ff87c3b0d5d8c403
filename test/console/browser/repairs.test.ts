import { DeleteCommand } from '@aws-sdk/lib-dynamodb';
import { beforeAll, expect, it } from 'vitest';
import { every } from '../../../lib/index.js';
import { MINUTE } from '../../support/fixture.js';
import { Paid } from '../shop.js';
import { order, payment, type Shop, serveForFile, startShop } from '../stack.js';
import { button, close, confirm, link, row, seen, tally, useBrowser, violations } from './browser.js';

const open = useBrowser();
let shop: Shop;
let url = '';

beforeAll(async () => {
  shop = await startShop();
  const served = await serveForFile(shop);
  url = served.url;
  return served.stop;
});

it('leads from the overview to a cause, and retries or discards one event, some, or the group as it was shown', async () => {
  const ids = await shop.emit(...['a1', 'a2', 'a3', 'a4', 'a5'].map((id) => order(id, { fault: 'unpriced' })));
  const page = await open(url);
  await link(page, 'See failures').click();
  await link(page, 'The product has no price <b>yet</b>.').click();

  await page.getByLabel(`Select ${ids[0]}`).check();
  await button(page, 'Retry').click();
  const again = await confirm(page, 'Retry');
  await expect.poll(() => tally(again, 'Failed again')).toBe('1');
  await close(page);

  await page.getByLabel(`Select ${ids[1]}`).check();
  await button(page, 'Discard').click();
  await seen(page, 'Discard 2 failed events at stock?');
  await button(page, 'Discard 2').click();
  expect(await page.getByLabel('Reason').evaluate((input) => input.validity.valueMissing)).toBe(true);
  await confirm(page, 'Discard 2', 'Test orders');
  await close(page);
  await expect.poll(() => page.locator('tbody tr').count()).toBe(3);

  await button(page, 'Retry group').click();
  await seen(page, 'Retry 3 failed events at stock?');
  await shop.emit(order('a6', { fault: 'unpriced' }));
  await shop.heal('unpriced');
  const dialog = await confirm(page, 'Retry 3');
  await expect.poll(() => tally(dialog, 'Applied')).toBe('3');
  expect(await violations(page)).toEqual([]);
  await page.reload();
  await expect.poll(() => tally(dialog, 'Sent again')).toBe('3');
  await close(page);

  await seen(page, 'order/a6');
  const applied = await Promise.all([1, 2, 3, 4, 5, 6].map((n) => shop.timesApplied('stock', `a${n}`)));
  expect(applied).toEqual([0, 0, 1, 1, 1, 0]);
  await page.goto('/checks?tab=audit');
  expect(await row(page, 'Test orders').innerText()).toMatch(/ada\s+Discard\s+stock/);
});

it('goes on with a change after its dialog is closed, and stops it when asked', async () => {
  await shop.storeFailures('slow', 200);
  const page = await open(url, '/failures');
  await button(page, 'Count again').waitFor();
  await button(row(page, 'TimeoutError'), 'Retry').click();
  const dialog = page.getByRole('dialog');
  await dialog.getByText('Options').click();
  await dialog.getByLabel('The most events a second').fill('2');
  await button(dialog, 'Retry 200').click();
  await dialog.getByRole('progressbar').waitFor();
  await close(page);
  await link(page, 'Show progress').click();
  await expect.poll(() => tally(dialog, 'Sent again')).not.toBe('0');
  await button(dialog, 'Stop').click();
  await seen(dialog, 'It is safe to run it again');
  const sent = Number(await tally(dialog, 'Sent again'));
  await shop.aws.settle();
  const { groups } = await shop.operator.failureGroups({ category: 'HANDLER_ERROR' });
  expect([sent < 100, groups[0].count]).toEqual([true, 200 - sent]);
});

it('counts parked events before it retries them', async () => {
  await shop.park(order('b1'), order('b2'));
  const page = await open(url, '/parked');
  await button(page, 'Retry all').click();
  await seen(page, 'This will retry 2 events');
  expect((await shop.operator.listPage('parked')).entries).toHaveLength(2);
  const dialog = await confirm(page, 'Retry 2');
  await seen(dialog, 'Not published yet');
  await shop.aws.advanceTime(MINUTE);
  await seen(dialog, '2 events were published');
  await close(page);
  await seen(page, 'No event is parked');
  expect(await shop.timesApplied('stock', 'b2')).toBe(1);
});

it('sends waiting events at once', async () => {
  const [eventId] = await shop.emit(order('w1', { fault: 'busy' }));
  const page = await open(url, `/event?id=${eventId}`);
  await seen(page, /will be tried again by itself.*The next is in/);
  await shop.heal('busy');
  // The saga has waiting events too, for the orders above that were only stored as failures.
  await page.goto('/waiting?subscription=stock');
  await button(page, 'Retry all now').click();
  await expect.poll(() => page.getByRole('dialog').innerText()).toContain('This will retry 1 event');
  const dialog = await confirm(page, 'Retry');
  await expect.poll(() => tally(dialog, 'Applied')).toBe('1');
});

const idsIn = async (list) => (await shop.operator.listPage(list)).entries.map(({ eventId }) => eventId);

it('discards only the parked events that it counted, and says that it left one', async () => {
  await shop.park(payment('p', 1), payment('q', 1));
  const page = await open(url, '/parked');
  await button(page, 'Discard all').click();
  await button(page, 'Discard 2').waitFor();
  const later = await shop.park(payment('r', 1));
  await seen(await confirm(page, 'Discard 2', 'Test orders'), '1 more came after the count');
  expect(await idsIn('parked')).toEqual(later);
});

it('looks inside a dead-letter queue, redrives it and not the failures that are in none, and drops what it saw', async () => {
  await shop.operator.discard({ all: true, subscription: 'stock', reason: 'For this test' });
  await shop.storeFailures('c', 5);
  await shop.db.send(new DeleteCommand({ TableName: shop.tables.domain, Key: { pk: 'unpriced' } }));
  const [eventId] = await shop.emit(order('c1', { fault: 'unpriced' }));
  const page = await open(url, '/dead-letters');
  await button(row(page, 'stock'), 'Look inside').click();
  await row(page, eventId).waitFor();
  await button(row(page, 'stock'), /^Redrive all/).click();
  expect(await tally(await confirm(page, 'Redrive'), 'Sent again')).toBe('1');
  await close(page);
  await row(page, eventId).waitFor({ state: 'detached' });
});

it('ends a recurring schedule', async () => {
  await shop.writer().commit({
    schedule: [{ key: ['renewal', '7'], event: Paid.create({ id: '7' }), repeat: every({ months: 1 }) }],
  });
  const page = await open(url, '/schedules');
  await button(row(page, 'renewal 7'), 'End').click();
  await confirm(page, 'End', 'They left');
  await close(page);
  await seen(page, 'No schedule recurs');
});

it('pauses and resumes a consumer by keyboard alone', async () => {
  const page = await open(url, '/consumers?subscription=billing');
  const focused = () => page.evaluate(() => document.activeElement.textContent);
  await button(page, 'Pause').waitFor();
  await page.keyboard.press('Tab');
  expect(await focused()).toBe('Skip to the content');
  await page.keyboard.press('Enter');
  for (let tabs = 0; tabs < 20 && (await focused()) !== 'Pause'; tabs++) await page.keyboard.press('Tab');
  await page.keyboard.press('Enter');
  await seen(page, 'Pause billing?');
  await page.keyboard.press('Escape');
  await expect.poll(focused).toBe('Pause');
  await page.keyboard.press('Enter');
  await seen(page, 'Pause billing?');
  await page.keyboard.type('The provider is down\n');
  await seen(page, /^Finished$/);
  await page.keyboard.press('Escape');
  await button(page, 'Resume').waitFor();

  await shop.emit(order('e1'));
  expect(await shop.get('domain', 'billing#e1')).toBeUndefined();
  await page.keyboard.press('Enter');
  await seen(page, 'Resume billing?');
  await page.keyboard.press('Enter');
  await expect.poll(() => shop.get('domain', 'billing#e1')).toBeDefined();
  await page.keyboard.press('Escape');
  await page.keyboard.type('/e1\n');
  await seen(page, 'Aggregate order/e1');
});

it('finds a saga by its key, shows its state on request, and ends it', async () => {
  await shop.emit(order('f1', { fault: 'crash', note: 'card-4242' }));
  const page = await open(url, '/search?q=f1');
  await link(page.getByRole('table', { name: 'Sagas' }), 'f1').click();
  await seen(page, 'timeout payment');
  expect(await page.content()).not.toContain('card-4242');
  await button(page, 'Show state').click();
  await seen(page, 'card-4242');
  await button(page, 'End by hand').click();
  await confirm(page, 'End', 'Handled by phone');
  await close(page);
  await seen(page, 'Handled by phone');
  await page.goto('/sagas?status=ended');
  await row(page, 'f1').waitFor();
});
