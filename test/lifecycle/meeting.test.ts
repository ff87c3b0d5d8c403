// Corrections and retirement where they meet other features, and as commands.
import { expect, it } from 'vitest';
import * as z from 'zod';
import { createSaga, defineEvent, defineSubscription, PermanentError } from '../../lib/index.js';
import { checkoutHandlers, defineCheckout, Placed, Reserved } from '../saga/checkout.js';
import { Changed, source, subscriptions } from '../support/contracts.js';
import { deploy } from './app.js';

const aim = { subscription: 'sub', name: 'fix', appliedUntil: { secondsAgo: 0 } };
const changed = (id, body?) => Changed.create({ id, body }, { eventId: id });

function fixing(event, fix, more = {}) {
  const subscription = defineSubscription({ name: 'sub', events: [event], ...more });
  return [
    { subscription, handlers: { [event.type]: () => {} }, options: { reprocess: { fix: { [event.type]: fix } } } },
  ];
}

it('corrects a payload in S3, and an event that only the archive has', async () => {
  const seen = [];
  const note = ({ eventId, data }) => seen.push([eventId, data.body?.length]);
  const app = await deploy(fixing(Changed, note), { archive: true, payloadBucket: true });
  await app.emit(changed('large', 'x'.repeat(300_000)), changed('small'));
  await app.pass(15);
  await app.forget('large', 'small');
  expect(await app.operator().reprocess(aim)).toMatchObject({ changed: 2, refused: 0 });
  await app.aws.settle();
  expect(seen.sort()).toEqual([
    ['large', 300_000],
    ['small', undefined],
  ]);
});

it('corrects a redacted event once and without its personal fields, whether it was queued or had failed', async () => {
  const schema = z.object({ total: z.number(), email: z.string().optional() });
  const Paid = defineEvent({ source, type: 'paid', schemaVersion: 1, schema, personal: ['email'] });
  const paid = (eventId) => Paid.create({ total: 5, email: 'ada@example.com' }, { eventId, workflowId: eventId });
  const seen = [];
  const app = await deploy(
    fixing(Paid, ({ eventId, data }) => {
      if (eventId === 'failed' && data.email) throw new PermanentError('no');
      seen.push([eventId, data]);
    }),
  );
  await app.emit(paid('failed'), paid('queued'));
  await app.pass(3);
  await app.operator().reprocess({ ...aim, workflowId: 'failed' });
  await app.aws.settle();
  await app.operator().pause({ subscription: 'sub' });
  await app.operator().reprocess({ ...aim, workflowId: 'queued' });
  await app.owner().erase({ ids: ['failed', 'queued'], reason: 'asked' });
  await app.operator().resume({ subscription: 'sub' });
  await app.pass(3);
  expect(await app.operator().reprocess(aim)).toMatchObject({ changed: 0, unchanged: 2 });
  expect(seen.sort()).toEqual([
    ['failed', { total: 5 }],
    ['queued', { total: 5 }],
  ]);
});

it("takes a person's word that a worker is stopped, and runs no handler for a name that it lacks", async () => {
  const seen = [];
  const app = await deploy(
    fixing(Changed, ({ eventId }) => seen.push(eventId), { ordering: subscriptions.first.ordering }),
  );
  await app.emit(Changed.create({ id: 'a' }, { eventId: 'a', aggregate: { type: 'thing', id: 'a', version: 1 } }));
  // To the operator, a worker is a consumer with no mapping.
  const unmapped = Object.entries(app.aws.outputs.Test).map(([key, text]) => [
    key,
    text.includes('"consumer"') ? JSON.stringify({ ...JSON.parse(text), mappingId: undefined }) : text,
  ]);
  const operator = app.owner({ outputs: { Test: Object.fromEntries(unmapped) } });
  await expect(operator.reprocess(aim)).rejects.toThrow('--worker-stopped');
  const endless = operator.reprocess({ ...aim, appliedUntil: undefined, workerStopped: true });
  await expect(endless).rejects.toMatchObject({ advice: { code: 'needs-time-of-fix' } });
  const report = await operator.reprocess({ ...aim, name: 'other', workerStopped: true });
  expect(report.omissions.map(({ advice }) => advice.code)).toContain('correction-unchecked');
  await app.pass(2, 0.5);
  expect([seen, await app.list('waiting')]).toMatchObject([[], [{ lastError: { category: 'UNKNOWN_CORRECTION' } }]]);
});

it('ends the open sagas of a subscription that it retires, so that none starts again', async () => {
  const checkout = defineCheckout();
  const app = await deploy([{ subscription: checkout, handlers: checkoutHandlers(), create: createSaga }]);
  await app.emit(Placed.create({ orderId: 'o1' }), Reserved.create({ orderId: 'early' }));
  await app.pass(3);
  await expect(app.operator().reprocess({ ...aim, subscription: 'checkout' })).rejects.toThrow('is a saga');
  await app.redeploy([]);
  expect((await app.owner().status()).undeployed).toMatchObject([{ subscription: 'checkout', openSagas: 1 }]);
  expect(await app.operator().retire({ subscription: 'checkout', reason: 'gone' })).toMatchObject({ refused: 0 });
  await app.redeploy([{ subscription: checkout, handlers: checkoutHandlers(), create: createSaga }]);
  await app.emit(Placed.create({ orderId: 'o1' }));
  expect(await app.operator().showSaga({ subscription: 'checkout', key: 'o1' })).toMatchObject({ status: 'ended' });
  await app.pass(6);
  expect((await app.owner().status()).problems).toEqual([]);
});

it('corrects and retires from the command line', async () => {
  const app = await deploy(fixing(Changed, () => Promise.reject(new PermanentError('no'))));
  await app.emit(changed('a'));
  const said = async (line, options?) => {
    const { code, stdout, stderr } = await app.cli(line, options);
    return `${stderr}${stdout}exit ${code}`;
  };
  expect(await said('reprocess fxi --subscription sub --yes')).toMatch(/has no correction fxi.*exit 2$/s);
  expect(await said('reprocess fix --subscription sub --applied-since 2h --dry-run')).toMatch(
    /would send 1 event.*exit 0$/s,
  );
  expect(await said('reprocess fix --subscription sub --applied-since 2h', { typed: 'y\n' })).toMatch(
    /correction fix.*exit 0$/s,
  );
  await app.pass(3);
  expect(await said('retire sub --reason gone --yes')).toMatch(/still deployed.*exit 2$/s);
  await app.redeploy([]);
  expect(await said('status')).toMatch(/sub: It is not deployed.*outbox retire sub --dry-run.*exit 1$/s);
  expect(await said('retire sub --dry-run')).toMatch(/a failed event, discarded.*exit 0$/s);
  expect(await said('retire sub --reason gone', { typed: 'y\n' })).toMatch(/cannot be undone.*exit 0$/s);
  expect(await said('retire sub --reason gone --yes')).toContain('sub is retired, and has nothing left');
  expect(await said('list audit')).toMatch(/retire.*gone/);
});
