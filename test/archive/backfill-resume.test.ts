// A backfill that stops keeps its place, and only one that would send the same events goes on from there.
import { SendMessageBatchCommand } from '@aws-sdk/client-sqs';
import { beforeAll, describe, expect, it } from 'vitest';
import { defineSubscription } from '../../lib/index.js';
import { createOperator } from '../../lib/operator/index.js';
import { Changed, Noted, source } from '../support/contracts.js';
import { DAY, instantClock, MINUTE, startFixture, synthFixture } from '../support/fixture.js';
import { times } from '../support/times.js';
import { ARCHIVER } from './stack.js';

const t = {};
const outbox = () => ({ archive: true, dashboard: false });
/** The ids of the history, by type. */
const ids = { changed: [], noted: [] };

async function deploy(fields = {}) {
  const plain = defineSubscription({ name: 'plain', events: [Changed, Noted], ...fields });
  await t.aws.update(synthFixture({ outbox, subscriptions: { plain } }));
  t.aws.faults.stopMapping('Test/plainHandler');
}

// Two objects of the archive, and then events that only the table has.
beforeAll(async () => {
  Object.assign(t, await startFixture(synthFixture({ outbox, consumers: [] })));
  for (const round of [1, 2, 3]) {
    if (round === 3) t.aws.faults.stopSchedule(ARCHIVER);
    ids.noted.push(...(await t.commit(Noted.create({ id: 'a' }))).eventIds);
    ids.changed.push(...(await t.commit(...times(3, () => Changed.create({ id: 'a' })))).eventIds);
    await t.aws.advanceTime(6 * MINUTE);
  }
  await deploy();
  return () => t.aws.stop();
});

const operator = (clock = instantClock(t.aws)) =>
  createOperator({ stacks: ['Test'], clientConfig: t.aws.clientConfig, clock });
const all = () => [...ids.changed, ...ids.noted].sort();

/** Runs a backfill in rounds of two. `sent` has the ids of the events that it gave to the queue. */
async function backfill(options = {}, clock?) {
  const since = t.aws.calls.length;
  const report = await operator(clock).backfill({ subscription: 'plain', ratePerSecond: 2, ...options });
  const bodies = t.calls('SendMessageBatch', since).flatMap(({ input }) => input.Entries.map((one) => one.MessageBody));
  return { ...report, sent: all().flatMap((id) => bodies.filter((body) => body.includes(id)).map(() => id)) };
}

/** Stops once it has saved a place beyond the one that it began at. */
function oneRound(options = {}) {
  const stop = new AbortController();
  let first: number | undefined;
  const onProgress = ({ sent }) => {
    first ??= sent;
    if (sent > first) stop.abort();
  };
  return backfill({ ...options, signal: stop.signal, onProgress });
}

it('sends each event once, though it is stopped after every round', async () => {
  const runs = [await oneRound({ restart: true })];
  while (runs.at(-1).progress.state !== 'done' && runs.length < 20) runs.push(await oneRound());
  expect(runs.length).toBeGreaterThanOrEqual(6);
  expect(runs.flatMap(({ sent }) => sent).sort()).toEqual(all());
  expect(await backfill({ dryRun: true })).toMatchObject({ resumed: false, changed: 12 });
});

describe('after one that stopped', () => {
  const types = ['thing.changed', 'thing.noted'];
  beforeAll(async () => void (await oneRound({ types, restart: true })));

  it.each([
    [{}, true, 10],
    [{ types: types.toReversed() }, true, 10],
    [{ types: ['thing.changed'] }, false, 9],
    [{ restart: true }, false, 12],
    [{ since: 1 }, false, 12],
    [{ source }, false, 12],
    [{ allowEffects: true }, false, 12],
    [{ allowEmits: true }, false, 12],
    [{ workflowId: 'other' }, false, 0],
    [{ aggregate: { type: 'thing', id: 'other' } }, false, 0],
  ])('one with %j resumes: %s', async (change, resumed, changed) => {
    expect(await backfill({ types, dryRun: true, ...change })).toMatchObject({ resumed, changed });
  });
});

it.each([
  ['types', { events: [Changed] }],
  ['where', { where: { tenant: ['t7'] } }],
])('starts again once the subscription has wider %s', async (_name, narrow) => {
  await deploy(narrow);
  const fault = t.aws.faults.fail({ action: 'SendMessageBatch', skip: 2 }, { error: 'AccessDenied' });
  await backfill({ restart: true, signal: narrow.where && AbortSignal.abort() }).catch(() => {});
  fault.clear();
  expect((await operator().backfills())[0].state).toBe('stopped');
  await deploy();
  expect(await backfill()).toMatchObject({ resumed: false, sent: all() });
});

it('does not pass what it could not send', async () => {
  const fault = t.aws.faults.fail({ action: 'SendMessageBatch', skip: 1, times: Infinity }, { error: 'AccessDenied' });
  await expect(backfill({ restart: true })).rejects.toThrow();
  fault.clear();
  expect(await operator().backfills()).toMatchObject([{ state: 'stopped', sent: 2 }]);
  expect(await backfill()).toMatchObject({ resumed: true, changed: 10 });
});

describe('while it waits for room', () => {
  async function deadLetterHundred() {
    const Entries = times(10, (index) => ({ Id: `m${index}`, MessageBody: 'x' }));
    const QueueUrl = t.queueUrl('plain', 'DeadLetterQueue');
    await Promise.all(times(10, () => t.sqs.send(new SendMessageBatchCommand({ QueueUrl, Entries }))));
    return 0;
  }

  it.each([
    ['a hundred events are dead-lettered', deadLetterHundred, 'backfill-failing'],
    ['the inbox may begin to forget', () => 45 * DAY, 'backfill-expired'],
  ])('it stops once %s', async (_name, happen, code) => {
    await t.send('plain', 'in the way');
    let [ahead, waiting] = [5 * MINUTE, false];
    const sleep = async (milliseconds) => {
      ahead += milliseconds + (waiting ? await happen() : 0);
    };
    const onProgress = ({ state }) => {
      waiting = state === 'waiting';
    };
    const clock = { now: () => t.aws.now() + ahead, sleep };
    const { sent, progress, omissions } = await backfill({ restart: true, maxQueueDepth: 1, onProgress }, clock);
    expect([sent, progress.state]).toEqual([[], 'stopped']);
    expect(omissions.map(({ advice }) => advice.code)).toContain(code);
  });
});
