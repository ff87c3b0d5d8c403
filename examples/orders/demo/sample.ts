import type { Order } from '../src/order.js';

const PRODUCTS = [
  { sku: 'MUG', name: 'Enamel mug', unitPriceMinor: 850 },
  { sku: 'TEA', name: 'Loose tea, 250 g', unitPriceMinor: 625 },
  { sku: 'TRAY', name: 'Oak tray', unitPriceMinor: 2400 },
];

const TEAPOT = { sku: 'TEAPOT', name: 'Numbered teapot', unitPriceMinor: 9500 };

/** It costs more than the provider lets a card pay. */
const SAMOVAR = { sku: 'SAMOVAR', name: 'Imperial samovar', unitPriceMinor: 120_000_000 };

/** Too few teapots for one order of the sample. */
export const LIMITED_STOCK = { [TEAPOT.sku]: 2, [SAMOVAR.sku]: 1 };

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

/** Made-up orders: ordinary ones, one that takes limited stock, one refused, one declined, and one that is sent twice. */
export const SAMPLE_ORDERS: readonly Order[] = [
  ...ordinary,
  sampleOrder(19, [{ ...TEAPOT, quantity: 1 }]),
  sampleOrder(20, [{ ...TEAPOT, quantity: 3 }]),
  sampleOrder(21, [{ ...SAMOVAR, quantity: 1 }]),
  ...ordinary.slice(0, 1),
];

/** Placed while payments are down, so that it is charged only after it has timed out. */
export const LATE_ORDER = sampleOrder(22, [{ ...TEAPOT, quantity: 1 }]);

export const SAMPLE_REJECTED: readonly string[] = ['sample-20'];
