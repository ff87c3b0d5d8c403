import { expect, it } from 'vitest';
import { createConsumer, createSaga, defineSubscription } from '../../lib/index.js';
import { runHandler, runSaga } from '../../lib/testing/index.js';
import { checkoutHandlers, defineCheckout, Imported, Placed, Reserved, Shipped } from './checkout.js';

const order = { orderId: 'o1' };
const ask = (_event, saga) => saga.emit(Shipped.create(order));
const saga = createSaga(defineCheckout(), checkoutHandlers({ on: { imported: ask, reserved: ask } }));
const worker = createConsumer(defineSubscription({ name: 'worker', events: [Shipped] }), {
  shipped: (_event, tx) => tx.emit(Reserved.create(order)),
});

/** Feeds the saga and its worker each other's events, and gives the last reply. */
async function converse(rounds, first, onTheWay = (reply) => reply) {
  let reply = Imported.create(order, first);
  for (let round = 0; round < rounds; round++) {
    const { events } = await runSaga(saga, [reply], { stored: { stateVersion: 1, state: { seen: [] } } });
    reply = onTheWay((await runHandler(worker, events[0])).events[0]);
  }
  return reply;
}

it('a saga makes any honest number of requests, however many hops led to it', async () => {
  expect(await converse(40, { hops: 24 })).toMatchObject({ hops: 1, sagaSteps: 40 });
});

it('a loop through a saga ends at its count of steps', async () => {
  await converse(3, { sagaSteps: 9997 });
  await expect(converse(4, { sagaSteps: 9997 })).rejects.toMatchObject({ code: 'LIMIT_EXCEEDED' });
});

it('a loop through a consumer that does not hand on that count ends at maxHops', async () => {
  await expect(converse(40, {}, ({ sagaSteps: _, ...reply }) => reply)).rejects.toThrow('hops');
});

it('a timer that is behind runs each time that it missed, and one that is stuck in the past is a loop', async () => {
  const start = Date.parse('2030-01-01T00:00:00Z');
  function meter(stepMs) {
    const arm = (one) => one.setTimeout('payment', { at: new Date(start + one.state.seen.push('') * stepMs) });
    const handlers = checkoutHandlers({ on: { placed: (_event, one) => arm(one) }, onTimeout: { payment: arm } });
    const inputs = [Placed.create(order, { sagaSteps: 9990 }), { seconds: 0 }];
    return runSaga(createSaga(defineCheckout(), handlers), inputs, { now: new Date(start + 40.5 * 60_000) });
  }
  expect((await meter(60_000)).timeouts).toEqual({ payment: '2030-01-01T00:41:00.000Z' });
  await expect(meter(0)).rejects.toMatchObject({ code: 'LIMIT_EXCEEDED' });
});
