// What CloudFormation and AWS's quotas ask of the templates.
import { Duration, NestedStack, RemovalPolicy, Stack, Stage } from 'aws-cdk-lib';
import { Annotations, Match, Template } from 'aws-cdk-lib/assertions';
import { EventBus } from 'aws-cdk-lib/aws-events';
import { Function as LambdaFunction } from 'aws-cdk-lib/aws-lambda';
import { Construct } from 'constructs';
import { describe, expect, it } from 'vitest';
import { Consumer, Inbox, Outbox } from '../../lib/cdk/index.js';
import { defineSubscription } from '../../lib/index.js';
import { Changed, subscriptions } from '../support/contracts.js';
import { build, newApp, newFunction, properties, resources } from './support.js';

const CENTRAL = 'arn:aws:events:us-east-1:999999999999:event-bus/central';

describe('a first deploy', () => {
  const template = build(() => ({ outbox: { alarmThresholds: { silence: Duration.minutes(30) } } })).template();

  it('warms up the alarms that fire on silence, for longer than their window, and no others', () => {
    const alarms = properties(template, 'AWS::CloudWatch::Alarm');
    expect(alarms.filter((alarm) => alarm.WarmUpConfiguration)).not.toEqual([]);
    for (const { TreatMissingData, EvaluationPeriods, Period, WarmUpConfiguration } of alarms) {
      const minutes = TreatMissingData === 'breaching' ? (EvaluationPeriods * Period) / 60 + 10 : undefined;
      expect(WarmUpConfiguration?.WarmUpPeriodDurationInMinutes).toBe(minutes);
    }
  });

  it("makes a consumer's rule after both queue policies, which admit only its bus's rules", () => {
    const [rule] = resources(template, 'AWS::Events::Rule').filter(
      (each) => each.Properties.Targets[0].DeadLetterConfig,
    );
    const policies = template.findResources('AWS::SQS::QueuePolicy');
    expect(rule.DependsOn).toEqual([
      expect.stringMatching(/^PlainDeliveryDeadLetterQueuePolicy/),
      expect.stringMatching(/^PlainQueuePolicy/),
    ]);
    for (const id of rule.DependsOn) {
      const { Condition } = policies[id].Properties.PolicyDocument.Statement.find((each) => each.Principal.Service);
      expect(JSON.stringify(Condition)).toMatch(/AWS::AccountId"\},":rule\/",\{"Ref":"OutboxBus\w+"\},"\/\*"/);
    }
  });

  it("admits a rule on the default bus, whose ARN has no bus's name", () => {
    const onDefault = build((stack) => ({ outbox: { bus: EventBus.fromEventBusName(stack, 'Bus', 'default') } }));
    expect(JSON.stringify(properties(onDefault.template(), 'AWS::SQS::QueuePolicy'))).toContain(':rule/*"');
  });
});

it.each([
  [undefined, 'RetainExceptOnCreate', 0],
  [RemovalPolicy.RETAIN_ON_UPDATE_OR_DELETE, 'RetainExceptOnCreate', 0],
  [RemovalPolicy.RETAIN, 'Retain', 0],
  [RemovalPolicy.DESTROY, 'Delete', 1],
])(
  'applies the removal policy %s to all that holds data, and empties only a bucket that goes',
  (removalPolicy, DeletionPolicy, emptied) => {
    const template = build(() => ({
      outbox: { removalPolicy, payloadBucket: true },
      inbox: { removalPolicy },
    })).template();
    for (const type of ['SQS::Queue', 'Logs::LogGroup']) template.allResources(`AWS::${type}`, { DeletionPolicy });
    // Not even a rollback takes what was committed.
    for (const type of ['DynamoDB::Table', 'S3::Bucket'])
      template.allResources(`AWS::${type}`, { DeletionPolicy: emptied ? 'Delete' : 'Retain' });
    template.allResourcesProperties('AWS::DynamoDB::Table', { DeletionProtectionEnabled: !emptied });
    template.resourceCountIs('Custom::S3AutoDeleteObjects', emptied);
  },
);

it("adds nothing to the monitor's resource policy or its schedules' role for another consumer", () => {
  const { stack, outbox, inbox } = build();
  const other = new Stack(stack.node.root, 'Other');
  const subscription = defineSubscription({ name: 'other', events: [Changed] });
  new Consumer(other, 'Other', { subscription, bus: outbox.bus, inbox, handler: newFunction(other) });
  Template.fromStack(other).resourceCountIs('AWS::Lambda::Permission', 0);
  Template.fromStack(other).hasResourceProperties('AWS::Events::Rule', {
    ScheduleExpression: Match.absent(),
    EventPattern: { source: ['aws.events'] },
    Targets: [Match.objectLike({ RoleArn: Match.anyValue(), RetryPolicy: { MaximumEventAgeInSeconds: 60 } })],
  });
  const policies = properties(Template.fromStack(stack), 'AWS::IAM::Role').flatMap((role) => role.Policies ?? []);
  const Statement = [{ Action: 'lambda:InvokeFunction' }, { Action: 'events:PutEvents' }];
  expect(policies).toMatchObject([{ PolicyDocument: { Statement } }]);
});

describe("a bus's name", () => {
  const warnings = (stack) =>
    stack.node
      .findAll()
      .flatMap(({ node }) => node.metadata)
      .flatMap(({ type, data }) => (type === 'aws:cdk:warning' && /Set (\w*[bB]usName)/.exec(data)?.[1]) || []);
  const named = () => new Stack(newApp(), 'Shop', { stackName: 'shop-dev' });

  it.each([
    ['no name', () => new Stack(newApp(), 'my-shop'), []],
    ['a stage', () => new Stack(new Stage(newApp(), 'Dev'), 'Shop'), []],
    ['a construct as its scope', () => new Stack(new Construct(newApp(), 'Team'), 'Shop'), []],
    ['a parent with no name', () => new NestedStack(new Stack(newApp(), 'Shop'), 'Events'), []],
    ['a name', named, ['busName']],
    ['a stage with a name', () => new Stack(new Stage(newApp(), 'App', { stageName: 'dev' }), 'Shop'), ['busName']],
    ['a parent with a name', () => new NestedStack(named(), 'Events'), ['busName']],
  ])('in a stack with %s, draws a warning only if two copies would share it', (_, newStack, expected) => {
    const stack = newStack();
    new Outbox(stack, 'Outbox');
    expect(warnings(stack)).toEqual(expected);
  });

  it('is settled by busName, which cannot go with a bus', () => {
    const { stack, template } = build(() => ({ outbox: { busName: 'shop-dev' } }), named());
    template().hasResourceProperties('AWS::Events::EventBus', { Name: 'shop-dev' });
    Annotations.fromStack(stack).hasNoWarning('*', Match.stringLikeRegexp('busName'));
    const both = build((scope) => ({ outbox: { busName: 'a', bus: new EventBus(scope, 'Bus') } }));
    expect(both.template).toThrow('cannot go with bus');
  });

  it("is settled by forwardingBusName, for a bus that receives from another account's", () => {
    const { stack, template } = build(
      (scope) => ({ outbox: { bus: EventBus.fromEventBusArn(scope, 'Central', CENTRAL), forwardingBusName: 'dev' } }),
      named(),
    );
    template().hasResourceProperties('AWS::Events::EventBus', { Name: 'dev' });
    expect(warnings(stack)).toEqual(['forwardingBusName']);
  });
});

describe('a handler', () => {
  const consume = (stack, handler, props = {}) => {
    const outbox = new Outbox(stack, 'Outbox');
    const parts = { subscription: subscriptions.plain, bus: outbox.bus, inbox: new Inbox(stack, 'Inbox'), outbox };
    return new Consumer(stack, 'Plain', { ...parts, handler, ...props });
  };

  it.each([
    ['an alias', (fn) => fn.addAlias('live'), ':live'],
    ['a version', (fn) => fn.currentVersion, 'HandlerCurrentVersion'],
    ['the latest version', (fn) => fn.latestVersion, ':$LATEST'],
  ])("may be %s, whose function's settings, grants, timeout and concurrency count", (_, qualify, invoked) => {
    const stack = new Stack(newApp(), 'S');
    consume(stack, qualify(newFunction(stack, 'Handler', { reservedConcurrentExecutions: 7 })));
    const template = Template.fromStack(stack);
    const Variables = { OUTBOX_WRITERS: Match.anyValue(), OUTBOX_CONSUMERS: Match.anyValue() };
    template.hasResourceProperties('AWS::Lambda::Function', { Environment: { Variables } });
    template.hasResourceProperties('AWS::SQS::Queue', { VisibilityTimeout: 60 });
    const mapping = properties(template, 'AWS::Lambda::EventSourceMapping').find((each) => each.ScalingConfig);
    expect(mapping.ScalingConfig.MaximumConcurrency).toBe(7);
    expect(JSON.stringify(mapping.FunctionName)).toContain(invoked);
  });

  it('is refused if it is imported, or if it or its function is in another stack', () => {
    const app = newApp();
    const far = newFunction(new Stack(app, 'Compute'));
    expect(() => consume(new Stack(app, 'A'), far)).toThrow("Move the Consumer to the handler's stack");
    expect(() => consume(new Stack(app, 'B'), far.addAlias('live'))).toThrow('its handler in its own stack');
    expect(() => consume(new NestedStack(far.stack, 'C'), far)).toThrow('its handler in its own stack');
    const imported = LambdaFunction.fromFunctionName(far.stack, 'Imported', 'apply');
    expect(() => consume(far.stack, imported.latestVersion)).toThrow('a Function made in this app');
  });

  it('may be in a nested stack', () => {
    const stack = new Stack(newApp(), 'S');
    consume(stack, newFunction(new NestedStack(stack, 'Compute')));
    Template.fromStack(stack).resourceCountIs('AWS::Lambda::EventSourceMapping', 2);
  });
});
