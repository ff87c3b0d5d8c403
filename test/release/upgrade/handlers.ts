import { PutCommand, UpdateCommand } from '@aws-sdk/lib-dynamodb';
import { db, load, TableName } from '../../../examples/orders/support/table.js';
import { createConsumer, createOutbox, createSaga, PermanentError, RetryLaterError } from '../../../lib/index.js';
import { events, subscriptions } from './app.js';

const append = (pk, value) => ({
  TableName,
  Key: { pk },
  UpdateExpression: 'SET seen = list_append(if_not_exists(seen, :none), :one)',
  ExpressionAttributeValues: { ':none': [], ':one': [value] },
});

const meets = async (data, fault) => data.fault === fault && !(await load('healed'));
const busy = () => new RetryLaterError('It is busy.', { afterSeconds: 1800 });

/** Its books are outside any transaction, and have the key of every call. */
const provider = (data) => async (key) => {
  await db.send(new UpdateCommand(append(`provider#${data.id}`, key)));
  if (await meets(data, 'no-answer')) throw new Error('No answer.');
  return `receipt of ${data.id}`;
};

async function apply({ data }, tx) {
  if (await meets(data, 'poison')) throw new PermanentError('It is broken.');
  if (await meets(data, 'busy')) throw busy();
  tx.write({ Update: append(`plain#${data.id}`, data.body?.length ?? 'applied') });
}

const calling =
  (options) =>
  async ({ data }, tx) => {
    const receipt = await tx.effect('call', { run: provider(data), ...options });
    if (await meets(data, 'busy-after-charge')) throw busy();
    tx.write({ Update: append(`plain#${data.id}`, receipt) });
  };

const close = (saga, how) => {
  saga.emit(events.Closed.create({ id: `${saga.key} ${how}, placed ${saga.state.placed}` }));
  saga.complete();
};

const consumers = {
  plain: () =>
    createConsumer(subscriptions.plain, {
      changed: apply,
      closed: apply,
      shipped: apply,
      'charge-due': calling({ repeatWithinSeconds: 23 * 3600 }),
      'mail-due': calling({}),
    }),
  ordered: () =>
    createConsumer(subscriptions.ordered, {
      changed({ aggregate }, tx) {
        if (aggregate) tx.write({ Update: append(`ordered#${aggregate.id}`, aggregate.version) });
      },
    }),
  checkout: () =>
    createSaga(subscriptions.checkout, {
      initial: () => ({ placed: 0 }),
      on: {
        placed(_event, saga) {
          saga.state.placed++;
          saga.setTimeout('payment', { seconds: 7200 });
        },
        paid: (_event, saga) => close(saga, 'paid'),
      },
      onTimeout: { payment: (saga) => close(saga, 'timed out') },
      afterComplete: { placed() {}, paid() {} },
    }),
  latecomer: () =>
    createConsumer(subscriptions.latecomer, {
      closed: ({ data }, tx) => tx.write({ Update: append(`latecomer#${data.id}`, tx.backfill ? 'history' : 'live') }),
    }),
};

/** An event's id is its payload's, and its key makes a second commit of it a duplicate. */
function produce({ heal, type = 'Changed', id, options, ...data }) {
  if (heal) return db.send(new PutCommand({ TableName, Item: { pk: 'healed' } }));
  const eventId = `${type}-${id}`;
  const availableAt = options?.availableAt && new Date(options.availableAt);
  const event = events[type].create({ id, ...data }, { eventId, ...options, availableAt });
  return createOutbox().commit({ idempotencyKey: eventId, events: [event] });
}

export const handler = consumers[process.env.SUBSCRIPTION]?.() ?? produce;
