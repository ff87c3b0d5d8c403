import { spawnSync } from 'node:child_process';
import { expect, it } from 'vitest';
import { defineEvent, defineSubscription } from '../../lib/index.js';
import { Changed, Echoed } from '../support/contracts.js';

const contract = { source: 's', type: 't', schemaVersion: 1, schema: Changed.schema };
const upcast = (old) => old;

it.each([
  [{ source: 'aws.s3' }, /AWS reserves/],
  [{ type: '' }, /type must be a string that is not empty/],
  [{ schemaVersion: 0 }, /whole number of 1 or more/],
  [{ schema: { type: 'object' } }, /Standard Schema/],
  [{ version: 1 }, /no option "version"/],
  [{ previous: { event: Changed, upcast } }, /lower version of t from s/],
  [{ previous: { event: defineEvent(contract), upcast } }, /lower version/],
])('defineEvent refuses %o', (change, message) => {
  expect(() => defineEvent({ ...contract, ...change })).toThrow(message);
});

it.each([
  [{ name: 'a b' }, /name must be/],
  [{ events: [] }, /one or more/],
  [{ events: [Changed, Changed] }, /twice/],
  [{ ordering: { aggregate: 'a', mode: 'sequential' } }, /start.*must be 'first'/],
  [{ ordering: { aggregate: 'a', mode: 'fifo' } }, /'sequential' or 'latest'/],
  [{ ordering: { aggregate: 'a', mode: 'sequential', start: 'any', startWaitSeconds: 901 } }, /from 1 to 900/],
  [{ events: [Changed, Echoed], ordering: { aggregate: 'a', mode: 'latest' } }, /snapshots/],
])('defineSubscription refuses case %#', (change, message) => {
  expect(() => defineSubscription({ name: 'n', events: [Changed], ...change })).toThrow(message);
});

it('infers payloads, and does not compile a missing handler or a wrong field', () => {
  const flags = [
    '--ignoreConfig',
    '--noEmit',
    '--strict',
    '--skipLibCheck',
    '--module',
    'NodeNext',
    '--target',
    'ES2023',
    '--types',
    'node',
  ];
  const args = [
    'node_modules/typescript/bin/tsc',
    ...flags,
    'test/events/inference.types.ts',
    'test/consumer/effect-results.types.ts',
    'test/saga/inference.types.ts',
  ];
  expect(spawnSync(process.execPath, args, { encoding: 'utf8' })).toMatchObject({ stdout: '', status: 0 });
});
