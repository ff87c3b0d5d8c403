import { createConsumer, PermanentError, type Write } from 'dynamodb-outbox';
import { load, TableName } from '../../support/table.js';
import { inventory, OrderRejected, StockReserved } from '../contracts.js';
import { type Order, totalsOf } from '../order.js';

/**
 * The few products that can run out, in one item. An item for each would not do: a large order has more lines than a
 * transaction has actions.
 */
interface LimitedStock {
  readonly revision: number;
  readonly units: Record<string, number>;
}

interface Reservation {
  /** How many it took of each limited product. */
  readonly limited?: Record<string, number>;
}

/** If another order changed the stock first, this fails and the handler runs again. */
function restock(stock: LimitedStock, changed: Iterable<[string, number]>): Write {
  const units = { ...stock.units, ...Object.fromEntries(changed) };
  return {
    Put: {
      TableName,
      Item: { pk: 'limited-stock', revision: stock.revision + 1, units },
      ConditionExpression: 'revision = :revision',
      ExpressionAttributeValues: { ':revision': stock.revision },
    },
  };
}

/** What would be left of each limited product that the order names. */
function remainingAfter({ lines }: Order, stock: LimitedStock | undefined): Map<string, number> {
  const limited = new Map(Object.entries(stock?.units ?? {}));
  const remaining = new Map<string, number>();
  for (const { sku, quantity } of lines) {
    const units = remaining.get(sku) ?? limited.get(sku);
    if (units === undefined) continue;
    // People edit this item, and waiting would not mend it.
    if (!Number.isInteger(units)) throw new PermanentError(`The stock of ${sku} is not a whole number.`);
    remaining.set(sku, units - quantity);
  }
  return remaining;
}

export const handler = createConsumer(inventory, {
  'order.placed': async ({ data: order }, tx) => {
    const { orderId, customerId, currency } = order;
    const aggregate = { type: 'order', id: orderId, version: 'next' } as const;
    const stock = await load<LimitedStock>('limited-stock');
    const remaining = remainingAfter(order, stock);

    const shortSkus = [...remaining].filter(([, units]) => units < 0).map(([sku]) => sku);
    if (shortSkus.length > 0) return tx.emit(OrderRejected.create({ orderId, shortSkus }, { aggregate }));

    if (stock && remaining.size > 0) tx.write(restock(stock, remaining));
    const limited = Object.fromEntries([...remaining].map(([sku, left]) => [sku, (stock?.units[sku] ?? 0) - left]));

    const { units, totalMinor } = totalsOf(order.lines);
    tx.write({ Put: { TableName, Item: { pk: `reservation#${orderId}`, orderId, units, totalMinor, limited } } });
    // Not idempotent by itself: only the inbox keeps a duplicate from being added twice.
    tx.write({
      Update: {
        TableName,
        Key: { pk: `total#${currency}#${customerId === null ? 'guests' : `customer#${customerId}`}` },
        UpdateExpression: 'ADD orders :one, units :units, totalMinor :totalMinor',
        ExpressionAttributeValues: { ':one': 1, ':units': units, ':totalMinor': totalMinor },
      },
    });
    tx.emit(StockReserved.create({ orderId, units, totalMinor, currency }, { aggregate }));
  },

  'stock.release-due': async ({ data: { orderId } }, tx) => {
    const pk = `reservation#${orderId}`;
    const [stock, reservation] = await Promise.all([load<LimitedStock>('limited-stock'), load<Reservation>(pk)]);
    const taken = Object.entries(reservation?.limited ?? {});
    if (stock && taken.length > 0) {
      tx.write(
        restock(
          stock,
          taken.map(([sku, units]) => [sku, (stock.units[sku] ?? 0) + units]),
        ),
      );
    }
    tx.write({ Put: { TableName, Item: { ...reservation, pk, released: true } } });
  },
});
