import { DynamoDBClient, GetItemCommand, PutItemCommand } from '@aws-sdk/client-dynamodb';
import { afterEach, expect, it, vi } from 'vitest';
import { createSaga } from '../../lib/index.js';
import samples from '../release/format-1-sagas.json' with { type: 'json' };
import { envelopeOf, localConsumer, unique } from '../support/deliveries.js';
import { DAY, useFixture } from '../support/fixture.js';
import { times } from '../support/times.js';
import { checkoutHandlers, defineCheckout } from './checkout.js';

const t = useFixture({ local: { conflicts: true } });
afterEach(() => vi.unstubAllEnvs());

function checkout({ key = unique(), handlers = {}, definition = {}, options = {} } = {}) {
  const saga = localConsumer(t, defineCheckout(definition), checkoutHandlers(handlers), options, createSaga);
  const item = () => t.get('inbox', `saga#checkout#${key.replace('#', '%23')}`);
  const emitted = async () =>
    (await t.items('outbox', 'event'))
      .map(({ envelope }) => JSON.parse(envelope))
      .filter(({ data }) => (data.orderId ?? data.key) === key);
  return {
    ...saga,
    item,
    event: (eventType, fields?) => envelopeOf(t, { orderId: key }, { source: 'shop', eventType, ...fields }),
    seen: async () => JSON.parse((await item()).state).seen,
    types: async () => (await emitted()).map(({ eventType }) => eventType).sort(),
    timeouts: async () => (await emitted()).filter(({ eventType }) => eventType === 'checkout.timeout'),
  };
}

/** Holds a handler, on its first run, until `open` is called. */
function gate() {
  const parts = {};
  const reached = new Promise((resolve) => Object.assign(parts, { reach: resolve }));
  const opened = new Promise((resolve) => Object.assign(parts, { open: resolve }));
  return { reached, open: parts.open, pass: () => parts.reach() ?? opened };
}

const requestsDuring = async (work) => {
  const since = t.aws.calls.length;
  await work();
  return t.aws.calls
    .slice(since)
    .filter(({ service, caller }) => service === 'dynamodb' && !caller?.startsWith('Test/'));
};

it('a step is one read and one transaction, and a batch for one key reads once', async () => {
  const { deliver, event, seen } = checkout();
  const alone = await requestsDuring(() => deliver(event('imported')));
  expect(alone.map(({ action }) => action)).toEqual(['GetItem', 'TransactWriteItems']);
  const replies = times(10, () => event('reserved'));
  expect(await requestsDuring(() => deliver(replies))).toHaveLength(11);
  await deliver(replies);
  expect(await seen()).toHaveLength(11);
});

it('two starting events at once make one saga, and both handlers run', async () => {
  const { reached, pass, open } = gate();
  const initial = () => pass().then(() => ({ seen: [] }));
  const key = unique();
  const [slow, fast] = [checkout({ key, handlers: { initial } }), checkout({ key })];
  const first = slow.deliver(slow.event('placed'));
  await reached;
  await fast.deliver(fast.event('imported'));
  open();
  expect([await first, await fast.seen()]).toEqual([[], ['imported', 'placed']]);
  expect(await fast.timeouts()).toHaveLength(1);
});

it('a timeout that loses the race to a payment cancels nothing', async () => {
  const { reached, pass, open } = gate();
  const payment = (saga) => pass().then(() => checkoutHandlers().onTimeout.payment(saga));
  const { deliver, event, timeouts, types, stored } = checkout({ handlers: { onTimeout: { payment } } });
  await deliver(event('placed'));
  const [timeout] = await timeouts();
  const firing = deliver(timeout);
  await reached;
  await deliver(event('paid'));
  open();
  expect([await firing, await types()]).toEqual([[], ['checkout.timeout', 'shipped']]);
  expect(await stored(timeout)).toMatchObject({ outcome: 'passed' });
});

it.each(['no saga', 'its last state'])(
  'a timeout runs though its read finds %s, in half of the commit that set it',
  async (found) => {
    const key = unique();
    const { deliver, event, timeouts, types } = checkout({ key });
    const real = new DynamoDBClient(t.aws.clientConfig);
    const Key = { pk: { S: `saga#checkout#${key}` } };
    if (found === 'its last state') await deliver(event('imported'));
    const unseen = [await real.send(new GetItemCommand({ TableName: t.tables.inbox, Key }))];
    await deliver(event('placed'));

    const send = (command, options) =>
      (command.input.Key?.pk.S === Key.pk.S && unseen.pop()) || real.send(command, options);
    const behind = checkout({ key, options: { client: { send: async (...args) => send(...args) } } });
    expect([await behind.deliver(await timeouts()), unseen]).toEqual([[], []]);
    expect(await types()).toContain('cancelled');
  },
);

it('a payment that loses the race to a timeout is refunded, and ships nothing', async () => {
  const { reached, pass, open } = gate();
  const paid = (event, saga) => pass().then(() => checkoutHandlers().on.paid(event, saga));
  const { deliver, event, timeouts, types } = checkout({ handlers: { on: { paid } } });
  await deliver(event('placed'));
  const paying = deliver(event('paid'));
  await reached;
  await deliver(await timeouts());
  open();
  expect([await paying, await types()]).toEqual([[], ['cancelled', 'checkout.timeout', 'refund-due']]);
});

it('an event before the start is tried again, at once if the start is in its batch', async () => {
  const { deliver, event, stored, item, seen } = checkout();
  const early = event('reserved');
  expect(await deliver(early)).toEqual([0]);
  expect([(await stored(early)).lastError.category, await item()]).toMatchObject([
    'RETRY_LATER',
    { kind: 'unstarted' },
  ]);
  expect(await deliver([early, event('placed')], { attempt: 1 })).toEqual([]);
  expect(await seen()).toEqual(['placed', 'reserved']);
});

it('a completed saga is kept as long as markers, and a late start is dropped', async () => {
  const { deliver, event, item, stored, seen } = checkout();
  await deliver(event('placed'));
  expect(await item()).not.toHaveProperty('expiresAt');
  await deliver(event('paid'));
  const { expiresAt, completedAt } = await item();
  expect(expiresAt).toBe(Math.ceil((completedAt + 45 * DAY) / 1000));
  const late = event('placed');
  expect(await deliver(late)).toEqual([]);
  expect([(await stored(late)).outcome, await seen()]).toEqual(['stale', ['placed', 'paid']]);
});

it("a timeout of a saga that is gone, or of another with its key, starts nothing and doesn't wait", async () => {
  const { deliver, event, item } = checkout({ key: 'reused' });
  const orphan = () =>
    event('checkout.timeout', { source: 'dynamodb-outbox.saga', data: { key: 'reused', name: 'payment' } });
  expect([await deliver(orphan()), await item()]).toEqual([[], undefined]);
  await deliver(event('placed'));
  expect([await deliver(orphan()), (await item()).status]).toEqual([[], 'open']);
});

it('a failed condition of its own write leaves the state, the completion and the events uncommitted', async () => {
  const never = {
    ConditionCheck: { TableName: t.tables.domain, Key: { pk: 'none' }, ConditionExpression: 'attribute_exists(pk)' },
  };
  const paid = (event, saga) => [checkoutHandlers().on.paid(event, saga), saga.write(never)];
  const { deliver, event, item, types } = checkout({ handlers: { on: { paid } } });
  await deliver(event('imported'));
  expect(await deliver(event('paid'))).toEqual([0]);
  expect([await item(), await types()]).toMatchObject([{ status: 'open', steps: 1 }, []]);
});

it('a bad key or state fails its own event for good, and changes nothing', async () => {
  const { deliver, event, stored, seen, types } = checkout({
    handlers: { on: { paid: (one, saga) => [checkoutHandlers().on.paid(one, saga), saga.state.seen.push(7)] } },
  });
  const bad = [event('paid'), event('reserved', { data: { orderId: 7 } })];
  expect(await deliver([event('imported'), ...bad, event('reserved')])).toEqual([1, 2]);
  for (const one of bad)
    expect((await stored(one)).lastError).toMatchObject({ category: 'INVALID_EVENT', permanent: true });
  expect([await seen(), await types()]).toEqual([['imported', 'reserved'], []]);
});

it('replies in several invocations at once are each applied once', async () => {
  const { deliver, event, seen, item } = checkout();
  await deliver(event('imported'));
  let batches = times(4, () => times(6, () => event('reserved')));
  for (let attempt = 1; batches.length > 0 && attempt < 6; attempt++) {
    const failed = await Promise.all(batches.map((batch) => deliver(batch, { attempt })));
    batches = batches.map((batch, index) => failed[index].map((at) => batch[at])).filter(({ length }) => length > 0);
  }
  expect([(await seen()).length, (await item()).history.length]).toEqual([25, 20]);
});

it('a timeout is refused if the construct would not deliver it', async () => {
  vi.stubEnv('OUTBOX_CONSUMERS', JSON.stringify([{ subscription: 'checkout', inboxTableName: t.tables.inbox }]));
  const { deliver, event, stored, item } = checkout();
  const placed = event('placed');
  expect([await deliver(placed), await item()]).toEqual([[0], undefined]);
  expect((await stored(placed)).lastError.message).toContain('would not deliver its timeouts');
});

it('a renamed saga goes on with its state and its timeouts, whatever its where', async () => {
  const key = unique();
  const before = checkout({ key });
  await before.deliver(before.event('placed'));
  const after = checkout({ key, definition: { name: 'renamed', storedAs: 'checkout', where: { tenant: ['t7'] } } });
  await after.deliver(await before.timeouts());
  expect(await after.types()).toContain('cancelled');
});

it('goes on from the items that were first stored: an open saga, a completed one and an erased one', async () => {
  for (const Item of samples.inbox) {
    await t.db.send(new PutItemCommand({ TableName: t.tables.inbox, Item: { ...Item, expiresAt: undefined } }));
  }
  const state = { '~standard': { validate: (value) => ({ value }) } };
  const [open, completed, erased] = ['o#1', 'o2', 'o3'].map((key) => checkout({ key, definition: { state } }));
  const eventId = samples.inbox[0].timeouts.L[0].M.token.S;
  const data = { key: 'o#1', name: 'payment' };
  await open.deliver(open.event('checkout.timeout', { source: 'dynamodb-outbox.saga', eventId, data }));
  expect(await open.item()).toMatchObject({ status: 'completed', state: '{"paid":false,"reserved":false}' });
  await completed.deliver(completed.event('paid'));
  expect(await completed.types()).toEqual(['refund-due']);
  expect(await erased.deliver([erased.event('placed'), erased.event('paid')])).toEqual([]);
  expect([await erased.types(), (await erased.item()).state]).toEqual([['refund-due'], undefined]);
  const reading = checkout({ key: 'o3', handlers: { afterComplete: { paid: (_event, saga) => saga.state } } });
  expect(await reading.deliver(reading.event('paid'))).toEqual([0]);
  expect(reading.logs.find(({ category }) => category)).toMatchObject({
    permanent: true,
    reason: expect.stringContaining('erased'),
  });
});
