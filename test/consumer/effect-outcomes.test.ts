// An effect's outcome is known only on proof. Anything less leaves it unknown, and the provider is not called again.
import { expect, it, vi } from 'vitest';
import { subscriptions } from '../support/contracts.js';
import { localConsumer, unique, versionOf } from '../support/deliveries.js';
import { DAY, useFixture } from '../support/fixture.js';

const t = useFixture();
const noAnswer = () => Promise.reject(new Error('socket hang up'));

/** An event whose handler runs the effect, and would commit over any error of it. */
function charging(effect, { name = 'plain', ...fields } = {}) {
  const event = versionOf(t, unique(), 1, fields);
  const run = vi.fn(effect.run);
  const { deliver, stored } = localConsumer(t, subscriptions[name], {
    'thing.changed': (_event, tx) => tx.effect('charge', { ...effect, run }).catch(() => {}),
  });
  return {
    run,
    deliver: (options?) => deliver(event, options),
    category: async () => (await stored(event)).lastError?.category,
    record: async () => (await t.items('inbox', 'effect')).find(({ eventId }) => eventId === event.eventId),
  };
}

it.each([
  ['its result is a byte over the limit', { run: () => 'x'.repeat(65_535) }],
  ['its result is no JSON', { run: () => 1n }],
  ['isDefiniteFailure gives only a truthy value', { run: noAnswer, isDefiniteFailure: () => 1 }],
  ['isDefiniteFailure throws', { run: noAnswer, isDefiniteFailure: (error) => error.response.status === 402 }],
  ['reconcile cannot tell', { run: noAnswer, reconcile: () => ({ status: 'unknown' }) }],
  ['reconcile gives nothing', { run: noAnswer, reconcile: () => {} }],
  ['reconcile throws', { run: noAnswer, reconcile: noAnswer }],
])('is unknown, and runs once, when %s', async (_name, effect) => {
  const { deliver, run, category, record } = charging(effect);
  expect([await deliver(), await deliver({ attempt: 2 })]).toEqual([[0], [0]]);
  expect([run.mock.calls.length, await category(), (await record()).status]).toEqual([1, 'EFFECT_UNKNOWN', 'unknown']);
});

it.each([
  ['the largest result', 'x'.repeat(65_534)],
  ['no result', undefined],
])('is done with %s', async (_name, result) => {
  const { deliver, record } = charging({ run: () => result });
  expect(await deliver()).toEqual([]);
  const stored = await record();
  expect([stored.status, stored.result]).toEqual(['done', JSON.stringify(result)]);
});

it('is not run by a worker that loses the race for its lease', async () => {
  const { deliver, run } = charging({ run: () => 'ch_1' });
  const lease = t.aws.faults.hold({ action: 'TransactWriteItems' });
  const slow = deliver();
  await lease.reached;
  // The winner charges, and then fails to commit, so that no marker stops the loser.
  const isCommit = ({ TransactItems }) => TransactItems[0].Put?.Item.kind.S === 'marker';
  t.aws.faults.fail({ action: 'TransactWriteItems', where: isCommit }, { error: 'AccessDeniedException' });
  expect(await deliver()).toEqual([0]);
  lease.release();
  await slow;
  expect([await deliver({ attempt: 2 }), run.mock.calls.length]).toEqual([[], 1]);
});

it('is not run for an ordered event that is older than its record would be, until it is admitted', async () => {
  const occurredAt = new Date(t.aws.now() - 50 * DAY).toISOString();
  const { deliver, run, category } = charging({ run: () => 'ch_1' }, { name: 'latest', occurredAt });
  expect([await deliver(), await category(), run.mock.calls.length]).toEqual([[0], 'EVENT_TOO_OLD', 0]);
  expect([await deliver({ admitted: true }), run.mock.calls.length]).toEqual([[], 1]);
});
