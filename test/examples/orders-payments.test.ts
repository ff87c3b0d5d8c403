import { runHandler } from 'dynamodb-outbox/testing';
import { expect, test } from 'vitest';
import { StockReserved } from '../../examples/orders/src/contracts.js';
import { handler } from '../../examples/orders/src/functions/payments.js';

test('a charge that was recorded without its id is not settled, since it could not be refunded', async () => {
  const reserved = StockReserved.create({ orderId: '1', units: 1, totalMinor: 500, currency: 'GBP' });
  const settle = (charge) => runHandler(handler, reserved, { effects: { charge } });
  process.env.TABLE_NAME = 'Orders';
  for (const result of [undefined, null, '', { chargeId: 'ch_1' }]) {
    await expect(settle(result)).rejects.toThrow('must be its id');
  }
  expect((await settle('ch_1')).events).toMatchObject([{ data: { outcome: 'charged', chargeId: 'ch_1' } }]);
});
