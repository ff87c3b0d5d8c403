import { Duration, Stack } from 'aws-cdk-lib';
import { Annotations, Match } from 'aws-cdk-lib/assertions';
import { EventBus } from 'aws-cdk-lib/aws-events';
import { Alias, Key } from 'aws-cdk-lib/aws-kms';
import { describe, expect, it, vi } from 'vitest';
import { Consumer, Inbox, Outbox } from '../../lib/cdk/index.js';
import { createOutbox, defineEvent, defineSubscription } from '../../lib/index.js';
import { startLocal } from '../../lib/testing/index.js';
import { Changed, subscriptions } from '../support/contracts.js';
import { actionsOf, build, newApp, newFunction, properties } from './support.js';

describe('defaults', () => {
  const template = build().template();

  it('keeps tables and queues, with recovery and TTL', () => {
    for (const type of ['AWS::DynamoDB::Table', 'AWS::SQS::Queue'])
      template.allResources(type, { UpdateReplacePolicy: 'Retain' });
    template.allResourcesProperties('AWS::DynamoDB::Table', {
      BillingMode: 'PAY_PER_REQUEST',
      PointInTimeRecoverySpecification: { PointInTimeRecoveryEnabled: true },
      TimeToLiveSpecification: { AttributeName: 'expiresAt', Enabled: true },
    });
  });

  it('reads the stream from its start, filtered, and both mappings take partial responses', () => {
    template.allResourcesProperties('AWS::Lambda::EventSourceMapping', {
      FunctionResponseTypes: ['ReportBatchItemFailures'],
      MaximumBatchingWindowInSeconds: Match.absent(),
    });
    const Pattern =
      '{"eventName":["INSERT"],"dynamodb":{"NewImage":{"kind":{"S":["event"]},"status":{"S":["pending"]}}}}';
    template.hasResourceProperties('AWS::Lambda::EventSourceMapping', {
      StartingPosition: 'TRIM_HORIZON',
      FilterCriteria: { Filters: Match.arrayWith([{ Pattern }]) },
    });
  });

  it("derives the rule from the subscription, and gives its target a DLQ apart from the queue's", () => {
    const arnOf = (prefix) => ({ 'Fn::GetAtt': [Match.stringLikeRegexp(`^${prefix}`), 'Arn'] });
    template.hasResourceProperties('AWS::Events::Rule', {
      EventPattern: Match.exact({ source: ['test.things'], 'detail-type': ['thing.changed'] }),
      Targets: [
        Match.objectLike({
          Arn: arnOf('PlainQueue'),
          DeadLetterConfig: { Arn: arnOf('PlainDeliveryDeadLetterQueue') },
        }),
      ],
    });
    template.hasResourceProperties('AWS::SQS::Queue', {
      VisibilityTimeout: 60,
      RedrivePolicy: { deadLetterTargetArn: arnOf('PlainDeadLetterQueue'), maxReceiveCount: 9 },
    });
  });

  it('grants no more than each function calls', () => {
    expect(
      actionsOf(template, 'OutboxRelayRole')
        .filter((action) => !action.startsWith('logs:'))
        .join(' '),
    ).toBe(
      'dynamodb:BatchWriteItem dynamodb:DescribeStream dynamodb:GetRecords dynamodb:GetShardIterator dynamodb:ListStreams dynamodb:UpdateItem events:PutEvents',
    );
    expect(
      actionsOf(template, 'HandlerServiceRole').filter((action) => /Scan|Query|DeleteItem|SendMessage|\*/.test(action)),
    ).toEqual([]);
  });
});

it('gives every alarm the actions, and takes thresholds', () => {
  const alarmActions = [{ bind: () => ({ alarmActionArn: 'arn:aws:sns:us-east-1:000000000000:page' }) }];
  const outbox = { alarmActions, alarmThresholds: { iteratorAge: Duration.seconds(90) } };
  const template = build(() => ({ outbox, inbox: { alarmActions } })).template();
  template.allResourcesProperties('AWS::CloudWatch::Alarm', { AlarmActions: [Match.stringLikeRegexp('page')] });
  template.hasResourceProperties('AWS::CloudWatch::Alarm', {
    MetricName: 'IteratorAge',
    Threshold: 90_000,
    Statistic: 'Maximum',
  });
});

it("shows an event's path on one dashboard, with consumers of other stacks too", () => {
  const { stack, outbox, template } = build();
  const other = new Stack(stack.node.root, 'Other');
  new Consumer(other, 'Far', {
    subscription: subscriptions.first,
    bus: outbox.bus,
    inbox: new Inbox(other, 'Inbox'),
    handler: newFunction(other),
  });
  const [{ DashboardBody }] = properties(template(), 'AWS::CloudWatch::Dashboard');
  const { widgets } = JSON.parse(
    DashboardBody['Fn::Join'][1].map((part) => (typeof part === 'string' ? part : 'x')).join(''),
  );
  const graphs = widgets.filter((widget) => widget.type === 'metric');
  expect(graphs.map((graph) => `${graph.properties.title[0]}@${graph.x}`).join(' ')).toBe(
    '1@0 2@6 3@12 4@18 5@0 6@6 7@12 8@18 6@0 7@6 8@12',
  );
  expect(JSON.stringify(graphs.at(-1))).toContain('Subscription=\\"first\\"');
  expect(stack.dependencies).toEqual([]);
});

describe('encryption', () => {
  it('uses a customer key everywhere, and grants it to EventBridge and to the logs', () => {
    const template = build((stack) => {
      const encryptionKey = new Key(stack, 'Key');
      return { outbox: { encryptionKey, payloadBucket: true }, inbox: { encryptionKey } };
    }).template();
    const key = { 'Fn::GetAtt': [Match.stringLikeRegexp('^Key'), 'Arn'] };
    template.allResourcesProperties('AWS::SQS::Queue', { KmsMasterKeyId: key });
    template.allResourcesProperties('AWS::Logs::LogGroup', { KmsKeyId: key });
    template.allResourcesProperties('AWS::DynamoDB::Table', { SSESpecification: { KMSMasterKeyId: key } });
    expect(JSON.stringify(properties(template, 'AWS::S3::Bucket'))).toContain('aws:kms');
    const statements = properties(template, 'AWS::KMS::Key')[0].KeyPolicy.Statement;
    expect(statements).toContainEqual(
      expect.objectContaining({
        Principal: { Service: 'events.amazonaws.com' },
        Action: ['kms:Decrypt', 'kms:GenerateDataKey'],
      }),
    );
    expect(JSON.stringify(statements)).toContain('kms:EncryptionContext:aws:logs:arn');
    expect(actionsOf(template, 'HandlerServiceRole')).toEqual(expect.arrayContaining(['kms:Decrypt', 's3:GetObject']));
  });

  it('refuses the AWS managed key, as a prop or as an override', () => {
    const asProp = build((stack) => ({
      consumer: { encryptionKey: Alias.fromAliasName(stack, 'Key', 'alias/aws/sqs') },
    }));
    expect(asProp.template).toThrow(/AWS managed key/);
    const overridden = build();
    overridden.consumer.queue.node.defaultChild.kmsMasterKeyId = 'alias/aws/sqs';
    expect(overridden.template).toThrow(/AWS managed key/);
  });

  it('warns that it cannot change the policy of an imported key', () => {
    const arn = 'arn:aws:kms:us-east-1:000000000000:key/1';
    const { stack } = build((scope) => ({ consumer: { encryptionKey: Key.fromKeyArn(scope, 'Key', arn) } }));
    expect(Annotations.fromStack(stack).findWarning('*', Match.stringLikeRegexp('events.amazonaws.com'))).toHaveLength(
      1,
    );
  });
});

describe('synth', () => {
  it('lists every setting that breaks a guarantee, at once', () => {
    const events = Array.from({ length: 20 }, (_, index) =>
      defineEvent({ source: 's', type: `${index}`.padEnd(120, 'x'), schemaVersion: 1, schema: Changed.schema }),
    );
    const { stack, outbox, inbox, template } = build(() => ({
      outbox: { lease: Duration.seconds(30), eventRetention: Duration.days(1), receiptRetention: Duration.minutes(5) },
      inbox: { markerRetention: Duration.days(7) },
      handler: { reservedConcurrentExecutions: 5 },
      consumer: {
        visibilityTimeout: Duration.seconds(10),
        maxReceiveCount: 2,
        maxConcurrency: 10,
        deadLetterRetention: Duration.days(4),
      },
    }));
    new Consumer(stack, 'Wide', {
      subscription: defineSubscription({ name: 'plain', events }),
      bus: outbox.bus,
      inbox,
      handler: newFunction(stack, 'Second'),
    });
    const problems = [
      'lease, in seconds, is 30, but must be at least 60',
      'eventRetention',
      'receiptRetention',
      'markerRetention is 7 days, but a duplicate can arrive for 10 days',
      'visibilityTimeout, in seconds, is 10',
      'maxReceiveCount is 2',
      'reserved concurrency',
      'longer than queueRetention',
      'limit is 2048',
      'Two consumers have the subscription name plain',
    ];
    for (const problem of problems) expect(template).toThrow(problem);
  });

  it('takes a retention at the duplicate horizon, and not below it', () => {
    const withDays = (days) => build(() => ({ inbox: { markerRetention: Duration.days(days) } })).template;
    expect(withDays(43)).not.toThrow();
    expect(withDays(42)).toThrow(/Raise markerRetention/);
  });

  it("names each missing part, and the way to another account's bus", () => {
    expect(() => build(() => ({ consumer: { bus: undefined, inbox: {} } }))).toThrow(/needs an Inbox .*; an event bus/);
    const app = newApp();
    const stackIn = (digit) => new Stack(app, `S${digit}`, { env: { account: digit.repeat(12), region: 'eu-west-1' } });
    const { bus } = new Outbox(stackIn('1'), 'Outbox');
    expect(() => build(() => ({ consumer: { bus } }), stackIn('2'))).toThrow('EventBus.fromEventBusArn');
  });

  it("refuses a bus in another region, and an outbox in another account than the inbox's", () => {
    const app = newApp();
    const far = new Outbox(new Stack(app, 'Far', { env: { account: '111111111111', region: 'us-east-1' } }), 'Outbox');
    const stack = new Stack(app, 'S', { env: { account: '222222222222', region: 'us-east-1' } });
    const bus = EventBus.fromEventBusArn(stack, 'Bus', 'arn:aws:events:eu-west-1:222222222222:event-bus/far');
    expect(build(() => ({ outbox: { bus } }), stack).template).toThrow(/bus is in eu-west-1/);
    const consumer = () =>
      new Consumer(stack, 'Emits', {
        subscription: subscriptions.first,
        bus,
        inbox: new Inbox(stack, 'Second'),
        handler: newFunction(stack, 'H'),
        outbox: far,
      });
    expect(consumer().node.validate().join()).toContain('one account and region');
  });
});

it("publishes to, and subscribes on, another account's bus", async () => {
  const arn = 'arn:aws:events:us-east-1:999999999999:event-bus/central';
  const { stack, template } = build((scope) => ({ outbox: { bus: EventBus.fromEventBusArn(scope, 'Central', arn) } }));
  template().hasResourceProperties('AWS::Events::Rule', {
    EventBusName: arn,
    EventPattern: { source: ['test.things'] },
    Targets: [Match.objectLike({ RoleArn: Match.anyValue() })],
  });

  const aws = await startLocal({ app: stack.node.root });
  try {
    await createOutbox({ tableName: aws.resource('S/Outbox/Table').name, clientConfig: aws.clientConfig }).commit({
      events: [Changed.create({ id: 'a' })],
    });
    await aws.advanceTime(60_000);
    expect(
      aws.metrics({ name: 'Invocations', dimensions: { FunctionName: aws.resource('S/Handler').name } }),
    ).toHaveLength(1);
    expect(aws.metrics({ name: 'HeartbeatLatency' })).toHaveLength(1);
  } finally {
    await aws.stop();
  }
});

it('lets one function write to several outboxes, and never guesses which', async () => {
  const stack = new Stack(newApp(), 'S');
  const writer = newFunction(stack);
  for (const id of ['Billing', 'Shipping']) new Outbox(stack, id).grantWrite(writer);
  const aws = await startLocal({ app: stack.node.root });
  try {
    vi.stubEnv('OUTBOX_WRITERS', (await aws.invoke('S/Handler')).OUTBOX_WRITERS);
    const commit = (options) =>
      createOutbox({ ...options, clientConfig: aws.clientConfig }).commit({ events: [Changed.create({ id: 'a' })] });
    await expect(commit({})).rejects.toThrow(/one of Billing, Shipping/);
    await commit({ name: 'Shipping' });
    const [{ Put }] = aws.calls.find((call) => call.action === 'TransactWriteItems').input.TransactItems;
    expect(Put.TableName).toBe(aws.resource('S/Shipping/Table').name);
  } finally {
    vi.unstubAllEnvs();
    await aws.stop();
  }
});
