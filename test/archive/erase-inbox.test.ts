// Erasure of events that only an inbox, or a running handler, still has.
import { EventEmitter, once } from 'node:events';
import { beforeEach, describe, expect, it, vi } from 'vitest';
import { createSystem, NO_DEADLINE } from '../../lib/base/time.js';
import { PermanentError } from '../../lib/index.js';
import { createOperator } from '../../lib/operator/index.js';
import { createDynamoLink } from '../../lib/store/dynamo/table.js';
import { commitActions } from '../../lib/store/dynamo/transaction.js';
import { putSaga } from '../../lib/store/inbox/sagas.js';
import { Changed, subscriptions } from '../support/contracts.js';
import { envelopeOf, localConsumer } from '../support/deliveries.js';
import { instantClock, useFixture } from '../support/fixture.js';
import { times } from '../support/times.js';

const t = useFixture();
const emailOf = (name) => `${name}@example.com`;
const eventOf = (name, index) => envelopeOf(t, { id: emailOf(name) }, { eventId: `${name}${index}`, workflowId: name });

/** Leaves each event as a failure, beside an effect that `run` settled. */
function chargeAndFail(events, run) {
  return localConsumer(t, subscriptions.plain, {
    async 'thing.changed'({ data }, tx) {
      await tx.effect('charge', { run: () => run(data.id) });
      throw new PermanentError('No stock.');
    },
  }).deliver(events);
}

function erase(name, options = {}) {
  t.aws.faults.stopMapping('Test/plainHandler');
  const operator = createOperator({ stacks: ['Test'], clientConfig: t.aws.clientConfig, clock: instantClock(t.aws) });
  return operator.erase({ workflowIds: [name], reason: 'Request 7', ...options });
}

it("takes each effect's result, whether the scan meets it before its event or after, and nobody else's", async () => {
  await chargeAndFail([...times(8, (index) => eventOf('ada', index)), eventOf('bob', 0)], (email) => ({ email }));
  const scanned = (await t.items('inbox')).filter(
    ({ pk, eventId, kind }) => kind !== 'roll' && /ada\d$/.test(eventId ?? pk),
  );
  const metFirst = times(8, (index) => scanned.find(({ pk, eventId }) => (eventId ?? pk).endsWith(`ada${index}`)).kind);
  expect(new Set(metFirst)).toEqual(new Set(['effect', 'failure']));

  expect(await erase('ada')).toMatchObject({ refused: 0 });
  const holding = async (name) =>
    (await t.items('inbox')).filter((item) => JSON.stringify(item).includes(emailOf(name)));
  expect([await holding('ada'), (await holding('bob')).length]).toEqual([[], 2]);
});

const redactedOf = (name) => ({ ...eventOf(name, 0), personal: ['body'], redacted: true });

it('takes, with the whole event, the result of an effect that ran after it was redacted', async () => {
  await chargeAndFail([redactedOf('ike')], (email) => ({ email }));
  await erase('ike', { whole: true });
  expect(JSON.stringify(await t.items('inbox'))).not.toContain(emailOf('ike'));
});

it("does not let a redacted event's failure expire with the tombstone that it replaces", async () => {
  const event = redactedOf('jo');
  const pk = `marker#plain#${event.source}#${event.eventId}`;
  const tombstone = { kind: 'tombstone', format: 1, erasure: 1, envelope: JSON.stringify(event) };
  await t.put('inbox', { pk, ...tombstone, expiresAt: Math.floor(t.aws.now() / 1000) + 3600 });
  await chargeAndFail([event], () => null);
  const { kind, expiresAt } = await t.get('inbox', pk);
  expect([kind, expiresAt]).toEqual(['failure', undefined]);
});

/** Erases the event while `stall` holds its handler, and lets that go on. */
async function eraseUnder(name, handler) {
  const gate = new EventEmitter();
  const reached = once(gate, 'reached');
  const stall = () => {
    gate.emit('reached');
    return once(gate, 'released');
  };
  const [eventId] = (await t.writer().commit({ events: [Changed.create({ id: emailOf(name) }, { workflowId: name })] }))
    .eventIds;
  const envelope = JSON.parse((await t.event(eventId)).envelope);
  const consumer = localConsumer(t, subscriptions.plain, { 'thing.changed': (event, tx) => handler(event, tx, stall) });
  const delivering = consumer.deliver(envelope);
  await Promise.race([reached, delivering.then(() => expect.unreachable(JSON.stringify(consumer.logs)))]);
  const report = await erase(name);
  gate.emit('released');
  await delivering;
  const stored = JSON.stringify([await t.items('inbox'), await t.items('domain')]);
  return { report, eventId, holds: stored.includes(emailOf(name)) };
}

it('keeps a step that has read a saga from writing its state back', async () => {
  const link = createDynamoLink({ clientConfig: t.aws.clientConfig }, createSystem());
  const inbox = { name: t.tables.inbox, subscription: 'plain', link, deadline: NO_DEADLINE };
  const life = {
    workflowId: 'hal',
    stateVersion: 1,
    timeouts: [],
    history: [],
    steps: 1,
    since: 1,
    completedAt: t.aws.now(),
  };
  const write = (revision) =>
    commitActions(inbox, [
      putSaga(inbox, 'k', { ...life, status: 'completed', state: `"${emailOf('hal')}"`, revision }, 3600),
    ]);
  await write(1);
  expect(await erase('hal')).toMatchObject({ changes: [{ advice: { code: 'saga-erased' } }] });
  expect([await write(2), (await t.get('inbox', 'saga#plain#k')).state]).toEqual([false, undefined]);
});

describe('a handler that has the payload when the erasure comes', () => {
  beforeEach(() => {
    t.aws.faults.stopMapping('Test/plainHandler');
  });

  it('commits nothing', async () => {
    const { holds, eventId } = await eraseUnder('cy', async ({ data }, tx, stall) => {
      await stall();
      tx.write({ Put: { TableName: t.tables.domain, Item: { pk: data.id } } });
    });
    expect([holds, (await t.get('inbox', `marker#plain#test.things#${eventId}`)).kind]).toEqual([false, 'tombstone']);
  });

  it('stores no failure', async () => {
    const { holds } = await eraseUnder('di', async (_event, _tx, stall) => {
      await stall();
      throw new PermanentError('No stock.');
    });
    expect(holds).toBe(false);
  });

  it('starts no effect', async () => {
    const run = vi.fn();
    await eraseUnder('ed', async (_event, tx, stall) => {
      await stall();
      await tx.effect('charge', { run });
    });
    expect(run).not.toHaveBeenCalled();
  });

  it('records that a call under way is done, without its result', async () => {
    const { report, holds, eventId } = await eraseUnder('flo', async ({ data }, tx, stall) => {
      await tx.effect('charge', { run: () => stall().then(() => data) });
    });
    const effect = (await t.items('inbox', 'effect')).find((item) => item.eventId === eventId);
    expect([report.refused, holds, effect.status]).toEqual([0, false, 'done']);
  });

  it("stores no job's result", async () => {
    const place = { subscription: 'plain', inboxTableName: t.tables.inbox, queueUrl: t.queueUrl('plain') };
    vi.stubEnv('OUTBOX_CONSUMERS', JSON.stringify([place]));
    const { holds } = await eraseUnder('gus', async ({ data }, tx, stall) => {
      const poll = () => stall().then(() => ({ status: 'done', result: data }));
      await tx.job('draft', { start: () => 'j1', poll, timeoutSeconds: 60 });
    });
    expect(holds).toBe(false);
  });
});
