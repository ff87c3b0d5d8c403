// What the inbox says of a delivery that did not commit, and what happens when the inbox cannot say it.
import { describe, expect, it, vi } from 'vitest';
import { createConsumer, defineSubscription, PermanentError } from '../../lib/index.js';
import { appendSeen, Changed, subscriptions } from '../support/contracts.js';
import { envelopeOf, lambdaContext, lastBackoffs, localConsumer, unique } from '../support/deliveries.js';
import { useFixture } from '../support/fixture.js';
import { times } from '../support/times.js';

const t = useFixture();
const COMMITS = { action: 'TransactWriteItems', times: Infinity };
const deny = (action) => t.aws.faults.fail({ action, times: Infinity }, { error: 'AccessDeniedException' });
const fresh = (data = {}, fields = {}) => envelopeOf(t, { id: unique(), ...data }, fields);
const seen = (event) => t.seen('plain', event.data.id);
const record = (event, tx) => tx.write(appendSeen(t.tables.domain, 'plain', event));
const refuse = () => Promise.reject(new PermanentError('No.'));
const consumer = (handle = record, options = {}, subscription = subscriptions.plain) =>
  localConsumer(t, subscription, { 'thing.changed': handle }, options);

describe('a commit that does not land', () => {
  const cancel = (...codes) => t.aws.faults.cancelTransaction(COMMITS, codes);

  it.each([
    ['its marker stays contested', () => cancel('TransactionConflict'), 'CONTENTION', false],
    ['it stays throttled', () => cancel('ThrottlingError'), 'CONTENTION', false],
    ['it never gets an answer', () => t.aws.faults.fail(COMMITS), 'OUTCOME_UNKNOWN', false],
    ['it is denied', () => deny(COMMITS.action), 'REQUEST_FAILED', false],
    ['its write is refused', () => cancel('None', 'ValidationError'), 'INVALID_WRITE', true],
  ])('is recorded when %s, until a later message applies it', async (_name, strike, category, permanent) => {
    const { deliver, stored } = consumer();
    const event = fresh();
    const fault = strike();
    expect([await deliver(event), await seen(event)]).toEqual([[0], []]);
    expect([(await stored(event)).lastError, lastBackoffs(t)[0] === 0]).toMatchObject([
      { category, permanent },
      permanent,
    ]);
    fault.clear();
    expect([await deliver(event, { attempt: 2 }), await seen(event)]).toEqual([[], [event.eventId]]);
    expect(await stored(event)).not.toHaveProperty('lastError');
  });

  it.each([
    ['plain', 99],
    ['latest', 98],
  ])('is refused for good under %s past %i writes, which leave room for the inbox', async (name, most) => {
    const write = ({ data }, tx) =>
      tx.write(
        ...times(data.body, (at) => ({ Put: { TableName: t.tables.domain, Item: { pk: `${data.id}#${at}` } } })),
      );
    const { deliver, stored } = consumer(write, {}, subscriptions[name]);
    const aggregate = () => ({ type: 'thing', id: unique(), version: 1, previousVersion: null });
    const events = [most, most + 1].map((body) => fresh({ body }, { aggregate: aggregate() }));
    expect(await deliver(events)).toEqual([1]);
    expect((await stored(events[1])).lastError).toMatchObject({ category: 'LIMIT_EXCEEDED', permanent: true });
  });
});

describe('a write that comes while the commit is on its way', () => {
  it.each([
    ['is reported as lost if the commit may have landed', () => t.aws.faults.fail(COMMITS), [0], 1],
    ['fails the event, with no loss, if the commit is denied', () => deny(COMMITS.action), [0], 0],
    ['is no loss for a duplicate', (event) => consumer().deliver(event), [], 0],
  ])('%s', async (_name, prepare, failed, losses) => {
    const event = fresh();
    await prepare(event);
    const commit = t.aws.faults.hold({ action: COMMITS.action });
    const { deliver, logs } = consumer((given, tx) => {
      commit.reached.then(() => record(given, tx)).then(commit.release);
    });
    expect(await deliver(event)).toEqual(failed);
    expect(logs.filter(({ category }) => category === 'LOST_WORK')).toHaveLength(losses);
  });
});

describe('a permanent failure', () => {
  it('is not run again on its way to the dead letters, but is for a redriven message', async () => {
    const handle = vi.fn(refuse);
    const { deliver } = consumer(handle);
    const event = fresh();
    for (const attempt of [1, 2, 3]) expect(await deliver(event, { attempt, messageId: 'first' })).toEqual([0]);
    expect([handle.mock.calls.length, lastBackoffs(t)]).toEqual([1, [0]]);
    await deliver(event, { attempt: 2, messageId: 'redriven' });
    expect(handle).toHaveBeenCalledTimes(2);
  });

  it('keeps its message when neither the inbox nor the queue can be told', async () => {
    const { deliver, stored } = consumer((event, tx) => (event.data.fail ? refuse() : record(event, tx)));
    const events = [fresh({ fail: 'hard' }), fresh()];
    for (const action of ['UpdateItem', 'ChangeMessageVisibilityBatch']) deny(action);
    expect([await deliver(events), await stored(events[0])]).toEqual([[0], undefined]);
  });

  it('is recorded without its event, if no item can hold that', async () => {
    const { deliver, stored } = consumer(refuse);
    const event = fresh({ body: 'x'.repeat(410_000) });
    expect(await deliver(event)).toEqual([0]);
    const { lastError, envelope } = await stored(event);
    expect([lastError.category, envelope]).toEqual(['PERMANENT', undefined]);
  });
});

it('acknowledges neither of two copies in a batch that fail', async () => {
  const event = fresh();
  expect(await consumer(() => Promise.reject(new Error())).deliver([event, event])).toEqual([0, 1]);
});

it('keeps an event that where leaves out while the inbox cannot be read, and records no failure of it', async () => {
  const narrow = defineSubscription({ name: 'plain', events: [Changed], where: { tenant: ['ours'] } });
  const { deliver, stored } = consumer(record, {}, narrow);
  const event = fresh({}, { metadata: { tenant: 'theirs' } });
  const fault = deny('GetItem');
  expect(await deliver(event)).toEqual([0]);
  fault.clear();
  expect([await deliver(event, { attempt: 2 }), await stored(event)]).toEqual([[], undefined]);
});

it("starts no further event once Lambda's own clock says that time is up", async () => {
  let left = 20_000;
  const handle = (event, tx) => {
    left = 1000;
    record(event, tx);
  };
  const { deliver, stored } = consumer(handle, { concurrency: 1 });
  const events = [fresh(), fresh()];
  expect(await deliver(events, { context: { getRemainingTimeInMillis: () => left } })).toEqual([1]);
  expect([await stored(events[1]), lastBackoffs(t)]).toEqual([undefined, [1]]);
});

describe('wrong use', () => {
  const make = (options) => createConsumer(subscriptions.plain, { 'thing.changed': record }, options);
  const counts = ['markerRetentionSeconds', 'concurrency', 'maxHops', 'backoffSeconds', 'requestTimeoutMs'];

  it.each([['other', 1], ['maxBackoffSeconds', 42_001], ...counts.map((name) => [name, 0])])(
    'of %s as %i is refused at once, by name',
    (name, value) => {
      const error = { code: 'INVALID_CONFIG', message: expect.stringContaining(name) };
      expect(() => make({ [name]: value })).toThrow(expect.objectContaining(error));
    },
  );

  it.each([
    ['records', {}, lambdaContext()],
    ['context', { Records: [] }, undefined],
  ])('with no %s is refused', (_name, event, context) =>
    expect(make()(event, context)).rejects.toMatchObject({ code: 'INVALID_ARGUMENT' }),
  );
});
