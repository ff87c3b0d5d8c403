import { QueryCommand } from '@aws-sdk/client-dynamodb';
import { buildSync } from 'esbuild';
import { expect, it } from 'vitest';
import * as z from 'zod';
import { createConsumer, createSaga, cron, defineSaga, every } from '../../lib/index.js';
import { runHandler, runSaga } from '../../lib/testing/index.js';
import { lambdaBundling } from '../../scripts/lambda-bundling.js';
import { cliOf } from '../cli/support.js';
import { Changed, Noted, subscriptions } from '../support/contracts.js';
import { envelopeOf, localConsumer, unique } from '../support/deliveries.js';
import { DAY, HOUR, instantClock, MINUTE, SWEEPER, useFixture } from '../support/fixture.js';

const t = useFixture();
const cli = (line) =>
  cliOf({ aws: t.aws, clock: instantClock(t.aws) })(line).then((ran) => ({
    ...ran,
    json: () => JSON.parse(ran.stdout),
  }));
const hourly = (options) => every({ hours: 1 }, options);
const set = (id, repeat, body?) =>
  t.writer().commit({ schedule: [{ key: ['test', id], event: Noted.create({ id, body }), repeat }] });
const end = (id) => t.writer().commit({ unschedule: [['test', id]] });
const sweep = async () => {
  await t.aws.invoke(SWEEPER, {});
  await t.aws.settle();
};
/** The events of a schedule, in the order of their times. */
const sent = (id) =>
  t
    .published()
    .filter(({ data }) => data.id === id)
    .sort((a, b) => a.availableAt.localeCompare(b.availableAt));
const hoursOf = (id, start) => sent(id).map(({ availableAt }) => Math.round((Date.parse(availableAt) - start) / HOUR));
/** Lets time pass with no sweep. */
async function outage(milliseconds) {
  t.aws.faults.stopSchedule(SWEEPER);
  await t.aws.advanceTime(milliseconds, { step: milliseconds });
}

it('makes each time an ordinary event, until it is ended', async () => {
  const [id, start] = [unique(), t.aws.now()];
  const event = Changed.create({ id }, { workflowId: id, metadata: { tenant: 'a' }, trace: { traceparent: 'old' } });
  await t.writer().transact({}, (tx) => tx.schedule(id, event, every({ minutes: 2 })));
  await t.aws.advanceTime(5.5 * MINUTE);
  await t.writer().transact({}, (tx) => tx.unschedule(id));
  await t.aws.advanceTime(3 * MINUTE);
  const events = sent(id);
  expect(events.map(({ availableAt }) => Math.round((Date.parse(availableAt) - start) / MINUTE))).toEqual([2, 4]);
  expect(events[0]).toMatchObject({ workflowId: id, metadata: { tenant: 'a' } });
  expect(events[0].trace).toBeUndefined();
  expect(await t.seen('plain', id)).toEqual(events.map(({ eventId }) => eventId));
});

it('sets nothing if the commit fails, and takes a repeat under an idempotency key for one', async () => {
  const id = unique();
  const input = (body) => ({ schedule: [{ key: id, event: Noted.create({ id, body }), repeat: every({ years: 1 }) }] });
  const refused = {
    ConditionCheck: { TableName: t.tables.domain, Key: { pk: id }, ConditionExpression: 'attribute_exists(pk)' },
  };
  await expect(t.writer().commit({ ...input(), writes: [refused] })).rejects.toMatchObject({
    code: 'CONDITION_FAILED',
  });
  expect(JSON.stringify(await t.items('outbox', 'schedule'))).not.toContain(id);
  const commit = (body) => t.writer().commit({ ...input(body), idempotencyKey: id });
  expect([(await commit(1)).duplicate, (await commit(1)).duplicate]).toEqual([false, true]);
  await expect(commit(2)).rejects.toMatchObject({ code: 'IDEMPOTENCY_MISMATCH' });
});

it('sends all that a week without a sweeper missed, or the latest, once under overlapping sweeps', async () => {
  const [all, latest, start] = [unique(), unique(), t.aws.now()];
  await Promise.all([set(all, hourly()), set(latest, hourly({ ifMissed: 'latest' }))]);
  await outage(7 * DAY + 10 * MINUTE);
  await Promise.all([sweep(), sweep(), sweep()]);
  await sweep();
  expect(hoursOf(all, start)).toEqual(Array.from({ length: 168 }, (_, hour) => hour + 1));
  expect(hoursOf(latest, start)).toEqual([168]);
  await Promise.all([end(all), end(latest)]);
});

it('drops no time that was due when it is replaced or ended', async () => {
  const [id, start] = [unique(), t.aws.now()];
  const from = new Date(start);
  await set(id, hourly({ from }), 'first');
  await outage(2.5 * HOUR);
  await set(id, hourly({ from }), 'never due');
  await set(id, hourly({ from }), 'second');
  await outage(HOUR);
  await end(id);
  await outage(2 * HOUR);
  await sweep();
  await sweep();
  expect(hoursOf(id, start)).toEqual([1, 2, 3]);
  expect(sent(id).map(({ data }) => data.body)).toEqual(['first', 'first', 'second']);
  expect(JSON.stringify(await t.items('outbox', 'schedule'))).not.toContain(id);
});

it.each(['before', 'after'])('sends each time once if the sweeper dies %s its transaction', async (when) => {
  const [id, start] = [unique(), t.aws.now()];
  await set(id, hourly());
  await outage(2.5 * HOUR);
  t.aws.faults.kill({ caller: SWEEPER, action: 'TransactWriteItems' }, when);
  await expect(sweep()).rejects.toThrow();
  await Promise.all([sweep(), end(id)]);
  await outage(HOUR);
  await sweep();
  expect(hoursOf(id, start)).toEqual([1, 2]);
});

it('counts an id that exists as sent, as when a writer with a slow clock sets it again', async () => {
  const [id, start] = [unique(), t.aws.now()];
  const entry = () => ({ key: id, event: Noted.create({ id }), repeat: hourly({ from: new Date(start) }) });
  await t.writer().commit({ schedule: [entry()] });
  await outage(1.5 * HOUR);
  await sweep();
  await t.writer({ clock: { now: () => start } }).commit({ schedule: [entry()] });
  await outage(HOUR);
  await sweep();
  expect(hoursOf(id, start)).toEqual([1, 2]);
  await t.writer().commit({ unschedule: [id] });
});

it('lets a damaged schedule hold up no other, and counts it as unpublished', async () => {
  const [good, bad, start] = [unique(), unique(), t.aws.now()];
  await Promise.all([set(good, hourly()), set(bad, hourly())]);
  const item = (await t.items('outbox', 'schedule')).find(({ key }) => key?.[1] === bad);
  await t.put('outbox', { ...item, rule: '{' });
  await outage(1.5 * HOUR);
  await sweep();
  expect([hoursOf(good, start), sent(bad)]).toEqual([[1], []]);
  const ages = t.aws.metrics({ name: 'OldestUnpublishedAge' });
  expect(ages.at(-1).value).toBeGreaterThanOrEqual(1800);
  await end(good);

  const listed = (await cli('list schedules --json')).json().filter(({ unreadable }) => unreadable);
  expect(listed.map(({ id }) => id)).toEqual([item.pk]);
  expect((await cli(`unschedule ${item.pk} --reason damaged`)).code).toBe(0);
  expect((await cli('list schedules')).stdout).not.toContain(item.pk);
});

it('lists schedules soonest first and apart from scheduled events, and lets an operator end one', async () => {
  const [soon, later, start] = [unique(), unique(), t.aws.now()];
  await Promise.all([set(later, every({ days: 2 })), set(soon, hourly())]);
  const listed = async () => (await cli('list schedules --json')).json().filter(({ key }) => key[0] === 'test');
  expect(await listed()).toMatchObject([
    { key: ['test', soon], eventType: 'thing.noted', repeat: 'every 1 hour (UTC)' },
    { key: ['test', later], repeat: 'every 2 days (UTC)' },
  ]);
  expect(Date.parse((await listed())[0].nextAt) - start).toBeCloseTo(HOUR, -5);
  expect((await cli('list scheduled --json')).json()).toEqual([]);

  await outage(1.5 * HOUR);
  const ending = (id, flags = '') => cli(`unschedule test ${id} --reason T-1 ${flags}`.trim()).then(({ code }) => code);
  expect([await ending(later, '--dry-run'), await ending(soon), await ending('nobody')]).toEqual([0, 0, 1]);
  await outage(HOUR);
  await sweep();
  expect([hoursOf(soon, start), (await listed()).map(({ key }) => key[1])]).toEqual([[1], [later]]);
  expect((await cli('list audit')).stdout).not.toContain(soon);
  await end(later);
});

it('reads no schedule that is not due, and makes no request for them', async () => {
  async function costOfSweep() {
    const since = t.aws.calls.length;
    await t.aws.invoke(SWEEPER, {});
    const queries = t.calls('Query', since).filter(({ input }) => JSON.stringify(input).includes('"scheduled#'));
    const answers = await Promise.all(queries.map(({ input }) => t.db.send(new QueryCommand(input))));
    return [queries.length, answers.reduce((sum, { ScannedCount }) => sum + ScannedCount, 0)];
  }
  t.aws.faults.stopSchedule(SWEEPER);
  const schedule = Array.from({ length: 50 }, (_, n) => ({
    key: `far${n}`,
    event: Noted.create({ id: 'far' }),
    repeat: every({ years: 5 }),
  }));
  await t.writer().commit({ schedule });
  expect(await costOfSweep()).toEqual([32, 0]);
});

it("commits with a handler's marker, and not for history", async () => {
  const handlers = {
    'thing.changed': ({ data }, tx) => {
      tx.unschedule(['of', data.id]);
      tx.schedule(['of', data.id], Noted.create(data), cron('0 0 1 1 *'));
      tx.unschedule('other');
    },
  };
  const id = unique();
  const events = [envelopeOf(t, { id }, { workflowId: id }), envelopeOf(t, { id }, { workflowId: id })];
  expect(await localConsumer(t, subscriptions.plain, handlers).deliver(events)).toEqual([]);
  const stored = (await t.items('outbox', 'schedule')).filter(({ key }) => key?.[1] === id);
  expect(stored.map(({ event }) => JSON.parse(event).workflowId)).toEqual([id]);

  const consumer = createConsumer(subscriptions.plain, handlers);
  expect((await runHandler(consumer, Changed.create({ id }))).schedules).toMatchObject([
    { key: ['of', id], event: { data: { id } }, nextAt: expect.stringMatching(/-01-01T00:00/) },
    { key: ['other'] },
  ]);
  await expect(runHandler(consumer, Changed.create({ id }), { backfill: true })).rejects.toThrow('--allow-emits');
});

it("puts a saga's schedule in its workflow", async () => {
  const definition = defineSaga({
    name: 'renewals',
    state: z.object({}),
    startedBy: [Changed],
    events: [],
    key: ({ data }) => data.id,
  });
  const on = { 'thing.changed': ({ data }, saga) => saga.schedule(saga.key, Noted.create(data), hourly()) };
  const { schedules } = await runSaga(createSaga(definition, { initial: () => ({}), on }), [
    Changed.create({ id: 'a' }),
  ]);
  expect(schedules).toMatchObject([{ key: ['a'], event: { workflowId: expect.stringContaining('renewals') } }]);
});

it.each([
  [{ key: '' }, "A schedule's key must be"],
  [{ key: [] }, "A schedule's key must be"],
  [{ repeat: { days: 1 } }, 'the result of every or cron'],
  [{ event: { id: 'x' } }, "a definition's create()"],
  [{ event: Noted.create({ id: 'x' }, { eventId: 'x' }) }, 'each time has its own'],
  [{ event: Noted.create({ id: 'x' }, { operationId: 'x' }) }, 'no eventId, operationId'],
  [
    { event: Noted.create({ id: 'x' }, { aggregate: { type: 'a', id: 'b', version: 'next' } }) },
    'each time has its own',
  ],
  [{ event: Noted.create({ id: 'x', body: 'x'.repeat(40_000) }) }, 'the limit is 32768'],
  [{ every: hourly() }, 'no option "every"'],
])('refuses a schedule with %o', async (wrong, message) => {
  const entry = { key: 'k', event: Noted.create({ id: 'x' }), repeat: hourly(), ...wrong };
  await expect(t.writer().commit({ schedule: [entry] })).rejects.toThrow(message);
});

it('puts no calendar in a bundle that makes no schedule', () => {
  function librariesWith(name) {
    const stdin = { contents: `export { ${name} } from './dist/esm/lib/index.js';`, resolveDir: '.' };
    const { metafile } = buildSync({
      ...lambdaBundling,
      stdin,
      write: false,
      metafile: true,
      external: ['@aws-sdk/*'],
    });
    return Object.keys(Object.values(metafile.outputs)[0].inputs).join();
  }
  expect(librariesWith('createOutbox, createConsumer, createSaga')).not.toMatch(/croner|internationalized/);
  expect(librariesWith('every')).toMatch(/internationalized/);
});
