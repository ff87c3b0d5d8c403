import { dirname } from 'node:path';
import { App, Duration, Stack } from 'aws-cdk-lib';
import { AttributeType, Table } from 'aws-cdk-lib/aws-dynamodb';
import { Code, Function as LambdaFunction, Runtime } from 'aws-cdk-lib/aws-lambda';
import { Consumer, Inbox, Outbox } from 'dynamodb-outbox/cdk';
import { startLocal } from 'dynamodb-outbox/testing';
import { SUBSCRIPTIONS } from '../functions/contracts.js';
import { built, SOURCES } from './bundles.js';
import { withFolder } from './folder.js';

export const PRODUCER = 'Bench/Producer';
export const RELAY = 'Bench/Outbox/Relay';
export const SWEEPER = 'Bench/Outbox/Sweeper';
export const MONITOR = 'Bench/Inbox/Monitor';

function defineStack(app, props, outboxProps) {
  const stack = new Stack(app, 'Bench');
  const outbox = new Outbox(stack, 'Outbox', { payloadBucket: true, ...props, ...outboxProps });
  const inbox = new Inbox(stack, 'Inbox', props);
  const partitionKey = { name: 'pk', type: AttributeType.STRING };
  const domain = new Table(stack, 'Domain', { tableName: 'domain', partitionKey });
  const lambda = (id, source, handlerName) =>
    new LambdaFunction(stack, id, {
      code: Code.fromAsset(dirname(built(source))),
      handler: `index.${handlerName}`,
      runtime: Runtime.NODEJS_24_X,
      timeout: Duration.seconds(30),
    });

  outbox.grantWrite(lambda('Producer', SOURCES.producer, 'emit'));
  for (const [name, subscription] of Object.entries(SUBSCRIPTIONS)) {
    const handler = lambda(`${name}Handler`, SOURCES.consumers, `${name}Inbox`);
    new Consumer(stack, name, { subscription, bus: outbox.bus, inbox, handler });
  }
  domain.grantReadWriteData(lambda('Peer', SOURCES.otherConsumers, 'powertools'));
  const saver = lambda('Saver', SOURCES.consumers, 'unordered');
  const settings = [{ subscription: 'unordered', inboxTableName: domain.tableName }];
  domain.grantReadWriteData(saver.addEnvironment('OUTBOX_CONSUMERS', JSON.stringify(settings)));
  return stack;
}

/** The constructs with `props` or their defaults, on the embedded runtime, which counts capacity units as DynamoDB does. */
export function withStack(work, props = {}, outboxProps = {}, { define = defineStack, ...local } = {}) {
  return withFolder(async (outdir) => {
    const app = new App({ outdir });
    const stack = define(app, props, outboxProps);
    const aws = await startLocal({ app, ...local });
    // Otherwise a real minute's end would add a sweep to whatever is being counted.
    for (const path of [SWEEPER, MONITOR]) aws.faults.stopSchedule(path);
    return work(aws, stack).finally(() => aws.stop());
  });
}

/** Has the monitor send the subscription's waiting events that are due, and verify nothing. */
export async function sendWaiting(aws, subscription, consumerId = subscription) {
  const inboxTableName = aws.resource('Bench/Inbox/Table').name;
  await aws.invoke(MONITOR, { inboxTableName, subscription, queueUrl: aws.resource(`Bench/${consumerId}/Queue`).url });
  await aws.settle();
}

/** The calls that `work` leads to. */
export async function callsOf(aws, work) {
  const last = aws.calls.at(-1);
  await work();
  await aws.settle();
  return aws.calls.slice(aws.calls.lastIndexOf(last) + 1);
}
