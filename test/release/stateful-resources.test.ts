// A change to stateful-resources.txt would replace a user's table, queue, bucket or bus on their next deploy.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { App, Stack } from 'aws-cdk-lib';
import { Template } from 'aws-cdk-lib/assertions';
import { Code, Function as LambdaFunction, Runtime } from 'aws-cdk-lib/aws-lambda';
import { expect, it } from 'vitest';
import { Consumer, Inbox, Outbox } from '../../lib/cdk/index.js';
import { subscriptions } from '../support/contracts.js';
import { scratchFolder } from '../support/fixture.js';

/** By type, the properties whose change replaces the resource, rebuilds an index, or starts a stream anew. */
const PINNED = {
  'AWS::DynamoDB::Table': [
    'TableName',
    'KeySchema',
    'AttributeDefinitions',
    'GlobalSecondaryIndexes',
    'LocalSecondaryIndexes',
    'StreamSpecification',
    'TimeToLiveSpecification',
  ],
  'AWS::SQS::Queue': ['QueueName', 'FifoQueue'],
  'AWS::S3::Bucket': ['BucketName'],
  'AWS::Logs::LogGroup': ['LogGroupName'],
  'AWS::Events::EventBus': ['Name'],
  'AWS::Events::Rule': ['Name', 'EventBusName'],
  'AWS::Lambda::EventSourceMapping': ['EventSourceArn', 'StartingPosition'],
};

/** RetainExceptOnCreate differs from Retain only while the deploy that makes the resource can still roll back. */
const onceDeployed = (onDelete, onReplace) =>
  onDelete === 'RetainExceptOnCreate' && onReplace === 'Retain' ? 'Retain' : onDelete;

it('keeps the logical ids and the replacement-causing properties of stateful resources', () => {
  const stack = new Stack(new App({ outdir: scratchFolder() }), 'Pinned');
  const outbox = new Outbox(stack, 'Outbox', { payloadBucket: true });
  const handler = new LambdaFunction(stack, 'Handler', {
    code: Code.fromInline('//'),
    handler: 'index.handler',
    runtime: Runtime.NODEJS_24_X,
  });
  new Consumer(stack, 'Consumer', {
    subscription: subscriptions.first,
    bus: outbox.bus,
    inbox: new Inbox(stack, 'Inbox'),
    handler,
  });

  const pinned = Object.entries(Template.fromStack(stack).toJSON().Resources)
    .filter(([, { Type }]) => Type in PINNED)
    .map(([id, { Type, DeletionPolicy, UpdateReplacePolicy, Properties = {} }]) => [
      id,
      {
        Type,
        DeletionPolicy: onceDeployed(DeletionPolicy, UpdateReplacePolicy),
        ...Object.fromEntries(PINNED[Type].map((name) => [name, Properties[name]])),
      },
    ]);
  const released = JSON.parse(readFileSync(join(__dirname, 'stateful-resources.txt'), 'utf8'));
  expect(Object.fromEntries(pinned)).toEqual(released);
});
