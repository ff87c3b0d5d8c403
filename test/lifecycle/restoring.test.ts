// Restores in which the old table is damaged or gone, and so cannot say all that was applied.
import { expect, it } from 'vitest';
import * as z from 'zod';
import { createSaga, defineSaga, defineSubscription, every, PermanentError } from '../../lib/index.js';
import { Changed, Echoed, Noted } from '../support/contracts.js';
import { restoresOn } from '../support/restores.js';
import { deploy } from './app.js';

const reason = 'A restore';
const subscription = defineSubscription({ name: 'billing', events: [Changed] });
const changed = (id, options = {}) => Changed.create({ id }, { eventId: id, ...options });
const codesOf = (found) => found.map(({ advice }) => advice.code);

/** Each delivery that gets to its handler is in `seen`. It charges, and emits. */
async function billing({ handle = () => {}, ...more } = {}) {
  const [seen, charges] = [[], []];
  async function charge({ eventId }, tx) {
    handle(eventId);
    seen.push(eventId);
    await tx.effect('charge', { run: () => charges.push(eventId), reconcile: () => reconcile(eventId) });
    tx.emit(Echoed.create({ id: eventId }));
  }
  const reconcile = (id) => (charges.includes(id) ? { status: 'done', result: 1 } : { status: 'absent' });
  const consumers = [{ subscription, handlers: { 'thing.changed': charge }, ...more }];
  return { ...(await restorable(consumers)), seen, charges };
}

async function restorable(consumers) {
  const app = await deploy(consumers);
  const { ddb, backUp, remove } = restoresOn(app.aws);
  const old = app.aws.resource('Test/Inbox/Table').name;
  await app.pass(2, 1);
  return {
    app,
    old,
    ddb,
    remove: () => remove(old),
    /** Gives a function that restores the inbox to this moment, and deploys with it. */
    async backUp() {
      const restore = await backUp(old);
      return async () => {
        await app.redeploy(consumers, await restore('restored'));
        await app.pass(8, 4);
      };
    },
    async wipe(isLost = () => true) {
      for (const { pk } of (await ddb.scan({ TableName: old })).Items)
        if (isLost(pk.S)) await ddb.deleteItem({ TableName: old, Key: { pk } });
    },
    echoed: () => app.aws.events.flatMap(({ detail }) => (detail.eventType === 'thing.echoed' ? detail.data.id : [])),
  };
}

/** A script empties the inbox, which is noticed some time later. */
async function wiped() {
  const t = await billing();
  await t.app.emit(changed('before'));
  const restore = await t.backUp();
  await t.app.emit(changed('forgotten'));
  await t.app.pass(70, 35);
  const wipedAt = t.app.aws.now();
  await t.wipe();
  await t.app.pass(2, 1);
  await t.app.emit(changed('after'));
  await restore();
  await t.app.emit(changed('queued'));
  return { ...t, wipedAt };
}

it('does not take a damaged old table for proof that an event was never applied', async () => {
  const { app, seen, charges, wipedAt } = await wiped();
  await expect(app.owner().recover({ case: 'inbox-alone', reason })).rejects.toThrow(/has lost.*--applied-until/);
  const { doubts } = await app.owner().recover({ case: 'inbox-alone', appliedUntil: wipedAt, reason });
  expect(codesOf(doubts)).toContain('old-table-damaged');
  await app.pass(15);
  const all = ['before', 'forgotten', 'after', 'queued'];
  expect([seen, charges]).toEqual([all, all]);
});

it('applies again what a damaged old table has lost, with no second emit or charge', async () => {
  const { app, seen, charges, echoed } = await wiped();
  await app.owner().recover({ case: 'inbox-and-tables', reason });
  await app.pass(15);
  const all = ['before', 'forgotten', 'after', 'queued'];
  expect([seen.slice(3).sort(), charges, echoed()]).toEqual([['after', 'forgotten', 'queued'], all, all]);
});

it('does not bring back a schedule that an event set, and that has been ended since', async () => {
  const seen = [];
  function renew({ eventId }, tx) {
    seen.push(eventId);
    tx.schedule('renewal', Echoed.create({ id: eventId }), every({ months: 1 }));
  }
  const { app, backUp } = await restorable([{ subscription, handlers: { 'thing.changed': renew } }]);
  const restore = await backUp();
  await app.emit(changed('joined'));
  expect(await app.list('schedules')).toHaveLength(1);
  await app.owner().unschedule({ key: 'renewal', reason });
  await restore();
  await app.owner().recover({ case: 'inbox-and-tables', reason });
  await app.pass(6);
  expect([seen, await app.list('schedules')]).toEqual([['joined', 'joined'], []]);
});

it('looks for what was emitted in an outbox of another bus', async () => {
  const { app, seen, echoed, ...t } = await billing({ emitsElsewhere: true });
  const restore = await t.backUp();
  await app.emit(changed('one'));
  await restore();
  await t.remove();
  await app.operator().recover({ case: 'inbox-and-tables', reason });
  await app.pass(6);
  expect([seen, echoed()]).toEqual([['one', 'one'], ['one']]);
});

it('emits nothing twice, and keeps the order, if it is interrupted and run again', async () => {
  let isBroken = false;
  const { app, seen, echoed, ...t } = await billing({
    handle(eventId) {
      if (isBroken && eventId === first) throw new Error('slow');
    },
  });
  const restore = await t.backUp();
  const ids = ['a', 'b', 'c'];
  for (const id of ids) await app.emit(changed(id, { workflowId: 'order' })).then(() => app.pass(0.1, 0.1));
  await restore();
  await t.remove();
  const [aim, stop] = [{ case: 'inbox-and-tables', ratePerSecond: 1, reason }, new AbortController()];
  const { changes } = await app.operator().recover({ ...aim, signal: stop.signal, onChange: () => stop.abort() });
  const first = changes[0].id;
  expect(changes).toHaveLength(1);
  await app.operator().recover(aim);
  isBroken = true;
  await app.pass(4, 1);
  isBroken = false;
  await app.pass(12, 1);
  expect([seen, echoed()]).toEqual([[...ids, ...ids], ids]);
});

it('refuses to go on with no sight of an outbox that has events to apply again', async () => {
  const { app, ...t } = await billing();
  await (await t.backUp())();
  const others = Object.entries(app.aws.outputs.Test)
    .filter(([, text]) => !text.includes('"kind":"outbox"'))
    .map(([key, text]) => [key, text.replace(/"outboxTables":\[.*?\]/, '"outboxTables":[]')]);
  const operator = app.owner({ outputs: { Test: Object.fromEntries(others) } });
  await expect(operator.recover({ case: 'inbox-and-tables', reason })).rejects.toThrow('which these stacks do not');
  const { omissions } = await operator.recover({ case: 'inbox-and-tables', force: true, reason });
  expect(codesOf(omissions)).toContain('outboxes-unseen');
});

it('applies again, in its turn, an event that had failed at the time that was restored', async () => {
  let isBroken = true;
  const { app, seen, ...t } = await billing({
    handle() {
      if (isBroken) throw new PermanentError('no');
    },
  });
  await app.emit(changed('reserve', { workflowId: 'order' }));
  const restore = await t.backUp();
  isBroken = false;
  await app.operator().retry({ all: true });
  await app.pass(1, 1);
  await app.emit(changed('release', { workflowId: 'order' }));
  await restore();
  await app.owner().recover({ case: 'inbox-and-tables', reason });
  await app.pass(8, 1);
  expect(seen).toEqual(['reserve', 'release', 'reserve', 'release']);
});

it('emits nothing twice from a saga that hears its events in another order', async () => {
  let lateOne: string | undefined;
  function hear({ eventId }, saga) {
    if (eventId === lateOne && saga.state.heard === 0) throw new Error('slow');
    saga.state.heard++;
    if (saga.state.heard === 2) saga.emit(Echoed.create({ id: 'charge' }));
  }
  const join = defineSaga({
    name: 'join',
    events: [Changed, Noted],
    startedBy: [Changed, Noted],
    key: ({ data }) => data.id,
    state: z.object({ heard: z.number() }),
  });
  const handlers = { initial: () => ({ heard: 0 }), on: { 'thing.changed': hear, 'thing.noted': hear } };
  const { app, echoed, ...t } = await restorable([{ subscription: join, handlers, create: createSaga }]);
  const restore = await t.backUp();
  await app.emit(changed('a'));
  await app.emit(Noted.create({ id: 'a' }));
  await restore();
  await t.remove();
  lateOne = 'a';
  await app.operator().recover({ case: 'inbox-and-tables', reason });
  await app.pass(8, 1);
  expect(await app.operator().showSaga({ subscription: 'join', key: 'a' })).toMatchObject({ steps: 2 });
  expect(echoed()).toEqual(['charge']);
});

it('applies again from a backup that has no record, as of release 1.1, and takes nothing older for live', async () => {
  const { app, seen, ...t } = await billing();
  await app.emit(changed('unasked'));
  await app.pass(140, 70);
  await app.emit(changed('before'));
  await t.wipe((pk) => !pk.endsWith('#before'));
  const restore = await t.backUp();
  await app.emit(changed('later'));
  await app.pass(2, 1);
  await restore();
  const { omissions } = await app.owner().recover({ case: 'inbox-and-tables', from: t.old, reason });
  expect(codesOf(omissions)).toContain('no-record');
  await app.pass(15);
  expect(seen).toEqual(['unasked', 'before', 'later', 'later']);
});
