import { describe, expect, it } from 'vitest';
import * as z from 'zod';
import { createConsumer, createSaga, defineEvent, defineSagaState, defineSubscription } from '../../lib/index.js';
import { StateCodec } from '../../lib/saga/state.js';
import { runHandler, runSaga } from '../../lib/testing/index.js';
import { checkoutHandlers, defineCheckout, Imported, Reserved } from './checkout.js';

describe('no two sagas share', () => {
  const basket = z.object({ skus: z.array(z.string()) });
  const shared = { basket: { skus: [] } };
  const pick = (_event, saga) => saga.state.basket.skus.push('lamp');
  const upcast = { schemaVersion: 2, schema: z.any(), previous: { state: z.any(), upcast: () => shared } };

  it.each([
    ['a default of a new state', z.object({ basket: basket.default({ skus: [] }) }), undefined],
    ['a default of a stored state', z.object({ basket: basket.default({ skus: [] }) }), { stateVersion: 1, state: {} }],
    ['a fallback', z.object({ basket: basket.catch({ skus: [] }) }), { stateVersion: 1, state: { basket: 7 } }],
    ['what an upcast returns', defineSagaState(upcast), { stateVersion: 1, state: {} }],
  ])('%s', async (_name, state, stored) => {
    const saga = createSaga(
      defineCheckout({ state }),
      checkoutHandlers({ initial: () => ({}), on: { imported: pick } }),
    );
    const run = async () => (await runSaga(saga, [Imported.create({ orderId: 'o1' })], { stored })).state.basket.skus;
    expect([await run(), await run()]).toEqual([['lamp'], ['lamp']]);
  });
});

it("no two events share their schema's default", async () => {
  const schema = z.object({ basket: z.object({ skus: z.array(z.string()) }).default({ skus: [] }) });
  const Picked = defineEvent({ source: 'shop', type: 'picked', schemaVersion: 1, schema });
  const sizes = [];
  const handler = createConsumer(defineSubscription({ name: 'picks', events: [Picked] }), {
    picked: ({ data }) => sizes.push(data.basket.skus.push('lamp')),
  });
  const fields = {
    format: 1,
    source: 'shop',
    eventType: 'picked',
    schemaVersion: 1,
    occurredAt: '2030-01-01T00:00:00Z',
  };
  for (const eventId of ['e1', 'e2']) await runHandler(handler, { ...fields, eventId, data: {} });
  expect(sizes).toEqual([1, 1]);
});

describe('a field that the schema does not know', () => {
  const line = z.object({ sku: z.string() });
  const schema = z.object({ n: z.number(), to: z.object({ city: z.string() }).optional(), lines: z.array(line) });
  const [a, b, c] = [{ sku: 'a', gift: true }, { sku: 'b' }, { sku: 'c' }];
  const stored = { n: 1, to: { city: 'Oslo', zip: '0150' }, lines: [a, b], coupon: 'TEN' };

  async function after(step, { state = schema, from = stored } = {}) {
    const codec = new StateCodec('checkout', state);
    const before = { state: JSON.stringify(from), stateVersion: 1 };
    return JSON.parse((await codec.encode(step(await codec.decode(before)), before)).state);
  }

  it.each([
    ['another is changed in place', (state) => Object.assign(state, { n: 2 }), { n: 2 }],
    [
      'the state is made anew',
      ({ lines }) => ({ n: 2, to: { city: 'Rome' }, lines }),
      { n: 2, to: { city: 'Rome', zip: '0150' } },
    ],
    ['its list is reordered', (state) => ({ ...state, lines: [c, ...state.lines.reverse()] }), { lines: [c, b, a] }],
    ['the handler adds one of its own, which is not', (state) => ({ ...state, email: 'ann@example.com' }), {}],
  ])('is kept when %s', async (_name, step, changed) => {
    expect(await after(step)).toEqual({ ...stored, ...changed });
  });

  it('goes with the object that holds it', async () => {
    expect(await after(({ lines }) => ({ n: 1, lines: lines.slice(1) }))).toEqual({ n: 1, lines: [b], coupon: 'TEN' });
  });

  it('stops a step that changes its member of a list, until code that knows it comes', async () => {
    await expect(after((state) => ({ ...state, lines: [c, b] }))).rejects.toMatchObject({
      code: 'UNKNOWN_VERSION',
      message: expect.stringContaining('saga.state.lines'),
    });
  });

  it('is not brought back if the schema renames it, or an upcast leaves it out', async () => {
    const renamed = z.preprocess(({ old, n }) => ({ n: old ?? n }), z.object({ n: z.number() }));
    expect(await after(() => ({ n: 2 }), { state: renamed, from: { old: 1 } })).toEqual({ n: 2 });
    const previous = { state: schema, upcast: ({ n }) => ({ n }) };
    const state = defineSagaState({ schemaVersion: 2, schema: z.object({ n: z.number() }), previous });
    expect(await after((same) => same, { state })).toEqual({ n: 1 });
  });

  it("counts towards the state's limit", async () => {
    const from = { ...stored, coupon: 'x'.repeat(200_000) };
    const grow = (state) => ({ ...state, to: { city: 'x'.repeat(100_000) } });
    await expect(after(grow, { from })).rejects.toMatchObject({ code: 'LIMIT_EXCEEDED' });
  });
});

it('runSaga refuses a stored state that is no JSON of the schema', async () => {
  const saga = createSaga(defineCheckout(), checkoutHandlers());
  const run = runSaga(saga, [Reserved.create({ orderId: 'o1' })], { stored: { stateVersion: 1 } });
  await expect(run).rejects.toMatchObject({ code: 'INVALID_EVENT' });
});
