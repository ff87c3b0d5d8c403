import {
  Duration,
  aws_events as events,
  aws_iam as iam,
  aws_sqs as sqs,
  aws_events_targets as targets,
} from 'aws-cdk-lib';
import { expect, test } from 'vitest';
import { addFunction, entry, HOUR, MINUTE, rejection, start } from './support.js';

function addRule(stack, eventPattern = { source: ['shop'] }) {
  const eventBus = new events.EventBus(stack, 'Bus', { eventBusName: 'bus' });
  return new events.Rule(stack, 'Rule', { eventBus, eventPattern });
}

function addQueueTarget(stack) {
  const deadLetterQueue = new sqs.Queue(stack, 'Dlq');
  const queue = new sqs.Queue(stack, 'Queue');
  addRule(stack).addTarget(new targets.SqsQueue(queue, { deadLetterQueue }));
  return queue;
}

test('a matching event reaches the queue in its envelope, with its trace', async () => {
  const heard = [];
  const { aws, bus, receive } = await start(addQueueTarget, { onEvent: (event) => heard.push(event) });
  const { Entries } = await bus.putEvents({
    Entries: [entry({ n: 1 }, { TraceHeader: 'Root=1' }), entry({}, { Source: 'other' })],
  });
  await aws.settle();
  const [message, ...others] = await receive('S/Queue');
  expect(JSON.parse(message.Body)).toEqual({
    version: '0',
    id: Entries[0].EventId,
    'detail-type': 'placed',
    source: 'shop',
    account: '000000000000',
    time: expect.stringMatching(/T\d\d:\d\d:\d\dZ$/),
    region: 'us-east-1',
    resources: [],
    detail: { n: 1 },
  });
  expect([message.Attributes.AWSTraceHeader, others]).toEqual(['Root=1', []]);
  expect(aws.events.map(({ source }) => source)).toEqual(['shop', 'other']);
  expect(heard).toEqual(aws.events);
});

test('PutEvents fails entries one by one, and whole requests over its limits', async () => {
  const { aws, bus } = await start(addQueueTarget);
  const Entries = [
    entry([]),
    entry({}, { Source: 'aws.x' }),
    entry({}, { DetailType: 'x'.repeat(129) }),
    entry({}, { EventBusName: aws.resource('S/Bus').arn }),
  ];
  const result = await bus.putEvents({ Entries });
  expect(result.Entries.map(({ ErrorCode }) => ErrorCode)).toEqual([
    'MalformedDetail',
    'NotAuthorizedForSourceException',
    'InvalidArgument',
    undefined,
  ]);
  expect([result.FailedEntryCount, aws.events.length]).toEqual([3, 1]);
  const incomplete = bus.putEvents({ Entries: [entry({}, { Source: undefined })] });
  expect((await rejection(incomplete)).name).toBe('ValidationException');
  await expect(bus.putEvents({ Entries: Array(11).fill(entry()) })).rejects.toThrow(/from 1 to 10/);
  await expect(bus.putEvents({ Entries: Array(2).fill(entry({ text: '€'.repeat(175_000) })) })).rejects.toThrow(
    /over the limit/,
  );
});

test('a deleted bus and a disabled rule drop events in silence, until they are restored', async () => {
  const { aws, bus, receive } = await start(addQueueTarget);
  const rule = { Name: aws.resource('S/Rule').name, EventBusName: 'bus' };
  await bus.deleteEventBus({ Name: 'bus' });
  expect((await bus.putEvents({ Entries: [entry({ n: 1 })] })).FailedEntryCount).toBe(0);
  expect((await rejection(bus.describeEventBus({ Name: 'bus' }))).name).toBe('ResourceNotFoundException');
  await bus.createEventBus({ Name: 'bus' });
  await bus.disableRule(rule);
  await bus.putEvents({ Entries: [entry({ n: 2 })] });
  expect(await bus.describeRule(rule)).toMatchObject({ State: 'DISABLED', EventPattern: '{"source":["shop"]}' });
  await bus.enableRule(rule);
  await bus.putEvents({ Entries: [entry({ n: 3 })] });
  await aws.settle();
  expect((await receive('S/Queue')).map(({ Body }) => JSON.parse(Body).detail.n)).toEqual([3]);
  const { Targets } = await bus.listTargetsByRule({ Rule: rule.Name, EventBusName: 'bus' });
  expect(Targets).toMatchObject([{ Arn: aws.resource('S/Queue').arn }]);
});

test("a queue with no policy for the rule leaves the event in the target's DLQ", async () => {
  const { aws, bus, receive } = await start((stack) => addQueueTarget(stack).node.tryRemoveChild('Policy'));
  await bus.putEvents({ Entries: [entry()] });
  await aws.settle();
  expect(await receive('S/Queue')).toEqual([]);
  expect((await receive('S/Dlq'))[0].MessageAttributes).toMatchObject({
    RULE_ARN: { StringValue: aws.resource('S/Rule').arn },
    ERROR_CODE: { StringValue: 'NO_PERMISSIONS' },
  });
});

test('a delivery that fails, to a DLQ with no policy, shows only in the metrics and the errors', async () => {
  const { aws, bus, receive } = await start((stack) => {
    addQueueTarget(stack);
    stack.node.findChild('Dlq').node.tryRemoveChild('Policy');
  });
  aws.faults.fail({ service: 'sqs', action: 'SendMessage', caller: 'events' });
  await bus.putEvents({ Entries: [entry()] });
  await aws.settle();
  expect([await receive('S/Queue'), await receive('S/Dlq')]).toEqual([[], []]);
  const dimensions = { EventBusName: 'bus', RuleName: aws.resource('S/Rule').name };
  expect(aws.metrics({ namespace: 'AWS/Events', dimensions }).map(({ name }) => name)).toEqual([
    'FailedInvocations',
    'InvocationsFailedToBeSentToDlq',
    'Invocations',
  ]);
  expect(aws.errors()).toMatchObject([
    { path: 'S/Rule', text: expect.stringMatching(/^It could not deliver to S\/Queue\. /) },
    { path: 'S/Rule', text: expect.stringContaining('is not authorized to perform: sqs:SendMessage') },
  ]);
});

test('an event crosses to an imported bus and invokes only the function that permits it', async () => {
  const { aws, bus, seen } = await start((stack) => {
    const eventBus = events.EventBus.fromEventBusName(stack, 'Imported', 'imported');
    addRule(stack).addTarget(new targets.EventBus(eventBus));
    const rule = new events.Rule(stack, 'Second', { eventBus, eventPattern: { source: ['shop'] } });
    const event = events.RuleTargetInput.fromEventPath('$.detail');
    rule.addTarget(new targets.LambdaFunction(addFunction(stack, 'Fn'), { event }));
    const { functionArn } = addFunction(stack, 'Closed');
    rule.addTarget({ bind: () => ({ arn: functionArn }) });
  });
  await bus.putEvents({ Entries: [entry({ n: 1 })] });
  await aws.settle();
  expect([seen('S/Fn'), seen('S/Closed')]).toEqual([[{ n: 1 }], []]);
});

test('a bus outside the app is listed and keeps its events, also if it has the name of one inside', async () => {
  const [central, sameName, otherDefault] = ['central', 'bus', 'default'].map(
    (name) => `arn:aws:events:eu-west-1:222222222222:event-bus/${name}`,
  );
  const { aws, bus, receive } = await start((stack) => {
    const queue = new targets.SqsQueue(addQueueTarget(stack));
    const rule = stack.node.findChild('Rule');
    for (const [index, arn] of [central, sameName, otherDefault].entries())
      rule.addTarget(new targets.EventBus(events.EventBus.fromEventBusArn(stack, `Outside${index}`, arn)));
    new events.Rule(stack, 'OnDefault', { eventPattern: { source: ['shop'] }, targets: [queue] });
  });
  await bus.putEvents({ Entries: [entry()] });
  await aws.settle();
  expect(await receive('S/Queue')).toHaveLength(1);
  expect(aws.deliveries('S/Rule').map(({ target }) => target)).toEqual([central, sameName, otherDefault]);
  expect([aws.inert.map(({ path }) => path), aws.errors()]).toEqual([Array(3).fill('S/Rule'), []]);
});

test('a rule reports an input that is not JSON, and a bus that its role may not reach', async () => {
  const { aws, bus } = await start((stack) => {
    const roleArn = new iam.Role(stack, 'Role', { assumedBy: new iam.ServicePrincipal('events.amazonaws.com') })
      .roleArn;
    const inputTransformer = { inputPathsMap: { text: '$.detail.text' }, inputTemplate: '{"text":"<text>"}' };
    addRule(stack).node.defaultChild.targets = [
      { id: 'Queue', arn: new sqs.Queue(stack, 'Queue').queueArn, inputTransformer },
      { id: 'Bus', arn: new events.EventBus(stack, 'Other').eventBusArn, roleArn },
    ];
  });
  await bus.putEvents({ Entries: [entry({ text: '"' })] });
  await aws.settle();
  expect(aws.errors().map(({ text }) => text)).toEqual([
    'It could not deliver to S/Queue. INVALID_JSON: Invalid input for target.',
    expect.stringContaining('is not authorized to perform: events:PutEvents'),
  ]);
});

function addSchedule(stack, body, rate) {
  const rule = new events.Rule(stack, 'Rule', { schedule: events.Schedule.rate(rate) });
  rule.addTarget(new targets.LambdaFunction(addFunction(stack, 'Fn', body)));
}

test('a schedule fires once for each jump that makes it due, unless it is stopped', async () => {
  const { aws, seen } = await start((stack) => addSchedule(stack, '', Duration.minutes(5)));
  await aws.advanceTime(4 * MINUTE);
  expect(seen('S/Fn')).toEqual([]);
  await aws.advanceTime(56 * MINUTE);
  expect(seen('S/Fn')).toMatchObject([{ source: 'aws.events', 'detail-type': 'Scheduled Event' }]);
  await aws.advanceTime(15 * MINUTE, { step: MINUTE });
  expect(seen('S/Fn')).toHaveLength(4);
  aws.faults.stopSchedule('S/Fn');
  await aws.advanceTime(HOUR);
  aws.faults.startSchedule('S/Fn');
  await aws.advanceTime(HOUR);
  expect(seen('S/Fn')).toHaveLength(5);
});

test('the schedules of one function share an instance in a jump, unless a fault is holding it', async () => {
  const body = `console.log('instance ' + context.logStreamName);
    await new (require('@aws-sdk/client-eventbridge').EventBridge)().describeEventBus({});`;
  const initialPolicy = [new iam.PolicyStatement({ actions: ['events:DescribeEventBus'], resources: ['*'] })];
  const { aws } = await start((stack) => {
    const target = new targets.LambdaFunction(addFunction(stack, 'Fn', body, { initialPolicy }));
    const schedule = events.Schedule.rate(Duration.hours(1));
    for (const id of ['A', 'B', 'C']) new events.Rule(stack, id, { schedule, targets: [target] });
  });
  const runs = () => aws.logs('S/Fn').filter((line) => line.startsWith('instance '));
  await aws.advanceTime(HOUR);
  expect([runs().length, new Set(runs()).size]).toEqual([3, 1]);

  aws.faults.hold({ action: 'DescribeEventBus' });
  await aws.advanceTime(HOUR);
  expect([runs().length, new Set(runs()).size]).toEqual([6, 2]);
});

test('a function that a rule invokes is retried twice', async () => {
  const { aws, seen } = await start((stack) => addSchedule(stack, "throw new Error('no')", Duration.hours(1)));
  await aws.advanceTime(HOUR);
  await aws.advanceTime(10 * MINUTE, { step: MINUTE });
  expect(seen('S/Fn')).toHaveLength(3);
});

test('an unknown operator is refused at the start', async () => {
  await expect(start((stack) => addRule(stack, { detail: { ip: [{ subnet: '10.0.0.0/8' }] } }))).rejects.toThrow(
    /cannot run S\/Rule: the pattern .*subnet.* must have one operator of/,
  );
});
