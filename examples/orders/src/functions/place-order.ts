import { createOutbox } from 'dynamodb-outbox';
import { postHandler } from '../../support/http.js';
import { orderRequest } from '../order.js';
import { placementOf } from '../placement.js';

const outbox = createOutbox();

export const handler = postHandler(orderRequest, (order, { signal }) =>
  outbox.commit({
    idempotencyKey: ['place-order', order.orderId],
    ...placementOf(order, process.env.TABLE_NAME as string),
    result: { orderId: order.orderId },
    signal,
  }),
);
