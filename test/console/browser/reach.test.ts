import { beforeAll, expect, it } from 'vitest';
import { order, type Shop, serveForFile, startShop } from '../stack.js';
import { button, close, confirm, link, row, seen, tally, useBrowser } from './browser.js';

// A change takes what its dialog showed, however the system has moved on since.

const open = useBrowser();
let shop: Shop;
let url = '';

beforeAll(async () => {
  shop = await startShop();
  const served = await serveForFile(shop);
  url = served.url;
  return served.stop;
});

const idsIn = async (list) => (await shop.operator.listPage(list)).entries.map(({ eventId }) => eventId);

it('discards only the parked events that it counted', async () => {
  await shop.park(order('a1'), order('a2'));
  const page = await open(url, '/waiting?list=parked');
  await button(page, 'Discard all').click();
  await button(page, 'Discard 2').waitFor();
  const later = await shop.park(order('a3'));
  await confirm(page, 'Discard 2', 'Test orders');
  expect(await idsIn('parked')).toEqual(later);
});

it('counts a group again before it discards it, since other failures can take on its cause', async () => {
  const failWith = (...messages) => shop.storeFailures('b', 4, (n) => ({ message: messages[n] }), since);
  const since = shop.aws.now() - 10;
  await failWith('RangeError', 'TimeoutError', 'TimeoutError', 'RangeError');
  const page = await open(url, '/failures');
  await seen(page, '4 events in 2 groups');
  await failWith('RangeError', 'RangeError', 'TimeoutError', 'RangeError');
  await button(row(page, 'RangeError'), 'Discard').click();
  await button(page, 'Discard 3').waitFor();
  await seen(page.getByRole('dialog'), 'RangeError');
  await failWith('RangeError', 'RangeError', 'RangeError', 'RangeError');
  expect(await tally(await confirm(page, 'Discard 3', 'Test orders'), 'Discarded')).toBe('3');
  expect(await idsIn('failed')).toEqual(['b-2']);
});

it('redrives a dead-letter queue, and not the failures that are in none', async () => {
  await shop.storeFailures('c', 5);
  await shop.emit(order('c1', { fault: 'unpriced' }));
  const page = await open(url, '/waiting?list=dead-letters');
  await button(row(page, 'stock'), /^Redrive all/).click();
  const dialog = await confirm(page, /^Redrive/);
  expect(await tally(dialog, 'Sent again')).toBe('1');
  await link(dialog, 'Find the cause').click();
  await row(page, 'has no price').waitFor();
});

it('does not skip the next gap when the one that it showed has closed', async () => {
  const version = (n) => order('d', {}, { aggregate: { type: 'order', id: 'd', version: 'next' }, eventId: `d-${n}` });
  // Paused, so that it adds no versions of its own.
  await shop.operator.pause({ subscription: 'stock' });
  for (const n of [1, 2, 3, 4]) await (n % 2 ? shop.loseAtLedger(version(n)) : shop.emit(version(n)));
  const page = await open(url, '/waiting?list=held');
  await button(row(page, 'Version 1 is missing'), 'Skip').click();
  await seen(page, 'version 1 can still be applied');
  await page.getByLabel('Skip even a version').check();
  await shop.operator.replay({ subscription: 'ledger', ids: ['d-1'] });
  await shop.aws.settle();
  await confirm(page, 'Skip', 'It will never come');
  await close(page);
  await shop.aws.settle();
  expect(await idsIn('held')).toEqual(['d-4']);
});
