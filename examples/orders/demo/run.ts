import { PutCommand } from '@aws-sdk/lib-dynamodb';
import { SingleBar } from 'cli-progress';
import type { LocalAws } from 'dynamodb-outbox/testing';
import pLimit from 'p-limit';
import { type Order, totalsOf } from '../src/order.js';
import { OrdersStack } from '../src/stack.js';
import { LocalStack } from '../support/local-stack.js';
import { announce, type Report } from '../support/report.js';
import { checkoutChecks, sum } from './checkout-checks.js';
import { awaitRecovery, loseEvents } from './lost-events.js';
import { LATE_ORDER, LIMITED_STOCK, SAMPLE_ORDERS, SAMPLE_REJECTED } from './sample.js';

const CONCURRENT_ORDERS = 2;
/** The checkout's 15 minutes, and time for a sweep to publish its timeout. */
const PAYMENT_OUTAGE_MS = 17 * 60_000;

/** Each strikes just after something has happened and before anyone is told. */
function injectFaults({ faults }: LocalAws): Report['faults'] {
  const commit = 'TransactWriteItems';
  let deliveries = 0;
  return {
    "a commit's response lost": faults.dropResponse({ caller: 'Orders/PlaceOrder', action: commit }),
    'the relay killed after publishing, before marking': faults.kill(
      { caller: 'Orders/Outbox/Relay', action: 'PutEvents', times: 2 },
      'after',
    ),
    'a consumer killed after committing, before acknowledging': faults.kill(
      { caller: 'Orders/InventoryHandler', action: commit },
      'after',
    ),
    'the saga killed after committing a step': faults.kill(
      { caller: 'Orders/CheckoutHandler', action: commit },
      'after',
    ),
    'the provider killed after charging, before answering': faults.kill(
      { caller: 'Orders/Provider', action: 'UpdateItem' },
      'after',
    ),
    'an event delivered twice': faults.duplicateDeliveries({
      times: Infinity,
      where: (event) => event.source === 'shop.orders' && deliveries++ % 7 === 0,
    }),
  };
}

async function placeAll(stack: LocalStack, orders: readonly Order[]): Promise<void> {
  const bar = new SingleBar({
    format: 'Placing orders {bar} {value}/{total}',
    noTTYOutput: true,
    notTTYSchedule: 5000,
    barsize: 30,
  });
  const limit = pLimit(CONCURRENT_ORDERS);
  bar.start(orders.length, 0);
  try {
    await Promise.all(orders.map((order) => limit(() => stack.post('PlaceOrder', order).then(() => bar.increment()))));
  } finally {
    limit.clearQueue();
    bar.stop();
  }
}

async function payLate(stack: LocalStack): Promise<void> {
  announce('Stopping payments until one more order has timed out');
  stack.aws.faults.stopMapping('Orders/PaymentsHandler');
  await stack.post('PlaceOrder', LATE_ORDER);
  await stack.aws.settle();
  await stack.aws.advanceTime(PAYMENT_OUTAGE_MS);
  stack.aws.faults.startMapping('Orders/PaymentsHandler');
  await stack.finish();
}

async function readBack(stack: LocalStack, given: readonly Order[] | undefined): Promise<Omit<Report, 'faults'>> {
  const orders = given ?? [...SAMPLE_ORDERS, LATE_ORDER];
  const rejected = given ? [] : SAMPLE_REJECTED;
  const distinct = [...new Map(orders.map((order) => [order.orderId, order])).values()];
  const accepted = distinct.filter(({ orderId }) => !rejected.includes(orderId)).map(({ lines }) => totalsOf(lines));
  const totals = await stack.items<{ orders: number; units: number; totalMinor: number }>('InventoryTable', 'total#');
  const payments = await stack.items<{ outcome: string }>('PaymentsTable', 'payment#');
  const charges = await stack.items<{ requests: number }>('ProviderTable', 'charge#');
  const refunds = await stack.items('PaymentsTable', 'refund#');
  const timelines = await stack.items<{ steps: string[] }>('TimelineTable', 'timeline#');
  const inOrder = ['order.placed,stock.reserved,payment.settled', 'order.placed,order.rejected'];
  const summary = {
    orders: sum(totals, (total) => total.orders),
    units: sum(totals, (total) => total.units),
    totalMinor: sum(totals, (total) => total.totalMinor),
    duplicatesDropped: stack.duplicatesDropped(),
    pending: await stack.unpublished(),
    deadLetters: await stack.deadLetters(),
  };
  const checks = [
    { what: "Orders in the customers' totals", expected: accepted.length, found: summary.orders },
    { what: 'Units', expected: sum(accepted, (order) => order.units), found: summary.units },
    { what: 'Amount, in minor units', expected: sum(accepted, (order) => order.totalMinor), found: summary.totalMinor },
    {
      what: 'Orders refused for short stock',
      expected: rejected.length,
      found: timelines.filter(({ steps }) => steps.includes('order.rejected')).length,
    },
    { what: 'Payments settled', expected: accepted.length, found: payments.length },
    {
      what: 'Charges at the provider',
      expected: payments.filter(({ outcome }) => outcome === 'charged').length,
      found: sum(charges, (charge) => charge.requests),
    },
    {
      what: 'Timelines whole and in order',
      expected: distinct.length,
      found: timelines.filter(({ steps }) => inOrder.includes(steps.join())).length,
    },
    ...(await checkoutChecks(stack, distinct, given ? {} : LIMITED_STOCK)),
    ...(given ? [] : [{ what: 'Late payments refunded', expected: 1, found: refunds.length }]),
    { what: 'Events unpublished', expected: 0, found: summary.pending },
    { what: 'Dead letters', expected: 0, found: summary.deadLetters },
  ];
  return { checks, summary };
}

/** Runs `given`, or the built-in sample, through the Orders stack while its parts fail. */
export function runOrders(given?: readonly Order[]): Promise<Report> {
  const orders = given ?? SAMPLE_ORDERS;
  announce('Deploying the Orders stack to the embedded runtime');
  return LocalStack.run(
    (app) => new OrdersStack(app, 'Orders'),
    ['Inventory', 'Payments', 'Checkout', 'Timeline'],
    async (stack) => {
      if (!given) {
        const TableName = stack.aws.resource('Orders/InventoryTable').name;
        await stack.db.send(
          new PutCommand({ TableName, Item: { pk: 'limited-stock', revision: 1, units: LIMITED_STOCK } }),
        );
      }
      const lost = loseEvents(stack.aws);
      const faults = { ...injectFaults(stack.aws), 'an event lost between the bus and a queue': lost };
      await placeAll(stack, orders);
      announce('Delivering, and moving the clock until every retry is done');
      await stack.finish();
      if (!given) await payLate(stack);
      const recovery = await awaitRecovery(stack, lost);
      const { checks, summary } = await readBack(stack, given);
      return { faults, checks: [recovery, ...checks], summary };
    },
  );
}
