import { LambdaClient, UpdateEventSourceMappingCommand } from '@aws-sdk/client-lambda';
import { SendMessageCommand } from '@aws-sdk/client-sqs';
import { App, Stack } from 'aws-cdk-lib';
import { Template } from 'aws-cdk-lib/assertions';
import { expect, it } from 'vitest';
import { Outbox } from '../../lib/cdk/index.js';
import { createOperator } from '../../lib/operator/index.js';
import { Changed } from '../support/contracts.js';
import { unique } from '../support/deliveries.js';
import { MINUTE, SECOND, SWEEPER, useFixture } from '../support/fixture.js';

const t = useFixture({ consumers: [], outbox: () => ({ preciseTimers: true }) });
const TIMER = 'Test/Outbox/Timer';

async function schedule(...delays) {
  const now = t.aws.now();
  const events = delays.map((delay) => Changed.create({ id: unique() }, { availableAt: new Date(now + delay) }));
  await t.commit(...events);
  await t.aws.settle();
  return events.map(({ eventId }) => eventId);
}
const copiesOf = (eventId) => t.published().filter((event) => event.eventId === eventId).length;
const claimedBy = (eventId, since) =>
  t.calls('PutEvents', since).find(({ input }) => input.Entries.some(({ Detail }) => Detail.includes(eventId)))?.caller;

it('publishes each timer once and promptly, whether the relay or a sweep announced it', async () => {
  const since = t.aws.calls.length;
  const ids = await schedule(20 * SECOND, 150 * SECOND, 5 * MINUTE + 7 * SECOND);
  await t.aws.advanceTime(5.5 * MINUTE, { step: 5 * SECOND });
  for (const id of ids) {
    const { publishedAt, availableAt } = await t.event(id);
    expect(publishedAt - availableAt).toBeGreaterThanOrEqual(0);
    expect(publishedAt - availableAt).toBeLessThan(10 * SECOND);
    expect(copiesOf(id)).toBe(1);
  }
  expect(ids.map((id) => claimedBy(id, since))).toContain(TIMER);
});

it('publishes nothing for a timer that is cancelled after its announcement', async () => {
  const [id] = await schedule(40 * SECOND);
  await t.writer().commit({ cancel: [id] });
  await t.aws.advanceTime(2 * MINUTE);
  expect([copiesOf(id), await t.depth('Outbox', 'TimerQueue')]).toEqual([0, 0]);
});

it('leaves to a sweep what could not be announced', async () => {
  const since = t.aws.calls.length;
  t.aws.faults.fail({ action: 'SendMessageBatch', times: Infinity }, { error: 'AccessDenied', status: 403 });
  const [id] = await schedule(20 * SECOND);
  await t.aws.advanceTime(2 * MINUTE);
  expect([copiesOf(id), claimedBy(id, since)]).toEqual([1, SWEEPER]);
});

it('delays a message that comes early, and drops one that is no timer', async () => {
  t.aws.faults.stopSchedule(SWEEPER);
  const [id] = await schedule(4 * MINUTE);
  const QueueUrl = t.queueUrl('Outbox', 'TimerQueue');
  const early = JSON.stringify({ pk: `event#${id}`, dueAt: (await t.event(id)).dueAt });
  for (const MessageBody of [early, early, 'null']) await t.sqs.send(new SendMessageCommand({ QueueUrl, MessageBody }));
  await t.aws.advanceTime(3.5 * MINUTE);
  expect([copiesOf(id), await t.depth('Outbox', 'TimerQueue')]).toEqual([0, 2]);
  await t.aws.advanceTime(35 * SECOND);
  expect([copiesOf(id), await t.depth('Outbox', 'TimerQueue')]).toEqual([1, 0]);
});

it("raises timersLate while the timers' mapping is off, which doctor and status show", async () => {
  const { outputs, clientConfig } = t.aws;
  const operator = createOperator({ outputs, clientConfig });
  const mappings = async () =>
    (await operator.doctor({ heartbeat: false })).checks.filter(({ check }) => check === 'mapping');
  const [, timers] = await mappings();
  expect(timers.ok).toBe(true);
  const UUID = timers.advice.mappingId;
  const lambda = new LambdaClient(clientConfig);
  const { FunctionArn } = await lambda.send(new UpdateEventSourceMappingCommand({ UUID, Enabled: false }));
  expect(FunctionArn).toBe(t.aws.resource(TIMER).arn);
  const [id] = await schedule(20 * SECOND);
  const alarm = () => t.aws.alarms().find(({ path }) => /timersLate/i.test(path)).state;
  await t.aws.advanceTime(2 * MINUTE, { step: MINUTE });
  expect([copiesOf(id), alarm()]).toEqual([1, 'OK']);
  await t.aws.advanceTime(12 * MINUTE, { step: MINUTE });
  expect(alarm()).toBe('ALARM');
  expect((await mappings()).map(({ advice }) => advice.code)).toEqual(['mapping-ok', 'mapping-disabled']);
  const { outboxes, problems } = await operator.status();
  expect(outboxes[0]).toMatchObject({ mapping: 'Enabled', timerMapping: 'Disabled' });
  expect(problems.map(({ advice }) => advice)).toContainEqual({ code: 'timers-not-polling', state: 'Disabled' });
  await lambda.send(new UpdateEventSourceMappingCommand({ UUID, Enabled: true }));
  await t.aws.advanceTime(5 * MINUTE, { step: MINUTE });
  expect([copiesOf(id), alarm()]).toEqual([1, 'OK']);
});

it('makes no queue unless it is asked to', () => {
  const stack = new Stack(new App(), 'Plain');
  expect(new Outbox(stack, 'Outbox').timers).toBeUndefined();
  Template.fromStack(stack).resourceCountIs('AWS::SQS::Queue', 0);
});
