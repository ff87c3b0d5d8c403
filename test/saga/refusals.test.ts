import { describe, expect, it } from 'vitest';
import * as z from 'zod';
import { createSaga, defineSagaState, defineSubscription, RetryLaterError, readSaga } from '../../lib/index.js';
import { runSaga } from '../../lib/testing/index.js';
import { checkoutHandlers, defineCheckout, Paid, Placed, Reserved } from './checkout.js';

const refusal = (code, text) => expect.objectContaining({ code, message: expect.stringContaining(text) });
const run = () => {};

it.each([
  [{ other: 1 }, 'other'],
  [{ state: {} }, 'Standard Schema'],
  [{ startedBy: [] }, 'startedBy must list'],
  [{ events: 'a' }, 'startedBy must list'],
  [{ key: 'id' }, 'key must be a function'],
  [{ name: '' }, 'defineSaga: '],
  [{ timeouts: ['a', 'a'] }, 'different names'],
  [{ timeouts: ['-a'] }, 'starting with no symbol'],
  [{ ifNotStarted: 'ignore' }, 'ifNotStarted'],
  [{ ifNotStarted: { paid: 'drop' } }, "'wait' or 'ignore'"],
  [{ ifNotStarted: { placed: 'ignore' } }, 'which are: reserved, paid'],
])('defineSaga refuses %j', (changes, text) => {
  expect(() => defineCheckout(changes)).toThrow(refusal('INVALID_CONFIG', text));
});

it.each([
  [{ initial: {} }, 'initial must be a function'],
  [{ on: { stray: run } }, 'on has stray'],
  [{ on: { paid: undefined } }, 'on needs a function for paid'],
  [{ onTimeout: {} }, 'onTimeout needs a function for payment'],
  [{ afterComplete: { paid: 1 } }, 'afterComplete needs a function for paid'],
])('createSaga refuses %j', (changes, text) => {
  expect(() => createSaga(defineCheckout(), checkoutHandlers(changes))).toThrow(refusal('INVALID_CONFIG', text));
});

it.each([
  [{ schema: z.any() }, 'schemaVersion'],
  [{ schemaVersion: 1 }, 'Standard Schema'],
  [{ schemaVersion: 2, schema: z.any(), previous: { upcast: run } }, 'previous must have'],
])('defineSagaState refuses a version that lacks a part: %#', (version, text) => {
  expect(() => defineSagaState(version)).toThrow(refusal('INVALID_CONFIG', text));
});

it.each([
  [[defineSubscription({ name: 'plain', events: [Paid] }), 'o1'], 'the result of defineSaga'],
  [[defineCheckout(), ''], "readSaga's key"],
  [[defineCheckout(), 'o1', { table: 'inbox' }], 'table'],
  [[defineCheckout(), 'o1'], 'grantReadSagas'],
])('readSaga refuses a call that it cannot answer: %#', async (given, text) => {
  await expect(readSaga(...given)).rejects.toThrow(text);
});

describe('runSaga', () => {
  const [placed, reserved, paid] = [Placed, Reserved, Paid].map((one) => one.create({ orderId: 'o1' }));
  const typesOf = (events) => events.map(({ eventType }) => eventType);

  it('drops what ifNotStarted ignores, and what has a key of null', async () => {
    const saga = createSaga(defineCheckout({ ifNotStarted: { paid: 'ignore', reserved: 'wait' } }), checkoutHandlers());
    const { state, dropped } = await runSaga(saga, [paid, reserved, Placed.create({ orderId: null }), placed]);
    expect([state.seen, typesOf(dropped)]).toEqual([
      ['placed', 'reserved'],
      ['paid', 'placed'],
    ]);
  });

  it('refuses a timeout that history sets, as a backfill does by default', async () => {
    const saga = createSaga(defineCheckout(), checkoutHandlers());
    await expect(runSaga(saga, [placed], { backfill: true })).rejects.toThrow('--allow-emits');
  });

  it('holds a timeout while an early event still waits', async () => {
    let busy = true;
    const on = { reserved: () => busy && Promise.reject(new RetryLaterError('Busy.')) };
    const saga = createSaga(defineCheckout(), checkoutHandlers({ on }));
    const outcome = async (...inputs) => (await runSaga(saga, [...inputs, { seconds: 900 }])).status;
    expect([await outcome(reserved, placed), await outcome(placed, reserved)]).toEqual(['open', 'completed']);
    busy = false;
    expect(await outcome(reserved, placed)).toBe('completed');
  });

  it.each([
    [[{ seconds: -1 }], {}],
    [[{ seconds: '1' }], {}],
    ['placed', {}],
    [[], { other: 1 }],
    [[], { stored: { version: 1 } }],
  ])('refuses %j with %j', async (inputs, options) => {
    const saga = createSaga(defineCheckout(), checkoutHandlers());
    await expect(runSaga(saga, inputs, options)).rejects.toMatchObject({ code: 'INVALID_ARGUMENT' });
  });
});
