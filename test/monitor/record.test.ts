import { expect, test } from 'vitest';
import { DAY, HOUR, MINUTE } from '../../lib/base/time.js';
import {
  firstRecord,
  isHistory,
  isReplaced,
  markerMayHaveExpired,
  rememberedUntil,
  seenDeployed,
  wasAskedFor,
} from '../../lib/store/inbox/subscription-record.js';

const T = 1000 * DAY;
const days = (count) => count * 86_400;
const sale = (tenant) => ({ source: 'shop', eventType: 'sale', data: {}, metadata: { tenant } });
const deployed = (tenant, more = {}) => ({
  routing: { types: { shop: ['sale'] }, where: { tenant }, busArns: ['main'] },
  markerRetentionSeconds: days(45),
  queue: { url: 'first', createdAt: T },
  ...more,
});
const born = firstRecord(deployed(['a']), undefined, T + MINUTE);

test('a new subscription dates from its queue, and an old one from its record', () => {
  expect([T - 1, T].map((at) => wasAskedFor(born, sale('a'), at))).toEqual([false, true]);
  const old = firstRecord(deployed(['a']), undefined, T + DAY);
  expect([T, T + DAY].map((at) => isHistory(old, sale('a'), at))).toEqual([true, false]);
  expect(['main', 'added'].map((bus) => wasAskedFor(born, sale('a'), T, bus))).toEqual([true, false]);
});

test('an event is judged by the routing of its time', () => {
  const record = seenDeployed(born, deployed(['b']), T + HOUR);
  const asked = (tenant) => [T + HOUR - 1, T + HOUR].map((at) => wasAskedFor(record, sale(tenant), at));
  expect([asked('a'), asked('b')]).toEqual([
    [true, false],
    [false, true],
  ]);
  expect(seenDeployed(record, deployed(['b']), T + DAY).routings).toHaveLength(2);
});

test('a new queue within an hour is a move, and after that the time between is history', () => {
  const after = (time) => seenDeployed(born, deployed(['a'], { queue: { url: 'next', createdAt: time } }), time + 5);
  expect(after(T + HOUR)).toMatchObject({ routings: born.routings, unverified: [], queue: { url: 'next' } });
  const back = after(T + DAY);
  expect([T, T + HOUR, T + DAY].map((at) => isHistory(back, sale('a'), at))).toEqual([false, true, false]);
  expect(back.unverified).toMatchObject([{ since: T + MINUTE, until: T + DAY, reason: 'not-deployed' }]);
  expect([MINUTE, HOUR].map((later) => isReplaced(back, born.queue, T + DAY + later))).toEqual([true, false]);
});

test('a monitor that was silent for long leaves no gap', () => {
  expect(seenDeployed(born, deployed(['a']), T + 9 * DAY)).toMatchObject({ routings: born.routings, unverified: [] });
});

test('a marker lasts as long as the retention under which it may have been written', () => {
  const changed = (to) => seenDeployed(born, deployed(['a'], { markerRetentionSeconds: days(to) }), T + 40 * DAY);
  expect(markerMayHaveExpired(changed(120), T, T + 60 * DAY)).toBe(true);
  expect(markerMayHaveExpired(changed(120), T + 42 * DAY, T + 160 * DAY)).toBe(false);
  expect(rememberedUntil(changed(2), T)).toBe(T + 42 * DAY - HOUR);
  expect(rememberedUntil(born, T - 100 * DAY)).toBe(T - 55 * DAY - HOUR);
  expect(rememberedUntil({ ...born, usedBefore: false }, 0)).toBe(T + 45 * DAY - HOUR);
});

test('the birth that release 1.1 stored still bounds what markers prove', () => {
  const from = (rememberedSeconds) => firstRecord(deployed(['a']), { at: T - DAY, rememberedSeconds }, T + MINUTE);
  expect(rememberedUntil(from(days(30)), 0)).toBe(T + 29 * DAY - HOUR);
  expect(markerMayHaveExpired(from(0), 0, T)).toBe(true);
  expect(from(0).routings[0].since).toBe(T + MINUTE);
});

test('the record stays far below the size of an item however often the routing changes', () => {
  let record = born;
  for (let n = 0; n < 200; n++) record = seenDeployed(record, deployed([`${n}`.repeat(600)]), T + n * HOUR);
  expect(JSON.stringify(record).length).toBeLessThan(61_000);
  expect(wasAskedFor(record, sale('199'.repeat(600)), T + 200 * HOUR)).toBe(true);
});
