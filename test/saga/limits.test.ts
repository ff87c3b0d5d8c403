import { expect, it } from 'vitest';
import { createSaga } from '../../lib/index.js';
import { runSaga } from '../../lib/testing/index.js';
import { times } from '../support/times.js';
import { checkoutHandlers, defineCheckout, Paid, Placed } from './checkout.js';

const names = (count) => times(count, (index) => `t${index}`);

it.each([
  ['25 timeouts', names(25), names(26)],
  ['a name of 64 characters', ['x'.repeat(64)], ['x'.repeat(65)]],
])('takes %s, and no more', (_name, most, over) => {
  expect(defineCheckout({ timeouts: most }).timeouts).toEqual(most);
  expect(() => defineCheckout({ timeouts: over })).toThrow(expect.objectContaining({ code: 'INVALID_CONFIG' }));
});

it('gives each saga a workflow of its own, even where name and key together are too long for an id', async () => {
  const saga = createSaga(defineCheckout(), checkoutHandlers());
  async function workflowOf(orderId) {
    const { events } = await runSaga(saga, [Placed.create({ orderId }), Paid.create({ orderId })]);
    return events[0].workflowId;
  }
  const [fits, ...longer] = await Promise.all([247, 248, 256].map((length) => workflowOf('x'.repeat(length))));
  expect(fits).toBe(`checkout:${'x'.repeat(247)}`);
  expect(new Set([fits, ...longer]).size).toBe(3);
});
