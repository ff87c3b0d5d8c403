import { expect, test } from 'vitest';
import { compileInput } from '../../lib/local/events/input.js';
import { compilePattern } from '../../lib/local/events/pattern.js';
import { compileSchedule } from '../../lib/local/events/schedule.js';

test.each([
  [
    ['x', 1],
    ['x', 1, ['y', 'x']],
    ['y', '1', undefined],
  ],
  [[null], [null], [undefined, '']],
  [[{ prefix: 'ab' }], ['abc'], ['Abc', 'cab', 1]],
  [[{ suffix: { 'equals-ignore-case': 'B' } }], ['ab'], ['ba']],
  [[{ 'equals-ignore-case': 'Ab' }], ['aB'], ['abc']],
  [[{ wildcard: 'a*.c' }], ['ab.c'], ['abxc']],
  [[{ wildcard: '*a?*a' }], ['a?a', 'xa?ya'], ['a?', 'aba', 1]],
  [[{ wildcard: 'ab*ba' }], ['abba'], ['aba']],
  [[{ wildcard: String.raw`a\*\\*` }], ['a*\\', 'a*\\b'], ['ab\\']],
  [[{ cidr: '10.0.0.0/24' }], ['10.0.0.255'], ['10.0.1.0', '::1', 'text']],
  [[{ cidr: '2001:db8::/32' }], ['2001:DB8:0::1'], ['2001:db9::1', '10.0.0.1']],
  [[{ 'anything-but': { wildcard: ['*/lib/*', '*.md'] } }], ['a/b'], ['a/lib/b', 'a.md']],
  [[{ 'anything-but': { 'equals-ignore-case': ['a', 'b'] } }], ['c'], ['A', 'B']],
  [{ 'b.c': [1] }, [{ b: { c: 1 } }, { 'b.c': 1 }], [{ b: 1 }]],
  [{ b: { c: [1] } }, [{ 'b.c': 1 }], [{ 'b.d': 1 }]],
  [{ constructor: [{ exists: true }] }, [{ constructor: 1 }], [{}]],
  [[{ 'anything-but': ['x', 1] }], ['y', 2], ['x', 1, undefined]],
  [[{ 'anything-but': { prefix: 'a' } }], ['b'], ['ab']],
  [[{ exists: true }], [0, null], [undefined, { b: 1 }]],
  [[{ exists: false }], [undefined], ['']],
  [[{ numeric: ['>', 0, '<=', 5] }], [5], [0, 6, '3']],
  [{ b: [{ exists: false }] }, [undefined, {}], [{ b: 1 }]],
  [{ $or: [{ b: [1] }, { c: [2] }] }, [{ b: 1 }, { c: 2 }], [{ b: 2, c: 1 }]],
])('the pattern %j', (pattern, matching, others) => {
  const matches = compilePattern({ a: pattern });
  expect([...matching, ...others].filter((a) => matches({ a }))).toEqual(matching);
});

test.each([
  ['cron(0/15 * * * ? *)', '2026-01-01T10:15:00.000Z'],
  ['cron(30 8 ? * MON-WED *)', '2026-01-05T08:30:00.000Z'],
  ['cron(0 0 29 FEB ? *)', '2028-02-29T00:00:00.000Z'],
  ['cron(0/30 20-2 ? * MON-FRI *)', '2026-01-01T20:00:00.000Z'],
  ['cron(30,15 * * * ? *)', '2026-01-01T10:15:00.000Z'],
  ['cron(0 0 31 APR-MAY ? *)', '2026-05-31T00:00:00.000Z'],
  ['cron(0 0 L FEB ? *)', '2026-02-28T00:00:00.000Z'],
  ['cron(0 0 L-2 * ? *)', '2026-01-29T00:00:00.000Z'],
  ['cron(0 0 LW * ? *)', '2026-01-30T00:00:00.000Z'],
  ['cron(0 0 4W * ? *)', '2026-01-05T00:00:00.000Z'],
  ['cron(0 0 1W AUG ? *)', '2026-08-03T00:00:00.000Z'],
  ['cron(0 0 31W MAY ? *)', '2026-05-29T00:00:00.000Z'],
  ['cron(0 0 ? * L *)', '2026-01-03T00:00:00.000Z'],
  ['cron(15 10 ? * 6L 2027-2030)', '2027-01-29T10:15:00.000Z'],
  ['cron(0 0 ? * TUE#2 *)', '2026-01-13T00:00:00.000Z'],
  ['cron(0 0 ? * FRI-MON *)', '2026-01-02T00:00:00.000Z'],
])('%s next fires at %s', (expression, next) => {
  expect(new Date(compileSchedule(expression, 0)(Date.parse('2026-01-01T10:00:00Z'))).toISOString()).toBe(next);
});

test.each([
  [[{ wildcard: 'a**' }], 'two wildcards in a row'],
  [[{ wildcard: 'a\\b' }], 'backslash'],
  [[{ cidr: '10.0.0.0/33' }], 'an address range'],
  [[{ exists: 'yes' }], 'true or false'],
  [[{ numeric: ['<', 5, '>', 1] }], 'a lower and then an upper bound'],
  [[{ 'anything-but': { numeric: ['=', 1] } }], 'cannot follow anything-but'],
  [{ $or: [{ b: [1] }] }, 'at least two'],
  [[], 'an array with members'],
])('the pattern %j is refused', (pattern, message) => {
  expect(() => compilePattern({ a: pattern })).toThrow(message);
});

test.each([
  ['cron(0 0 * * * *)', 'must have ? for either'],
  ['cron(60 0 * * ? *)', '"60" is not valid'],
  ['cron(0 0 ? * 3#1,6#3 *)', 'is not valid'],
  ['cron(0 0 ? MON 1 *)', '"MON" is not valid'],
  ['rate(1 hours)', 'singular'],
])('the schedule %s is refused', (expression, message) => {
  expect(() => compileSchedule(expression, 0)).toThrow(message);
});

const event = { source: 'shop', detail: { id: 'a"b', n: 2, lines: [{ sku: 'x' }, { sku: 'y' }] } };
const InputPathsMap = {
  id: '$.detail.id',
  n: '$.detail.n',
  first: '$.detail.lines[0]',
  skus: '$.detail.lines[*].sku',
  none: '$.detail.none',
};
const transform = (InputTemplate) =>
  compileInput({ InputTransformer: { InputPathsMap, InputTemplate } }, { name: 'rule', arn: 'arn' })(event, 0);

test.each([
  ['{"id":<id>,"n":<n>,"first":<first>,"skus":<skus>}', '{"id":"a\\"b","n":2,"first":{"sku":"x"},"skus":["x","y"]}'],
  ['{"text":"<n> of <first><none>, <b>"}', '{"text":"2 of {sku:x}, <b>"}'],
  ['"Rule <aws.events.rule-name> at <aws.events.event.ingestion-time>"', '"Rule rule at 1970-01-01T00:00:00.000Z"'],
  ['{"head":<aws.events.event>}', '{"head":{"source":"shop"}}'],
  ['{"all":<aws.events.event.json>}', JSON.stringify({ all: event })],
  ['<id> has <n>', 'a"b has 2'],
])('the input template %s', (template, body) => {
  expect(transform(template)).toBe(body);
});

test('a value that breaks the string it is put in fails the delivery', () => {
  expect(() => transform('{"id":"<id>"}')).toThrow(expect.objectContaining({ name: 'INVALID_JSON' }));
});
