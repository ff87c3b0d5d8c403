import { marshall } from '@aws-sdk/util-dynamodb';
import { describe, expect, it } from 'vitest';
import { DAY, HOUR, MINUTE, SECOND } from '../../lib/base/time.js';
import { planFailedAttempt } from '../../lib/relay/failed-attempts.js';
import { createTimerHandler } from '../../lib/relay/timers.js';
import { HOLD_MS } from '../../lib/store/outbox/holding.js';
import { times } from '../support/times.js';
import { awsError, createRig, T } from './rig.js';

const at = (time) => ({ availableAt: new Date(time).toISOString() });
const denied = () => Promise.reject(awsError('AccessDeniedException'));
const sizesOf = (rig) => rig.callsOf('PutEvents').map(({ input }) => input.Entries.length);

/** Events of one partition that the relay never saw, and whose leases are over. */
function backlog(count, settings = {}) {
  const rig = createRig(settings);
  for (const n of times(count, (n) => n)) rig.commit(`e${n}`, {}, { openKey: 'pending#0', dueAt: T - 1000 + n });
  return rig;
}

describe('the relay', () => {
  it.each([
    [45 * SECOND, 60, 0],
    [45 * SECOND + 1, 60, 1],
    [45 * SECOND + 1, 900, 1],
  ])('takes a record that is %i ms old, under a lease of %i s, with %i claims', async (age, leaseSeconds, claims) => {
    const rig = createRig({ leaseSeconds });
    rig.commit('e');
    rig.pass(age);
    await rig.relay();
    expect([rig.ids(), rig.callsOf('UpdateItem').length]).toEqual([['e'], claims]);
  });

  it('publishes nothing from an old record whose event has moved on', async () => {
    const rig = createRig();
    const changes = {
      published: { status: 'published' },
      claimed: { attempts: 1, leaseToken: 'theirs', dueAt: T + HOUR },
      newer: { format: 3 },
    };
    for (const id of Object.keys(changes)) rig.commit(id);
    const records = rig.stream();
    for (const [id, change] of Object.entries(changes)) rig.commit(id, {}, change);
    rig.pass(MINUTE);
    await rig.relay(records);
    expect([rig.ids(), rig.metrics]).toMatchObject([[], [{ UnsupportedItems: 1 }]]);
  });

  it('takes only new events from a batch, each once, and keeps their binary attributes', async () => {
    const rig = createRig();
    const extra = { one: Buffer.from([1, 2]), deep: [{ in: Buffer.from([3]) }] };
    rig.commit('e', {}, extra);
    rig.commit('modified');
    rig.commit('later', at(T + HOUR));
    const [record, modified, later] = rig.stream();
    const receipt = { eventName: 'INSERT', dynamodb: { NewImage: marshall({ pk: 'r', kind: 'receipt' }) } };
    await rig.relay([record, record, { ...modified, eventName: 'MODIFY' }, later, receipt, { eventName: 'INSERT' }]);
    expect(rig.ids()).toEqual(['e']);
    expect(await rig.event('e')).toMatchObject({ status: 'published', ...extra });
  });

  it('hands back to the stream what it has no time for', async () => {
    const rig = createRig();
    for (const id of ['first', 'second']) rig.commit(id);
    expect(await rig.relay(rig.stream(), 0)).toEqual({ batchItemFailures: [{ itemIdentifier: 'event#first' }] });
    expect(rig.calls).toEqual([]);
  });

  it('stops publishing in time to mark what the bus has taken', async () => {
    const rig = createRig();
    for (const id of ['taken', 'throttled']) rig.commit(id);
    rig.refusals.throttled = 'ThrottlingException';
    rig.on.PutEvents = (_input, serve) => serve().finally(() => rig.pass(17 * SECOND));
    await rig.relay(rig.stream(), 20 * SECOND);
    expect([sizesOf(rig), (await rig.event('taken')).status]).toEqual([[2], 'published']);
  });

  it('records no failure over the mark of another publisher', async () => {
    const rig = createRig();
    rig.commit('e');
    rig.refusals.e = 'InvalidArgument';
    rig.on.PutEvents = (_input, serve) => serve().finally(() => rig.publishUnlogged('e'));
    await rig.relay();
    expect(await rig.event('e')).toMatchObject({ status: 'published' });
  });

  it('passes on a heartbeat only while it is fresh, and counts it once', async () => {
    const rig = createRig();
    const beats = { fresh: T - MINUTE + 1, old: T - MINUTE, damaged: undefined };
    for (const [heartbeatId, sentAt] of Object.entries(beats)) {
      rig.put({ pk: `heartbeat#${heartbeatId}`, kind: 'heartbeat', format: 1, heartbeatId, sentAt });
    }
    await rig.relay();
    const [sent, ...others] = rig.own;
    expect([sent.heartbeatId, others]).toEqual(['fresh', []]);
    await rig.receive();
    rig.pass(1);
    rig.own.push(sent);
    await rig.receive();
    expect(rig.metrics).toEqual([{ HeartbeatLatency: MINUTE - 1 }]);
  });
});

it.each([
  ['a rejection', 'REJECTED', {}, 'parked'],
  ['its ninth strike', 'EVENT_FAILED', { strikes: 8 }, 'pending'],
  ['its tenth strike', 'EVENT_FAILED', { strikes: 9 }, 'parked'],
  ['an outage, after nine strikes', 'BUS_UNAVAILABLE', { strikes: 9 }, 'pending'],
  ['almost three days of outage', 'BUS_UNAVAILABLE', { failingSince: T - 3 * DAY + 1 }, 'pending'],
  ['three days of outage', 'BUS_UNAVAILABLE', { failingSince: T - 3 * DAY }, 'parked'],
])('after %s (%s, %j) an event is %s', (_name, category, fields, status) => {
  const { system, dependencies } = createRig();
  const event = { attempts: 20, strikes: 0, leaseToken: 't', ...fields };
  expect(planFailedAttempt(event, { category, message: '' }, dependencies.settings, system).status).toBe(status);
});

describe('a sweep', () => {
  it('tests the bus with a few events, and leaves a backlog alone while it is down', async () => {
    const rig = backlog(30);
    rig.refusals.all = 'ThrottlingException';
    await rig.sweep();
    expect([rig.ids(), rig.callsOf('UpdateItem').length]).toEqual([[], 10]);

    rig.refusals = {};
    rig.calls.length = 0;
    await rig.sweep();
    expect(sizesOf(rig)).toEqual([5, 10, 10]);
  });

  it('blames an event for an unexplained failure only if a probe passes', async () => {
    const strikesWith = async (refusals) => {
      const rig = backlog(1);
      rig.refusals = refusals;
      await rig.sweep();
      return (await rig.event('e0')).strikes;
    };
    expect([await strikesWith({ e0: 'InternalFailure' }), await strikesWith({ all: 'InternalFailure' })]).toEqual([
      1, 0,
    ]);
  });

  it('keeps a claim whose answer was lost, and spends no budget on those that others hold', async () => {
    const rig = backlog(6, { maxPublishesPerSweep: 3 });
    const answers = [awsError('ConditionalCheckFailedException'), 'lost'];
    rig.on.UpdateItem = async (_input, serve) => {
      const answer = answers.shift();
      if (answer === 'lost') throw await serve().then(() => awsError('InternalServerError', 500));
      return answer ? Promise.reject(answer) : serve();
    };
    await rig.sweep();
    expect(rig.ids()).toEqual(['e1', 'e2', 'e3']);
  });

  it('sends nothing that it read more than a minute ago, however long its lease', async () => {
    const rig = backlog(1, { leaseSeconds: 900 });
    rig.on.UpdateItem = (_input, serve) => serve().finally(() => rig.pass(HOLD_MS));
    await rig.sweep(800 * SECOND);
    expect([rig.ids(), rig.callsOf('BatchWriteItem')]).toEqual([[], []]);
  });

  it('reports no counts when it could not make them all, and still publishes', async () => {
    const rig = backlog(1);
    rig.on.Query = (input, serve) => (JSON.stringify(input).includes('parked#1"') ? denied() : serve());
    await rig.sweep();
    expect([rig.ids(), rig.metrics.at(-1)]).toEqual([['e0'], { BusMissing: 0 }]);
  });

  it('publishes nothing to a bus that does not exist', async () => {
    const rig = backlog(1);
    rig.on.DescribeEventBus = () => Promise.reject(awsError('ResourceNotFoundException'));
    await rig.sweep();
    expect([rig.ids(), rig.metrics.at(-1)]).toMatchObject([[], { BusMissing: 1, PendingEvents: 1 }]);
  });
});

describe('precise timers', () => {
  const announced = (rig) =>
    rig
      .callsOf('SendMessageBatch')
      .flatMap(({ input }) => input.Entries)
      .map(({ MessageBody, DelaySeconds }) => `${JSON.parse(MessageBody).pk} ${DelaySeconds}`);

  it('are set by the relay for three minutes ahead, and by a sweep for 90 seconds', async () => {
    const rig = createRig({ precise: true });
    const delays = { soon: 1, edge: 3 * MINUTE, beyond: 3 * MINUTE + 1 };
    for (const [id, delay] of Object.entries(delays)) rig.commit(id, at(T + delay));
    await rig.relay();
    expect(announced(rig)).toEqual(['event#soon 1', 'event#edge 180']);

    rig.calls.length = 0;
    rig.pass(90 * SECOND);
    await rig.sweep();
    expect([announced(rig), rig.ids()]).toEqual([['event#edge 90'], ['soon']]);
  });

  it('publish an event once, though one batch has its message twice', async () => {
    const rig = createRig({ precise: true });
    rig.commit('e', at(T + SECOND));
    rig.pass(SECOND);
    const record = { body: JSON.stringify({ pk: 'event#e', dueAt: T + SECOND }) };
    await createTimerHandler(rig.dependencies)({ Records: [record, record] }, rig.context());
    expect(rig.ids()).toEqual(['e']);
  });
});
