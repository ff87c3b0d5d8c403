import { gunzipSync } from 'node:zlib';
import type { Envelope } from 'dynamodb-outbox';
import { type Order, totalsOf } from '../src/order.js';
import type { LocalStack } from '../support/local-stack.js';
import type { Check } from '../support/report.js';

export function sum<Item>(items: readonly Item[], pick: (item: Item) => number): number {
  return items.reduce((total, item) => total + pick(item), 0);
}

/** The types of the events with which each order ended. There should be one. */
async function endings(stack: LocalStack): Promise<Map<string, string[]>> {
  const byOrder = new Map<string, string[]>();
  for (const { envelope } of await stack.items<{ envelope: string | Uint8Array }>('Outbox/Table', 'event#')) {
    const json = typeof envelope === 'string' ? envelope : gunzipSync(envelope).toString();
    const { eventType, data } = JSON.parse(json) as Envelope & { data: { orderId: string } };
    if (eventType !== 'order.shipped' && eventType !== 'order.cancelled') continue;
    byOrder.set(data.orderId, [...(byOrder.get(data.orderId) ?? []), eventType]);
  }
  return byOrder;
}

/** Every order ends once, and only those that were shipped keep their stock and their money. */
export async function checkoutChecks(
  stack: LocalStack,
  orders: readonly Order[],
  limitedStock: Readonly<Record<string, number>>,
): Promise<Check[]> {
  const ended = await endings(stack);
  const shipped = orders.filter(({ orderId }) => ended.get(orderId)?.includes('order.shipped'));
  const lines = shipped.flatMap((order) => order.lines);
  const reservations = await stack.items<{ units: number; released?: true }>('InventoryTable', 'reservation#');
  const [left] = await stack.items<{ units: Record<string, number> }>('InventoryTable', 'limited-stock');
  const books = (prefix: string) => stack.items<{ amountMinor: number; requests: number }>('ProviderTable', prefix);
  const moved = async (prefix: string) => sum(await books(prefix), (entry) => entry.amountMinor * entry.requests);
  const limitedShipped = sum(lines, ({ sku, quantity }) => (Object.hasOwn(limitedStock, sku) ? quantity : 0));
  return [
    {
      what: 'Orders shipped or cancelled, and not both',
      expected: orders.length,
      found: orders.filter(({ orderId }) => ended.get(orderId)?.length === 1).length,
    },
    {
      what: 'Units still reserved, against those shipped',
      expected: totalsOf(lines).units,
      found: sum(reservations, ({ units, released }) => (released ? 0 : units)),
    },
    {
      what: 'Limited stock left',
      expected: sum(Object.values(limitedStock), Number) - limitedShipped,
      found: sum(Object.values(left?.units ?? {}), Number),
    },
    {
      what: 'Charged less refunded, against what was shipped',
      expected: totalsOf(lines).totalMinor,
      found: (await moved('charge#')) - (await moved('refund#')),
    },
  ];
}
