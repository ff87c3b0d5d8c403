import { DynamoDBClient } from '@aws-sdk/client-dynamodb';
import fc from 'fast-check';
import { describe, expect, it, vi } from 'vitest';
import { appendSeen, Changed, Noted, subscriptions } from '../support/contracts.js';
import { localConsumer, unique, versionOf } from '../support/deliveries.js';
import { DAY, MINUTE, useFixture } from '../support/fixture.js';

const t = useFixture({ consumers: ['plain', 'first', 'any', 'latest'] });
const record = (name) => (event, tx) => tx.write(appendSeen(t.tables.domain, name, event));
const consumer = (name, handle = record(name)) =>
  localConsumer(t, subscriptions[name], { 'thing.changed': handle }, { queueUrl: t.queueUrl(name) });
const heldOf = async (id) => (await t.items('inbox', 'held')).filter((item) => item.pk.includes(id));
const commitVersion = (definition, id, version, data = {}) =>
  t.commit(definition.create({ id, ...data }, { aggregate: { type: 'thing', id, version } }));

async function sendInTurn(name, id, versions, fields = {}) {
  for (const version of versions) {
    await t.send(name, versionOf(t, id, version, fields));
    await t.aws.settle();
  }
}

describe('sequential', () => {
  it.each([
    [
      [1, 2, 3, 4, 5, 6, 8, 7],
      [1, 2, 3, 4, 5, 6, 7, 8],
    ],
    [
      [3, 1, 1, 2],
      [1, 2, 3],
    ],
  ])('applies %j once each, in order', async (arrivals, applied) => {
    const id = unique();
    await sendInTurn('first', id, arrivals);
    expect([await t.seen('first', id), await heldOf(id)]).toEqual([applied, []]);
  });

  it('ends in order however versions are shuffled, repeated, batched and raced', async () => {
    const arrivals = fc.shuffledSubarray([1, 2, 3, 4, 5, 6, 1, 3, 6], { minLength: 9 });
    const property = fc.asyncProperty(arrivals, fc.integer({ min: 1, max: 8 }), async (versions, cut) => {
      const id = unique();
      const events = versions.map((version) => versionOf(t, id, version));
      const { deliver } = consumer('first');
      expect(await Promise.all([deliver(events.slice(0, cut)), deliver(events.slice(cut))])).toEqual([[], []]);
      expect(await t.seen('first', id)).toEqual([1, 2, 3, 4, 5, 6]);
    });
    await fc.assert(property, { seed: 1225, numRuns: 20 });
  });

  it('sorts one batch and holds nothing, with different aggregates at once', async () => {
    const ids = [unique(), unique()];
    const started = new Set();
    let release = () => {};
    const both = new Promise((resolve) => {
      release = resolve;
    });
    const { deliver, logs } = consumer('first', async (event, tx) => {
      await (started.add(event.data.id).size === 2 ? release() : both);
      record('first')(event, tx);
    });
    await deliver([3, 1, 2].flatMap((version) => ids.map((id) => versionOf(t, id, version))));
    expect(logs.map((line) => line.outcome)).toEqual(Array(6).fill('applied'));
    expect(await t.seen('first', ids[1])).toEqual([1, 2, 3]);
  });

  it('other types only move the cursor, and a gap in the numbers is no gap', async () => {
    const id = unique();
    await commitVersion(Noted, id, 1);
    await commitVersion(Changed, id, 2);
    await commitVersion(Noted, id, 3);
    await t.commit(Changed.create({ id }, { aggregate: { type: 'thing', id, version: 9, allowGap: true } }));
    await t.aws.settle();
    expect(await t.seen('first', id)).toEqual([2, 9]);
  });

  it('fails a type that the deployed subscription has and this code has not, and moves nothing', async () => {
    const id = unique();
    const types = { 'test.things': ['thing.changed', 'thing.noted'] };
    vi.stubEnv('OUTBOX_CONSUMERS', JSON.stringify([{ subscription: 'first', types }]));
    const { deliver, logs } = consumer('first');
    expect(await deliver(versionOf(t, id, 1, { eventType: 'thing.noted' })).finally(() => vi.unstubAllEnvs())).toEqual([
      0,
    ]);
    expect([logs[0].category, await t.get('inbox', `cursor#first#test.things#thing#${id}`)]).toEqual([
      'UNKNOWN_TYPE',
      undefined,
    ]);
  });

  it("first deployed at version 50, 'first' waits in sight, and 'any' starts by itself", async () => {
    const [id, other] = [unique(), unique()];
    for (const name of ['first', 'any']) {
      await sendInTurn(name, id, [52, 50, 51]);
      await sendInTurn(name, other, [1, 2]);
      expect([await t.seen(name, id), await t.seen(name, other)]).toEqual([[], [1, 2]]);
    }
    await t.aws.advanceTime(4 * MINUTE);
    expect([await t.seen('first', id), await t.seen('any', id)]).toEqual([[], [50, 51, 52]]);
    expect(t.aws.metrics({ name: 'HeldEvents', dimensions: { Subscription: 'first' } }).at(-1).value).toBe(3);

    await sendInTurn('any', id, [49, 51]);
    expect((await t.get('inbox', `marker#any#test.things#${id}-49`)).lastError.category).toBe('OUT_OF_ORDER');
    expect([await t.seen('any', id), await t.depth('any', 'DeadLetterQueue')]).toEqual([[50, 51, 52], 1]);
  });

  it("'any' takes a first event that comes during the wait", async () => {
    const id = unique();
    await sendInTurn('any', id, [2, 1]);
    expect(await t.seen('any', id)).toEqual([1, 2]);
    await t.aws.advanceTime(4 * MINUTE);
    expect([await t.seen('any', id), await t.depth('any')]).toEqual([[1, 2], 0]);
  });

  it('3 is applied although 2 commits just before 3 is stored as held', async () => {
    const id = unique();
    const { deliver } = consumer('first');
    await deliver(versionOf(t, id, 1));
    const storing = t.aws.faults.hold({ action: 'TransactWriteItems' });
    const workerA = deliver(versionOf(t, id, 3));
    await storing.reached;
    await deliver(versionOf(t, id, 2));
    storing.release();
    expect([await workerA, await t.seen('first', id), await heldOf(id)]).toEqual([[], [1, 2, 3], []]);
  });

  it('3 is applied although the worker of 2 looks for it before its hold shows', async () => {
    const id = unique();
    const real = new DynamoDBClient(t.aws.clientConfig);
    const through = (send) =>
      localConsumer(t, subscriptions.first, { 'thing.changed': record('first') }, { client: { send } });
    const workerB = through(async (command) => (command.input.Key?.pk.S.startsWith('held#') ? {} : real.send(command)));
    const workerA = through(async (command) => {
      const output = await real.send(command);
      if (command.input.TransactItems?.[0].ConditionCheck) await workerB.deliver(versionOf(t, id, 2));
      return output;
    });
    await workerB.deliver(versionOf(t, id, 1));
    expect([await workerA.deliver(versionOf(t, id, 3)), await t.seen('first', id)]).toEqual([[], [1, 2, 3]]);
  });

  it.each([
    ['first', 1, 2],
    ['second', 2, 1],
  ])('4 is applied although two workers have the message of 2, and the %s dies', async (_which, dying, surviving) => {
    const id = unique();
    const real = new DynamoDBClient(t.aws.clientConfig);
    const [queueUrl, messageId] = [t.queueUrl('first'), unique()];
    /** A worker whose reads of what is held behind `version` go through `intercept`. */
    const deliverThrough = (attempt, version, intercept) => {
      const send = async (command) => {
        if (command.input.Key?.pk.S.endsWith(`${id}#${version}`)) await intercept();
        return real.send(command);
      };
      const options = { queueUrl, client: { send } };
      const { deliver } = localConsumer(t, subscriptions.first, { 'thing.changed': record('first') }, options);
      return deliver(versionOf(t, id, 2), { messageId, attempt });
    };
    await sendInTurn('first', id, [1, 3, 4]);
    const die = () => Promise.reject(Object.assign(new Error('dead'), { name: 'AccessDenied' }));
    // The survivor's answer deletes the message.
    expect(await deliverThrough(surviving, 2, () => deliverThrough(dying, 3, die))).toEqual([]);
    await t.aws.settle();
    expect([await t.seen('first', id), await heldOf(id)]).toEqual([[1, 2, 3, 4], []]);
  });

  it('3 is applied although the worker of 2 dies just after its commit', async () => {
    const id = unique();
    await sendInTurn('first', id, [1, 3]);
    t.aws.faults.kill({ action: 'TransactWriteItems', caller: 'Test/firstHandler' }, 'after');
    await sendInTurn('first', id, [2]);
    expect(await t.seen('first', id)).toEqual([1, 2]);
    await t.aws.advanceTime(3 * MINUTE);
    expect(await t.seen('first', id)).toEqual([1, 2, 3]);
  });

  it('sends a held event that fails to the queue, where it alone is dead-lettered', async () => {
    const id = unique();
    await sendInTurn('first', id, [2], { data: { fail: 'hard' } });
    await sendInTurn('first', id, [3, 1]);
    expect([await t.seen('first', id), await t.depth('first'), await t.depth('first', 'DeadLetterQueue')]).toEqual([
      [1],
      0,
      1,
    ]);
    await sendInTurn('first', id, [2]);
    expect([await t.seen('first', id), await heldOf(id)]).toEqual([[1, 2, 3], []]);
  });

  it('keeps a message unacknowledged if it can neither apply nor hand on what is held', async () => {
    const id = unique();
    const { deliver } = consumer('first', (event) =>
      event.aggregate.version === 2 ? Promise.reject(new Error('no')) : undefined,
    );
    await deliver(versionOf(t, id, 2));
    t.aws.faults.fail({ action: 'SendMessage', times: Infinity });
    expect(await deliver(versionOf(t, id, 1))).toEqual([0]);
  });

  it('knows a duplicate by its cursor once the marker has expired', async () => {
    const id = unique();
    const event = versionOf(t, id, 1);
    await consumer('first').deliver(event);
    await t.aws.advanceTime(50 * DAY);
    const { deliver, stored } = consumer('first');
    expect([await stored(event), await deliver(event), await t.seen('first', id)]).toEqual([undefined, [], [1]]);
  });
});

describe('a worker that others keep overtaking', () => {
  it.each([
    ['holds an early event', 'first', Array.from({ length: 15 }, (_, index) => index + 1)],
    ['applies the highest version', 'latest', [1, 15]],
  ])('%s at its first try', async (_title, name, applied) => {
    const id = unique();
    const real = new DynamoDBClient(t.aws.clientConfig);
    const other = consumer(name);
    let version = 0;
    const send = async (command) => {
      if (command.input.TransactItems) await other.deliver(versionOf(t, id, ++version));
      return real.send(command);
    };
    const worker = localConsumer(t, subscriptions[name], { 'thing.changed': record(name) }, { client: { send } });
    expect([await worker.deliver(versionOf(t, id, 15)), version]).toEqual([[], 1]);
    await other.deliver(Array.from({ length: 13 }, (_, index) => versionOf(t, id, index + 2)));
    expect(await t.seen(name, id)).toEqual(applied);
  });
});

it('leaves an early event that is too large to hold in the queue, and applies it in its turn', async () => {
  const id = unique();
  const { deliver, logs } = consumer('first');
  const large = versionOf(t, id, 2, { data: { body: 'x'.repeat(500_000) } });
  expect(await deliver(large)).toEqual([0]);
  expect(logs[0]).toMatchObject({ permanent: false, reason: expect.stringContaining('too large to be held') });
  await deliver(versionOf(t, id, 1));
  expect([await deliver(large, { attempt: 2 }), await t.seen('first', id)]).toEqual([[], [1, 2]]);
});

describe('latest', () => {
  it.each([
    [[8, 7], [8]],
    [[3, 1, 1, 2], [3]],
    [
      [1, 3, 2],
      [1, 3],
    ],
  ])('of %j it applies %j', async (arrivals, applied) => {
    const id = unique();
    await sendInTurn('latest', id, arrivals);
    expect(await t.seen('latest', id)).toEqual(applied);
  });

  it('counts what it drops, and clears the failure of an event that was superseded', async () => {
    const id = unique();
    const stale = () => t.aws.metrics({ name: 'Stale' }).reduce((sum, { value }) => sum + value, 0);
    const before = stale();
    await sendInTurn('latest', id, [1], { data: { fail: 'soft' } });
    await sendInTurn('latest', id, [2]);
    await t.aws.advanceTime(MINUTE);
    expect(await t.get('inbox', `marker#latest#test.things#${id}-1`)).toMatchObject({
      kind: 'marker',
      outcome: 'stale',
    });
    expect(stale() - before).toBe(1);
  });

  it('uses the marker alone for an event with no version', async () => {
    const id = unique();
    const { eventIds } = await t.commit(Changed.create({ id }, { aggregate: { type: 'thing', id } }));
    await t.aws.settle();
    expect([await t.seen('latest', id), await t.seen('first', id)]).toEqual([eventIds, eventIds]);
  });
});
