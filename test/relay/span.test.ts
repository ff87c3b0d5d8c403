import { expect, it } from 'vitest';
import { DAY, HOUR, MINUTE } from '../../lib/base/time.js';
import { eventsOfSpan } from '../../lib/operator/reading/span.js';
import { times } from '../support/times.js';
import { createRig } from './rig.js';

/** Lets the sweeper vouch for the log up to now. */
async function keepLog(rig) {
  for (let minute = 0; minute < 4; minute++) {
    rig.pass(MINUTE);
    await rig.sweep();
    await rig.relay();
    await rig.receive();
  }
}

async function read(rig, span) {
  rig.calls.length = 0;
  const events = [];
  const outbox = { table: rig.table, eventRetentionSeconds: rig.dependencies.settings.eventRetentionSeconds };
  for await (const page of eventsOfSpan(outbox, { until: Number.MAX_SAFE_INTEGER, ...span })) events.push(...page);
  const scanned = rig.calls.reduce((sum, call) => sum + call.scanned, 0);
  return { events, ids: events.map(({ eventId }) => eventId), scanned, scans: rig.callsOf('Scan').length };
}

it('reads the same for a span from a table that is ten times as large, and goes on after any event', async () => {
  const measure = async (older) => {
    const rig = createRig();
    for (const n of times(older, (n) => n)) rig.commit(`old${n}`);
    await rig.relay();
    rig.pass(DAY);
    const since = rig.system.now();
    for (const id of ['a', 'b', 'c']) rig.commit(id);
    rig.commit('other', { eventType: 'viewed' });
    await rig.relay();
    await keepLog(rig);
    const span = { since, types: ['sold'] };
    const { events, ...whole } = await read(rig, span);
    expect((await read(rig, { ...span, after: events[0].position })).ids).toEqual(['b', 'c']);
    return whole;
  };
  const small = await measure(10);
  expect(small).toMatchObject({ ids: ['a', 'b', 'c'], scans: 0 });
  expect(await measure(100)).toEqual(small);
});

it('has an event that was published long after its time', async () => {
  const rig = createRig();
  const since = rig.system.now();
  await keepLog(rig);
  rig.commit('late');
  rig.pass(DAY);
  await keepLog(rig);
  expect(await read(rig, { since, until: since + HOUR })).toMatchObject({ ids: ['late'], scans: 0 });
});

it('scans for a span in which release 1.1 published, or for which no sweep vouches', async () => {
  const rig = createRig();
  const since = rig.system.now();
  rig.publishUnlogged('before');
  expect((await read(rig, { since })).ids).toEqual(['before']);
  await keepLog(rig);
  expect((await read(rig, { since })).ids).toEqual(['before']);

  rig.pass(DAY);
  await keepLog(rig);
  const later = { since: rig.system.now() };
  expect((await read(rig, later)).scans).toBe(0);
  rig.pass(HOUR);
  rig.publishUnlogged('rolled-back');
  expect((await read(rig, later)).ids).toEqual(['rolled-back']);
});
