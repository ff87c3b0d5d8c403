import { describe, expect, it } from 'vitest';
import { DAY, HOUR, MINUTE } from '../../lib/base/time.js';
import { markRunning } from '../../lib/store/inbox/running.js';
import { DAMAGED, event, SEQUENTIAL, times, version } from '../operator/scene.js';
import { useMonitors } from './scene.js';

const start = useMonitors();
const denied = () => Promise.reject(Object.assign(new Error('no'), { name: 'AccessDeniedException' }));

async function publishAll(m, ids) {
  const events = [];
  for (const id of ids) events.push(await m.publish(event(id)));
  return events;
}

describe('a lost event', () => {
  it('is sent within 15 minutes, once, and counted', async () => {
    const m = await start();
    const [, applied, failed] = await publishAll(m, ['lost', 'applied', 'failed']);
    await m.publish(event('other', { eventType: 'shipped' }));
    await Promise.all([m.marker(applied), m.failure(failed)]);
    const publishedAt = m.clock.now();
    const runs = [];
    while (runs.length < 15 && !runs.at(-1)?.RecoveredEvents) runs.push(await m.run());

    expect(runs.at(-1)).toMatchObject({ RecoveredEvents: 1, DeliveryProblems: 1 });
    expect(await m.sent()).toMatchObject([{ id: 'lost', resent: true, backfill: undefined, admitted: false }]);
    expect(await m.verifiedUntil()).toBeGreaterThanOrEqual(publishedAt);
    expect((await m.record()).recoveries).toEqual([{ at: m.clock.now(), count: 1 }]);
    await m.marker(event('lost'));
    expect(await m.recover()).toEqual([]);
  });

  it('holds the checkpoint back until it is stored', async () => {
    const m = await start();
    await m.publish(event('e'));
    const publishedAt = m.clock.now();
    m.intercept('PutItem', denied, { where: /marker#/ });
    await m.run(6);
    expect(await m.verifiedUntil()).toBeLessThan(publishedAt);
    expect(await m.recover()).toEqual(['e']);
  });

  it('keeps its text, with any number that JSON.parse would round', async () => {
    const m = await start();
    await m.publish(event('e'), { envelope: JSON.stringify(event('e')).replace('{}', '{"n":9007199254740993}') });
    await m.run(6);
    await m.run(2);
    expect(await m.take('queue')).toEqual([expect.stringContaining('9007199254740993')]);
  });

  it('raises no alarm if a deploy lost it', async () => {
    const m = await start();
    m.deploy({ types: { shop: ['placed'] } });
    await m.run();
    await m.publish(event('e'));
    const runs = [await m.run(6), await m.run(2)];
    expect([await m.sentIds(), runs.filter((run) => run.DeliveryProblems)]).toEqual([['e'], []]);
  });

  it('becomes a failure after three sends that nothing answers', async () => {
    const m = await start();
    const lost = await m.publish(event('crashes'));
    const sent = await m.recover();
    for (const _ of times(3, Number)) sent.push(...(await m.run(30).then(m.sentIds)));
    expect(sent).toHaveLength(3);
    expect(await m.item(lost)).toMatchObject({
      attentionKey: expect.stringContaining('#failure#'),
      lastError: { category: 'NOT_DELIVERED' },
    });
  });

  it('is not given up on, or sent each time, behind a backlog', async () => {
    const m = await start();
    const lost = await m.publish(event('e'));
    await m.run(6);
    for (const _ of times(8, Number)) await m.run(20);
    expect((await m.sentIds()).length).toBe(3);
    expect((await m.item(lost)).wait.sends).toBe(1);
  });

  it('is left to a handler that shows a sign of life, until that ends', async () => {
    const m = await start();
    await markRunning(m.inbox, await m.publish(event('slow')), m.clock.now() + 15 * MINUTE);
    expect([await m.recover(), await m.run(7).then(m.sentIds)]).toEqual([[], []]);
    expect(await m.run(2).then(m.sentIds)).toEqual(['slow']);
  });

  it('is found an hour later if the index listed it late', async () => {
    const m = await start();
    const at = m.clock.now();
    await m.recover();
    await m.publish(event('late'), { at });
    expect(await m.recover()).toEqual([]);
    await m.run(2 * 60);
    await m.run(65);
    expect(await m.recover()).toEqual(['late']);
  });

  it('is recovered with no metrics too', async () => {
    const m = await start();
    m.settings.monitoring = 'none';
    await m.publish(event('e'));
    expect([await m.recover(), await m.run()]).toEqual([['e'], {}]);
  });
});

describe('what it asked for', () => {
  const sale = (id, tenant) => event(id, { metadata: { tenant } });

  it('is judged by the time of publication, and history is never sent', async () => {
    const m = await start({ where: { tenant: ['a', 'gone'] } });
    await m.publish(sale('before its queue', 'a'), { at: m.clock.now() - HOUR });
    for (const tenant of ['a', 'b', 'gone']) await m.publish(sale(`${tenant} before`, tenant));
    m.deploy({ where: { tenant: ['a', 'b'] } });
    await m.run();
    await m.publish(sale('b after', 'b'));
    expect(await m.recover()).toEqual(['a before', 'b after']);
  });

  it('leaves out what was published while it was not deployed, and says so', async () => {
    const m = await start();
    await m.publish(event('asked for'));
    await m.run();
    await m.clock.sleep(HOUR);
    await m.publish(event('between'));
    await m.clock.sleep(HOUR);
    const CreatedTimestamp = `${Math.floor(m.clock.now() / 1000)}`;
    m.intercept('GetQueueAttributes', async () => ({ Attributes: { CreatedTimestamp } }), { times: Infinity });
    expect(await m.run()).toMatchObject({ DeliveryProblems: 1 });
    expect(await m.recover()).toEqual(['asked for']);
    expect((await m.record()).unverified).toMatchObject([{ reason: 'not-deployed' }]);
  });
});

it('recovers what was published while its queue was deleted, however long that took', async () => {
  const m = await start();
  m.intercept('GetQueueAttributes', denied, { times: 2 });
  await m.run(5);
  await m.publish(event('e'));
  expect(await m.run(120)).toEqual({});
  const CreatedTimestamp = `${Math.floor(m.clock.now() / 1000)}`;
  m.intercept('GetQueueAttributes', async () => ({ Attributes: { CreatedTimestamp } }), { times: Infinity });
  expect([await m.recover(), (await m.record()).unverified]).toEqual([['e'], []]);
});

it('dates a deploy that asks for more while SQS is out of reach', async () => {
  const m = await start();
  m.intercept('GetQueueAttributes', denied, { times: 1 });
  m.deploy({ types: { shop: ['placed', 'shipped'] } });
  await m.run();
  await m.publish(event('e', { eventType: 'shipped' }));
  expect(await m.recover()).toEqual(['e']);
});

describe('slow is not lost', () => {
  it('holds off while the consumer is paused, raises the alarm after an hour, and then catches up', async () => {
    const m = await start();
    const waiting = await m.publish(event('e'));
    m.world.mapping = 'Disabled';
    expect([await m.recover(), await m.item(waiting)]).toEqual([[], undefined]);
    expect(await m.run(60)).toMatchObject({ DeliveryProblems: 1 });
    expect(await m.verifiedUntil()).toBe(Date.parse(waiting.occurredAt));
    m.world.mapping = 'Enabled';
    expect(await m.recover()).toEqual(['e']);
  });

  it('waits for the part of a backlog that the consumer has not got to, and recovers what it has passed', async () => {
    const m = await start();
    const events = await publishAll(m, ['a', 'lost', 'b', 'c', 'queued 1', 'queued 2', 'queued 3']);
    for (const index of [0, 2, 3]) await m.marker(events[index]);
    await m.letter('queue', event('backlog'));
    expect(await m.recover()).toEqual(['backlog', 'lost']);
    expect(await m.verifiedUntil()).toBe(Date.parse(events[4].occurredAt));
  });

  it('recovers from a purge of a queue that is never empty', async () => {
    const m = await start();
    await publishAll(m, ['purged 1', 'purged 2', 'purged 3']);
    await m.letter('queue', event('backlog'));
    await m.run(6);
    expect(await m.item(event('purged 1'))).toBeUndefined();
    for (const id of times(6, (n) => `later ${n}`)) await m.marker(await m.publish(event(id)));
    expect(await m.recover()).toEqual(['backlog', 'purged 1', 'purged 2', 'purged 3']);
  });
});

describe('what cannot be verified', () => {
  const reasons = async (m) => (await m.record()).unverified.map(({ reason }) => reason);

  it('is named if the event cannot be read, and stops no other', async () => {
    const m = await start();
    await m.publish(event('damaged'), DAMAGED);
    await m.publish(event('whole'));
    expect(await m.run(6)).toMatchObject({ DeliveryProblems: 1 });
    expect([await m.recover(), await reasons(m)]).toEqual([['whole'], ['unreadable']]);
  });

  it('is named if the outbox has forgotten it', async () => {
    const m = await start();
    expect(await m.run((15 * DAY) / MINUTE)).toMatchObject({ DeliveryProblems: 1 });
    expect(await reasons(m)).toEqual(['expired']);
  });

  it('is not called verified while a publisher may have kept no log, and is named once one is found to', async () => {
    const m = await start();
    const gap = { since: m.clock.now(), until: m.clock.now() + MINUTE, checkAt: 0 };
    m.world.gaps = [gap];
    await m.run(10);
    expect([await m.verifiedUntil(), await reasons(m)]).toEqual([gap.since, []]);
    m.world.gaps = [{ ...gap, confirmed: true }];
    expect(await m.run(5)).toMatchObject({ DeliveryProblems: 1 });
    expect(await reasons(m)).toEqual(['not-logged']);
  });

  it('raises the alarm for an outbox that keeps no log, though not during a deploy', async () => {
    const m = await start();
    m.world.isLogging = false;
    await m.remove('outbox', 'log');
    expect([(await m.run(10)).DeliveryProblems, (await m.run(60)).DeliveryProblems]).toEqual([undefined, 1]);
  });

  it('loses nothing while the log cannot be read', async () => {
    const m = await start();
    await m.publish(event('e'));
    m.intercept('Query', denied, { where: /published#/, times: 8 });
    expect(await m.run(70)).toMatchObject({ DeliveryProblems: 1, StuckStates: 0 });
    expect(await m.recover()).toEqual(['e']);
  });

  it('falls silent if it cannot keep the record', async () => {
    const m = await start();
    m.intercept('GetItem', denied, { where: /subscription#/ });
    expect(await m.run()).toEqual({});
  });
});

describe('an ordered subscription', () => {
  it('is sent the version that it lacks, and not the one that it holds', async () => {
    const m = await start(SEQUENTIAL);
    await m.publish(version('a', 1));
    await m.held(await m.publish(version('a', 2)));
    expect(await m.recover()).toEqual(['a1']);
  });

  it('is sent a held event whose turn has come, with no alarm', async () => {
    const m = await start(SEQUENTIAL);
    await Promise.all([m.cursor('a', 1), m.held(version('a', 2)), m.held(version('a', 4))]);
    expect([await m.recover(), (await m.record()).recoveries]).toEqual([['a2'], undefined]);
  });
});

it('moves what EventBridge could not deliver to the queue, unless the consumer is paused', async () => {
  const m = await start();
  await m.letter('delivery', event('e'));
  m.world.mapping = 'Disabled';
  expect(await m.recover()).toEqual([]);
  m.world.mapping = 'Enabled';
  expect([await m.recover(), await m.take('delivery')]).toEqual([['e'], []]);
});

it('counts each state that is past its own threshold as stuck', async () => {
  const m = await start(SEQUENTIAL);
  await Promise.all([m.held(version('a', 4)), m.failure(event('failed'))]);
  const stuck = async (minutes) => (await m.run(minutes)).StuckStates;
  expect([await stuck(19), await stuck(1), await stuck(30)]).toEqual([0, 1, 2]);
});

it('lets two runs overlap', async () => {
  const m = await start();
  await m.publish(event('e'));
  await m.clock.sleep(6 * MINUTE);
  await Promise.all([m.run(0), m.run(0)]);
  expect([await m.run(2).then(m.sentIds), m.logs.filter(({ category }) => category)]).toEqual([['e'], []]);
});
