import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { DynamoDBClient } from '@aws-sdk/client-dynamodb';
import { DynamoDBDocumentClient, PutCommand } from '@aws-sdk/lib-dynamodb';
import { App } from 'aws-cdk-lib';
import * as z from 'zod';
import { loseEvents } from '../examples/orders/demo/lost-events.js';
import { OrdersStack } from '../examples/orders/src/stack.js';
import { HOUR, MINUTE, SECOND } from '../lib/base/time.js';
import { startConsole } from '../lib/console/server.js';
import { createOutbox, cron, defineEvent } from '../lib/index.js';
import { createOperator } from '../lib/operator/index.js';
import { type Fault, type LocalAws, startLocal } from '../lib/testing/index.js';

// `npm start -- --console`: the Orders example, left running with a few things broken.

const SOURCE = 'shop.orders';
const ORDER_EVERY_MS = 4 * SECOND;
/** The runtime keeps everything in memory, so the orders end. */
const LAST_ORDER = 2000;

/** The monitor recovers a lost event in about ten minutes, and a held one needs a person after twenty. */
const UNTIL_NOTICED = Array<number>(4).fill(6 * MINUTE);

const GUIDE = `Each cause has been fixed. Three lost events were recovered with no help, and the rest is yours to repair:
  Failures          Someone mistyped the stock of mugs, and the inventory's handler threw. Retry that group.
  Failures          A faulty producer sent an order with no lines. Look at its payload, then discard it.
  Failures          The timeline could not write an order's first event, and holds the rest. Retry it.
  Parked            The bus refused two orders. Retry them.
  Unknown effects   The payment provider was silent for a day. It made no charge, so resolve the effect.
Then run the checks. New orders keep coming, so try pausing a consumer. Ctrl-C stops it, and nothing is kept.`;

class Shop {
  #lastOrder = 1000;

  constructor(private readonly aws: LocalAws) {}

  get isOpen(): boolean {
    return this.#lastOrder < LAST_ORDER;
  }

  async place(count: number): Promise<void> {
    for (let left = count; left > 0; left--) {
      const number = ++this.#lastOrder;
      const order = {
        orderId: String(number),
        customerId: `customer-${number % 7}`,
        country: 'United Kingdom',
        placedAt: new Date(this.aws.now()).toISOString(),
        currency: 'GBP',
        lines: [{ sku: 'MUG', name: 'Enamel mug', unitPriceMinor: 850, quantity: 1 + (number % 3) }],
      };
      await this.aws.invoke('Orders/PlaceOrder', {
        requestContext: { http: { method: 'POST' } },
        body: JSON.stringify(order),
      });
    }
  }

  /** Places orders while a fault lasts, which is for each of `waits` in turn. */
  async placeUnder(fault: Fault, count: number, ...waits: number[]): Promise<void> {
    await this.place(count);
    await this.aws.settle();
    for (const wait of waits) await this.aws.advanceTime(wait);
    fault.clear();
  }
}

/** An order that breaks its schema, and a schedule for the console to show. */
async function commitByHand({ resource, clientConfig, now }: LocalAws): Promise<void> {
  const unchecked = (type: string) => defineEvent({ source: SOURCE, type, schemaVersion: 2, schema: z.unknown() });
  const outbox = createOutbox({ tableName: resource('Orders/Outbox/Table').name, clientConfig, clock: { now } });
  const repeat = cron('0 9 * * MON', { timeZone: 'Europe/London' });
  await outbox.commit({
    events: [unchecked('order.placed').create({ orderId: 'import-17', currency: 'GBP' })],
    schedule: [{ key: 'weekly-report', event: unchecked('report.due').create({}), repeat }],
  });
}

async function setStock({ resource, clientConfig }: LocalAws, units: Record<string, unknown>): Promise<void> {
  const db = DynamoDBDocumentClient.from(new DynamoDBClient(clientConfig));
  const Item = { pk: 'limited-stock', revision: 1, units };
  await db.send(new PutCommand({ TableName: resource('Orders/InventoryTable').name, Item }));
  db.destroy();
}

/** But for the lost events, nothing here is mended by waiting. */
async function breakThings(aws: LocalAws, shop: Shop): Promise<void> {
  const { faults } = aws;
  const always = { times: Infinity };

  // The monitor verifies from its first run.
  await aws.advanceTime(MINUTE);
  // A day is longer than the provider remembers a key, so the charge cannot simply be repeated.
  await shop.placeUnder(faults.fail({ caller: 'Orders/PaymentsHandler', action: 'Invoke', ...always }), 1, 24 * HOUR);
  await shop.placeUnder(loseEvents(aws), 1);
  const appends = { caller: 'Orders/TimelineHandler', action: 'TransactWriteItems', ...always };
  const ofFirstEvent = (input: unknown): boolean => JSON.stringify(input).includes('"S":"order.placed"');
  await shop.placeUnder(
    faults.fail({ ...appends, where: ofFirstEvent }, { error: 'ValidationException', status: 400 }),
    1,
  );
  for (const wait of UNTIL_NOTICED) await aws.advanceTime(wait);

  const refused = (entry: Record<string, unknown>) => (entry.Source === SOURCE ? 'InvalidArgument' : undefined);
  await shop.placeUnder(
    faults.failEntries({ caller: 'Orders/Outbox/Relay', action: 'PutEvents', ...always }, refused),
    2,
  );
  await setStock(aws, { MUG: '2,500' });
  await shop.place(12);
  await commitByHand(aws);
  await aws.settle();
  await setStock(aws, {});
}

async function explore(aws: LocalAws, signal: AbortSignal): Promise<void> {
  const shop = new Shop(aws);
  console.log('Placing orders, and breaking a few things');
  await breakThings(aws, shop);
  const { outputs, clientConfig, now } = aws;
  const operator = createOperator({ outputs, clientConfig, clock: { now } });
  const { url, stop } = await startConsole({ operator: () => operator, allowChanges: true, local: true, now });
  try {
    console.log(`\nThe console is at ${url}\n\n${GUIDE}`);
    while (await delay(ORDER_EVERY_MS, true, { signal }).catch(() => false)) if (shop.isOpen) await shop.place(1);
  } finally {
    await stop();
  }
}

async function main(): Promise<void> {
  const stop = new AbortController();
  for (const name of ['SIGINT', 'SIGTERM']) process.on(name, () => stop.abort());
  const outdir = mkdtempSync(join(tmpdir(), 'outbox-demo-'));
  let aws: LocalAws | undefined;
  try {
    console.log('Deploying the Orders stack to the embedded runtime');
    const app = new App({ outdir });
    new OrdersStack(app, 'Orders');
    aws = await startLocal({ app });
    if (!stop.signal.aborted) await explore(aws, stop.signal);
  } finally {
    await aws?.stop();
    rmSync(outdir, { recursive: true, force: true });
  }
}

main().catch((error) => {
  console.error(error);
  process.exitCode = 1;
});
