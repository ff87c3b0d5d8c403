import { beforeAll, describe, it } from 'vitest';
import { every } from '../../../lib/index.js';
import { HOUR, MINUTE } from '../../support/fixture.js';
import { Paid } from '../shop.js';
import { order, payment, type Shop, serveForFile, startShop } from '../stack.js';
import { button, inspectLooks, link, seen, useBrowser } from './browser.js';

const open = useBrowser();
const ids = {};
let shop: Shop;
let url = '';

beforeAll(async () => {
  shop = await startShop();
  [ids.healthy] = await shop.emit(order('1001', { note: 'card-4242' }));
  [ids.unpriced] = await shop.emit(...['1002', '1003', '1004'].map((id) => order(id, { fault: 'unpriced' })));
  await shop.emit(
    order('1005', { fault: 'crash' }),
    order('1006', { fault: 'silent' }),
    order('1010', { fault: 'busy' }),
    order('1011', { fault: 'slow' }),
  );
  await shop.park(payment('1008', 1));
  await shop.emit(payment('1008', 2));
  const renewal = { key: ['renewal', '1001'], event: Paid.create({ id: '1001' }), repeat: every({ months: 1 }) };
  await shop.writer().commit({ schedule: [renewal] });
  await shop.emit(
    order('1009', {}, { aggregate: { type: 'order', id: '1009' }, availableAt: new Date(shop.aws.now() + 5 * HOUR) }),
  );
  await shop.aws.advanceTime(5 * MINUTE);
  await shop.loseAtLedger(payment('1007', 1));
  await shop.aws.advanceTime(20 * MINUTE, { step: 5 * MINUTE });
  await shop.operator.retry({ ids: [ids.unpriced], reason: 'The price list was updated' });
  await shop.operator.backfill({ subscription: 'billing' });
  await shop.aws.settle();
  const served = await serveForFile(shop);
  url = served.url;
  return served.stop;
});

const click = (name) => (page) => button(page, name).first().click();

/** Each view: its address, a text that it must show, and what to do first. */
const views = () => ({
  overview: ['/', 'Events are parked.'],
  failures: ['/failures', '6 events in 4 groups'],
  group: ['/failures', 'order/1003', (page) => link(page, 'has no price').click()],
  confirm: ['/failures', 'This will discard 3 events', click('Discard')],
  event: [`/event?id=${ids.healthy}`, 'card-4242', click('Show payload')],
  'failed-event': [`/event?id=${ids.unpriced}`, 'The product has no price'],
  search: ['/search?q=order/1008', 'ledger: held'],
  parked: ['/parked', 'InvalidArgument'],
  held: ['/held', 'Version 1 is missing.'],
  effects: ['/effects', 'charge'],
  resolve: ['/effects', 'What became of it?', click('Resolve')],
  'dead-letters': ['/dead-letters?subscription=stock', 'Dead letters of stock', click('Look inside')],
  waiting: ['/waiting', 'The warehouse is closed.'],
  jobs: ['/jobs', 'credit-check'],
  schedules: ['/schedules', 'renewal 1001'],
  scheduled: ['/scheduled', 'order/1009'],
  pending: ['/pending', 'No event is pending'],
  consumers: ['/consumers', 'Running'],
  sagas: ['/sagas', '1005'],
  saga: ['/saga?subscription=checkout&id=1005', 'timeout payment'],
  'search-saga': ['/search?q=1006', 'Workflow checkout-1006'],
  history: ['/history', 'All sent'],
  doctor: ['/checks', /checks? (passed|failed)/, click('Check the wiring')],
  verify: ['/checks?tab=verify', 'deliveries are not done', click('Verify')],
  audit: ['/checks?tab=audit', 'The price list was updated'],
  nowhere: ['/nowhere', 'No such page'],
});

describe('in both themes and a narrow window', () => {
  it.each(Object.keys(views()))("%s shows its data, passes axe's checks and fits", async (name) => {
    const [path, text, prepare] = views()[name];
    const page = await open(url, path);
    await prepare?.(page);
    await seen(page, text);
    await inspectLooks(page, name);
  });
});
