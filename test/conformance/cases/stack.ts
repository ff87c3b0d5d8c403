import { App, BootstraplessSynthesizer, Stack } from 'aws-cdk-lib';
import { AttributeType, ProjectionType, StreamViewType } from 'aws-cdk-lib/aws-dynamodb';
import { EventBus, EventField, Rule, RuleTargetInput } from 'aws-cdk-lib/aws-events';
import { SqsQueue } from 'aws-cdk-lib/aws-events-targets';
import { Role, ServicePrincipal } from 'aws-cdk-lib/aws-iam';
import { StartingPosition } from 'aws-cdk-lib/aws-lambda';
import { DynamoEventSource } from 'aws-cdk-lib/aws-lambda-event-sources';
import { Bucket, CfnBucket } from 'aws-cdk-lib/aws-s3';
import { CfnSecret } from 'aws-cdk-lib/aws-secretsmanager';
import { CfnSubscription, Topic } from 'aws-cdk-lib/aws-sns';
import { Queue } from 'aws-cdk-lib/aws-sqs';
import { StringParameter } from 'aws-cdk-lib/aws-ssm';
import { addFunction, addTable } from '../../local/support.js';
import { PATTERNS } from './events.js';
import { SUBSCRIPTIONS } from './topics.js';

function addQueue(stack: Stack, queueName: string, sender?: string): Queue {
  const queue = new Queue(stack, `${queueName}Queue`, { queueName });
  if (sender) queue.grantSendMessages(new ServicePrincipal(`${sender}.amazonaws.com`));
  return queue;
}

function addNotifications(stack: Stack): void {
  for (const [name, settings] of Object.entries(SUBSCRIPTIONS)) {
    const { topicArn } = new Topic(stack, `${name}Topic`, { topicName: name });
    const endpoint = addQueue(stack, name, 'sns').queueArn;
    new CfnSubscription(stack, name, { topicArn, protocol: 'sqs', endpoint, ...settings });
  }
  const filter = { s3Key: { rules: [{ name: 'prefix', value: 'in-' }] } };
  const queueConfigurations = [
    { event: 's3:ObjectCreated:*', queue: addQueue(stack, 'objects', 's3').queueArn, filter },
  ];
  const notificationConfiguration = { queueConfigurations, eventBridgeConfiguration: { eventBridgeEnabled: true } };
  new CfnBucket(stack, 'Watched', { bucketName: 'watched', notificationConfiguration });
  const eventPattern = { source: ['aws.s3'], detail: { object: { key: ['bridged'] } } };
  new Rule(stack, 'Bridged', { eventPattern, targets: [new SqsQueue(addQueue(stack, 'bridged'))] });
}

/** What the cases run against. Each pattern has a rule and a queue of its own name. */
export function casesApp(outdir: string): App {
  const app = new App({ outdir });
  const stack = new Stack(app, 'Cases', { synthesizer: new BootstraplessSynthesizer() });
  const table = addTable(stack, 'Table', { stream: StreamViewType.NEW_IMAGE });
  table.addGlobalSecondaryIndex({
    indexName: 'open',
    partitionKey: { name: 'shard', type: AttributeType.STRING },
    sortKey: { name: 'due', type: AttributeType.NUMBER },
    projectionType: ProjectionType.INCLUDE,
    nonKeyAttributes: ['shown'],
  });
  // Keeps bulk out of the stream, which the cases read whole.
  addTable(stack, 'Large');
  const role = new Role(stack, 'Role', { assumedBy: new ServicePrincipal('lambda.amazonaws.com') });
  const source = new DynamoEventSource(table, { startingPosition: StartingPosition.TRIM_HORIZON });
  addFunction(stack, 'Reader', '', { role }).addEventSource(source);
  new Bucket(stack, 'Bucket', { bucketName: 'bucket' });

  const eventBus = new EventBus(stack, 'Bus', { eventBusName: 'bus' });
  for (const [name, eventPattern] of Object.entries(PATTERNS)) {
    // moto fails on a string variable that is not in quotes, which AWS allows, and on a message with no time.
    const fields = {
      time: EventField.time,
      text: `order ${EventField.fromPath('$.detail.order.id')}`,
      order: EventField.fromPath('$.detail.order'),
    };
    const message = name === 'transformed' ? RuleTargetInput.fromObject(fields) : undefined;
    const targets = [new SqsQueue(addQueue(stack, name), { message })];
    new Rule(stack, `${name}Rule`, { ruleName: name, eventBus, eventPattern, targets });
  }
  addNotifications(stack);
  for (const [id, parameterName] of Object.entries({ Near: '/shop/a', Deep: '/shop/b/c' })) {
    new StringParameter(stack, id, { parameterName, stringValue: 'text' });
  }
  new CfnSecret(stack, 'Secret', { name: 'token', secretString: 'text' });
  return app;
}
