import { gzipSync } from 'node:zlib';
import { expect, it } from 'vitest';
import { Fingerprints } from '../../lib/archive/fingerprints.js';
import { decodeLines, encodeLines, formatLine, MAX_OBJECT_BYTES, planObjects } from '../../lib/archive/format.js';
import { RecentIdentities } from '../../lib/archive/identities.js';
import { EarlierReads } from '../../lib/operator/erase/timing.js';

const T = Date.UTC(2027, 0, 31, 23, 59, 59);
const HOUR = 3_600_000;
const text = (more = '"data":{}') =>
  `{"format":1,"source":"shop","eventId":"e","eventType":"t","schemaVersion":1,"occurredAt":"2027-01-31T23:59:59Z",${more}}`;

it("keeps an envelope's own text on one line, with numbers that JavaScript would round", () => {
  const line = formatLine({
    envelope: `\r\n${text('\n"data":{"n":12345678901234567890,"s":"a\\nb"}')}\n`,
    publishedAt: T,
  });
  expect(line).toContain('12345678901234567890');
  const [{ event }, ...others] = decodeLines(encodeLines([line]));
  expect([event.publishedAt, event.envelope.data.s, 'publishedAt' in event.envelope, others]).toEqual([
    T,
    'a\nb',
    false,
    [],
  ]);
});

it('reads imported lines with a BOM, CRLF and no publishedAt, and names those that are no event without quoting them', () => {
  const lines = decodeLines(gzipSync(`\uFEFF${text()}\r\n\r\nsecret\r\n${text().replace(':1,', ':2,')}\r\n`));
  expect(Array.from(lines, ({ event, unreadable }) => event?.publishedAt ?? unreadable)).toEqual([
    T,
    expect.not.stringContaining('secret'),
    expect.stringContaining('Upgrade'),
  ]);
  expect(decodeLines(encodeLines([text()]).subarray(0, -3))).toBeUndefined();
});

it('reads joined gzip files and a last line with no break, and refuses what is empty or unpacks past the limit', () => {
  const body = text(`"data":"${'é'.repeat(20_000)}"`);
  const lines = decodeLines(Buffer.concat([encodeLines([body]), gzipSync(text())]));
  for (const _pass of [1, 2]) expect(Array.from(lines, (line) => line.text)).toEqual([body, text()]);
  expect(decodeLines(new Uint8Array())).toBeUndefined();
  expect(decodeLines(gzipSync(Buffer.alloc(MAX_OBJECT_BYTES + 1), { level: 1 }))).toBeUndefined();
});

it('has the fingerprint of each key that was added, before or after it was first asked, and no other', () => {
  const keys = Array.from({ length: 40 }, (_, index) => `${index}`);
  const fingerprints = new Fingerprints();
  for (const end of [0, 1, 7, 8, 30]) {
    for (const key of keys.slice(0, end)) fingerprints.add(key);
    expect(keys.filter((key) => fingerprints.has(key))).toEqual(keys.slice(0, end));
  }
});

it('gives each day an object, whose key is the same on a retry and says nothing of the payloads', () => {
  const records = (envelope) =>
    [T + 1000, T].map((at) => ({ pk: `event#${at}`, envelope, availableAt: at, publishedAt: T + 2000 }));
  const keys = (...args) => planObjects({ prefix: 'p/' }, ...args).map(({ key }) => key);
  expect(keys(records(text()))).toEqual([
    expect.stringMatching(/^p\/dt=2027-01-31\/235959-\w{32}\.jsonl\.gz$/),
    expect.stringMatching(/^p\/dt=2027-02-01\/000000-\w{32}\.jsonl\.gz$/),
  ]);
  expect(keys(records(text('"data":1')))).toEqual(keys(records(text())));
  expect(keys(records(text()), 'a')).not.toEqual(keys(records(text()), 'b'));
});

it('cuts a large batch into objects of 1 MB, each with a key of its own', () => {
  const envelope = 'é'.repeat(2 ** 17);
  const records = Array.from({ length: 9 }, (_, index) => ({
    pk: `${index}`,
    envelope,
    availableAt: T,
    publishedAt: T,
  }));
  const objects = planObjects({ prefix: '' }, records);
  expect(objects.map((object) => object.records.map(({ pk }) => pk).join(''))).toEqual(['0123', '4567', '8']);
  expect(new Set(objects.map(({ key }) => key)).size).toBe(3);
});

it('drops a near duplicate, and forgets a far one rather than grow', () => {
  const recent = new RecentIdentities();
  const add = (eventId, source = 'shop') => recent.add({ source, eventId });
  expect([add('a'), add('a'), add('a', 'other')]).toEqual([true, false, true]);
  for (let index = 0; index < 40_000; index++) add(`${index}`);
  expect([add('39999'), add('a')]).toEqual([false, true]);
});

it.each([
  ['scheduled', { status: 'scheduled', dueAt: T + HOUR }, true, 0],
  ['cancelled', { status: 'discarded', cancelledAt: T }, true, 0],
  ['pending', { status: 'pending', dueAt: T }, false, 125],
  ['parked', { status: 'parked', dueAt: T }, false, 125],
  ['just published', { status: 'published', publishedAt: T }, false, 125],
  ['long published', { status: 'published', publishedAt: T - HOUR }, false, 0],
  ['long published and archived', { status: 'published', publishedAt: T - HOUR }, true, 125],
])(
  'the erasure of an event that is %s outwaits whoever could write it back',
  async (_name, event, archive, seconds) => {
    let slept = 0;
    const system = {
      now: () => T + slept,
      sleep: async (ms) => {
        slept += ms;
      },
    };
    const reads = new EarlierReads({ session: { system } });
    reads.add({ archive }, event, T);
    await reads.outwait();
    expect(slept / 1000).toBe(seconds);
  },
);
