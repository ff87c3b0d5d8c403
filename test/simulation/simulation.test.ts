import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { LaggingIndex } from './aws/indexes.js';
import { BRANCH_PATCHES } from './branches.js';
import { loadSimulator, patchedSources } from './bundle.js';
import { FOCUS } from './focus.js';
import { MUTANTS } from './mutants.js';
import { PARTS } from './parts.js';
import { explainFailure } from './report.js';

test('a seed replays step for step, traced or not, and in another process', async () => {
  const { simulate } = await loadSimulator();
  const trace: string[] = [];
  const first = await simulate(7, { trace, only: 'main' });
  expect(first.violation).toBeUndefined();
  expect(trace.length).toBeGreaterThan(500);
  expect(await simulate(7, { only: 'main' })).toEqual(first);

  const command = ['--import', 'tsx', join(__dirname, 'run.ts'), '--seed', '7', '--only', 'main', '--trace', '--json'];
  const { status, stdout } = spawnSync(process.execPath, command, { encoding: 'utf8', maxBuffer: 2 ** 26 });
  const lines = stdout.trimEnd().split('\n');
  const faults = Object.values(first.faults).reduce((sum, count) => sum + count, 0);
  expect(status).toBe(0);
  expect(lines.slice(1, -1)).toEqual(trace);
  expect(JSON.parse(lines.at(-1))).toEqual({ seeds: 1, events: first.events, faults, violations: 0 });
});

test.each(Object.keys(PARTS))('the part %s replays step for step', async (only) => {
  const { simulate } = await loadSimulator();
  const traces = [[], []];
  for (const trace of traces) await simulate(35, { trace, only });
  expect(traces[0].length).toBeGreaterThan(0);
  expect(traces[1]).toEqual(traces[0]);
});

test('a planted bug is reported with its seed, and the story of its event', async () => {
  const simulator = await loadSimulator(MUTANTS.find(({ name }) => name === 'mark before publish').patches);
  const report = await explainFailure(simulator, 1, 'main');
  const [, eventId] = /^Seed 1 breaks guarantee 3: (e\d+) is marked published/.exec(report) ?? [];
  expect(report).toMatch(
    new RegExp(`COMMIT .* ${eventId}\\b[^]*${eventId} is now published[^]*--seed 1 --only main --trace`),
  );
});

test('every mutant and named branch still applies to the source, and a patch that does not is an error', () => {
  expect(() => patchedSources(BRANCH_PATCHES)).not.toThrow();
  for (const { name, patches } of MUTANTS) expect(() => patchedSources(patches), name).not.toThrow();
  expect(MUTANTS.map(({ name }) => name)).toEqual(expect.arrayContaining(Object.keys(FOCUS)));
  const stale = { file: 'lib/relay/relay.ts', find: 'code that is long gone', replace: '' };
  expect(() => patchedSources([stale])).toThrow('A patch no longer applies: lib/relay/relay.ts');
});

test.each([
  ['', [1, 2, 3]],
  [' AND #order <= :upTo', [1, 2]],
  [' AND #order < :upTo', [1]],
  [' AND #order >= :upTo', [2, 3]],
  [' AND #order > :upTo', [3]],
  [' AND #order BETWEEN :from AND :upTo', [2]],
])('a lagging index keeps to the bound "%s"', (bound, orders) => {
  const world = { now: 1, strikes: () => false, scheduler: { at() {} } };
  const index = new LaggingIndex(world, { partitionKey: 'part', sortKey: 'order' });
  for (const order of [1, 2, 3, 4]) {
    const newItem = { pk: { S: `${order}` }, part: { S: 'p' }, order: { N: `${order}` } };
    index.follow({ keys: newItem, newItem }, order === 4 ? 1000 : 0);
  }
  const { Items } = index.query({
    KeyConditionExpression: `#part = :partition${bound}`,
    ExpressionAttributeValues: { ':partition': { S: 'p' }, ':from': { N: '2' }, ':upTo': { N: '2' } },
  });
  expect(Items.map(({ order }) => Number(order.N))).toEqual(orders);
});
