import { describe, expect, it } from 'vitest';
import * as z from 'zod';
import { createConsumer, createSaga, defineSagaState, PermanentError } from '../../lib/index.js';
import { runHandler, runSaga } from '../../lib/testing/index.js';
import { checkoutHandlers, defineCheckout, Imported, Paid, Placed, Reserved, Shipped } from './checkout.js';

const now = '2030-01-01T00:00:00.000Z';
const sagaWith = (handlers?, definition?, options?) =>
  createSaga(defineCheckout(definition), checkoutHandlers(handlers), options);
const [placed, imported, reserved, paid] = [Placed, Imported, Reserved, Paid].map((one) =>
  one.create({ orderId: 'o1' }),
);
const typesOf = (events) => events.map(({ eventType }) => eventType);
const whenReserved = (handle) => sagaWith({ on: { reserved: (_event, saga) => handle(saga) } });

describe('a saga', () => {
  it('keeps its state and its timeout until time has passed', async () => {
    expect(await runSaga(sagaWith(), [placed, { seconds: 899 }, reserved, reserved], { now })).toMatchObject({
      status: 'open',
      state: { seen: ['placed', 'reserved'] },
      timeouts: { payment: '2030-01-01T00:15:00.000Z' },
      events: [],
    });
  });

  it('ships if paid in time, and its timeout then does nothing', async () => {
    const { status, events, timeouts } = await runSaga(sagaWith(), [placed, paid, { seconds: 900 }]);
    expect([status, typesOf(events), timeouts]).toEqual(['completed', ['shipped'], {}]);
  });

  it('refunds a late payment, drops other late events, and does not start again', async () => {
    const run = await runSaga(sagaWith(), [placed, { seconds: 900 }, paid, reserved, imported], { now });
    expect(typesOf(run.events)).toEqual(['cancelled', 'refund-due']);
    expect(run.events[0].occurredAt).toBe('2030-01-01T00:15:00.000Z');
    expect([typesOf(run.dropped), run.state]).toEqual([['reserved', 'imported'], { seen: ['placed'] }]);
  });

  it('lets an early event wait for the start', async () => {
    expect(await runSaga(sagaWith(), [reserved])).toMatchObject({
      status: 'not-started',
      waiting: [{ eventType: 'reserved' }],
    });
    expect(await runSaga(sagaWith(), [reserved, placed])).toMatchObject({
      state: { seen: ['placed', 'reserved'] },
      waiting: [],
    });
  });

  it.each([
    ['cleared', (saga) => saga.clearTimeout('payment'), {}],
    [
      'set again',
      (saga) => saga.setTimeout('payment', { at: '2030-01-02T00:00:00Z' }),
      { payment: '2030-01-02T00:00:00.000Z' },
    ],
  ])('does not run a timeout that was %s', async (_how, change, timeouts) => {
    const run = await runSaga(whenReserved(change), [placed, reserved, { seconds: 3600 }], { now });
    expect([run.status, run.timeouts]).toEqual(['open', timeouts]);
  });

  it('repeats a timeout for ever, unless it never waits', async () => {
    const repeating = (seconds) =>
      sagaWith({
        onTimeout: {
          payment(saga) {
            saga.state.seen.push('tick');
            saga.setTimeout('payment', { seconds });
          },
        },
      });
    expect((await runSaga(repeating(60), [placed, { seconds: 900 + 29 * 60 }])).state.seen).toHaveLength(31);
    const once = { placed: (_event, saga) => saga.setTimeout('payment', { seconds: 0 }) };
    const spinning = sagaWith({ on: once, onTimeout: { payment: (saga) => once.placed(undefined, saga) } });
    const late = Placed.create({ orderId: 'o1' }, { sagaSteps: 9970 });
    await expect(runSaga(spinning, [late, { seconds: 0 }])).rejects.toThrow(/10.?001 steps of sagas/);
  });

  it('returns its writes and increments, and shares no state through initial', async () => {
    const first = { seen: [] };
    const write = { Put: { TableName: 'T', Item: { pk: 'a' } } };
    const increment = { TableName: 'T', Key: { pk: 'b' }, by: { orders: 1 } };
    const on = { reserved: (_event, saga) => [saga.write(write), saga.increment(increment)] };
    const run = await runSaga(sagaWith({ initial: () => first, on }, { state: z.any() }), [placed, reserved]);
    expect([run.writes, run.increments, first]).toEqual([[write], [increment], { seen: [] }]);
  });

  it("gives what it emits the event's workflow, or else its own", async () => {
    const workflowOf = async (...inputs) => (await runSaga(sagaWith(), inputs)).events[0].workflowId;
    expect(await workflowOf(placed, paid)).toBe('checkout:o1');
    expect(await workflowOf(Placed.create({ orderId: 'o1' }, { workflowId: 'w1' }), paid)).toBe('w1');
    expect(await workflowOf(placed, Paid.create({ orderId: 'o1' }, { workflowId: 'w2' }))).toBe('w2');
    const long = { orderId: 'x'.repeat(256) };
    expect(await workflowOf(Placed.create(long), Paid.create(long))).toMatch(/^checkout:[0-9a-f]{64}$/);
  });

  it('runs inside middleware, which can skip even an early event', async () => {
    const middleware = [(event, tx, next) => (event.eventType === 'reserved' ? tx.skip() : next())];
    const run = await runSaga(sagaWith({}, {}, { middleware }), [reserved, placed]);
    expect([run.state, run.waiting]).toEqual([{ seen: ['placed'] }, []]);
  });
});

describe('versions of the state', () => {
  const v2 = defineSagaState({
    schemaVersion: 2,
    schema: z.object({ last: z.string() }),
    previous: { state: z.object({ count: z.number() }), upcast: ({ count }) => ({ last: `${count}` }) },
  });
  const state = defineSagaState({
    schemaVersion: 3,
    schema: z.object({ seen: z.array(z.string()) }),
    previous: { state: v2, upcast: ({ last }) => ({ seen: [last] }) },
  });
  const resume = (stored) => runSaga(sagaWith({}, { state }), [reserved], { stored });

  it('upcasts through each version', async () => {
    expect((await resume({ stateVersion: 1, state: { count: 7 } })).state).toEqual({ seen: ['7', 'reserved'] });
  });

  it('refuses a newer version, and a shape that changed with no version', async () => {
    await expect(resume({ stateVersion: 4, state: {} })).rejects.toMatchObject({ code: 'UNKNOWN_VERSION' });
    await expect(resume({ stateVersion: 3, state: { seen: 1 } })).rejects.toThrow(/stored state.seen.*defineSagaState/);
  });

  it('must rise', () => {
    const previous = { state: v2, upcast: (old) => old };
    expect(() => defineSagaState({ schemaVersion: 2, schema: z.any(), previous })).toThrow('which is 2');
  });
});

describe('mistakes', () => {
  it.each([
    ['', 'is missing'],
    [7, 'must be a string, and is of type number'],
    ['é'.repeat(129), 'has 258 bytes; the limit is 256'],
    ['a\nb', 'holds a control character'],
  ])('refuses the key %j', (orderId, message) =>
    expect(runSaga(sagaWith(), [Placed.create({ orderId })])).rejects.toThrow(
      `The key that checkout gives for placed ${message}`,
    ),
  );

  it('refuses a key of undefined, which is more likely a slip than null', () =>
    expect(runSaga(sagaWith({}, { key: ({ data }) => data.orderID }), [placed])).rejects.toThrow('give null'));

  it.each([
    [(saga) => saga.state.seen.push(7), 'saga.state.seen[1] breaks the schema of checkout@1 (expected string)'],
    [(saga) => saga.state.seen.push('x'.repeat(270_000)), 'the limit is 262144'],
    [(saga) => saga.setTimeout('other', { seconds: 1 }), 'which are: payment'],
    [(saga) => saga.setTimeout('payment', 900), 'must be an object with seconds, at'],
    [(saga) => saga.setTimeout('payment', { minutes: 1 }), 'has no option "minutes"'],
    [(saga) => saga.setTimeout('payment', { seconds: Number.NaN }), 'a number of 0 or more'],
    [(saga) => saga.setTimeout('payment', { seconds: 1e15 }), 'a number of 0 or more'],
    [(saga) => saga.setTimeout('payment', { at: '2030-01-01 09:00' }), 'with a zone'],
    [(saga) => saga.effect('charge', {}), 'A saga has no effect'],
    [(saga) => saga.job('draft', {}), 'A saga has no effect or job'],
    [(saga) => saga.emit({}), "must be the result of a definition's create()"],
  ])('fails the event for %s', (handle, message) =>
    expect(runSaga(whenReserved(handle), [placed, reserved])).rejects.toThrow(message),
  );

  it.each([
    ['state', (saga) => saga.state.seen.push('late')],
    ['complete', (saga) => saga.complete()],
    ['emit', (saga) => saga.emit(Shipped.create({ orderId: 'o1' }))],
  ])('fails the event if %s is used after a forgotten await', async (member, use) => {
    const forgetful = whenReserved((saga) => void setImmediate(() => use(saga)));
    await expect(runSaga(forgetful, [placed, reserved])).rejects.toThrow(new RegExp(`${member} was \\w+ after`));
  });

  it("keeps the state out of a permanent error's message", async () => {
    const quoting = whenReserved((saga) => Promise.reject(new PermanentError(`No ${saga.state.seen[0]}`)));
    const stored = { stateVersion: 1, state: { seen: ['ada@example.com'] } };
    await expect(runSaga(quoting, [reserved], { stored })).rejects.toThrow('No [payload]');
  });

  it.each([
    [() => defineCheckout({ startedBy: [] }), 'defineSaga: startedBy must list'],
    [() => defineCheckout({ name: 'a b' }), 'defineSaga: name must be'],
    [() => defineCheckout({ key: 'orderId' }), 'key must be a function'],
    [() => defineCheckout({ state: {} }), 'state must be a Standard Schema'],
    [() => defineCheckout({ timeouts: ['a', 'a'] }), 'different names'],
    [() => defineCheckout({ ordering: {} }), 'has no option "ordering"'],
    [() => sagaWith({ on: { paid: undefined } }), 'on needs a function for paid'],
    [() => sagaWith({ onTimeout: {} }), 'onTimeout needs a function for payment'],
    [() => sagaWith({ afterComplete: { payed() {} } }), 'afterComplete has payed'],
    [() => createConsumer(defineCheckout(), {}), 'Give it to createSaga'],
  ])('refuses at once %s', (make, message) => expect(make).toThrow(message));

  it('sends a test to the right runner, and takes one key', async () => {
    await expect(runHandler(sagaWith(), placed)).rejects.toThrow('runSaga');
    await expect(runSaga(sagaWith(), [placed, Paid.create({ orderId: 'o2' })])).rejects.toThrow('different keys');
    await expect(runSaga(sagaWith(), [{ seconds: -1 }])).rejects.toThrow('inputs[0].seconds');
  });
});
