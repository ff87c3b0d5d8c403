import * as z from 'zod';
import { load, TableName } from '../../examples/orders/support/table.js';
import {
  createConsumer,
  createSaga,
  defineEvent,
  defineSaga,
  defineSubscription,
  PermanentError,
  RetryLaterError,
} from '../../lib/index.js';
import { createOperator } from '../../lib/operator/index.js';

// The events, subscriptions and handlers of the stack that the console's tests look at.

export const source = 'test.shop';

const schema = z.object({
  id: z.string(),
  /** A handler fails in this way until the domain table has an item of that name. */
  fault: z.enum(['unpriced', 'crash', 'silent', 'busy', 'slow']).optional(),
  note: z.string().optional(),
});

export const Placed = defineEvent({ source, type: 'order.placed', schemaVersion: 1, schema });
export const Reserved = defineEvent({ source, type: 'stock.reserved', schemaVersion: 1, schema });
export const Paid = defineEvent({ source, type: 'payment.settled', schemaVersion: 1, schema });

const checkout = defineSaga({
  name: 'checkout',
  state: z.object({ note: z.string().optional() }),
  startedBy: [Placed],
  events: [Paid],
  key: ({ data }) => data.id,
  ifNotStarted: { 'payment.settled': 'ignore' },
  timeouts: ['payment'],
});

export const subscriptions = {
  checkout,
  stock: defineSubscription({ name: 'stock', events: [Placed] }),
  billing: defineSubscription({ name: 'billing', events: [Reserved] }),
  ledger: defineSubscription({
    name: 'ledger',
    events: [Placed, Reserved, Paid],
    ordering: { aggregate: 'order', mode: 'sequential', start: 'first' },
  }),
};

const strikes = async ({ fault }, wanted) => fault === wanted && !(await load(fault));
const next = ({ id }) => ({ aggregate: { type: 'order', id, version: 'next' } });
const count = (tx, pk) =>
  tx.write({
    Update: { TableName, Key: { pk }, UpdateExpression: 'ADD times :one', ExpressionAttributeValues: { ':one': 1 } },
  });
const record = ({ data }, tx) => count(tx, `ledger#${data.id}`);

const HANDLERS = {
  stock: {
    'order.placed': async ({ data }, tx) => {
      if (await strikes(data, 'unpriced')) throw new PermanentError('The product has no price <b>yet</b>.');
      if (await strikes(data, 'crash')) throw new TypeError(`Cannot reserve ${data.note}`);
      if (await strikes(data, 'busy')) throw new RetryLaterError('The warehouse is closed.', { afterSeconds: 3600 });
      count(tx, `stock#${data.id}`);
      tx.emit(Reserved.create(data, next(data)));
    },
  },
  billing: {
    'stock.reserved': async ({ data }, tx) => {
      if (data.fault === 'slow') {
        const poll = async () => ({ status: 'running' });
        await tx.job('credit-check', {
          start: async () => 'check-1',
          poll,
          everySeconds: 3600,
          timeoutSeconds: 86_400,
        });
      }
      const charge = await tx.effect('charge', {
        async run() {
          if (await strikes(data, 'silent')) throw new Error('No answer');
          return 'fresh';
        },
      });
      if (typeof charge !== 'string') throw new PermanentError('The charge has no id.');
      tx.write({ Put: { TableName, Item: { pk: `billing#${data.id}`, charge } } });
      tx.emit(Paid.create(data, next(data)));
    },
  },
  ledger: { 'order.placed': record, 'stock.reserved': record, 'payment.settled': record },
};

const CHECKOUT = {
  initial: () => ({}),
  on: {
    'order.placed': ({ data }, saga) => {
      saga.state.note = data.note;
      saga.setTimeout('payment', { seconds: 6 * 3600 });
    },
    'payment.settled': (_event, saga) => saga.complete(),
  },
  onTimeout: {
    payment(saga) {
      if (saga.state.note === 'late') throw new PermanentError('Nobody cancels late orders.');
      saga.complete();
    },
  },
};

const name = process.env.SUBSCRIPTION;
export const handler =
  name === 'checkout' ? createSaga(checkout, CHECKOUT) : name && createConsumer(subscriptions[name], HANDLERS[name]);

/** Runs one operation with no rights but those of grantInspect, and gives its result or why it was refused. */
export function inspect({ operation, args }) {
  return createOperator({ stacks: ['Test'] })
    [operation](...args)
    .catch(({ advice, message }) => ({ refused: advice?.code ?? message }));
}
