import { once } from 'node:events';
import { createServer } from 'node:http';
import { afterEach, beforeAll, expect, it, onTestFinished } from 'vitest';
import { HOUR, MINUTE } from '../../support/fixture.js';
import { order, type Shop, startShop } from '../stack.js';
import { button, link, row, seen, settled, useBrowser, violations } from './browser.js';

const open = useBrowser();
let shop: Shop;

beforeAll(async () => {
  shop = await startShop();
  return () => shop.aws.stop();
});
afterEach(() => shop.aws.faults.clear());

async function serve(options?) {
  const server = await shop.serve(options);
  onTestFinished(server.stop);
  return server;
}

it('says that all is well only when it is, and keeps the chosen theme', async () => {
  const page = await open((await serve()).url);
  await seen(page, 'Nothing needs you');
  expect(await page.getByRole('banner').innerText()).toMatch(/Account\s+\d{12}\s+Region\s+us-east-1\s+Stack\s+Test/);
  await button(page, 'Use the dark theme').click();
  await link(page, 'Needs you').click();
  await page.reload();
  await seen(page, 'No event has failed');
  expect(await page.evaluate(() => getComputedStyle(document.documentElement).colorScheme)).toBe('dark');
});

it('says what to do about expired credentials, and recovers', async () => {
  const expired = shop.aws.faults.fail({ times: Infinity }, { error: 'ExpiredTokenException', status: 400 });
  const page = await open((await serve()).url, '/parked');
  await seen(page, 'Your AWS credentials have expired');
  await seen(page, 'aws sso login');
  await settled(page);
  expect([await page.getByRole('alert').count(), await violations(page)]).toEqual([1, []]);
  expired.clear();
  await button(page, 'Try again').click();
  await seen(page, 'No event is parked');
  await expect.poll(() => page.getByRole('alert').count()).toBe(0);
});

it('shows the rest when a call is denied, and does not pass what it could not read for empty', async () => {
  const ofStock = (input) => JSON.stringify(input).includes('stock#');
  shop.aws.faults.fail(
    { action: 'Query', where: ofStock, times: Infinity },
    { error: 'AccessDeniedException', status: 400 },
  );
  const page = await open((await serve()).url);
  await seen(page, 'partly unreadable');
  expect(await page.getByRole('region', { name: 'Needs you' }).innerText()).toMatch(/stock.*denied.*grantOperate/s);
  for (const path of ['/failures', '/held']) {
    await page.goto(path);
    await seen(page, 'This is not the whole picture');
    await settled(page);
    expect(await page.locator('.empty').count()).toBe(0);
  }
  await link(page, 'Held ?').waitFor();
});

it('says when its server has stopped, and takes the address of the next run', async () => {
  const first = await serve();
  const page = await open(first.url);
  await seen(page, 'Nothing needs you');
  expect(page.url()).not.toContain('token');
  await first.stop();
  await button(page, 'Refresh').click();
  await seen(page, 'Run outbox console again');
  await seen(page, 'Not current');
  expect(await page.getByText('Nothing needs you').count()).toBe(0);

  const second = await serve({ port: Number(new URL(first.url).port) });
  await page.reload();
  await seen(page, 'Open the whole address that the command printed');
  expect(await page.content()).not.toContain('us-east-1');
  await page.goto(second.url);
  await seen(page, 'Nothing needs you');
});

it('shows nothing as running while AWS hangs, and says so however far the page is scrolled', async () => {
  let hangs = false;
  const status = (options) => (hangs ? new Promise(() => {}) : shop.operator.status(options));
  const { url } = await serve({ operator: () => ({ ...shop.operator, status }) });
  await shop.aws.advanceTime(6 * MINUTE);
  const page = await open(url, '/nowhere', { viewport: { width: 400, height: 400 } });
  await page.clock.install();
  await page.goto('/consumers');
  await page.getByText('Running', { exact: true }).first().waitFor();
  hangs = true;
  await button(page, 'Refresh').click();
  await page.clock.runFor(MINUTE / 2);
  await seen(page, 'AWS is slow to answer');
  for (const screen of ['Consumers', 'History']) {
    await link(page, screen).click();
    await seen(page, /^Was (running|catching up)$/);
    expect(await page.locator('main .good').count()).toBe(0);
  }
  await page.evaluate(() => scrollTo(0, 10_000));
  const { y } = await page.getByText('Not current').boundingBox();
  expect([await page.evaluate(() => scrollY > 200), y >= 0 && y < 100]).toEqual([true, true]);
});

it('gives a queue that it could not read no count', async () => {
  shop.aws.faults.fail({ action: 'GetQueueAttributes', times: Infinity }, { error: 'AccessDenied', status: 403 });
  const page = await open((await serve()).url, '/consumers');
  expect(await row(page, 'stock').locator('[data-name=Queued]').innerText()).toBe('Unknown');
});

it('reads nothing while its tab is hidden', async () => {
  const page = await open((await serve()).url, '/nowhere');
  await page.clock.install();
  await page.goto('/history');
  await settled(page);
  const asked = [];
  page.on('request', (request) => asked.push(new URL(request.url()).pathname));
  const become = (value) =>
    page.evaluate((state) => {
      Object.defineProperty(document, 'visibilityState', { value: state, configurable: true });
      document.dispatchEvent(new Event('visibilitychange', { bubbles: true }));
    }, value);
  await become('hidden');
  await page.clock.runFor(HOUR / 12);
  expect(asked).toEqual([]);
  await become('visible');
  await expect.poll(() => asked).toContain('/api/overview');
});

it('takes back an all-clear when the status shows otherwise', async () => {
  const { url } = await serve();
  const [overview, failures, parked] = [await open(url), await open(url, '/failures'), await open(url, '/parked')];
  await seen(overview, 'Nothing needs you');
  await seen(failures, 'No event has failed');
  await seen(parked, 'No event is parked');
  await shop.storeFailures('fresh', 2);
  await seen(overview, '2 events have failed');
  await seen(failures, '2 events in 1 group');
  await shop.park(order('fresh'));
  await row(parked, 'order/fresh').waitFor();
  await shop.operator.discard({ all: true, reason: 'For the next test' });
});

it('marks a count that stopped at its limit', async () => {
  const status = async (options) => {
    const { subscriptions, ...rest } = await shop.operator.status(options);
    const capped = (each) => (each.subscription === 'stock' ? { ...each, failed: 16_000, partial: true } : each);
    return { ...rest, subscriptions: subscriptions.map(capped) };
  };
  const page = await open((await serve({ operator: () => ({ ...shop.operator, status }) })).url);
  await link(page, 'Needs you 16,000+').waitFor();
  await link(page, '16,000+ failed').waitFor();
});

it('stops looking through a long list until asked, and does not call it empty', async () => {
  let pages = 0;
  const listPage = async () => ({ entries: [], nextPageToken: ++pages < 15 ? `${pages}` : undefined, omissions: [] });
  const page = await open(
    (await serve({ operator: () => ({ ...shop.operator, listPage }) })).url,
    '/sagas?status=ended',
  );
  await seen(page, 'There are others to look through.');
  expect([pages, await page.locator('.empty').count(), await violations(page)]).toEqual([10, 0, []]);
  await button(page, 'Look further').click();
  await seen(page, 'There is none');
});

it("keeps users' text as text, in the page and in its addresses", async () => {
  const text = '<img src=x onerror=alert(1)>/../%2F?a=b&c#é';
  await shop.emit(order(text, { fault: 'unpriced', note: '</pre><script>alert(1)</script>' }, { eventId: text }));
  const page = await open((await serve()).url, '/failures');
  await link(page, 'The product has no price <b>yet</b>.').click();
  await link(row(page, text), 'order.placed').click();
  await page.reload();
  await button(page, 'Show payload').click();
  await seen(page, '</pre><script>alert(1)</script>');
  await link(page, `order/${text}`).click();
  await seen(page, `Aggregate order/${text}`);
  expect(await page.locator('main :is(img, script, b)').count()).toBe(0);
});

it('offers no change when it is read-only', async () => {
  const page = await open((await serve({ allowChanges: false })).url, '/consumers');
  await seen(page, 'start it again with --allow-changes');
  expect(await button(page, 'Pause').first().isDisabled()).toBe(true);
  await link(page, 'Checks').click();
  await button(page, 'Check the wiring').click();
  await seen(page, 'No heartbeat was sent');
});

it('gives a page on another port no data, no change and no frame, even with the token', async () => {
  const { url } = await serve();
  const other = createServer((_request, response) => response.setHeader('content-type', 'text/html').end('<body>'));
  await once(other.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void other.close());
  const page = await open(`http://127.0.0.1:${other.address().port}`);
  const before = shop.aws.calls.length;
  const outcomes = await page.evaluate(async (address) => {
    const { origin, hash } = new URL(address);
    const headers = { authorization: `Bearer ${hash.replace('#token=', '')}`, 'content-type': 'application/json' };
    const body = JSON.stringify({ operation: 'retry', options: { all: true } });
    const tries = await Promise.allSettled([
      fetch(`${origin}/api/overview`, { headers }),
      fetch(`${origin}/api/jobs`, { method: 'POST', headers, body }),
      fetch(`${origin}/api/jobs`, { method: 'POST', mode: 'no-cors', body }),
    ]);
    return tries.map(({ status }) => status);
  }, url);
  expect(outcomes).toEqual(['rejected', 'rejected', 'rejected']);

  page.removeAllListeners('console');
  await page.setContent(`<iframe src="${url}"></iframe>`);
  expect(page.frames()[1].url()).not.toContain(new URL(url).host);
  expect(shop.callsSince(before)).toEqual([]);
});

it('shows groups while it still counts over 10,000 failures, says that the counts are partial, and pages a group', async () => {
  const causeOf = (n) => (n % 4900 === 1 ? 'SyntaxError' : n % 10 === 0 ? 'RangeError' : 'TimeoutError');
  await shop.storeFailures('many', 10_100, (n) => ({ message: causeOf(n) }));
  const page = await open((await serve()).url, '/failures');
  const lists = [];
  page.on('request', (request) => request.url().includes('listPage') && lists.push(request.url()));
  await seen(page, 'Still counting');
  await link(page, 'TimeoutError').click();
  await page.getByText('These counts are partial').waitFor({ timeout: 100_000 });
  // Once as it was opened and once as counted, and not at each step of the count.
  expect(lists.length).toBeLessThanOrEqual(2);
  await link(page, '← Failures').click();
  await seen(page, '10,000 events in');

  await link(page, 'SyntaxError').click();
  await row(page, 'many-1').waitFor();
  await seen(page, /Found \d of 3/);
  await page.getByText('3 events', { exact: true }).waitFor({ timeout: 100_000 });
  await link(page, '← Failures').click();

  await link(page, 'RangeError').click();
  await seen(page, 'The first 50 events. There are more.');
  await button(page, 'Show more').click();
  await seen(page, 'The first 100 events.');
  expect(await page.locator('tbody tr').count()).toBe(100);
}, 240_000);
