import { expect, it, onTestFinished } from 'vitest';
import { startConsole } from '../../../lib/console/server.js';
import { defineSubscription, PermanentError } from '../../../lib/index.js';
import { deploy } from '../../lifecycle/app.js';
import { Changed } from '../../support/contracts.js';
import { MINUTE } from '../../support/fixture.js';
import { order, startShop } from '../stack.js';
import { button, close, confirm, inspectLooks, link, row, seen, useBrowser } from './browser.js';

// What comes in a system's second year: corrections, renames, removals and restores.

const open = useBrowser();
const changed = (id) => Changed.create({ id }, { eventId: id });
const consumer = (name, handler, options?) => [
  { subscription: defineSubscription({ name, events: [Changed] }), handlers: { 'thing.changed': handler }, options },
];
const refuse = () => Promise.reject(new PermanentError('The rate is not known.'));

async function openOn(app) {
  const operator = app.owner();
  const server = await startConsole({ operator: () => operator, allowChanges: true, local: true, now: app.aws.now });
  onTestFinished(server.stop);
  return open(server.url);
}

it('tells a correction from its event, and does not take the event for proof that the correction was applied', async () => {
  const fixing = (fix) => consumer('metering', () => {}, { reprocess: { halve: { 'thing.changed': fix } } });
  const app = await deploy(fixing(refuse));
  await app.emit(changed('a'));
  await app.pass(1, 1);
  await app.owner().reprocess({ subscription: 'metering', name: 'halve', reason: 'Counted twice' });
  await app.pass(1, 1);
  const page = await openOn(app);
  await seen(page, 'Correction halve · PERMANENT');
  await link(page, 'History').click();
  await row(page, 'Correction halve').waitFor();
  await inspectLooks(page, 'corrections');
  await link(page, /^Needs you/).click();
  await button(row(page, 'Correction halve'), 'Retry').click();
  const dialog = await confirm(page, 'Retry');
  await seen(dialog, '1 event failed again');
  await dialog.locator('.changes a').click();
  const stops = page.getByRole('region', { name: 'State' }).getByRole('listitem');
  await expect
    .poll(() => stops.allInnerTexts())
    .toEqual([
      expect.stringContaining('Published'),
      expect.stringMatching(/^metering\s+Applied/),
      expect.stringMatching(/^Correction halve at metering\s+Failed.*The rate is not known/s),
    ]);
  await inspectLooks(page, 'corrected-event');
  app.recode(fixing(() => {}));
  await button(page, 'Retry').click();
  await seen(await confirm(page, 'Retry'), '1 event was applied');
  await close(page);
  await seen(stops.last(), 'Applied');
});

it('does not call a renamed consumer running, and shows what a removed one left', async () => {
  const app = await deploy(consumer('old', refuse));
  await app.pass(3);
  await app.emit(changed('a'));
  await app.redeploy(consumer('new', () => {}));
  await app.pass(6);
  const renamed = await openOn(app);
  await link(renamed, 'See what it left').click();
  await seen(row(renamed, 'Halted by a rename'), 'new');
  await seen(row(renamed, '1 failed'), "Deploy new with storedAs: 'old'");
  expect(await renamed.locator('main .good').count()).toBe(0);
  await inspectLooks(renamed, 'renamed');

  await app.redeploy([]);
  await app.pass(12, 12);
  const removed = await openOn(app);
  await seen(removed, 'It is not deployed');
  await link(removed, 'See what it left').click();
  await seen(row(removed, 'Deploy it again'), 'outbox retire old');
});

it('says on every screen that a restored table awaits recovery, and until then calls nothing accounted for', async () => {
  const shop = await startShop();
  onTestFinished(() => shop.aws.stop());
  await shop.aws.advanceTime(MINUTE);
  await shop.emit(order('a', { fault: 'unpriced' }));
  await shop.aws.advanceTime(6 * MINUTE);
  const operator = await shop.restoreInbox('restored');
  const server = await shop.serve({ operator: () => operator });
  onTestFinished(server.stop);
  const page = await open(server.url);
  await seen(page, 'Not every event is accounted for');
  const first = page.getByRole('region', { name: 'Needs you' }).getByRole('listitem').first();
  expect(await first.innerText()).toMatch(/The inbox table restored was restored from.*outbox recover/s);
  await inspectLooks(page, 'restored');
  await link(page, 'Consumers').click();
  await seen(page, 'The inbox table restored awaits recovery');
  expect(await link(page, 'Awaits recovery').count()).toBe(4);
  await inspectLooks(page, 'restored-consumers');
  await link(page, /^Needs you/).click();
  await button(row(page, 'has no price'), 'Retry').click();
  await seen(page.getByRole('dialog'), 'Nothing was changed');
  await button(page, 'Cancel').click();

  // Until then a process may still be using the old table.
  await shop.aws.advanceTime(8 * MINUTE);
  await operator.recover({ case: 'as-it-stood', reason: 'It was deleted' });
  await button(page, 'Refresh').click();
  await page.getByText('awaits recovery').waitFor({ state: 'detached' });
});
