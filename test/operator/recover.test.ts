// The drills on the Orders example are in test/conformance/restore-drills.test.ts.
import { join } from 'node:path';
import { Stack } from 'aws-cdk-lib';
import { AttributeType, Table } from 'aws-cdk-lib/aws-dynamodb';
import { Code } from 'aws-cdk-lib/aws-lambda';
import { expect, it, onTestFinished } from 'vitest';
import { once } from '../../lib/base/once.js';
import { Consumer, Inbox, Outbox } from '../../lib/cdk/index.js';
import { createOutbox, every } from '../../lib/index.js';
import { createOperator } from '../../lib/operator/index.js';
import { newApp, newFunction } from '../cdk/support.js';
import { cliOf } from '../cli/support.js';
import { bundleInto } from '../support/bundles.js';
import { Changed, Echoed, subscriptions } from '../support/contracts.js';
import { instantClock, MINUTE, scratchFolder, startFixture } from '../support/fixture.js';
import { restoresOn } from '../support/restores.js';
import { paying } from './handlers.js';

const reason = 'A restore';
const bundle = once(() =>
  bundleInto(scratchFolder(), {
    things: join(__dirname, '../support/handlers.ts'),
    admin: join(__dirname, 'handlers.ts'),
  }),
);

function synth(names, given = {}) {
  const app = newApp();
  const stack = new Stack(app, 'Test');
  const code = Code.fromAsset(bundle());
  const table = (id) => given[id] && Table.fromTableAttributes(stack, `Given${id}`, given[id]);
  const outbox = new Outbox(stack, 'Outbox', { table: table('outbox') });
  const inbox = new Inbox(stack, 'Inbox', { table: table('inbox') });
  const domain = new Table(stack, 'Domain', { partitionKey: { name: 'pk', type: AttributeType.STRING } });
  for (const name of names) {
    const handler = newFunction(stack, `${name}Handler`, {
      code,
      handler: name === 'paying' ? 'admin.payingHandler' : 'things.handler',
      environment: { SUBSCRIPTION: name, TABLE_NAME: domain.tableName },
    });
    domain.grantReadWriteData(handler);
    new Consumer(stack, name, { subscription: subscriptions[name] ?? paying, bus: outbox.bus, inbox, outbox, handler });
  }
  outbox.grantOperate(newFunction(stack, 'Admin', { code, handler: 'admin.adminHandler' }));
  return app.synth().directory;
}

async function start(...names) {
  const t = await startFixture(synth(names));
  const { aws } = t;
  onTestFinished(() => aws.stop());
  const pass = (minutes) => aws.advanceTime(minutes * MINUTE, { step: 2 * MINUTE });
  await pass(2);
  const operator = () => createOperator({ stacks: ['Test'], clientConfig: aws.clientConfig, clock: instantClock(aws) });
  return {
    ...t,
    ...restoresOn(aws),
    pass,
    operator,
    /** With no rights but those of `grantOperate`. */
    admin: (operation, ...args) => aws.invoke('Test/Admin', { operation, args }),
    deploy: (given) => aws.update(synth(names, given)),
    codeOf: (options) =>
      operator()
        .recover({ reason, ...options })
        .catch((error) => error.advice?.code ?? error.code),
    async change(eventId, data = {}) {
      const aggregate = { type: 'thing', id: 'a', version: 'next' };
      const { versions } = await t.commit(Changed.create({ id: 'a', ...data }, { eventId, aggregate }));
      await aws.settle();
      return versions[0];
    },
  };
}

const idsOf = ({ doubts }, code) => doubts.flatMap(({ advice, ids }) => (advice.code === code ? ids : []));

it('marks what was applied until a time, delivers the rest, and refuses what cannot be right', async () => {
  const t = await start('plain', 'first');
  const old = t.tables.inbox;
  await t.change('one');
  const restore = await t.backUp(old);
  await t.change('two');
  const appliedUntil = t.aws.now();
  await t.pass(2);
  await t.deploy({ inbox: await restore('restored') });
  await t.change('three');

  const before = await t.ddb.scan({ TableName: 'restored' });
  expect(await t.codeOf({ case: 'inbox-alone' })).toBe('old-table-in-use');
  await t.pass(8);
  expect(await t.codeOf({ case: 'as-it-stood' })).toBe('went-back');
  expect(await t.codeOf({ case: 'outbox' })).toBe('case-unfitting');
  expect(await t.codeOf({ case: 'inbox-alone', appliedUntil })).toBe('old-table-knows');
  expect(await t.codeOf({ case: 'inbox-alone', from: 'restored' })).toBe('old-table-same');
  expect(await t.codeOf({ case: 'inbox-alone', from: 'nowhere' })).toBe('old-table-missing');
  expect(await t.codeOf({ case: 'inbox-alone', from: t.tables.outbox })).toBe('old-table-unrelated');
  await expect(t.admin('recover', { case: 'inbox-alone', reason })).rejects.toThrow('The old table cannot be read');
  await t.remove(old);
  expect(await t.codeOf({ case: 'inbox-alone' })).toBe('needs-applied-until');
  for (const [options, words] of [
    [{ case: 'inbox-alone', appliedUntil: t.aws.now() + 60 * MINUTE }, 'in the future'],
    [{ case: 'inbox-alone', appliedUntil: 'noon' }, 'appliedUntil must be'],
    [{ case: 'inbox-alone', allowEmits: true }, 'Only the case inbox-and-tables'],
    [{ case: 'as-it-stood', appliedUntil }, 'only with an inbox that went back'],
    [{ case: 'as-it-stood', table: 'other' }, 'Those that do: restored'],
    [{ case: 'as-it-stood', reason: undefined }, 'reason'],
    [{ case: 'whatever' }, 'case must be'],
  ]) {
    await expect(t.operator().recover({ reason, ...options })).rejects.toThrow(words);
  }
  await expect(t.operator().replay({ ids: ['two'], toAll: true })).rejects.toMatchObject({ code: 'AWAITS_RECOVERY' });
  const plan = await t.operator().recover({ case: 'inbox-alone', appliedUntil, dryRun: true });
  expect(plan.changes.filter(({ advice }) => advice.code === 'marked-applied').map(({ id }) => id)).toEqual([
    'two',
    'two',
  ]);
  expect((await t.ddb.scan({ TableName: 'restored' })).Items).toEqual(before.Items);
  expect(await t.seen('plain', 'a')).toEqual([1, 2]);

  const listed = await cliOf({ aws: t.aws, clock: instantClock(t.aws) })('recover');
  expect(listed).toMatchObject({
    code: 1,
    stdout: expect.stringContaining('outbox recover restored --case inbox-alone'),
  });

  await t.admin('recover', { case: 'inbox-alone', appliedUntil, reason });
  await t.admin('replay', { ids: ['one', 'two'], toAll: true });
  await t.pass(6);
  await t.change('four');
  for (const name of ['plain', 'first']) expect(await t.seen(name, 'a')).toEqual([1, 2, 3, 4]);
  expect((await t.admin('status')).awaitingRecovery).toEqual([]);
});

it('applies later events again with no second emit, and takes their effects for unknown', async () => {
  const t = await start('plain', 'paying');
  await t.put('domain', { pk: 'provider' });
  const restore = await t.backUp(t.tables.inbox);
  await t.change('one', { echo: true });
  await t.deploy({ inbox: await restore('restored') });
  await t.remove(t.tables.inbox);
  await t.pass(2);

  expect(idsOf(await t.admin('recover', { case: 'inbox-and-tables', reason }), 'emits-assumed')).toEqual(['one']);
  await t.pass(6);
  expect(await t.seen('plain', 'a')).toEqual([1, 1]);
  expect(t.published('thing.echoed')).toHaveLength(1);
  expect(await t.seen('paying', 'a')).toEqual(['fresh']);
  expect((await t.admin('status')).needsPerson.unknownEffects).toBe(1);

  await t.commit(Echoed.create({ id: 'b' }));
  await t.aws.settle();
  expect(await t.seen('paying', 'b')).toEqual(['fresh']);
});

it("applies a workflow's events again in their order, and its new ones after them", async () => {
  const t = await start('plain');
  const step = async (eventId, fail?) => {
    await t.commit(Changed.create({ id: 'a', fail }, { eventId, workflowId: 'order-1' }));
    await t.aws.settle();
  };
  await t.put('domain', { pk: 'healed' });
  const restore = await t.backUp(t.tables.inbox);
  await step('reserve', 'soft');
  await t.pass(1);
  await step('release');
  await t.deploy({ inbox: await restore('restored') });
  await t.remove(t.tables.inbox);
  for (const pk of ['healed', 'plain#a'])
    await t.ddb.deleteItem({ TableName: t.tables.domain, Key: { pk: { S: pk } } });

  await t.admin('recover', { case: 'inbox-and-tables', reason });
  await step('new');
  await t.pass(4);
  expect(await t.seen('plain', 'a')).toEqual([]);
  await t.put('domain', { pk: 'healed' });
  await t.pass(20);
  expect(await t.seen('plain', 'a')).toEqual(['reserve', 'release', 'new']);
});

it("raises an outbox's heads, keeps what was erased so, and stops the old table", async () => {
  const t = await start('first');
  const old = t.tables.outbox;
  const availableAt = new Date(t.aws.now() + 600 * MINUTE);
  await t.commit(Changed.create({ id: 'b', body: 'ada@example.com' }, { eventId: 'personal', availableAt }));
  await t.change('one');
  const restore = await t.backUp(old);
  await t.change('two');
  await t.operator().erase({ ids: ['personal'], reason });
  await t.deploy({ outbox: await restore('restored', { stream: true }) });
  await t.pass(12);

  const { checks } = await t.admin('doctor', { heartbeat: false });
  expect(checks.find(({ check, ok }) => check === 'table' && !ok).detail).toMatch(
    /restored from.*point-in-time recovery/,
  );
  expect(await t.codeOf({ case: 'as-it-stood' })).toBe('went-back');
  const report = await t.operator().recover({ case: 'outbox', reason });
  expect([idsOf(report, 'head-behind'), idsOf(report, 'events-lost')]).toEqual([['thing/a'], ['two']]);
  expect(JSON.stringify(await t.ddb.scan({ TableName: 'restored' }))).not.toContain('ada@');
  t.tables.outbox = 'restored';
  expect(await t.change('three')).toBe(3);
  expect(await t.seen('first', 'a')).toEqual([1, 2, 3]);

  const { LatestStreamArn } = (await t.ddb.describeTable({ TableName: old })).Table;
  await t.deploy({ outbox: { tableName: old, tableStreamArn: LatestStreamArn } });
  expect((await t.admin('status')).awaitingRecovery).toMatchObject([{ why: 'replaced', oldTable: 'restored' }]);
});

it('ends again a schedule that had been ended, and lists each that may have been', async () => {
  const t = await start('plain');
  const old = t.tables.outbox;
  const writer = createOutbox({ tableName: old, clientConfig: t.aws.clientConfig, clock: { now: t.aws.now } });
  const daily = (key) => ({ key, event: Echoed.create({ id: key }), repeat: every({ days: 1 }) });
  await writer.commit({ schedule: ['stays', 'left', 'expired'].map(daily) });
  const { entries } = await t.operator().listPage('schedules');
  const keysOf = (ids) => ids.map((id) => entries.find((each) => each.id === id).key[0]).sort();
  const restore = await t.backUp(old);
  await writer.commit({ unschedule: ['expired'] });
  await t.deploy({ outbox: await restore('restored', { stream: true }) });
  await t.pass(8);
  await t.ddb.deleteItem({ TableName: old, Key: { pk: { S: entries.find(({ key }) => key[0] === 'expired').id } } });
  await writer.commit({ unschedule: ['left'] });

  const unread = await t.admin('recover', {});
  expect(keysOf(idsOf(unread, 'schedules-behind'))).toEqual(['expired', 'left', 'stays']);
  const report = await t.operator().recover({ case: 'outbox', force: true, reason });
  expect(keysOf(idsOf(report, 'schedules-behind'))).toEqual(['expired']);
  const after = await t.operator().listPage('schedules');
  expect(keysOf(after.entries.map(({ id }) => id))).toEqual(['expired', 'stays']);
});

it('recognises a table that is restored under its old name', async () => {
  const t = await start('plain');
  await t.change('one');
  const restore = await t.backUp(t.tables.inbox);
  await t.remove(t.tables.inbox);
  await t.pass(6);
  await restore(t.tables.inbox);
  await t.change('two');
  expect(await t.seen('plain', 'a')).toEqual([1]);
  await t.admin('recover', { case: 'as-it-stood', reason });
  await t.pass(4);
  expect(await t.seen('plain', 'a')).toEqual([1, 2]);
});

it('names what a table lacks, and takes its own with no recovery', async () => {
  const t = await start('plain');
  await t.ddb.createTable({
    TableName: 'wrong',
    BillingMode: 'PAY_PER_REQUEST',
    KeySchema: [{ AttributeName: 'id', KeyType: 'HASH' }],
    AttributeDefinitions: [{ AttributeName: 'id', AttributeType: 'S' }],
  });
  await t.deploy({ inbox: { tableName: 'wrong' } });
  const lacks = 'lacks the string pk as its only key, and the index attention';
  await expect(t.admin('recover', { case: 'as-it-stood', reason })).rejects.toThrow(lacks);
  const { checks } = await t.admin('doctor', { heartbeat: false });
  expect(checks.find(({ check, ok }) => check === 'table' && !ok).detail).toContain(lacks);
  expect((await t.ddb.scan({ TableName: 'wrong' })).Count).toBe(0);

  await t.deploy({ inbox: { tableName: t.tables.inbox } });
  await t.change('one');
  expect(await t.seen('plain', 'a')).toEqual([1]);
});

it('refuses at synthesis a table that cannot work', () => {
  const stack = new Stack(newApp(), 'Test');
  const keyed = new Table(stack, 'Keyed', { partitionKey: { name: 'id', type: AttributeType.STRING } });
  expect(() => new Inbox(stack, 'A', { table: keyed })).toThrow('only key is the string pk');
  expect(() => new Outbox(stack, 'B', { table: Table.fromTableName(stack, 'Named', 'named') })).toThrow(
    'tableStreamArn',
  );
  expect(() => new Inbox(stack, 'C', { table: 'restored' })).toThrow('a DynamoDB table');
});
