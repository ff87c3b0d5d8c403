import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import * as v from 'valibot';
import { beforeEach, expect, it } from 'vitest';
import * as z from 'zod';
import { checkContracts, exportContracts } from '../../lib/contracts/contracts.js';
import { defineSaga, defineSagaState, defineSubscription } from '../../lib/index.js';
import { Changed } from '../support/contracts.js';
import { scratchFolder } from '../support/fixture.js';

let folder = '';
const first = z.object({ attempt: z.int() });
const second = { schemaVersion: 2, schema: z.object({ tries: z.int() }) };
const upcast = ({ attempt }) => ({ tries: attempt });
const saga = (change = {}) =>
  defineSaga({ name: 'dunning', state: first, startedBy: [Changed], key: () => 'k', timeouts: ['retry'], ...change });
const moduleOf = (subscription) => ({ module: __filename, subscriptions: [subscription] });
const check = (subscription) => checkContracts([Changed], folder, moduleOf(subscription));
const save = (subscription, force = false) => exportContracts([Changed], folder, force, moduleOf(subscription));
const path = () => join(folder, 'subscriptions', 'dunning.subscription.json');

beforeEach(() => {
  folder = scratchFolder();
  save(saga());
});

it.each([
  ['a required field', saga({ state: first.extend({ currency: z.string() }) }), /state@1.currency is new and required/],
  ['another type', saga({ state: z.object({ attempt: z.string() }) }), /state@1.attempt changed its type/],
  ['a renamed timeout', saga({ timeouts: ['again'] }), /timeout retry was removed/],
  ['a version with no upcast', saga({ state: defineSagaState(second) }), /version 1 of the state was removed/],
  ['a schema that cannot be read', saga({ state: v.object({}) }), /no longer has a JSON Schema/],
  ['a plain subscription', defineSubscription({ name: 'dunning', events: [Changed] }), /state was removed/],
])('fails on %s until the export is forced', async (_, changed, problem) => {
  expect((await check(changed)).problems).toContainEqual(expect.stringMatching(problem));
  expect(save(changed).problems).toContainEqual(expect.stringMatching(problem));
  expect((await check(saga())).problems).toEqual([]);
  expect(save(changed, true).problems).toEqual([]);
  expect((await check(changed)).problems).toEqual([]);
});

it.each([
  ['an optional field', { state: first.extend({ note: z.string().optional() }) }, /state@1.note is new/],
  ['a timeout', { timeouts: ['retry', 'give-up'] }, /timeout give-up is new/],
  ['a version', { state: defineSagaState({ ...second, previous: { state: first, upcast } }) }, /version 2 .* is new/],
])('allows %s, and warns until it is exported', async (_, change, warning) => {
  expect(await check(saga(change))).toMatchObject({ problems: [], warnings: [expect.stringMatching(warning)] });
  save(saga(change));
  expect(await check(saga(change))).toMatchObject({ problems: [], warnings: [] });
});

it('says that a file with no state guards none, and names one that is damaged', async () => {
  const { state, timeouts, ...older } = JSON.parse(readFileSync(path(), 'utf8'));
  writeFileSync(path(), JSON.stringify(older));
  expect((await check(saga())).warnings.join()).toMatch(/timeout retry is new.*version 1 of the state is new/);
  writeFileSync(path(), JSON.stringify({ ...older, state, timeouts: 'retry' }));
  expect((await check(saga())).problems).toEqual([expect.stringMatching(/must have a list of timeouts/)]);
});
