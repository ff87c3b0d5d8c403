import { DynamoDB } from '@aws-sdk/client-dynamodb';
import { expect, it } from 'vitest';
import { defineSubscription, PermanentError, RetryLaterError } from '../../lib/index.js';
import { Changed, subscriptions } from '../support/contracts.js';
import { deploy } from './app.js';

const { ordering } = subscriptions.first;
const named = (name, more = {}) => defineSubscription({ name, events: [Changed], ordering, ...more });
const version = (id, number) =>
  Changed.create({ id }, { eventId: `${id}${number}`, aggregate: { type: 'thing', id, version: number } });
const reason = 'ticket 7';

function consumer(subscription, handler, more = {}) {
  return [{ subscription, handlers: { 'thing.changed': handler }, ...more }];
}

/** A consumer `old` with one event applied, one waiting, one held behind that, and one whose effect is unknown. */
async function troubled(charges = []) {
  const app = await deploy(
    consumer(named('old'), async ({ eventId }, tx) => {
      if (eventId === 'waits1') throw new RetryLaterError('Busy.', { afterSeconds: 600 });
      if (eventId === 'retrying1') throw new Error('down');
      if (eventId === 'failed1') throw new PermanentError('no');
      await tx.effect('charge', {
        run: () => (charges.push(eventId) && eventId === 'unknown1' ? Promise.reject(new Error()) : 1),
      });
    }),
  );
  await app.pass(3);
  await app.emit(version('applied', 1), version('waits', 1), version('waits', 2), version('unknown', 1));
  return app;
}

it('loses and repeats nothing in a move, with events queued, retrying, waiting and held', async () => {
  const app = await troubled();
  await app.emit(version('retrying', 1), version('failed', 1));
  await app.operator().pause({ subscription: 'old' });
  await app.emit(version('queued', 1));
  await app.pass(1, 1);
  const seen = [];
  await app.redeploy(consumer(named('old'), ({ eventId }) => seen.push(eventId), { id: 'Moved', fn: 'Two' }));
  await app.emit(version('queued', 2));
  await app.pass(18);
  expect(seen.toSorted()).toEqual(['queued1', 'queued2', 'retrying1', 'waits1', 'waits2']);
  expect(seen.indexOf('queued1')).toBeLessThan(seen.indexOf('queued2'));
  await app.operator().retry({ ids: ['failed1'] });
  await app.aws.settle();
  expect([seen.at(-1), (await app.operator().status()).undeployed]).toEqual(['failed1', []]);
});

it('applies nothing under a new name until it has storedAs, and then all of it once', async () => {
  const app = await troubled();
  const seen = [];
  const note = ({ eventId }) => seen.push(eventId);
  await app.redeploy(consumer(named('new'), note));
  await app.emit(version('later', 1));
  await app.pass(6);
  const { undeployed, problems } = await app.operator().status();
  expect(undeployed).toMatchObject([{ subscription: 'old', renamedTo: 'new', waiting: 1, held: 1, failed: 1 }]);
  expect((await app.operator().status({ subscription: 'new' })).undeployed).toEqual(undeployed);
  expect(problems[0].problem).toContain("storedAs: 'old'");
  expect([seen, app.alarms()]).toEqual([[], expect.arrayContaining(['Test/Consumer/Alarms/Delivery'])]);

  await app.redeploy(consumer(named('new', { storedAs: 'old' }), note));
  await app.pass(18);
  expect([seen.sort(), (await app.operator().status()).undeployed]).toEqual([['later1', 'waits1', 'waits2'], []]);
});

it('starts a new name afresh once the old is retired, and sends it nothing that the old one had', async () => {
  const app = await troubled();
  const seen = [];
  await app.pass(1, 1);
  await app.redeploy(consumer(named('new'), ({ eventId }) => seen.push(eventId)));
  await app.emit(version('later', 1));
  expect(await app.operator().retire({ subscription: 'old', reason })).toMatchObject({ changed: 5, refused: 0 });
  await app.pass(21);
  await app.operator().retry({ all: true });
  await app.aws.settle();
  expect([seen, (await app.operator().status()).problems]).toEqual([['later1'], []]);
});

it('gives the new name no waiting event whose message is still in the queue', async () => {
  const charges = [];
  const charge = ({ eventId }, tx) => tx.effect('charge', { run: () => charges.push(eventId) });
  const app = await deploy(
    consumer(named('old'), async (event, tx) => {
      await charge(event, tx);
      throw new RetryLaterError('Busy.', { afterSeconds: 30 });
    }),
  );
  await app.pass(3);
  await app.emit(version('waits', 1));
  await app.pass(0.1, 0.1);
  await app.redeploy(consumer(named('new'), charge));
  await app.operator().retire({ subscription: 'old', reason });
  await app.pass(3);
  expect(charges).toEqual(['waits1']);
});

it('says that it cannot tell whether a name with no record is still deployed', async () => {
  const app = await troubled();
  await app.redeploy([]);
  const [ddb, TableName] = [new DynamoDB(app.aws.clientConfig), app.aws.resource('Test/Inbox/Table').name];
  for (const { pk, kind } of (await ddb.scan({ TableName })).Items)
    if (['subscription', 'queue'].includes(kind.S)) await ddb.deleteItem({ TableName, Key: { pk } });
  const { stderr } = await app.cli('retire old --reason gone', { typed: 'n\n' });
  expect(stderr).toMatch(/nothing shows whether it is still deployed.*Go on/s);
});

it('reports and retires what a removed consumer left, and a name that is used again charges nothing twice', async () => {
  const charges = [];
  const app = await troubled(charges);
  const retire = (options) => app.operator().retire({ subscription: 'old', reason, ...options });
  await expect(retire({})).rejects.toThrow('old is still deployed, as Test/Consumer');
  const { Test } = app.aws.outputs;
  const outputs = { Test: Object.fromEntries(Object.entries(Test).filter(([, text]) => !text.includes('"consumer"'))) };
  await expect(app.owner({ outputs }).retire({ subscription: 'old', reason })).rejects.toThrow('not in view');
  await app.redeploy([]);
  await app.pass(12, 12);
  const left = { subscription: 'old', waiting: 1, held: 1, failed: 1, unknownEffects: 1 };
  expect(await app.owner().status()).toMatchObject({ undeployed: [left], problems: [{ where: 'old', count: 4 }] });

  await expect(retire({ reason: ' ' })).rejects.toThrow('Give a reason');
  await expect(retire({ subscription: 'odl' })).rejects.toThrow('knows a subscription odl');
  await expect(retire({ inbox: 'Other' })).rejects.toThrow('no inbox named Other');
  expect(await retire({ dryRun: true, reason: undefined })).toMatchObject({ changed: 5 });
  expect((await app.owner().status()).undeployed).toMatchObject([left]);
  expect(await retire({})).toMatchObject({ changed: 5, refused: 0 });
  expect(await retire({})).toMatchObject({ changed: 0, refused: 0 });
  expect(await app.owner().status()).toMatchObject({ undeployed: [], problems: [] });

  await app.emit(version('meanwhile', 1));
  await app.pass(3);
  await app.redeploy(
    consumer(named('old'), ({ eventId }, tx) => tx.effect('charge', { run: () => charges.push(eventId) })),
  );
  await app.pass(15);
  await app.operator().replay({ subscription: 'old', ids: ['applied1', 'unknown1'], force: true });
  await app.aws.settle();
  expect(charges.sort()).toEqual(['applied1', 'unknown1']);
});
