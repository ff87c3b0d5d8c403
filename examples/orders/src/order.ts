import * as z from 'zod';

const MAX_TOTAL_MINOR = 1e12;

const id = z.string().trim().min(1).max(64);

export const line = z.object({
  sku: id,
  name: z.string().max(200),
  quantity: z.int().min(1).max(1_000_000),
  unitPriceMinor: z.int().min(0),
});

/** What the first version of `order.placed` held, when every order was in pounds. */
export const orderWithoutCurrency = z.object({
  orderId: id,
  /** Null for a guest. */
  customerId: id.nullable(),
  country: z.string().max(100),
  placedAt: z.iso.datetime(),
  lines: z.array(line).min(1),
});

export const order = orderWithoutCurrency.extend({
  currency: z.string().regex(/^[A-Z]{3}$/, 'expected three letters, such as GBP'),
});

export type Order = z.infer<typeof order>;

const looseId = z.preprocess((value) => (Number.isSafeInteger(value) ? String(value) : value), id);

/** An order as people send it. Each spelling of an id, a currency or a time becomes the one that events hold. */
export const orderRequest = order
  .extend({
    orderId: looseId,
    customerId: looseId.nullable(),
    currency: z.string().trim().toUpperCase().pipe(order.shape.currency),
    placedAt: z
      .string()
      .overwrite((text) =>
        text
          .trim()
          .toUpperCase()
          .replace(' ', 'T')
          .replace(/([+-]\d\d)(\d\d)$/, '$1:$2'),
      )
      .pipe(z.iso.datetime({ offset: true, error: 'expected a time with a zone, such as 2030-01-31T09:00:00Z' }))
      .transform((text) => new Date(text).toISOString()),
  })
  .refine(({ lines }) => totalsOf(lines).totalMinor <= MAX_TOTAL_MINOR, {
    path: ['lines'],
    error: `expected a total of at most ${MAX_TOTAL_MINOR}`,
  });

export function totalsOf(lines: readonly z.infer<typeof line>[]): { units: number; totalMinor: number } {
  return {
    units: lines.reduce((sum, { quantity }) => sum + quantity, 0),
    totalMinor: lines.reduce((sum, { quantity, unitPriceMinor }) => sum + quantity * unitPriceMinor, 0),
  };
}
