import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeEach, expect, it } from 'vitest';
import { checkContracts, exportContracts } from '../../lib/contracts/contracts.js';
import { defineSubscription } from '../../lib/index.js';
import { Changed } from '../support/contracts.js';
import { objectCreated, Uploaded } from '../support/external-events.js';
import { scratchFolder } from '../support/fixture.js';

let root = '';
let folder = '';
const recordOf = (name) => join(folder, 'subscriptions', `${name}.subscription.json`);
function moduleOf(names, file = 'contracts.ts') {
  writeFileSync(join(root, file), '');
  const subscriptions = names.map(([name, storedAs]) => defineSubscription({ name, storedAs, events: [Changed] }));
  return { module: join(root, file), subscriptions };
}
const check = (...args) => checkContracts([Changed], folder, moduleOf(...args));
const save = (names, force = false) => exportContracts([Changed], folder, force, moduleOf(names));

beforeEach(() => {
  root = scratchFolder();
  folder = join(root, 'contracts');
  save([['billing'], ['stock']]);
});

it('records each subscription under its stored name', async () => {
  expect(save([['eu-billing', 'billing'], ['stock']]).problems).toEqual([]);
  const record = JSON.parse(readFileSync(recordOf('billing'), 'utf8'));
  expect(record).toEqual({ name: 'eu-billing', storedAs: 'billing', module: '../contracts.ts' });
  expect(await check([['europe', 'billing'], ['stock']])).toMatchObject({ problems: [], warnings: [] });
});

it.each([
  ['a rename', [['eu-billing'], ['stock']]],
  ['a change of case', [['Billing'], ['stock']]],
  ['a new stored name', [['billing', 'billing-2'], ['stock']]],
  [
    'a swap',
    [
      ['billing', 'stock'],
      ['stock', 'billing'],
    ],
  ],
])('fails on %s, in check and in export', async (_, names) => {
  const problem = expect.stringContaining("storedAs: 'billing'");
  expect((await check(names)).problems).toContainEqual(problem);
  expect(save(names).problems).toContainEqual(problem);
  expect((await check([['billing'], ['stock']])).problems).toEqual([]);
});

it('forgets a subscription only when forced', async () => {
  expect(save([['stock']], true)).toMatchObject({ problems: [], warnings: [expect.stringContaining('was removed')] });
  expect(existsSync(recordOf('billing'))).toBe(false);
});

it("leaves another module's subscriptions alone, unless that module is gone", async () => {
  const report = await check([['audit']], 'other.ts');
  expect(report.problems).toEqual([]);
  expect(report.warnings.join()).toMatch(/billing.* was not checked.*audit.* nothing guards against a rename/);
  rmSync(join(root, 'contracts.ts'));
  expect((await check([['audit']], 'other.ts')).problems).toHaveLength(2);
});

it('reads a record with a BOM and CRLF, and names one that is damaged', async () => {
  writeFileSync(recordOf('stock'), `\uFEFF${readFileSync(recordOf('stock'), 'utf8').replaceAll('\n', '\r\n')}`);
  writeFileSync(recordOf('billing'), '{}');
  expect((await check([['billing'], ['stock']])).problems).toEqual([expect.stringMatching(/billing.* must have name/)]);
});

it('publishes no schema of an external event, and reads its fixtures as they came from the bus', async () => {
  expect(exportContracts([Uploaded], folder).files).toEqual([]);
  const fixtures = join(folder, 'aws.s3', 'fixtures');
  mkdirSync(fixtures, { recursive: true });
  writeFileSync(join(fixtures, 'good.json'), JSON.stringify(objectCreated('a.png')));
  writeFileSync(join(fixtures, 'no-id.json'), JSON.stringify(objectCreated('a.png', null)));
  expect(await checkContracts([Uploaded], folder)).toMatchObject({
    files: [join(fixtures, 'good.json')],
    problems: [expect.stringMatching(/no-id.json no longer reads: .* part 3/)],
  });
});
