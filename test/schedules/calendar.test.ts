import { expect, it } from 'vitest';
import { cron, every } from '../../lib/index.js';
import { timesDue } from '../../lib/schedules/calendar.js';

/** The first `count` times after a commit at `now`, to the minute. */
function timesOf(repeat, now, count, end = Infinity) {
  const { rule, nextAt } = repeat.start(Date.parse(now));
  return timesDue(rule, nextAt, end, count).times.map((time) => new Date(time).toISOString().slice(0, 16));
}
const timeZone = 'Europe/London';

it.each([
  [
    'month ends',
    every({ months: 1 }, { from: '2027-01-31T09:00:00Z' }),
    '2027-01-31T09:00Z',
    ['2027-02-28T09:00', '2027-03-31T09:00', '2027-04-30T09:00'],
  ],
  [
    'a leap day by months',
    every({ months: 1 }, { from: new Date('1990-01-30T00:00:00Z') }),
    '2028-02-01T00:00Z',
    ['2028-02-29T00:00', '2028-03-30T00:00'],
  ],
  [
    'a leap day by years',
    every({ years: 2 }, { from: '2024-02-29T00:00:00Z' }),
    '2025-01-01T00:00Z',
    ['2026-02-28T00:00', '2028-02-29T00:00'],
  ],
  [
    'a start in the future',
    every({ weeks: 1 }, { from: '2027-06-01T00:00:00Z' }),
    '2027-01-01T00:00Z',
    ['2027-06-01T00:00', '2027-06-08T00:00'],
  ],
  ['no start', every({ hours: 1, minutes: 30 }), '2027-01-01T00:10Z', ['2027-01-01T01:40', '2027-01-01T03:10']],
  [
    "a month's end in its own zone",
    every({ months: 1 }, { from: '2027-01-31T23:30:00-05:00', timeZone: 'America/New_York' }),
    '2027-02-02T00:00Z',
    ['2027-03-01T04:30', '2027-04-01T03:30'],
  ],
  [
    'days as the clocks go forward',
    every({ days: 1 }, { from: '2027-03-26T01:30:00Z', timeZone }),
    '2027-03-27T00:00Z',
    ['2027-03-27T01:30', '2027-03-28T01:30', '2027-03-29T00:30'],
  ],
  [
    'days as the clocks go back',
    every({ days: 1 }, { from: '2027-10-29T00:30:00Z', timeZone }),
    '2027-10-30T12:00Z',
    ['2027-10-31T00:30', '2027-11-01T01:30'],
  ],
  [
    'hours as the clocks go back',
    every({ hours: 1 }, { from: '2027-01-01T00:30:00Z', timeZone }),
    '2027-10-31T00:00Z',
    ['2027-10-31T00:30', '2027-10-31T01:30', '2027-10-31T02:30'],
  ],
  ['Mondays', cron('0 9 * * MON', { timeZone }), '2027-03-20T00:00Z', ['2027-03-22T09:00', '2027-03-29T08:00']],
  [
    'a time that the clocks jump over',
    cron('30 1 * * *', { timeZone }),
    '2027-03-27T12:00Z',
    ['2027-03-28T01:00', '2027-03-29T00:30'],
  ],
  [
    'several such times',
    cron('*/30 * * * *', { timeZone }),
    '2027-03-28T00:15Z',
    ['2027-03-28T00:30', '2027-03-28T01:00', '2027-03-28T01:30'],
  ],
  [
    'a time that the clocks show twice',
    cron('30 1 * * *', { timeZone }),
    '2027-10-30T12:00Z',
    ['2027-10-31T00:30', '2027-11-01T01:30'],
  ],
  ['a commit in the repeated hour', cron('30 1 * * *', { timeZone }), '2027-10-31T01:10Z', ['2027-11-01T01:30']],
  ['the last day', cron('0 0 L * *'), '2028-02-01T00:00Z', ['2028-02-29T00:00', '2028-03-31T00:00']],
  ['only leap days', cron('0 0 29 2 *'), '2027-01-01T00:00Z', ['2028-02-29T00:00', '2032-02-29T00:00']],
  ['another spelling', cron(' 0/20  9 ? * sun '), '2027-01-01T00:00Z', ['2027-01-03T09:00', '2027-01-03T09:20']],
  ['a commit at one of its times', cron('0 * * * *'), '2027-01-01T00:00Z', ['2027-01-01T01:00']],
])('has the right times for %s', (_, repeat, now, times) => {
  expect(timesOf(repeat, now, times.length)).toEqual(times);
});

it.each([
  [cron('* * * * *', { ifMissed: 'latest' }), '2027-01-08T05:07'],
  [cron('0,1,2 9 * * MON', { ifMissed: 'latest' }), '2027-01-04T09:02'],
  [every({ days: 5 }, { ifMissed: 'latest' }), '2027-01-06T00:00'],
])('gives only the latest of the missed times', (repeat, latest) => {
  expect(timesOf(repeat, '2027-01-01T00:00Z', 9, Date.parse('2027-01-08T05:07:30Z'))).toEqual([latest]);
});

it.each([
  [() => cron('0 0 9 * * MON'), 'five fields'],
  [() => cron('61 * * * *'), 'not valid'],
  [() => cron('0 0 30 2 *'), 'no time in the future'],
  [() => cron('0 9 * * *', { timeZone: 'London' }), 'IANA'],
  [() => cron('0 9 * * *', { timeZone: '+01:00' }), 'IANA'],
  [() => cron('0 9 * * *', { timezone: 'UTC' }), 'no option "timezone"'],
  [() => cron('0 9 * * *', { ifMissed: 'skip' }), "'all' or 'latest'"],
  [() => every({ seconds: 30 }), 'no option "seconds"'],
  [() => every({}), 'a minute or more'],
  [() => every({ days: 0.5 }), 'whole numbers'],
  [() => every({ months: 1, days: -1 }), 'whole numbers'],
  [() => every({ days: 1 }, { from: '2027-01-01' }), 'with a zone'],
  [() => every({ days: 1 }, { from: new Date('nonsense') }), 'with a zone'],
  [() => every({ years: 1e9 }).start(0), 'no time in the future'],
])('refuses %s', (call, message) => {
  expect(call).toThrow(message);
});
