// A timeout stands for what did not happen, so it must not run ahead of an event that says that it did.
import { PutItemCommand } from '@aws-sdk/client-dynamodb';
import { afterEach, describe, expect, it, vi } from 'vitest';
import { createSystem, NO_DEADLINE } from '../../lib/base/time.js';
import { formatMessage } from '../../lib/events/message.js';
import { createSaga, PermanentError, RetryLaterError, readSaga } from '../../lib/index.js';
import { createOperator } from '../../lib/operator/index.js';
import { createDynamoLink } from '../../lib/store/dynamo/table.js';
import { recordLost } from '../../lib/store/inbox/waiting.js';
import samples from '../release/format-1-early-events.json' with { type: 'json' };
import { envelopeOf, localConsumer, unique } from '../support/deliveries.js';
import { DAY, instantClock, MINUTE, useFixture } from '../support/fixture.js';
import { overtaken } from '../support/races.js';
import { times } from '../support/times.js';
import { checkoutHandlers, defineCheckout } from './checkout.js';

const t = useFixture({ subscriptions: { plain: defineCheckout() } });
afterEach(() => vi.unstubAllEnvs());

/** A saga with a monitor's settings, a clock that `pass` moves, and a queue that only collects. */
function checkout({
  name = `s${unique()}`,
  key = unique(),
  definition = {},
  handlers = {},
  queueUrl = undefined,
} = {}) {
  const place = { subscription: name, inboxTableName: t.tables.inbox, queueUrl };
  vi.stubEnv('OUTBOX_CONSUMERS', JSON.stringify([{ ...place, maxReceiveCount: 9, waits: true, timeouts: true }]));
  let now = t.aws.now();
  const pass = async (milliseconds) => {
    now += milliseconds;
  };
  const queue = { sent: [], down: false };
  async function send({ input }) {
    if (input.MessageBody && queue.down) throw Object.assign(new Error('no'), { name: 'AccessDenied' });
    if (input.MessageBody) queue.sent.push(input.MessageBody);
    return {};
  }
  const subscription = defineCheckout({ name, ...definition });
  const options = { clock: { now: () => now, sleep: pass }, sqsClient: { send }, ...(queueUrl && { queueUrl }) };
  const saga = localConsumer(t, subscription, checkoutHandlers(handlers), options, createSaga);
  const event = (eventType, fields?) =>
    envelopeOf(t, { orderId: key }, { source: 'shop', eventType, occurredAt: new Date(now).toISOString(), ...fields });
  const item = () => t.get('inbox', `saga#${name}#${key}`);
  async function timeout() {
    const eventId = (await item()).timeouts[0].token;
    return event(`${name}.timeout`, { source: 'dynamodb-outbox.saga', eventId, data: { key, name: 'payment' } });
  }
  const read = () => readSaga(subscription, key, { clientConfig: t.aws.clientConfig });
  const fate = async (one) => (await saga.stored(one))?.outcome ?? (await saga.stored(one))?.lastError.category;
  return { ...saga, name, key, queue, pass, now: () => now, event, item, timeout, read, fate };
}

function recordLostIn({ name: subscription }, envelope) {
  const link = createDynamoLink({ clientConfig: t.aws.clientConfig }, createSystem());
  const inbox = { name: t.tables.inbox, subscription, link, deadline: NO_DEADLINE };
  return recordLost(inbox, envelope, JSON.stringify(envelope), false);
}

const operator = () =>
  createOperator({ stacks: ['Test'], clientConfig: t.aws.clientConfig, clock: instantClock(t.aws) });

describe('a timeout that was held up on its way', () => {
  it('goes once more to the back of the queue, so that a payment beside it in the backlog comes first', async () => {
    const { deliver, event, timeout, pass, now, fate } = checkout({ queueUrl: `${t.queueUrl('plain')}-${unique()}` });
    await deliver(event('placed'));
    const [paid, due, sentAt] = [event('paid'), await timeout(), now()];
    await pass(30 * MINUTE);
    expect(await deliver([due, paid], { sentAt })).toEqual([]);
    await deliver(formatMessage({ envelope: due, admitted: false, earlierAttempts: 1 }));
    expect([await fate(paid), await fate(due)]).toEqual(['applied', 'passed']);
  });

  it.each([
    ['stood in a backlog', () => {}, (due) => due],
    ['was lost', recordLostIn, (envelope) => formatMessage({ envelope, admitted: false, earlierAttempts: 1 })],
  ])('waits only once if it %s, however deep the queue stays', async (_, before, first) => {
    const saga = checkout({ queueUrl: `${t.queueUrl('plain')}-${unique()}` });
    const { deliver, event, timeout, now, fate } = saga;
    await deliver(event('placed'));
    const [due, sentAt] = [await timeout(), now() - 30 * MINUTE];
    await before(saga, due);
    await deliver(first(due), { sentAt });
    expect(await fate(due)).toBe('RETRY_LATER');
    await deliver(formatMessage({ envelope: due, admitted: false, earlierAttempts: 2 }), { sentAt });
    expect(await fate(due)).toBe('applied');
  });
});

describe('an event that came before the start', () => {
  it('is woken by the start, and no timeout runs until it has been handled', async () => {
    const { deliver, event, queue, timeout, read, fate, item } = checkout();
    const early = event('reserved');
    await deliver(early);
    await deliver(early, { attempt: 7 });
    expect([await read(), (await item()).early.length]).toEqual([undefined, 1]);
    await deliver(event('placed'));
    const [woken, due] = [queue.sent.splice(0), await timeout()];
    expect([woken.length, await item()]).toEqual([1, expect.not.objectContaining({ expiresAt: expect.anything() })]);
    await deliver(due);
    expect([await fate(due), (await read()).status]).toEqual(['RETRY_LATER', 'open']);
    await deliver(woken);
    await deliver(due, { attempt: 2 });
    expect(await read()).toEqual({ status: 'completed', state: { seen: ['placed', 'reserved'] } });
  });

  it('is woken by the timeout if the start could not', async () => {
    const { deliver, event, queue, timeout, fate } = checkout();
    await deliver(event('paid'));
    queue.down = true;
    expect(await deliver(event('placed'))).toEqual([]);
    queue.down = false;
    const due = await timeout();
    await deliver(due);
    await deliver(queue.sent);
    await deliver(due, { attempt: 2 });
    expect(await fate(due)).toBe('passed');
  });

  it('keeps its large numbers when it is woken', async () => {
    const { deliver, event, queue, key } = checkout();
    await deliver(
      JSON.stringify({ detail: event('paid', { data: { orderId: key, n: 7 } }) }).replace(
        '"n":7',
        '"n":9007199254740993',
      ),
    );
    await deliver(event('placed'));
    expect(queue.sent[0]).toContain('9007199254740993');
  });

  it('is woken by a start that completes the saga', async () => {
    const { deliver, event, queue } = checkout({ handlers: { on: { imported: (_event, saga) => saga.complete() } } });
    await deliver(event('paid'));
    await deliver(event('imported'));
    expect(queue.sent).toHaveLength(1);
  });

  it('is found in the items that were first stored', async () => {
    for (const Item of samples.inbox) await t.db.send(new PutItemCommand({ TableName: t.tables.inbox, Item }));
    const { deliver, event, timeout, fate } = checkout({ name: 'stored', key: 'o1' });
    await deliver(event('placed'));
    const due = await timeout();
    await deliver(due);
    expect(await fate(due)).toBe('RETRY_LATER');
  });

  it('is not lost to a start that was in flight', async () => {
    const { deliver, event, key, queue } = checkout();
    await overtaken(
      t,
      key,
      () => deliver(event('placed')),
      () => deliver(event('paid')),
    );
    expect(queue.sent).toHaveLength(1);
  });

  it.each([
    ['is listed', 'saga#'],
    ['has its wait stored', 'marker#'],
  ])('wakes itself if the start commits just before it %s', async (_, prefix) => {
    const { deliver, event, name, queue, fate } = checkout();
    const early = event('reserved');
    const write = t.aws.faults.hold({ action: 'UpdateItem', where: ({ Key }) => Key.pk.S.startsWith(prefix + name) });
    const delivery = deliver(early);
    await write.reached;
    await deliver(event('placed'));
    expect(queue.sent).toEqual([]);
    write.release();
    await delivery;
    expect(queue.sent).toHaveLength(1);
    await deliver(queue.sent.splice(0));
    expect([await fate(early), queue.sent]).toEqual(['applied', []]);
  });

  it('holds the timeout while it has failed, and no longer once it is discarded', async () => {
    const on = { reserved: () => Promise.reject(new PermanentError('No.')) };
    const { deliver, event, queue, timeout, fate, key } = checkout({ name: 'checkout', handlers: { on } });
    const early = event('reserved');
    await deliver(early);
    await expect(operator().showSaga({ subscription: 'checkout', key })).rejects.toMatchObject({ code: 'NOT_FOUND' });
    await deliver(event('placed'));
    await deliver(queue.sent.splice(0));
    const due = await timeout();
    await deliver(due);
    expect([await fate(due), queue.sent]).toEqual(['RETRY_LATER', []]);
    await t.put('inbox', {
      pk: `marker#checkout#shop#${early.eventId}`,
      kind: 'marker',
      format: 1,
      outcome: 'discarded',
    });
    await deliver(due, { attempt: 2 });
    expect(await fate(due)).toBe('applied');
  });

  it('holds no timeout once its marker has expired', async () => {
    const { deliver, event, timeout, fate, item, pass, now } = checkout();
    await deliver(event('placed'));
    await t.put('inbox', { ...(await item()), early: [{ source: 'shop', eventId: 'discarded', at: now() }] });
    await pass(46 * DAY);
    const due = await timeout();
    await deliver(due);
    expect(await fate(due)).toBe('applied');
  });

  it('holds the timeout for the longest backoff, if the list had no room for it', async () => {
    const { deliver, event, timeout, fate, item, pass, now, name } = checkout();
    const first = event('reserved');
    await deliver(first);
    const early = times(100, () => ({ source: 'shop', eventId: 'done', at: now() }));
    await t.put('inbox', { ...(await item()), early });
    await t.put('inbox', { pk: `marker#${name}#shop#done`, kind: 'marker', format: 1, outcome: 'passed' });
    await deliver([event('paid')]);
    await deliver(event('placed'));
    const due = await timeout();
    await deliver(due);
    expect([await fate(due), (await item()).early.length]).toEqual(['RETRY_LATER', 100]);
    await pass(21 * MINUTE);
    await deliver(due, { attempt: 2 });
    expect(await fate(due)).toBe('applied');
  });
});

describe('history', () => {
  const asHistory = (envelope) =>
    formatMessage({
      envelope,
      admitted: true,
      backfill: { until: Number.MAX_SAFE_INTEGER, effects: false, emits: true },
    });
  const backfillIs = (name, state, updatedAt) =>
    t.put('inbox', { pk: `backfill#${name}`, kind: 'backfill', format: 1, state, updatedAt });

  it('runs no timeout until the backfill is done, and its last event has been heard for a while', async () => {
    const { deliver, event, timeout, fate, pass, now, name } = checkout();
    await deliver(asHistory(event('placed')));
    const due = await timeout();
    const fateAfter = async (minutes) => [await pass(minutes * MINUTE), await deliver(due), await fate(due)].at(-1);
    await backfillIs(name, 'stopped', now());
    expect(await fateAfter(60)).toBe('RETRY_LATER');
    await backfillIs(name, 'done', now());
    expect(await fateAfter(15)).toBe('RETRY_LATER');
    await deliver(asHistory(event('imported', { data: { orderId: 'another' } })));
    expect([await fateAfter(15), await fateAfter(7)]).toEqual(['RETRY_LATER', 'applied']);
  });

  it('does not hold a timeout for ever that is itself sent as history', async () => {
    const { deliver, event, timeout, fate, pass } = checkout();
    await deliver(asHistory(event('placed')));
    const due = await timeout();
    await deliver(asHistory(due));
    await pass(22 * MINUTE);
    await deliver(asHistory(due), { attempt: 2 });
    expect(await fate(due)).toBe('applied');
  });

  it('holds no timeout of a saga that took none, nor one that an operator forced', async () => {
    const [live, old] = [checkout({ name: 'twice' }), checkout({ name: 'twice' })];
    await backfillIs('twice', 'running', live.now());
    await live.deliver(live.event('placed'));
    await old.deliver(asHistory(old.event('placed')));
    await live.deliver(await live.timeout());
    await old.deliver(await old.timeout(), { admitted: true });
    expect([(await live.read()).status, (await old.read()).status]).toEqual(['completed', 'completed']);
  });

  it('is not ignored for coming ahead of its start, until there is no more of it', async () => {
    const { deliver, event, fate, queue, pass, read } = checkout({
      definition: { ifNotStarted: { reserved: 'ignore' } },
    });
    const [ahead, alone] = [event('reserved'), event('reserved', { data: { orderId: 'none' } })];
    await deliver([ahead, alone].map(asHistory));
    await deliver(asHistory(event('imported')));
    await deliver(queue.sent);
    expect([(await read()).state.seen, await fate(alone)]).toEqual([['imported', 'reserved'], 'RETRY_LATER']);
    await pass(22 * MINUTE);
    await deliver(asHistory(alone), { attempt: 2 });
    expect(await fate(alone)).toBe('passed');
  });
});

describe("another's event", () => {
  const definition = { ifNotStarted: { paid: 'ignore' }, key: ({ data }) => data.orderId ?? null };

  it('is passed over, and leaves nothing but its marker', async () => {
    const { deliver, event, fate, item } = checkout({ definition });
    const events = [event('paid'), event('placed', { data: { orderId: null } })];
    expect(await deliver(events)).toEqual([]);
    expect([await Promise.all(events.map(fate)), await item()]).toEqual([['passed', 'passed'], undefined]);
  });

  it('is handled after all if its saga starts before it is marked', async () => {
    const { deliver, event, key, read } = checkout({ definition });
    await overtaken(
      t,
      key,
      () => deliver(event('paid')),
      () => deliver(event('imported')),
    );
    expect(await read()).toEqual({ status: 'completed', state: { seen: ['imported', 'paid'] } });
  });
});

describe('an event whose handler fails after the start', () => {
  function failing(error) {
    const bug = { error };
    const { on } = checkoutHandlers();
    function reserved(event, saga) {
      if (bug.error) throw bug.error;
      return on.reserved(event, saga);
    }
    return { ...checkout({ handlers: { on: { ...on, reserved } } }), mend: () => delete bug.error };
  }

  it.each([new Error('a bug'), new PermanentError('a bug')])(
    'holds the timeouts until it is applied',
    async (error) => {
      const { deliver, event, timeout, read, fate, item, mend } = failing(error);
      await deliver(event('placed'));
      const [reserved, due] = [event('reserved'), await timeout()];
      await deliver(reserved);
      await deliver(reserved, { attempt: 2 });
      await deliver(due);
      expect([await fate(due), (await read()).status, (await item()).early.length]).toEqual(['RETRY_LATER', 'open', 1]);
      mend();
      await deliver(reserved, { attempt: 3 });
      await deliver(due, { attempt: 2 });
      expect([await fate(reserved), await fate(due)]).toEqual(['applied', 'applied']);
    },
  );

  it('holds none if the handler only asked to wait', async () => {
    const { deliver, event, timeout, fate } = failing(new RetryLaterError('not yet'));
    await deliver(event('placed'));
    const due = await timeout();
    await deliver(event('reserved'));
    await deliver(due);
    expect(await fate(due)).toBe('applied');
  });
});
