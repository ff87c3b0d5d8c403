import { expect, it, vi } from 'vitest';
import { subscriptions } from '../support/contracts.js';
import { envelopeOf, lastBackoffs, localConsumer, unique } from '../support/deliveries.js';
import { DAY, HOUR, MINUTE, useFixture } from '../support/fixture.js';

const t = useFixture();
const fresh = (fields = {}) => envelopeOf(t, { id: unique() }, fields);
const effectOf = async ({ eventId }) => (await t.items('inbox', 'effect')).find((item) => item.eventId === eventId);

/** A consumer whose handler charges, and writes what it was told. */
function charging(effect, after = () => {}) {
  return localConsumer(t, subscriptions.plain, {
    'thing.changed': async (event, tx) => {
      const charge = await tx.effect('charge', effect);
      after(tx);
      tx.write({ Put: { TableName: t.tables.domain, Item: { pk: event.data.id, charge } } });
    },
  });
}
const chargeOf = async (event) => (await t.get('domain', event.data.id))?.charge;
const lostResponse = () => vi.fn().mockRejectedValueOnce(new Error('socket hang up')).mockResolvedValue('second');

it('stores the result, which later deliveries get back, under a key that never changes', async () => {
  const event = fresh({ eventId: 'e#1' });
  const run = vi.fn(async () => ({ id: 'ch_1' }));
  const { deliver } = charging({ run }, (tx) => {
    if (tx.attempt === 1) throw new Error('after the charge');
  });
  expect([await deliver(event), await deliver(event, { attempt: 2 }), await deliver(event)]).toEqual([[0], [], []]);
  expect(await chargeOf(event)).toEqual({ id: 'ch_1' });
  // printf 'effect#plain#charge#event#test.things#e%%231' | sha256sum
  expect(run.mock.calls).toEqual([['e40e5df5c918afea5bb2fcacff1ec41abf9d93216c1ad0be25025cd7cdab7f84']]);
});

it('does not commit a definite failure that a concurrent delivery has since turned into a charge', async () => {
  const event = fresh();
  const run = vi.fn().mockRejectedValueOnce(new Error('try later')).mockResolvedValue('ch_1');
  const effect = { run, isDefiniteFailure: () => true };
  const concurrent = charging(effect, () => {
    throw new Error('dies before its commit');
  });
  const { deliver } = localConsumer(t, subscriptions.plain, {
    'thing.changed': async ({ data }, tx) => {
      const charge = await tx.effect('charge', effect).catch(() => concurrent.deliver(event).then(() => 'declined'));
      tx.write({ Put: { TableName: t.tables.domain, Item: { pk: data.id, charge } } });
    },
  });
  expect([await deliver(event), await chargeOf(event)]).toEqual([[0], undefined]);
  expect([await deliver(event), await chargeOf(event), run.mock.calls.length]).toEqual([[], 'ch_1', 2]);
});

it('after a lost response, reconciles by the key', async () => {
  const event = fresh();
  const run = lostResponse();
  const reconcile = vi
    .fn()
    .mockRejectedValueOnce(new Error('down'))
    .mockResolvedValue({ status: 'done', result: 'first' });
  const { deliver } = charging({ run, reconcile });
  expect([await deliver(event), await deliver(event), await deliver(event)]).toEqual([[0], [0], []]);
  expect([await chargeOf(event), run.mock.calls.length, reconcile.mock.calls[1]]).toEqual([
    'first',
    1,
    run.mock.calls[0],
  ]);
});

it('runs again once reconcile says that it is absent', async () => {
  const event = fresh();
  const { deliver } = charging({ run: lostResponse(), reconcile: () => ({ status: 'absent' }) });
  expect([await deliver(event), await deliver(event), await chargeOf(event)]).toEqual([[0], [], 'second']);
});

it('with nothing to ask, leaves it unknown for good, and dead-letters at once', async () => {
  const event = fresh();
  const run = lostResponse();
  const { deliver, stored } = charging({ run });
  expect([await deliver(event), lastBackoffs(t), await deliver(event)]).toEqual([[0], [0], [0]]);
  expect(run).toHaveBeenCalledOnce();
  expect((await stored(event)).lastError).toMatchObject({
    category: 'EFFECT_UNKNOWN',
    message: expect.stringContaining(run.mock.calls[0][0]),
  });
  expect(await effectOf(event)).toMatchObject({ status: 'unknown', attentionKey: expect.any(String) });
  expect((await effectOf(event)).expiresAt).toBeUndefined();
});

it('repeats only inside the declared window', async () => {
  const [soon, late] = [fresh(), fresh()];
  const runs = [lostResponse(), lostResponse()];
  const [first, second] = runs.map((run) => charging({ run, repeatWithinSeconds: 86_400 }));
  await Promise.all([first.deliver(soon), second.deliver(late)]);
  await t.aws.advanceTime(HOUR);
  expect(await first.deliver(soon)).toEqual([]);
  await t.aws.advanceTime(3 * DAY);
  expect(await second.deliver(late)).toEqual([0]);
  expect(runs.map((run) => run.mock.calls.length)).toEqual([2, 1]);
});

it('two events with one operationId charge once', async () => {
  const operationId = unique();
  const events = [fresh({ operationId }), fresh({ operationId })];
  const run = vi.fn(async () => 'ch_1');
  const { deliver } = charging({ run });
  await deliver(events);
  expect(await deliver(events)).toEqual([]);
  expect([run.mock.calls.length, await chargeOf(events[0]), await chargeOf(events[1])]).toEqual([1, 'ch_1', 'ch_1']);
});

it('releases the key after a definite failure, but not after one that follows a lost response', async () => {
  const [declined, doubtful] = [fresh(), fresh()];
  const isDefiniteFailure = (error) => error.message === 'declined';
  const clean = charging({
    run: vi.fn().mockRejectedValueOnce(new Error('declined')).mockResolvedValue('ok'),
    isDefiniteFailure,
  });
  expect([await clean.deliver(declined), await clean.deliver(declined)]).toEqual([[0], []]);

  const run = vi.fn().mockRejectedValueOnce(new Error('timeout')).mockRejectedValue(new Error('declined'));
  const { deliver } = charging({ run, isDefiniteFailure, repeatWithinSeconds: 600 });
  await deliver(doubtful);
  await deliver(doubtful);
  expect((await effectOf(doubtful)).status).toBe('unknown');
});

it.each([
  ['catches the error', (promise) => promise.catch(() => 'assume that it failed')],
  ['forgets to await', () => {}],
])('commits nothing over an unknown outcome when the handler %s', async (_name, treat) => {
  const event = fresh();
  const { deliver, stored } = localConsumer(t, subscriptions.plain, {
    'thing.changed': (_event, tx) => treat(tx.effect('charge', { run: lostResponse() })),
  });
  expect([await deliver(event), (await stored(event)).lastError.category]).toEqual([[0], 'EFFECT_UNKNOWN']);
});

it.each([
  ['complete', (settle) => settle.resolve('stale')],
  ['release', (settle) => settle.reject(new Error('declined'))],
])('a worker that stalled cannot %s the lease of the one that took over', async (_name, resume) => {
  const event = fresh();
  const turns = [0, 1].map(() => ({ started: vi.fn(), settle: {} }));
  const workers = turns.map(({ started, settle }) =>
    charging({
      run: () => new Promise((resolve, reject) => started(Object.assign(settle, { resolve, reject }))),
      repeatWithinSeconds: 3600,
      isDefiniteFailure: () => true,
    }),
  );
  const first = workers[0].deliver(event);
  await vi.waitFor(() => expect(turns[0].started).toHaveBeenCalled(), 10_000);
  expect([await workers[1].deliver(event), workers[1].logs[0].category]).toEqual([[0], 'EFFECT_IN_PROGRESS']);
  expect(lastBackoffs(t)[0]).toBeGreaterThan(10);

  await t.aws.advanceTime(MINUTE);
  const second = workers[1].deliver(event);
  await vi.waitFor(() => expect(turns[1].started).toHaveBeenCalled(), 10_000);
  const lease = await effectOf(event);
  resume(turns[0].settle);
  expect([await first, await effectOf(event)]).toEqual([[0], lease]);
  turns[1].settle.resolve('current');
  expect([await second, await chargeOf(event)]).toEqual([[], 'current']);
});

it('starts no effect for an event that already has its marker', async () => {
  const event = fresh();
  await localConsumer(t, subscriptions.plain, { 'thing.changed': () => {} }).deliver(event);
  const run = vi.fn();
  expect([await charging({ run }).deliver(event), run.mock.calls]).toEqual([[], []]);
});

it('refuses one name twice, which would silently skip the second charge', async () => {
  const run = vi.fn();
  const { deliver, logs } = charging({ run }, (tx) => tx.effect('charge', { run }));
  expect([await deliver(fresh()), run.mock.calls.length]).toEqual([[0], 1]);
  expect(logs[0].reason).toContain('already used');
});
