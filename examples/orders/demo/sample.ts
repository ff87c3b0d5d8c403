import type { Order } from '../src/order.js';

const PRODUCTS = [
  { sku: 'MUG', name: 'Enamel mug', unitPriceMinor: 850 },
  { sku: 'TEA', name: 'Loose tea, 250 g', unitPriceMinor: 625 },
  { sku: 'TRAY', name: 'Oak tray', unitPriceMinor: 2400 },
];

const TEAPOT = { sku: 'TEAPOT', name: 'Numbered teapot', unitPriceMinor: 9500 };

/** Too few for the last order of the sample. */
export const LIMITED_STOCK = { [TEAPOT.sku]: 2 };

function sampleOrder(number: number, lines: Order['lines']): Order {
  return {
    orderId: `sample-${number}`,
    customerId: number % 5 === 0 ? null : `customer-${number % 4}`,
    country: 'United Kingdom',
    placedAt: new Date(Date.UTC(2026, 0, 5, 9, number)).toISOString(),
    currency: 'GBP',
    lines,
  };
}

const ordinary = Array.from({ length: 18 }, (_, index) =>
  sampleOrder(
    index + 1,
    PRODUCTS.slice(index % 3).map((product, position) => ({ ...product, quantity: 1 + ((index + position) % 4) })),
  ),
);

/** Made-up orders: ordinary ones, one that takes limited stock, one that is refused, and one that is sent twice. */
export const SAMPLE_ORDERS: readonly Order[] = [
  ...ordinary,
  sampleOrder(19, [{ ...TEAPOT, quantity: 1 }]),
  sampleOrder(20, [{ ...TEAPOT, quantity: 3 }]),
  ...ordinary.slice(0, 1),
];

export const SAMPLE_REJECTED: readonly string[] = ['sample-20'];
