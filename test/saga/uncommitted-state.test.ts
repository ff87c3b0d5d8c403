// A step's state counts only once it has committed, and never over a change that came after its read.
import { describe, expect, it } from 'vitest';
import { createSaga, PermanentError } from '../../lib/index.js';
import { createOperator } from '../../lib/operator/index.js';
import { envelopeOf, localConsumer, unique } from '../support/deliveries.js';
import { instantClock, useFixture } from '../support/fixture.js';
import { overtaken } from '../support/races.js';
import { checkoutHandlers, defineCheckout } from './checkout.js';

const t = useFixture({ subscriptions: { plain: defineCheckout() } });
const COMMIT = { action: 'TransactWriteItems' };
const operator = () =>
  createOperator({ stacks: ['Test'], clientConfig: t.aws.clientConfig, clock: instantClock(t.aws) });

/** A saga that has started. */
async function started(handlers = {}, options = {}) {
  const key = unique();
  const saga = localConsumer(t, defineCheckout(), checkoutHandlers(handlers), options, createSaga);
  const event = (eventType, fields?) => envelopeOf(t, { orderId: key }, { source: 'shop', eventType, ...fields });
  const item = () => t.get('inbox', `saga#checkout#${key}`);
  await saga.deliver(event('imported'));
  return { ...saga, key, event, item, seen: async () => JSON.parse((await item()).state).seen };
}

describe('the next event of a batch', () => {
  /** Notes each reply by its id, and completes at the second. */
  function reserved({ eventId }, saga) {
    if (saga.state.seen.push(eventId) === 3) saga.complete();
  }

  it('does not see what a duplicate made of the state', async () => {
    const { deliver, event, seen } = await started({ on: { reserved } });
    const [first, second] = [event('reserved'), event('reserved')];
    await deliver(first);
    expect([await deliver([first, second]), await seen()]).toEqual([[], ['imported', first.eventId, second.eventId]]);
  });

  it.each([
    ['threw', () => Promise.reject(new PermanentError('No.'))],
    ['had its commit denied', () => t.aws.faults.fail(COMMIT, { error: 'AccessDeniedException' })],
  ])('does not see the completion of a step that %s', async (_name, fail) => {
    const paid = (event, saga) => [checkoutHandlers().on.paid(event, saga), fail()].at(-1);
    const { deliver, event, seen, item } = await started({ on: { paid } });
    expect(await deliver([event('paid'), event('reserved')])).toEqual([0]);
    expect([await seen(), (await item()).status]).toEqual([['imported', 'reserved'], 'open']);
  });

  it('goes on from the stored state after one that a middleware skipped', async () => {
    const middleware = [({ eventType }, tx, next) => (eventType === 'paid' ? tx.skip() : next())];
    const { deliver, event, seen } = await started({}, { middleware });
    expect([await deliver([event('paid'), event('reserved')]), await seen()]).toEqual([[], ['imported', 'reserved']]);
  });
});

describe('a step in flight', () => {
  const race = ({ key, deliver }, event, other) => overtaken(t, key, () => deliver(event), other);

  it('does not write back a state that was erased', async () => {
    const saga = await started();
    await saga.deliver(saga.event('paid'));
    const late = saga.event('paid');
    const erase = () => operator().erase({ sagas: [{ subscription: 'checkout', key: saga.key }], reason: 'Request 7' });
    expect([await race(saga, late, erase), (await saga.item()).state]).toEqual([[], undefined]);
    expect((await saga.stored(late)).outcome).toBe('applied');
  });

  it('does not open a saga that an operator ended', async () => {
    const saga = await started();
    const end = () => operator().endSaga({ subscription: 'checkout', key: saga.key, reason: 'Abandoned' });
    expect(await race(saga, saga.event('reserved'), end)).toEqual([]);
    expect([(await saga.item()).status, await saga.seen()]).toEqual(['ended', ['imported']]);
  });
});

describe('a step that cannot go on keeps its event, and changes nothing', () => {
  const isSaga = ({ Key }) => Key.pk.S.startsWith('saga#');
  const denyRead = () => t.aws.faults.fail({ action: 'GetItem', where: isSaga }, { error: 'AccessDeniedException' });
  const loseRaces = () =>
    t.aws.faults.cancelTransaction({ ...COMMIT, times: Infinity }, ['None', 'ConditionalCheckFailed']);
  const store = (fields) => (item) => t.put('inbox', { ...item, ...fields });

  it.each([
    ['its saga cannot be read', denyRead, 'REQUEST_FAILED', false],
    ['others keep changing its saga', loseRaces, 'CONTENTION', false],
    ['the stored state is no JSON', store({ state: '{' }), 'INVALID_EVENT', true],
    ['the stored state is of a later version', store({ stateVersion: 2 }), 'UNKNOWN_VERSION', false],
    ['the item is of a later format', store({ format: 2 }), 'UNSUPPORTED_FORMAT', false],
  ])('when %s', async (_name, trouble, category, permanent) => {
    const { deliver, event, item, stored } = await started();
    await trouble(await item());
    // A starter, which would begin afresh if the saga were taken for absent.
    const again = event('imported');
    expect([await deliver(again), (await item()).steps]).toEqual([[0], 1]);
    expect((await stored(again)).lastError).toMatchObject({ category, permanent });
  });

  it('when it sets a timeout after the end', async () => {
    const afterComplete = { paid: (_event, saga) => saga.setTimeout('payment', { seconds: 1 }) };
    const { deliver, event, item } = await started({ afterComplete });
    expect(await deliver([event('paid'), event('paid')])).toEqual([1]);
    expect(await item()).toMatchObject({ revision: 2, timeouts: [] });
  });
});

it('runs only the timeout that was set last, and none that was cleared', async () => {
  const reserved = (_event, saga) => saga.clearTimeout('payment');
  const { deliver, event, item, key } = await started({ on: { reserved } });
  async function setTimeout() {
    await deliver(event('placed'));
    const eventId = (await item()).timeouts[0].token;
    return event('checkout.timeout', { source: 'dynamodb-outbox.saga', eventId, data: { key, name: 'payment' } });
  }
  const statusAfter = async (...events) => [await deliver(events), (await item()).status];
  expect(await statusAfter(event('reserved'), await setTimeout())).toEqual([[], 'open']);
  const [replaced, last] = [await setTimeout(), await setTimeout()];
  expect([await statusAfter(replaced), await statusAfter(last)]).toEqual([
    [[], 'open'],
    [[], 'completed'],
  ]);
});
