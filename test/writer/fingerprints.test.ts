// A repeat may reach newer code than its first call did. These are the fingerprints that releases have stored.
import { expect, it } from 'vitest';
import { prepareWrite } from '../../lib/store/writes/writes.js';
import { contentFingerprint, requestFingerprint } from '../../lib/writer/fingerprints.js';
import { Changed } from '../support/contracts.js';

const cycle = { list: [] };
cycle.list.push(cycle, { inner: cycle.list });

it.each([
  [
    'scalars',
    [null, undefined, true, 0, -0, 1e21, 0.1, Number.NaN, -Infinity, 2n ** 70n, '', 'é😀\ud800"'],
    '1118685be4e672037c55aa010812b701a17782f0276ef4d7ee6521a1b0531d93',
  ],
  ['a lone string', 'a', 'c847956e6470a5a77bcd10cb2b54310b7232a81b87f203459d7a4f87c27ef93e'],
  [
    'keys in any order',
    { b: 1, a: { é: 1, Z: 2, z: undefined, 10: 3, 9: 4 } },
    'c5914890ff03deb64ad09b4f32533aba0762ea97c62974ad9c841506738d6693',
  ],
  [
    'no prototype',
    Object.assign(Object.create(null), { a: 1 }),
    '6580c15e3b0d5667d4069c96d3bd3ef3abea6d4dc52fcb1bb71fa75236031431',
  ],
  ['dates', [new Date(0), new Date(Number.NaN)], '91deffd36868be4e734a049ac9a13527f6aaab7be0701abfd24e51f3db1345af'],
  [
    'a map',
    new Map([
      ['b', 1],
      [{ a: 1 }, new Set([2])],
    ]),
    '906eb78feaf0d304ac10826a828ae04f1f0ec94dfc4b41d8ac024930d7cf368b',
  ],
  ['a set', new Set(['b', 'a', 10, 9]), '087158dfd75da73ac83aa50ff29e32b1ed5f4a37373ff1957e6468b20ef14fa9'],
  [
    'typed arrays',
    [new Uint8Array([1, 2]), new Int16Array([-1]), new Float64Array([0.5]), new ArrayBuffer(2)],
    'e6e000af430e3203077682c621020b6f0803e304fd822f158b4b86c599c2bd8e',
  ],
  [
    'buffers',
    [Buffer.alloc(0), Buffer.alloc(200_000, 'abc')],
    '893e9cdced951a8a3df1968c0179911738fe59cac46a61b36a9f770edae9e614',
  ],
  ['search parameters', new URLSearchParams('a=1'), 'b91475a304bf2cac694c9c86fe35e712152148d98178d11c72fad6a243d4fca0'],
  [
    'holes and symbols',
    Object.assign([], { 2: Symbol() }),
    '949a1fdcaeb393346b05ef61d8fe64ffa34aa08a9f9b567eaedd4c8f448e3690',
  ],
  ['a cycle', cycle, '126e1344f8829f730962b325d6dfd1fe41ec0916ae2a4af6063e239b04749a62'],
])('keeps the fingerprint of a request with %s', (_name, request, fingerprint) => {
  expect(requestFingerprint(request)).toBe(fingerprint);
});

it("keeps the fingerprint of a commit's content", () => {
  const events = [Changed.create({ id: 'a' }), Changed.create({ id: 'b' }, { eventId: 'own' })];
  const ids = Array(5000).fill(events[0].eventId);
  const sets = [new Set(['b', ids[0]]), new Set([2, 1]), new Set([Buffer.from('b'), Buffer.from('a')])];
  const write = { Put: { TableName: 'T', Item: { pk: 'a', ids, sets, bytes: Buffer.from('abc') } } };
  const plan = { writes: [prepareWrite(write, 0)], increments: [], cancel: ['x'], drafts: [] };
  expect(contentFingerprint(plan, events)).toBe('b0621c25c450175b2d519f9b50e1d93c034d662fc886ed8e3c3984bf26d998a7');
});

it('refuses what it cannot see into, also inside a Map', () => {
  expect(() => requestFingerprint(new Map([['file', new Blob(['a'])]]))).toThrow('holds a Blob');
});
