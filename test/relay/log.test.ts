import { describe, expect, it } from 'vitest';
import { DAY, HOUR, MINUTE, SECOND } from '../../lib/base/time.js';
import { eraseEvent } from '../../lib/store/erasure.js';
import { inspectEvent } from '../../lib/store/inspection.js';
import { isSameTally, readLog, tallyLog, tallyOf } from '../../lib/store/outbox/log.js';
import { gapsIn, readLogCoverage } from '../../lib/store/outbox/log-record.js';
import { createRig, T } from './rig.js';

const ALL = { since: 0, until: Infinity };

async function pagesOf(rig, span = ALL, pageSize?) {
  const pages = [];
  for await (const page of readLog(rig.table, span, pageSize)) pages.push(page);
  return pages;
}
const entriesOf = async (...args) => (await pagesOf(...args)).flatMap(({ entries }) => entries);

describe('the log', () => {
  it('names a published event from the index alone, and leaves its item as readers know it', async () => {
    const rig = createRig();
    rig.commit('a#1', { source: 'shop#eu%', eventType: 'order.placed' });
    rig.commit('later', { availableAt: new Date(T + HOUR).toISOString() });
    rig.pass(7);
    await rig.relay();
    // The item, its pending entry and its entry in the log.
    expect(rig.callsOf('BatchWriteItem').map(({ writeUnits }) => writeUnits)).toEqual([3]);

    rig.calls.length = 0;
    const entry = { source: 'shop#eu%', eventId: 'a#1', eventType: 'order.placed', availableAt: T, publishedAt: T + 7 };
    expect(await entriesOf(rig)).toEqual([{ pk: 'event#a%231', ...entry }]);
    expect(rig.calls.map(({ input }) => input.IndexName)).toEqual(Array(8).fill('open'));

    const event = await inspectEvent(rig.table, 'event#a%231');
    expect(event.fields.eventType).toBe('order.placed');
    expect(event.fields).not.toHaveProperty('dueAt');
    expect(await eraseEvent(rig.table, event, { ...event.envelope, data: undefined, erased: true }, { at: T })).toBe(
      true,
    );
    expect(await entriesOf(rig)).toMatchObject([entry]);
  });

  it('pages in order of time, and resumes after any page with nothing lost or repeated', async () => {
    const rig = createRig();
    for (const [group, size] of [1, 60, 2, 9, 30, 1].entries()) {
      for (let index = 0; index < size; index++) rig.commit(`${group}-${index}`);
      await rig.relay();
      rig.pass(1);
    }
    const pages = await pagesOf(rig, { since: T, until: T + 5 }, 2);
    const entries = pages.flatMap((page) => page.entries);
    expect(entries.map(({ eventId }) => eventId).sort()).toEqual(rig.ids().slice(0, -1));
    expect(entries).toEqual(entries.toSorted((a, b) => a.publishedAt - b.publishedAt));
    expect(pages.length).toBeGreaterThan(2);
    expect([...pages.map(({ since }) => since), T + 5]).toEqual([T, ...pages.map(({ until }) => until)]);
    for (const [index, { until }] of pages.entries()) {
      const rest = pages.slice(index + 1).flatMap((page) => page.entries);
      expect(tallyOf(rest)).toEqual(await tallyLog(rig.table, { since: until, until: T + 5 }));
    }
  });

  it('counts a span as changed when one entry has come and another has moved on', async () => {
    const rig = createRig();
    const span = { since: T, until: T + 1 };
    rig.commit('twice');
    const records = rig.stream();
    await rig.relay(records);
    const before = await tallyLog(rig.table, span);
    rig.commit('late');
    await rig.relay();
    rig.pass(SECOND);
    await rig.relay(records);

    const after = await tallyLog(rig.table, span);
    expect([after.count, isSameTally(before, after)]).toEqual([1, false]);
    expect((await entriesOf(rig)).map(({ eventId }) => eventId)).toEqual(['late', 'twice']);
  });

  it('sends no mark long after the time that it would give', async () => {
    const rig = createRig({ leaseSeconds: 905 });
    rig.commit('slow');
    rig.on.BatchWriteItem = ({ RequestItems }) => {
      rig.pass(31 * SECOND);
      return { UnprocessedItems: RequestItems };
    };
    await rig.relay(undefined, 900 * SECOND);
    expect(rig.callsOf('BatchWriteItem')).toHaveLength(1);
  });
});

describe("the sweeper's record of the log", () => {
  const throughOldRelay = ({ logs, ...detail }) => detail;

  async function run(rig, minutes, change?) {
    for (let minute = 0; minute < minutes; minute++) {
      await rig.sweep();
      await rig.relay();
      await rig.receive(change);
      rig.pass(MINUTE);
    }
  }
  const gapsAt = async (rig, time) => gapsIn(await readLogCoverage(rig.table), { since: time, until: time + 1 });

  it.each(['full', 'none'])(
    'covers all time in a new table, under monitoring %s, and scans once',
    async (monitoring) => {
      const rig = createRig({ monitoring });
      expect(await readLogCoverage(rig.table)).toEqual({ until: 0, gaps: [] });
      rig.commit('first');
      await run(rig, 6);
      expect(await readLogCoverage(rig.table)).toEqual({ until: T + 5 * MINUTE - 95 * SECOND, gaps: [] });
      expect(rig.callsOf('Scan')).toHaveLength(1);
    },
  );

  it('leaves out the time before an upgrade, until its events have expired', async () => {
    const rig = createRig();
    rig.publishUnlogged('old');
    rig.pass(HOUR);
    await run(rig, 4);
    expect(await gapsAt(rig, T)).toMatchObject([{ since: 0, confirmed: true }]);
    expect(await gapsAt(rig, T + HOUR + 2 * MINUTE)).toEqual([]);

    rig.pass(16 * DAY);
    await run(rig, 1);
    expect(await gapsAt(rig, T)).toHaveLength(1);
    rig.engine.expireItems();
    rig.pass(2 * DAY);
    await run(rig, 1);
    expect(await gapsAt(rig, T)).toEqual([]);
  });

  it("leaves out the time in which 1.1's relay runs beside it", async () => {
    const rig = createRig();
    await run(rig, 5);
    rig.publishUnlogged('first');
    await run(rig, 10, throughOldRelay);
    rig.publishUnlogged('last');
    expect(await gapsAt(rig, rig.system.now())).toHaveLength(1);
    await run(rig, 6);
    for (const minute of [5, 15]) expect(await gapsAt(rig, T + minute * MINUTE)).toMatchObject([{ confirmed: true }]);
    for (const minute of [3, 19]) expect(await gapsAt(rig, T + minute * MINUTE)).toEqual([]);
  });

  it.each([
    ['a rollback', 1],
    ['an outage of the sweeper', 0],
  ])('doubts a pause, and a scan shows it to be %s', async (_name, gaps) => {
    const rig = createRig();
    await run(rig, 5);
    if (gaps) rig.publishUnlogged('during');
    rig.pass(HOUR);
    rig.restartSweeper();
    await run(rig, 1);
    expect(await gapsAt(rig, T + 5 * MINUTE)).toEqual([expect.not.objectContaining({ confirmed: true })]);
    await run(rig, 2);
    expect(await gapsAt(rig, T + 5 * MINUTE)).toHaveLength(gaps);
  });

  it('has no gap while the relay is down and the sweeper publishes', async () => {
    const rig = createRig();
    await run(rig, 4);
    rig.commit('swept');
    for (let minute = 0; minute < 5; minute++) {
      rig.pass(MINUTE);
      await rig.sweep();
    }
    expect([await entriesOf(rig), (await readLogCoverage(rig.table)).gaps]).toMatchObject([[{ eventId: 'swept' }], []]);
  });

  it('spreads a long scan over sweeps', async () => {
    const rig = createRig();
    rig.on.Scan = ({ ExclusiveStartKey }) => {
      rig.pass(6 * SECOND);
      const page = Number(ExclusiveStartKey?.pk.S ?? 0) + 1;
      return { Items: [], LastEvaluatedKey: page < 5 ? { pk: { S: `${page}` } } : undefined };
    };
    await run(rig, 4);
    expect(await gapsAt(rig, T)).toMatchObject([{ after: '4' }]);
    await run(rig, 1);
    expect([await gapsAt(rig, T), rig.callsOf('Scan').length]).toEqual([[], 5]);
  });
});
