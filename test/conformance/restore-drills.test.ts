// Each case of docs/do/disasters.md on the Orders example, which must end with its stock and its money adding up.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { DynamoDBDocument } from '@aws-sdk/lib-dynamodb';
import { App } from 'aws-cdk-lib';
import { Table } from 'aws-cdk-lib/aws-dynamodb';
import { afterAll, afterEach, beforeEach, expect, it } from 'vitest';
import { checkoutChecks } from '../../examples/orders/demo/checkout-checks.js';
import { LATE_ORDER, LIMITED_STOCK, SAMPLE_ORDERS } from '../../examples/orders/demo/sample.js';
import type { Order } from '../../examples/orders/src/order.js';
import { OrdersStack } from '../../examples/orders/src/stack.js';
import { MINUTE } from '../../lib/base/time.js';
import { createOperator } from '../../lib/operator/index.js';
import { startLocal } from '../../lib/testing/index.js';
import { restoresOn } from '../support/restores.js';

const CONSUMERS_TABLES = ['OrdersTable', 'InventoryTable', 'PaymentsTable', 'TimelineTable'];
const [EARLY, LATER, WAITING, LAST] = [[0], [1, 18, 19], [2], [3]].map((each) => each.map((n) => SAMPLE_ORDERS[n]));
const reason = 'A drill';

// One folder, so that each function is bundled once.
const outdir = mkdtempSync(join(tmpdir(), 'outbox-drill-'));
afterAll(() => rmSync(outdir, { recursive: true, force: true }));

/** `restored` has the attributes of each table that a restore has made, by its construct's id. */
function synth(restored = {}) {
  class Drilled extends OrdersStack {
    addTable(id) {
      return restored[id] ? Table.fromTableAttributes(this, id, restored[id]) : super.addTable(id);
    }
  }
  const app = new App({ outdir });
  new Drilled(app, 'Orders', { restored: { outbox: restored['Outbox/Table'], inbox: restored['Inbox/Table'] } });
  return app.synth().directory;
}

let aws: Awaited<ReturnType<typeof startLocal>>;
let db: DynamoDBDocument;
let restores: ReturnType<typeof restoresOn>;
let placed: Order[];
let tables: Record<string, string>;

const operator = () => createOperator({ stacks: ['Orders'], clientConfig: aws.clientConfig, clock: { now: aws.now } });
const pass = (minutes) => aws.advanceTime(minutes * MINUTE, { step: 2 * MINUTE });
const post = (order) =>
  aws.invoke('Orders/PlaceOrder', { requestContext: { http: { method: 'POST' } }, body: JSON.stringify(order) });

async function place(orders) {
  for (const order of orders) {
    expect((await post(order)).statusCode).toBe(201);
    placed.push(order);
    await aws.settle();
  }
}

async function items(id, prefix) {
  // The bus has what an outbox has lost, and whatever was emitted twice.
  if (id === 'Outbox/Table') {
    const envelopes = aws.events.map(({ detail }) => [detail.eventId, { envelope: JSON.stringify(detail) }]);
    return [...new Map(envelopes).values()];
  }
  return (await db.scan({ TableName: tables[id] })).Items.filter(({ pk }) => pk.startsWith(prefix));
}

/** Gives a function that restores those tables to this moment, and deploys the stack with them. */
async function backUp(...ids) {
  const backups = await Promise.all(ids.map((id) => restores.backUp(tables[id])));
  return async () => {
    const restored = {};
    for (const [index, id] of ids.entries()) {
      restored[id] = await backups[index](`restored-${index}`, { stream: id === 'Outbox/Table' });
      tables[id] = restored[id].tableName;
    }
    await aws.update(synth(restored));
  };
}

/** Nothing moves before the recovery, not even an order that comes meanwhile. */
async function expectStopped() {
  const published = (await items('Outbox/Table')).length;
  await place(WAITING);
  await pass(8);
  expect(await items('Outbox/Table')).toHaveLength(published + WAITING.length);
  expect((await operator().status()).problems[0]).toMatchObject({ command: 'outbox recover' });
}

async function expectBooksToAddUp() {
  await pass(12);
  await place(LAST);
  const checks = await checkoutChecks({ items }, placed, LIMITED_STOCK);
  expect(checks.filter(({ expected, found }) => expected !== found)).toEqual([]);
  const charges = await items('ProviderTable', 'charge#');
  expect(charges.map(({ requests }) => requests)).toEqual(charges.map(() => 1));
  expect(await items('PaymentsTable', 'payment#')).toHaveLength(charges.length);
  const reservations = await items('InventoryTable', 'reservation#');
  const counted = (await items('InventoryTable', 'total#')).reduce((sum, { orders }) => sum + orders, 0);
  expect(counted).toBe(reservations.length);
  const timelines = await items('TimelineTable', 'timeline#');
  expect(timelines.map(({ steps }) => steps.join()).sort()).toEqual([
    ...Array(placed.length - reservations.length).fill('order.placed,order.rejected'),
    ...reservations.map(() => 'order.placed,stock.reserved,payment.settled'),
  ]);
  const { problems, needsPerson } = await operator().status();
  expect(problems).toEqual([]);
  expect(needsPerson).toEqual({ parked: 0, failed: 0, undelivered: 0, unknownEffects: 0 });
}

beforeEach(async () => {
  aws = await startLocal({ assembly: synth() });
  restores = restoresOn(aws);
  db = DynamoDBDocument.from(restoresOn(aws).ddb);
  const ids = [...CONSUMERS_TABLES, 'ProviderTable', 'Outbox/Table', 'Inbox/Table'];
  tables = Object.fromEntries(ids.map((id) => [id, aws.resource(`Orders/${id}`).name]));
  placed = [];
  await db.put({ TableName: tables.InventoryTable, Item: { pk: 'limited-stock', revision: 1, units: LIMITED_STOCK } });
  await pass(2);
  await place(EARLY);
});

afterEach(() => aws.stop());

it('an inbox is deleted, and restored as it last stood', async () => {
  await place(LATER);
  const restore = await backUp('Inbox/Table');
  await restores.remove(tables['Inbox/Table']);
  await restore();
  await expectStopped();
  await operator().recover({ case: 'as-it-stood', reason });
  await expectBooksToAddUp();
});

it.each(['kept', 'gone'])("an inbox goes back with its consumers' tables, and the old one is %s", async (old) => {
  const oldInbox = tables['Inbox/Table'];
  const restore = await backUp('Inbox/Table', ...CONSUMERS_TABLES);
  await place(LATER);
  await restore();
  if (old === 'gone') await restores.remove(oldInbox);
  await expectStopped();
  expect(await items('PaymentsTable', 'payment#')).toHaveLength(EARLY.length);
  await operator().recover({ case: 'inbox-and-tables', reason });
  await expectBooksToAddUp();
});

it('an order that had timed out and been refunded is not cancelled or refunded again', async () => {
  const restore = await backUp('Inbox/Table', ...CONSUMERS_TABLES);
  aws.faults.stopMapping('Orders/PaymentsHandler');
  await place([LATE_ORDER]);
  await pass(18);
  aws.faults.clear();
  await pass(2);
  await restore();
  await pass(8);
  // So that the saga times out once more.
  aws.faults.stopMapping('Orders/CheckoutHandler');
  const { doubts } = await operator().recover({ case: 'inbox-and-tables', reason });
  expect(doubts.find(({ advice }) => advice.code === 'saga-may-differ').ids).toEqual([LATE_ORDER.orderId]);
  aws.faults.clear();
  await pass(20);
  await expectBooksToAddUp();
  expect(await items('ProviderTable', 'refund#')).toMatchObject([{ requests: 1 }]);
});

it('an inbox goes back alone', async () => {
  const oldInbox = tables['Inbox/Table'];
  const restore = await backUp('Inbox/Table');
  await place(LATER);
  await restore();
  await expectStopped();

  // With no old table, the saga's state could not be had again.
  const restoreOld = await restores.backUp(oldInbox);
  await restores.remove(oldInbox);
  await expect(operator().recover({ case: 'inbox-alone', appliedUntil: aws.now(), reason })).rejects.toMatchObject({
    advice: { code: 'saga-state-lost' },
  });
  await restoreOld('as-it-last-stood');
  await operator().recover({ case: 'inbox-alone', from: 'as-it-last-stood', reason });
  await expectBooksToAddUp();
});

it.each(['kept', 'gone'])('an outbox goes back while an order is half done, and the old one is %s', async (old) => {
  const oldOutbox = tables['Outbox/Table'];
  const restore = await backUp('Outbox/Table');
  await place(LATER);
  aws.faults.stopMapping('Orders/PaymentsHandler');
  await place(WAITING);
  await restore();
  aws.faults.clear();
  if (old === 'gone') await restores.remove(oldOutbox);
  await pass(8);
  await expect(post(LAST[0])).rejects.toThrow('outbox recover');
  expect(await items('PaymentsTable', `payment#${WAITING[0].orderId}`)).toEqual([]);

  const { doubts, changes } = await operator().recover({ case: 'outbox', reason });
  const idsOf = (code) => doubts.find(({ advice }) => advice.code === code).ids;
  expect(idsOf('head-behind').sort()).toEqual([...LATER, ...WAITING].map(({ orderId }) => `order/${orderId}`).sort());
  const lost = aws.events.find(({ detail }) => detail.data?.orderId === LATER[0].orderId);
  expect(idsOf('events-lost')).toContain(lost.detail.eventId);
  expect(changes.filter(({ advice }) => advice.code === 'timeout-set')).toHaveLength(WAITING.length);
  await expectBooksToAddUp();
});
