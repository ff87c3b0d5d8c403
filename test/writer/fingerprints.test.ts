// A repeat may reach newer code than its first call did, so fingerprints must stay the release's.
import fc from 'fast-check';
import { expect, it } from 'vitest';
import { prepareWrite } from '../../lib/store/writes/writes.js';
import { contentFingerprint, requestFingerprint } from '../../lib/writer/fingerprints.js';
import { Changed } from '../support/contracts.js';
import { released } from '../support/released.js';

const old = await import(released('lib/writer/idempotency.ts'));
const oldWrites = await import(released('lib/writer/writes.ts'));

it('gives any request the fingerprint that the release gave it', () => {
  const cycle = { list: [] };
  cycle.list.push(cycle, { inner: cycle.list });
  const kinds = { withBigInt: true, withDate: true, withMap: true, withSet: true, withTypedArray: true };
  const anything = fc.anything({ ...kinds, withNullPrototype: true, withUnicodeString: true });
  const examples = [
    cycle,
    Buffer.alloc(200_000, 'abc'),
    Buffer.alloc(0),
    new ArrayBuffer(2),
    new URLSearchParams('a=1'),
    Object.assign([], { 2: Symbol() }),
  ];
  const agrees = (request) => requestFingerprint(request) === old.requestFingerprint(request);
  fc.assert(fc.property(anything, agrees), { seed: 1, numRuns: 500, examples: examples.map((each) => [each]) });
});

it("gives a commit's content the fingerprint that the release gave it", () => {
  const events = [Changed.create({ id: 'a' }), Changed.create({ id: 'b' }, { eventId: 'own' })];
  const ids = Array(5000).fill(events[0].eventId);
  const sets = [new Set(['b', ids[0]]), new Set([2, 1]), new Set([Buffer.from('b'), Buffer.from('a')])];
  const write = { Put: { TableName: 'T', Item: { pk: 'a', ids, sets, bytes: Buffer.from('abc') } } };
  const plan = (prepare) => ({ writes: [prepare(write, 0)], cancel: ['x'], drafts: [] });
  expect(contentFingerprint(plan(prepareWrite), events)).toBe(
    old.contentFingerprint(plan(oldWrites.prepareWrite), events),
  );
});

it('refuses what it cannot see into, also inside a Map', () => {
  expect(() => requestFingerprint(new Map([['file', new Blob(['a'])]]))).toThrow('holds a Blob');
});
