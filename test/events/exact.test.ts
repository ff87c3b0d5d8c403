import fc from 'fast-check';
import { expect, it } from 'vitest';
import { parseJson } from '../../lib/events/envelope.js';

const read = (literal, producer?) => parseJson(`{"a": [${literal}]}`, 'text', producer).a[0];

it.each([
  '9007199254740993',
  '-731204655120987141',
  '1152921504606846976',
  '12345678901234567.89',
  '0.123456789012345678',
  '1e400',
  '-1E+400',
  '1e-400',
  `1.${'1'.repeat(200)}`,
])('keeps the digits of %s, which a number would lose', (literal) => {
  expect([read(literal, 'outbox'), read(literal, 'external')]).toEqual([literal, literal]);
});

it.each([
  '9007199254740991',
  '-9007199254740991',
  '0.30000000000000004',
  '0.10000000000000001',
  '19.990000000000000000',
  '0.0000000000000000',
  '1.5e300',
  '5e-324',
])('reads %s as the number that it is', (literal) => {
  expect([read(literal, 'outbox'), read(literal, 'external')]).toEqual([Number(literal), Number(literal)]);
});

it("reads back every number that an outbox can write, and every one of a partner's 64-bit ids", () => {
  const written = fc.double({ noNaN: true, noDefaultInfinity: true }).filter((value) => !Object.is(value, -0));
  fc.assert(
    fc.property(written, (value) => read(JSON.stringify(value)) === value),
    { seed: 24, numRuns: 2000 },
  );
  const ids = fc.bigInt({ min: 2n ** 53n, max: 2n ** 64n }).map(String);
  fc.assert(
    fc.property(ids, (id) => read(id, 'external') === id),
    { seed: 24, examples: [['731204655120987100']] },
  );
});

it('leaves digits in text alone, whatever is escaped around them', () => {
  const text = fc.string({ unit: fc.constantFrom('"', '\\', ':', ',', '[', '731204655120987141', '\n') });
  const property = fc.property(text, text, (key, value) => {
    const json = `{${JSON.stringify(`k${key}`)}:${JSON.stringify(value)},"id":731204655120987141}`;
    expect(parseJson(json, 'text')).toEqual({ [`k${key}`]: value, id: '731204655120987141' });
  });
  fc.assert(property, { seed: 24 });
});
