// The monitor as the constructs deploy it, under its own role.
import { EventBridge } from '@aws-sdk/client-eventbridge';
import { PurgeQueueCommand } from '@aws-sdk/client-sqs';
import { expect, it } from 'vitest';
import { thing } from '../operator/stack.js';
import { Noted } from '../support/contracts.js';
import { MINUTE, MONITOR, useFixture } from '../support/fixture.js';

const consumers = ['plain', 'first', 'latest'];
const t = useFixture({ consumers });
const pass = (minutes) => t.aws.advanceTime(minutes * MINUTE, { step: 3 * MINUTE });
const sends = () => t.calls('SendMessageBatch').filter(({ caller }) => caller === MONITOR);
const alarmsOn = () =>
  t.aws.alarms().flatMap(({ state, path }) => (state === 'ALARM' && !/Outbox/.test(path) ? path : []));

it('sends nothing in a healthy stack, whatever became of each event, and no alarm fires', async () => {
  await pass(3);
  const unlisted = Noted.create({ id: 'a' }, { aggregate: { type: 'thing', id: 'a', version: 2 } });
  for (const event of [thing('a', 1), unlisted, thing('a', 3)]) await t.commit(event);
  await t.aws.settle();
  const publishedAt = t.aws.now();
  await pass(12);
  for (const name of consumers) {
    const { checkpoints } = await t.get('inbox', `subscription#${name}`);
    expect(checkpoints[0].verifiedUntil).toBeGreaterThan(publishedAt);
  }
  expect([sends(), await t.items('inbox', 'failure'), alarmsOn()]).toEqual([[], [], []]);
});

it('recovers from a disabled rule and a purged queue, in order, and is denied nothing', async () => {
  const rule = { Name: t.aws.resource('Test/plain/Rule').name, EventBusName: t.aws.resource('Test/Outbox/Bus').name };
  await new EventBridge(t.aws.clientConfig).disableRule(rule);
  const stopped = t.aws.faults.stopMapping('Test/firstHandler');
  await t.commit(thing('b', 1));
  await t.aws.settle();
  await t.sqs.send(new PurgeQueueCommand({ QueueUrl: t.queueUrl('first') }));
  stopped.clear();
  await t.commit(thing('b', 2));
  await pass(15);
  expect([(await t.seen('plain', 'b')).sort(), await t.seen('first', 'b')]).toEqual([
    [1, 2],
    [1, 2],
  ]);
  expect(alarmsOn()).toEqual(['Test/plain/Alarms/Delivery', 'Test/first/Alarms/Delivery']);
  expect(t.aws.calls.filter(({ caller, error }) => caller === MONITOR && /Denied/.test(error))).toEqual([]);
});
