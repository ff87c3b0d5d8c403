import { SNS } from '@aws-sdk/client-sns';
import * as cdk from 'aws-cdk-lib';
import { expect, test } from 'vitest';
import { addFunction, CALL_SDK, rejection, start } from './support.js';

const { aws_sns: sns, aws_sns_subscriptions: subscriptions, aws_sqs: sqs, aws_s3: s3, aws_events: events } = cdk;
const text = (StringValue) => ({ DataType: 'String', StringValue });

test('a topic delivers to queues and functions by their filters, and to a DLQ what is refused', async () => {
  const { aws, receive, seen } = await start((stack) => {
    const topic = new sns.Topic(stack, 'Topic');
    const filterPolicy = { kind: sns.SubscriptionFilter.stringFilter({ allowlist: ['paid'] }) };
    topic.addSubscription(
      new subscriptions.SqsSubscription(new sqs.Queue(stack, 'Raw'), { rawMessageDelivery: true, filterPolicy }),
    );
    const filterPolicyWithMessageBody = {
      n: sns.FilterOrPolicy.filter(sns.SubscriptionFilter.numericFilter({ greaterThan: 1 })),
    };
    topic.addSubscription(
      new subscriptions.LambdaSubscription(addFunction(stack, 'Fn'), { filterPolicyWithMessageBody }),
    );
    const withoutTrial = { filterPolicy: { trial: new sns.SubscriptionFilter([{ exists: false }]) } };
    topic.addSubscription(new subscriptions.SqsSubscription(new sqs.Queue(stack, 'Wrapped'), withoutTrial));
    topic.addSubscription(new subscriptions.EmailSubscription('ops@example.com'));
    const closed = new sqs.Queue(stack, 'Closed');
    topic.addSubscription(new subscriptions.SqsSubscription(closed, { deadLetterQueue: new sqs.Queue(stack, 'Dlq') }));
    closed.node.findChild('Policy').node.defaultChild.addPropertyOverride('PolicyDocument.Statement.0.Effect', 'Deny');
  });
  const TopicArn = aws.resource('S/Topic').arn;
  const client = new SNS(aws.clientConfig);
  const { Successful, Failed } = await client.publishBatch({
    TopicArn,
    PublishBatchRequestEntries: [
      { Id: 'a', Message: '{"n":1}', MessageAttributes: { kind: text('paid') } },
      { Id: 'b', Message: '{"n":2}', Subject: 'Two' },
      { Id: 'c', Message: '' },
    ],
  });
  await aws.settle();
  expect([Successful.length, Failed]).toMatchObject([2, [{ Id: 'c', Code: 'InvalidParameter' }]]);
  expect(await receive('S/Raw')).toMatchObject([{ Body: '{"n":1}', MessageAttributes: { kind: text('paid') } }]);
  expect(seen('S/Fn')).toMatchObject([
    { Records: [{ Sns: { TopicArn, Subject: 'Two', MessageId: Successful[1].MessageId } }] },
  ]);
  expect(seen('S/Fn')[0].Records[0].Sns.UnsubscribeUrl).toMatch(/^http:/);
  // A message with no attributes matches no policy.
  expect((await receive('S/Wrapped')).map(({ Body }) => JSON.parse(Body))).toMatchObject([
    { Message: '{"n":1}', UnsubscribeURL: expect.stringMatching(/^http:/) },
  ]);
  expect(aws.deliveries('S/Topic').map(({ target }) => target)).toEqual(['ops@example.com', 'ops@example.com']);
  expect((await receive('S/Dlq')).map(({ Body }) => JSON.parse(Body).Message)).toEqual(['{"n":1}', '{"n":2}']);
  expect(aws.errors()[0].text).toContain('S/Topic is not authorized to perform: sqs:SendMessage');
  expect((await rejection(client.publish({ TopicArn: `${TopicArn}x`, Message: 'a' }))).name).toBe('NotFoundException');
});

test('a FIFO topic keeps the group, and a repeat arrives once', async () => {
  const { aws, receive } = await start((stack) => {
    const topic = new sns.Topic(stack, 'Topic', { fifo: true, contentBasedDeduplication: true });
    topic.addSubscription(new subscriptions.SqsSubscription(new sqs.Queue(stack, 'Queue', { fifo: true })));
  });
  const publish = (more) =>
    new SNS(aws.clientConfig).publish({ TopicArn: aws.resource('S/Topic').arn, Message: 'a', ...more });
  await expect(publish({})).rejects.toThrow('MessageGroupId');
  for (const _ of [1, 2]) await publish({ MessageGroupId: 'g' });
  await aws.settle();
  expect(await receive('S/Queue')).toMatchObject([{ Attributes: { MessageGroupId: 'g' } }]);
});

test("a bucket's objects reach the default bus, and its own targets by their filters", async () => {
  const {
    aws,
    s3: client,
    receive,
    seen,
  } = await start(
    (stack) => {
      const { LambdaDestination, SnsDestination } = cdk.aws_s3_notifications;
      const bucket = new s3.Bucket(stack, 'Bucket', { bucketName: 'uploads', eventBridgeEnabled: true });
      bucket.addObjectCreatedNotification(new LambdaDestination(addFunction(stack, 'Fn')), {
        prefix: 'in/',
        suffix: '%26.csv',
      });
      const topic = new sns.Topic(stack, 'Topic');
      topic.addSubscription(
        new subscriptions.SqsSubscription(new sqs.Queue(stack, 'Queue'), { rawMessageDelivery: true }),
      );
      bucket.addObjectRemovedNotification(new SnsDestination(topic));
    },
    { strict: true },
  );
  const Bucket = 'uploads';
  await client.putObject({ Bucket, Key: 'in/a b&.csv', Body: 'abc' });
  await client.putObject({ Bucket, Key: 'in/a.txt', Body: 'abc' });
  await client.copyObject({ Bucket, Key: 'out/a.csv', CopySource: 'uploads/in/a.txt' });
  await client.deleteObjects({ Bucket, Delete: { Objects: [{ Key: 'in/a.txt' }] } });
  await aws.settle();
  expect(
    aws.events.map((event) => [event.source, event['detail-type'], event.detail.reason, event.detail.object.key]),
  ).toEqual([
    ['aws.s3', 'Object Created', 'PutObject', 'in/a b&.csv'],
    ['aws.s3', 'Object Created', 'PutObject', 'in/a.txt'],
    ['aws.s3', 'Object Created', 'CopyObject', 'out/a.csv'],
    ['aws.s3', 'Object Deleted', 'DeleteObject', 'in/a.txt'],
  ]);
  const sequencers = aws.events.map(({ detail }) => detail.object.sequencer);
  expect([...new Set(sequencers)].sort()).toEqual(sequencers);
  expect(seen('S/Fn')).toMatchObject([
    { Records: [{ eventName: 'ObjectCreated:Put', s3: { object: { key: 'in/a+b%26.csv', size: 3 } } }] },
  ]);
  expect((await receive('S/Queue')).map(({ Body }) => JSON.parse(Body).Records[0].eventName)).toEqual([
    'ObjectRemoved:Delete',
  ]);
});

test('DeleteObjects needs the permission for each key, and no more', async () => {
  const { aws } = await start((stack) =>
    new s3.Bucket(stack, 'Bucket', { bucketName: 'uploads' }).grantDelete(addFunction(stack, 'Fn', CALL_SDK), 'a&b/*'),
  );
  const remove = (...keys) => {
    const input = { Bucket: 'uploads', Delete: { Objects: keys.map((Key) => ({ Key })) } };
    return aws.invoke('S/Fn', { client: 'S3', method: 'deleteObjects', input });
  };
  expect((await remove('a&b/1')).Deleted).toHaveLength(1);
  await expect(remove('a&b/1', 'c')).rejects.toThrow('arn:aws:s3:::uploads/c ');
});

test("emit puts a partner's event on its own bus", async () => {
  const source = 'aws.partner/stripe.com/ed_1';
  const { aws, seen } = await start((stack) => {
    const eventBus = new events.EventBus(stack, 'Stripe', { eventSourceName: source });
    const targets = [new cdk.aws_events_targets.LambdaFunction(addFunction(stack, 'Fn'))];
    new events.Rule(stack, 'Rule', {
      eventBus,
      eventPattern: { source: events.Match.prefix('aws.partner/') },
      targets,
    });
  });
  aws.emit({ source, 'detail-type': 'elsewhere', detail: {} });
  aws.emit({ source, 'detail-type': 'charge.succeeded', detail: { id: 'evt_1' } }, 'S/Stripe');
  await aws.settle();
  expect(seen('S/Fn')).toMatchObject([{ source, detail: { id: 'evt_1' } }]);
});
