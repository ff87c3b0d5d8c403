import { DAY, SECOND } from '../../lib/base/time.js';
import { erasedFrom } from '../../lib/events/erased.js';
import { RetryLaterError } from '../../lib/index.js';
import { consume, Placed, put, UNUSED } from './support/consumer.js';
import { event, HISTORY, message, NEWER, times, version } from './support/items.js';
import { T } from './support/print.js';
import { placed, transcript } from './support/world.js';

const LONG_AGO = { at: T - 46 * DAY };
const bug = () => placed(new TypeError('secret'));
const failing =
  (w, id, error = bug()) =>
  (_, { eventId }) =>
    eventId === id ? Promise.reject(error) : w.note(`handle ${eventId}`);

transcript('a sequential consumer holds what is early, and applies it in order', async (w) => {
  const c = consume(w, 'first', { settings: { types: { shop: ['shipped'] } } });
  await c.deliver('early', [version('a', 4), version('a', 3, { eventType: 'paid' })], { backfill: HISTORY });
  w.pass(1);
  await c.deliver('early again', version('a', 4));
  await c.deliver('the start, out of order', [version('a', 2), version('a', 1)]);
  await c.deliver('a duplicate', version('a', 2));
  await c.deliver('across a gap in the numbers, erased', erasedFrom(version('a', 9, { previousVersion: 4 })));
  await c.deliver('of a type that only the rule has yet', version('a', 10, { eventType: 'shipped' }));
  await c.deliver('with no place in the order', [
    event('e1'),
    event('e2', { aggregate: { type: 'cart', id: 'a', version: 5 } }),
  ]);
  await c.deliver('long ago', version('b', 1, LONG_AGO));
  await c.deliver('too large to hold', version('c', 2, { data: 'x'.repeat(401_408) }));
  c.marker('first', version('d', 1), 'discarded');
  c.held('first', version('d', 2));
  await c.deliver('discarded', version('d', 1));
});

transcript('a version behind the cursor is a duplicate, or needs a person', async (w) => {
  const c = consume(w, 'first', { settings: { monitoring: 'none' } });
  c.cursor('first', 'a', { version: 9 });
  await c.deliver('skipped', version('a', 2));
  c.held('first', version('a', 2));
  await c.deliver('admitted', version('a', 2), { admitted: true });
  await c.deliver('of another type, or erased', [version('a', 3, { eventType: 'paid' }), erasedFrom(version('a', 4))]);
  for (const [number, outcome] of [
    [1, 'discarded'],
    [5, 'discarded'],
    [6, 'applied'],
  ]) {
    c.marker('first', version('a', number), outcome);
    if (number > 1) c.held('first', version('a', number));
    await c.deliver(`${outcome} as version ${number}`, version('a', number));
  }
  w.remove('inbox', 'marker#first#shop#a1');
  await c.deliver('older than the markers', [version('a', 1, LONG_AGO), version('a', 7, LONG_AGO)]);
  c.held('first', version('a', 7));
  await c.deliver('and still held', version('a', 7, LONG_AGO));
  c.failure('first', version('a', 8));
  await c.deliver('or failed', version('a', 8, LONG_AGO));
  for (const where of [/cursor#/, /marker#/]) {
    w.fail('GetItem', 'InternalFailure', { status: 500, where });
    await c.deliver(`with no answer for ${where.source}`, [version('a', 2), version('a', 8)]);
  }
});

transcript('other workers move the cursor meanwhile', async (w) => {
  const c = consume(w, 'first', { settings: { monitoring: 'none' } });
  const meanwhile = (change) => w.before('TransactWriteItems', change);
  meanwhile(() => c.cursor('first', 'a', { version: 1 }));
  await c.deliver('up to the event, before its hold', version('a', 2));
  w.intercept('TransactWriteItems', (answer) => answer().finally(() => c.cursor('first', 'b', { version: 1 })));
  await c.deliver('and just after it', [version('b', 2), version('b', 4, { previousVersion: 3 })]);
  meanwhile(() => {
    c.cursor('first', 'c', { version: 1 });
    c.marker('first', version('c', 1));
    return c.held('first', version('c', 2));
  });
  await c.deliver('past it, having applied it', version('c', 1));
  meanwhile(() => c.cursor('first', 'd', { version: 1 }));
  await c.deliver('past it, by a skip', version('d', 1));
  w.cancel(['ConditionalCheckFailed'], { times: Infinity });
  await c.deliver('for ever', version('e', 2));
  w.cancel(['TransactionConflict'], { times: Infinity });
  await c.deliver('or keep it busy', version('e', 2));
  c.held('first', version('f', 2), NEWER);
  await c.deliver('a held copy of a newer format', version('f', 2));
  c.cursor('first', 'g', { version: 0 });
  await c.deliver('from version 0', version('g', 2, { previousVersion: 0 }));
});

transcript('what is held and cannot be applied goes to the queue', async (w) => {
  const c = consume(w, 'first', { settings: { monitoring: 'none', waits: true } });
  const hold = (id, ...numbers) =>
    numbers.forEach(
      (number) => void c.held('first', version(id, number), { backfill: id === 'a' ? HISTORY : undefined }),
    );
  hold('a', 2, 3);
  c.handle = failing(w, 'a2');
  await c.deliver('a held event fails', version('a', 1));
  await c.deliver('its own message fails too', [version('a', 1), version('a', 2)]);
  hold('b', 2, 3);
  c.handle = failing(w, 'b2', placed(new RetryLaterError('Busy.', { afterSeconds: 600 })));
  await c.deliver('a held event waits', version('b', 1));
  await c.deliver('and its own message does', [version('b', 1), version('b', 2)]);
  hold('c', 2);
  c.handle = () => {};
  w.intercept('TransactWriteItems', (answer) => answer().finally(() => w.pass(4000)), { where: /c1/ });
  await c.deliver('time runs out', [version('c', 1), version('c', 5)], { remainingMs: 5000 });
  hold('d', 2);
  w.before('GetItem', () => w.pass(2000), /held#.*d#1/);
  w.before('GetItem', () => w.pass(2000), /cursor#.*d/);
  await c.deliver('just before the held event', version('d', 1), { remainingMs: 5000 });
  w.fail('GetItem', 'AccessDenied', { where: /held#/ });
  await c.deliver('what is held cannot be read', [version('e', 1), version('e', 2)]);
  w.before('TransactWriteItems', () => w.fail('GetItem', 'AccessDenied'));
  await c.deliver('nor the cursor after a hold', [version('f', 3), version('f', 4)]);
  c.waiting('first', version('g', 2));
  await c.deliver('a waiting event is held', message(version('g', 2), { earlierAttempts: 3 }));
  for (const [id, fault] of [
    ['h', 'ConditionalCheckFailedException'],
    ['i', 'AccessDenied'],
  ]) {
    c.waiting('first', version(id, 2));
    w.fail('DeleteItem', fault);
    await c.deliver(`and its wait stays, by ${fault}`, message(version(id, 2), { earlierAttempts: 3 }));
  }
  for (const name of ['first', 'latest']) {
    const patient = consume(w, name, { settings: { monitoring: 'none', waits: true, maxRetrySeconds: 3600 } });
    w.fail('TransactWriteItems', 'InternalFailure', { status: 500 });
    await patient.deliver(`${name}: a commit goes unanswered, and its event waits`, version('j', 1), { attempt: 7 });
  }
});

transcript("a consumer with start: 'any' waits for lower versions, and then begins", async (w) => {
  const c = consume(w, 'any', { settings: { monitoring: 'none' } });
  await c.deliver('the first that it sees', [version('a', 5), version('a', 6)]);
  w.pass(100 * SECOND);
  w.before('TransactWriteItems', () => c.cursor('any', 'a', { waitingSince: T, startAfter: 3 }));
  await c.deliver('a lower one, as another worker sees it too', version('a', 4));
  w.pass(80 * SECOND);
  await c.deliver('once the wait is over', version('a', 4));
  await c.deliver('a first version needs no wait', version('b', 1));
});

transcript('a consumer of the latest drops what is stale', async (w) => {
  const c = consume(w, 'latest');
  await c.deliver('a batch', [version('a', 2), version('a', 5), version('a', 3)]);
  await c.deliver('a duplicate', version('a', 5));
  w.before('TransactWriteItems', () => c.cursor('latest', 'a', { version: 6 }));
  await c.deliver('overtaken by a lower one', version('a', 7));
  w.before('TransactWriteItems', () => c.cursor('latest', 'a', { version: 9 }));
  await c.deliver('and by a higher one', version('a', 8));
  c.marker('latest', version('b', 2), 'discarded');
  await c.deliver('the highest is discarded', [version('b', 1), version('b', 2)]);
  await c.deliver('of an unknown type', version('c', 1, { eventType: 'paid' }));
  c.handle = (tx) => tx.write(...times(99, (n) => put(`p${n}`, UNUSED)));
  await c.deliver('with no room for its cursor', version('d', 1));
});

transcript("a batch's cursors are read together", async (w) => {
  const c = consume(w, 'first', { events: [Placed], settings: { monitoring: 'none', batchReads: true } });
  c.cursor('first', 'b', { version: 1 });
  await c.deliver('two aggregates', [version('a', 1), version('b', 2)]);
  w.fail('BatchGetItem', 'AccessDenied');
  await c.deliver('with that denied', [version('a', 1), version('b', 2)]);
  w.intercept('BatchGetItem', (_, { RequestItems }) => ({ UnprocessedKeys: RequestItems }));
  await c.deliver('or left unprocessed', [version('a', 1), version('b', 2)]);
});
