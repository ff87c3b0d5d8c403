import { expectTypeOf } from 'vitest';
import * as z from 'zod';
import { createSaga, defineEvent, defineSaga, defineSagaState, type Subscription } from '../../lib/index.js';
import { runSaga } from '../../lib/testing/index.js';

const contract = { source: 'shop', schemaVersion: 1 } as const;
const Placed = defineEvent({ ...contract, type: 'placed', schema: z.object({ id: z.string(), total: z.number() }) });
const Paid = defineEvent({ ...contract, type: 'paid', schema: z.object({ id: z.string(), chargeId: z.string() }) });

const base = { name: 'checkout', state: z.object({ paid: z.boolean(), tries: z.number().default(0) }) };
const checkout = defineSaga({
  ...base,
  startedBy: [Placed],
  events: [Paid],
  key: (event) => event.data.id,
  timeouts: ['payment'],
});
expectTypeOf(checkout).toExtend<Subscription>();

// @ts-expect-error Only one of the events has it.
defineSaga({ ...base, startedBy: [Placed], events: [Paid], key: (event) => event.data.chargeId });
// @ts-expect-error A key is text.
defineSaga({ ...base, startedBy: [Placed], key: (event) => event.data.total });

const handler = createSaga(checkout, {
  initial: (event) => ({ paid: event.data.total === 0 }),
  on: {
    placed(event, saga) {
      expectTypeOf(event.data).toEqualTypeOf<{ id: string; total: number }>();
      expectTypeOf(saga.state).toEqualTypeOf<{ paid: boolean; tries: number }>();
      // @ts-expect-error Not one of its timeouts.
      saga.setTimeout('shipping', { seconds: 1 });
      // @ts-expect-error A saga has no effects.
      saga.effect('charge', { run: () => 1 });
    },
    paid: (event) => expectTypeOf(event.data.chargeId).toBeString(),
  },
  onTimeout: { payment: (saga) => saga.complete() },
  // @ts-expect-error A saga that is over has no timeouts.
  afterComplete: { paid: (_event, saga) => saga.setTimeout('payment', { seconds: 1 }) },
});

const initial = () => ({ paid: false });
const on = { placed() {}, paid() {} };
const onTimeout = { payment() {} };
// @ts-expect-error An event has no handler.
createSaga(checkout, { initial, on: { placed() {} }, onTimeout });
// @ts-expect-error The timeout has no handler.
createSaga(checkout, { initial, on });
// @ts-expect-error The first state does not fit.
createSaga(checkout, { initial: () => ({ paid: 'no' }), on, onTimeout });

const state = defineSagaState({
  schemaVersion: 2,
  schema: z.object({ payment: z.enum(['due', 'paid']) }),
  previous: { state: base.state, upcast: ({ paid }) => ({ payment: paid ? 'paid' : 'due' }) },
});
createSaga(defineSaga({ name: 'plain', state, startedBy: [Placed], key: ({ data }) => data.id }), {
  initial: () => ({ payment: 'due' }),
  on: { placed: (_event, saga) => expectTypeOf(saga.state.payment).toEqualTypeOf<'due' | 'paid'>() },
});

void runSaga(handler, []).then((run) => {
  expectTypeOf(run.state).toEqualTypeOf<{ paid: boolean; tries: number } | undefined>();
  expectTypeOf<keyof typeof run.timeouts>().toEqualTypeOf<'payment'>();
});
