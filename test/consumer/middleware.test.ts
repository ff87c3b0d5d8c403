import { setImmediate } from 'node:timers/promises';
import { describe, expect, it, vi } from 'vitest';
import { createConsumer, PermanentError } from '../../lib/index.js';
import { runHandler } from '../../lib/testing/index.js';
import { appendSeen, Changed, subscriptions } from '../support/contracts.js';
import { envelopeOf, localConsumer, unique, versionOf } from '../support/deliveries.js';
import { useFixture } from '../support/fixture.js';

const t = useFixture();
const put = (pk) => ({ Put: { TableName: 'Things', Item: { pk } } });
const run = (middleware, handler = (_event, tx) => tx.write(put('handler'))) =>
  runHandler(
    createConsumer(subscriptions.plain, { 'thing.changed': handler }, { middleware }),
    Changed.create({ id: 'a' }),
  );
const failLater = async () => {
  await setImmediate();
  throw new RangeError('from the handler');
};

describe('middleware', () => {
  it('runs first to last around the handler, and commits what each stages', async () => {
    const around = (name) => async (event, tx, next) => {
      tx.write(put(`${name} sees ${event.data.id} of ${tx.subscription}`));
      await next();
      tx.write(put(`after ${name}`));
    };
    expect(await run([around('one'), around('two')])).toEqual({
      writes: ['one sees a of plain', 'two sees a of plain', 'handler', 'after two', 'after one'].map(put),
      events: [],
      cancelled: [],
      effects: [],
    });
  });

  it('can give the rest another tx', async () => {
    const doubling = (_event, tx, next) =>
      next({ ...tx, write: (write) => [write, put('copy')].map((one) => tx.write(one)) });
    expect((await run([doubling, (_event, _tx, next) => next()])).writes).toEqual([put('handler'), put('copy')]);
  });

  it('waits for a handler that it did not await', async () => {
    const slow = async (_event, tx) => {
      await setImmediate();
      tx.write(put('slow'));
    };
    expect((await run([(_event, _tx, next) => void next()], slow)).writes).toEqual([put('slow')]);
  });

  it.each([
    ['catches', (_event, _tx, next) => next().catch(() => {})],
    ['does not await', (_event, _tx, next) => void next()],
  ])('fails the delivery with an error that it %s', async (_, middleware) => {
    await expect(run([middleware], failLater)).rejects.toThrow('from the handler');
  });

  it('can throw another error in the place of the handler’s', async () => {
    const classify = (_event, _tx, next) => next().catch(() => Promise.reject(new PermanentError('Give up.')));
    await expect(run([classify], failLater)).rejects.toMatchObject({ code: 'PERMANENT' });
  });

  it.each([
    ['neither call', () => {}, 0, 'returned without calling'],
    ['a call after it returned', (_event, _tx, next) => void setImmediate().then(() => next()), 0, 'returned without'],
    ['next twice', (_event, _tx, next) => next().then(() => next()), 1, 'called next() after'],
    ['skip after next', (_event, tx, next) => next().then(tx.skip), 1, 'called tx.skip() after'],
    ['next after skip', (_event, tx, next) => tx.skip() ?? next(), 0, 'called next() after'],
  ])('refuses %s', async (_, middleware, runs, message) => {
    const handler = vi.fn();
    await expect(run([(_event, _tx, next) => next(), middleware], handler)).rejects.toThrow(`middleware[1] ${message}`);
    await setImmediate();
    expect(handler).toHaveBeenCalledTimes(runs);
  });

  it.each([{ middleware: () => {} }, { middleware: [{ before() {} }] }, { describeError: true }])(
    'refuses the option %o at definition',
    (options) => {
      expect(() => createConsumer(subscriptions.plain, { 'thing.changed': () => {} }, options)).toThrow(/must be a/);
    },
  );
});

describe('tx.skip', () => {
  it('shows in runHandler', async () => {
    const skipping = [(_event, _tx, next) => next(), (_event, tx) => tx.skip()];
    expect(await run(skipping)).toMatchObject({ skipped: true, writes: [] });
  });

  it('marks the event, commits the middleware’s writes and moves the cursor, with no handler', async () => {
    const id = unique();
    const skipFirst = (event, tx, next) => {
      if (event.aggregate.version > 1) return next();
      tx.write(appendSeen(t.tables.domain, 'skipped', event));
      tx.skip();
    };
    const handlers = { 'thing.changed': (event, tx) => tx.write(appendSeen(t.tables.domain, 'first', event)) };
    const consumer = localConsumer(t, subscriptions.first, handlers, { middleware: [skipFirst] });
    const versions = [versionOf(t, id, 1), versionOf(t, id, 2)];
    expect(await consumer.deliver(versions)).toEqual([]);
    expect(await consumer.deliver(versions)).toEqual([]);
    expect([await t.seen('skipped', id), await t.seen('first', id)]).toEqual([[1], [2]]);
    expect(await consumer.stored(versions[0])).toMatchObject({ kind: 'marker', outcome: 'passed' });
  });
});

describe('describeError', () => {
  const decline = () => Promise.reject(new RangeError('card 4242\ndeclined'));
  async function reasons(describeError, handler = decline) {
    const consumer = localConsumer(t, subscriptions.plain, { 'thing.changed': handler }, { describeError });
    const event = envelopeOf(t, { id: 'a' });
    expect(await consumer.deliver(event)).toEqual([0]);
    const { message } = (await consumer.stored(event)).lastError;
    expect(consumer.logs.find((line) => line.message === 'An event failed').reason).toBe(message);
    return message;
  }

  it.each([
    ['is absent', undefined, 'RangeError'],
    ['returns nothing', () => undefined, 'RangeError'],
    ['returns text', (error) => error.message.replace(/\d/g, '*'), 'RangeError: card **** declined'],
    ['returns too much', () => `a${'😀'.repeat(200)}`, `RangeError: a${'😀'.repeat(124)}\uFFFD`],
    ['rejects', decline, 'RangeError'],
    ['throws', (error) => error.response.status, 'RangeError (describeError threw)'],
  ])('decides what is logged and stored when it %s', async (_, describeError, expected) => {
    expect(await reasons(describeError)).toBe(expected);
  });

  it('describes what an effect threw', async () => {
    const charge = (_event, tx) => tx.effect('charge', { run: decline });
    expect(await reasons(() => 'HTTP 502', charge)).toContain('run threw RangeError: HTTP 502');
  });
});
