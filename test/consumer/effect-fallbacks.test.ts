// A card that was declined must not be charged beside the one that the handler took instead.
import { expect, it, vi } from 'vitest';
import { createOperator } from '../../lib/operator/index.js';
import { subscriptions } from '../support/contracts.js';
import { envelopeOf, lambdaContext, localConsumer, unique } from '../support/deliveries.js';
import { useFixture } from '../support/fixture.js';

const t = useFixture();
class Declined extends Error {
  name = 'Declined';
  code = 'card_declined';
}

/** `pay` gets the two cards, of which the first is declined once. Unless `after` is given, the first delivery then dies. */
function scene(pay, after = (tx) => expect(tx.attempt).toBeGreaterThan(1)) {
  const first = vi.fn().mockRejectedValueOnce(new Declined('of Ada')).mockResolvedValue('first');
  const second = vi.fn(() => 'second');
  const event = envelopeOf(t, { id: unique() });
  const { deliver, stored } = localConsumer(t, subscriptions.plain, {
    'thing.changed': async ({ data }, tx) => {
      const card = (name, run) => () =>
        tx.effect(name, { run, isDefiniteFailure: (error) => error instanceof Declined });
      const paid = await pay(card('first', first), card('second', second));
      tx.write({ Put: { TableName: t.tables.domain, Item: { pk: data.id, paid } } });
      after(tx);
    },
  });
  return {
    // Little time, since the handler's other branches get half of it to ask for their effects.
    deliver: (attempt, more = {}) => deliver(event, { attempt, context: lambdaContext(4000), ...more }),
    outcome: async () => [
      (await t.get('domain', event.data.id))?.paid,
      first.mock.calls.length,
      second.mock.calls.length,
    ],
    stored: () => stored(event),
  };
}
const fallingBack = (isDecline) => (first, second) =>
  first().catch((error) => (isDecline(error) ? second() : Promise.reject(error)));

it('gives a later delivery the decline again, and stores no message', async () => {
  const { deliver, outcome } = scene(fallingBack(({ name, code }) => name === 'Declined' && code === 'card_declined'));
  expect([await deliver(1), await deliver(2), await outcome()]).toEqual([[0], [], ['second', 1, 1]]);
  expect(JSON.stringify(await t.items('inbox', 'effect'))).not.toContain('Ada');
});

it('gives the very error to a handler that runs again in one delivery', async () => {
  let runs = 0;
  const stale = { TableName: t.tables.domain, Key: { pk: 'none' }, ConditionExpression: 'attribute_exists(pk)' };
  const { deliver, outcome } = scene(
    fallingBack((error) => error instanceof Declined),
    (tx) => runs++ === 0 && tx.write({ ConditionCheck: stale }),
  );
  expect([await deliver(1), await outcome()]).toEqual([[], ['second', 1, 1]]);
});

it('leaves the event to a person if the handler does not know the error, who must name the effect to try it again', async () => {
  const { deliver, outcome, stored } = scene(fallingBack((error) => error instanceof Declined));
  await deliver(1);
  // Force is for old events and late versions, and is given to many at once.
  await deliver(2, { admitted: true });
  expect(await outcome()).toEqual([undefined, 1, 1]);
  const [, key] = /outbox effect resolve (\w+) --absent/.exec((await stored()).lastError.message);
  // Its own consumer must not take what the operator sends.
  const clients = { sqs: { send: async ({ input }) => ({ Successful: input.Entries, Attributes: {} }) } };
  const operator = createOperator({ stacks: ['Test'], clientConfig: t.aws.clientConfig, clients });
  await operator.resolveEffects({ keys: [key], outcome: 'absent', reason: 'The second was refunded' });
  await deliver(3);
  expect(await outcome()).toEqual(['first', 2, 1]);
});

it.each([
  ['nothing followed', (first) => first(), ['first', 2, 0]],
  ['the other came before', (first, second) => second().then(first), ['first', 2, 1]],
  ['the other ran beside it', (first, second) => Promise.all([first(), second()]), [['first', 'second'], 2, 1]],
])('tries again where %s', async (_, pay, expected) => {
  const { deliver, outcome } = scene(pay);
  expect([await deliver(1), await deliver(2), await outcome()]).toEqual([[0], [], expected]);
});
