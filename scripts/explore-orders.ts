import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { App } from 'aws-cdk-lib';
import * as z from 'zod';
import { OrdersStack } from '../examples/orders/src/stack.js';
import { HOUR, MINUTE, SECOND } from '../lib/base/time.js';
import { startConsole } from '../lib/console/server.js';
import { createOutbox, defineEvent } from '../lib/index.js';
import { createOperator } from '../lib/operator/index.js';
import { type Fault, type LocalAws, startLocal } from '../lib/testing/index.js';

// `npm start -- --console`: the Orders example, left running with a few things broken.

const SOURCE = 'shop.orders';
const ORDER_EVERY_MS = 4 * SECOND;
/** The runtime keeps everything in memory, so the orders end. */
const LAST_ORDER = 2000;

/** Long enough for a held event to need a person, and in enough steps for a failing one to use up its deliveries. */
const UNTIL_GIVEN_UP = Array<number>(8).fill(6 * MINUTE);

const GUIDE = `Each cause has been fixed, and what it left is yours to repair:
  Failures   Inventory could not write for a while. Retry that group.
  Failures   A faulty producer sent an order with no lines. Look at its payload, then discard it.
  Waiting    The bus refused two orders, so they are parked. Retry them.
  Waiting    The timeline never got an order's first event, and holds the rest. Redrive its dead letter.
  Waiting    The payment provider was silent for a day. It made no charge, so resolve the effect.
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

async function sendInvalidOrder({ resource, clientConfig, now }: LocalAws): Promise<void> {
  const Unchecked = defineEvent({ source: SOURCE, type: 'order.placed', schemaVersion: 2, schema: z.unknown() });
  const outbox = createOutbox({ tableName: resource('Orders/Outbox/Table').name, clientConfig, clock: { now } });
  await outbox.commit({ events: [Unchecked.create({ orderId: 'import-17', currency: 'GBP' })] });
}

async function breakThings(aws: LocalAws, shop: Shop): Promise<void> {
  const { faults } = aws;
  const always = { times: Infinity };
  const timelineQueue = aws.resource('Orders/Timeline/Queue').url;

  // A day is longer than the provider remembers a key, so the charge cannot simply be repeated.
  await shop.placeUnder(faults.fail({ caller: 'Orders/PaymentsHandler', action: 'Invoke', ...always }), 1, 24 * HOUR);
  await shop.place(3);
  await aws.settle();
  const undelivered = {
    caller: 'events',
    where: ({ QueueUrl }: Record<string, unknown>) => QueueUrl === timelineQueue,
  };
  await shop.placeUnder(faults.fail(undelivered, { error: 'AccessDenied', status: 403 }), 1, ...UNTIL_GIVEN_UP);

  const refused = (entry: Record<string, unknown>) => (entry.Source === SOURCE ? 'InvalidArgument' : undefined);
  await shop.placeUnder(
    faults.failEntries({ caller: 'Orders/Outbox/Relay', action: 'PutEvents', ...always }, refused),
    2,
  );
  const commits = { caller: 'Orders/InventoryHandler', action: 'TransactWriteItems', ...always };
  await shop.placeUnder(faults.fail(commits, { error: 'ValidationException', status: 400 }), 12);
  await sendInvalidOrder(aws);
  await aws.settle();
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
