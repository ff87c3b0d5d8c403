import { Duration, type Stack } from 'aws-cdk-lib';
import { AttributeType, BillingMode, ProjectionType, StreamViewType, Table } from 'aws-cdk-lib/aws-dynamodb';
import { EventBus, EventField, Rule, RuleTargetInput } from 'aws-cdk-lib/aws-events';
import { SqsQueue } from 'aws-cdk-lib/aws-events-targets';
import { Role, ServicePrincipal } from 'aws-cdk-lib/aws-iam';
import {
  Code,
  type FunctionProps,
  Function as LambdaFunction,
  Runtime,
  StartingPosition,
} from 'aws-cdk-lib/aws-lambda';
import { DynamoEventSource } from 'aws-cdk-lib/aws-lambda-event-sources';
import { LogGroup } from 'aws-cdk-lib/aws-logs';
import { Bucket, CfnBucket } from 'aws-cdk-lib/aws-s3';
import { CfnSecret } from 'aws-cdk-lib/aws-secretsmanager';
import { CfnSubscription, Topic } from 'aws-cdk-lib/aws-sns';
import { Queue } from 'aws-cdk-lib/aws-sqs';
import { StringParameter } from 'aws-cdk-lib/aws-ssm';
import { prefixOf } from '../support/names.js';
import { PATTERNS } from './events.js';
import { SUBSCRIPTIONS } from './topics.js';

const named = (stack: Stack, name: string): string => prefixOf(stack.stackName) + name;

export function addTable(stack: Stack, name: string, stream?: StreamViewType): Table {
  const partitionKey = { name: 'pk', type: AttributeType.STRING };
  const billingMode = BillingMode.PAY_PER_REQUEST;
  return new Table(stack, name, { tableName: named(stack, name), partitionKey, billingMode, stream });
}

/** Its role cannot make a log group, so a late invocation leaves none behind when the stack is deleted. */
export function addFunction(stack: Stack, name: string, props: Omit<FunctionProps, 'runtime'>): LambdaFunction {
  const logGroup = new LogGroup(stack, `${name}Logs`);
  const role = new Role(stack, `${name}Role`, { assumedBy: new ServicePrincipal('lambda.amazonaws.com') });
  logGroup.grantWrite(role);
  const settings = { runtime: Runtime.NODEJS_24_X, timeout: Duration.seconds(30), memorySize: 512, logGroup, role };
  return new LambdaFunction(stack, name, { functionName: named(stack, name), ...settings, ...props });
}

export function addQueue(stack: Stack, name: string, sender?: string): Queue {
  const queue = new Queue(stack, `${name}Queue`, { queueName: named(stack, name) });
  const conditions = { StringEquals: { 'aws:SourceAccount': stack.account } };
  if (sender) queue.grantSendMessages(new ServicePrincipal(`${sender}.amazonaws.com`, { conditions }));
  return queue;
}

/** Copies the stream into the table `Records`, as a mapping gives it to a function. */
function addReader(stack: Stack, table: Table): void {
  const records = addTable(stack, 'Records');
  const code = Code.fromInline(`
    const ddb = new (require('@aws-sdk/client-dynamodb').DynamoDB)();
    exports.handler = async ({ Records }) => {
      for (const record of Records) {
        const Item = { pk: { S: record.dynamodb.SequenceNumber }, record: { S: JSON.stringify(record) } };
        await ddb.putItem({ TableName: process.env.RECORDS, Item });
      }
    };`);
  const environment = { RECORDS: records.tableName };
  const reader = addFunction(stack, 'Reader', { code, handler: 'index.handler', environment });
  records.grant(reader, 'dynamodb:PutItem');
  reader.addEventSource(new DynamoEventSource(table, { startingPosition: StartingPosition.TRIM_HORIZON }));
}

function addNotifications(stack: Stack): void {
  for (const [name, settings] of Object.entries(SUBSCRIPTIONS)) {
    const { topicArn } = new Topic(stack, `${name}Topic`, { topicName: named(stack, name) });
    const endpoint = addQueue(stack, name, 'sns').queueArn;
    new CfnSubscription(stack, name, { topicArn, protocol: 'sqs', endpoint, ...settings });
  }
  const filter = { s3Key: { rules: [{ name: 'prefix', value: 'in-' }] } };
  const objects = addQueue(stack, 'objects', 's3');
  const queueConfigurations = [{ event: 's3:ObjectCreated:*', queue: objects.queueArn, filter }];
  const notificationConfiguration = { queueConfigurations, eventBridgeConfiguration: { eventBridgeEnabled: true } };
  const bucketName = named(stack, 'watched');
  // S3 tries the queue as it makes the bucket, so the queue's policy must be there first.
  new CfnBucket(stack, 'Watched', { bucketName, notificationConfiguration }).node.addDependency(objects);
  const eventPattern = { source: ['aws.s3'], detail: { bucket: { name: [bucketName] }, object: { key: ['bridged'] } } };
  new Rule(stack, 'Bridged', { eventPattern, targets: [new SqsQueue(addQueue(stack, 'bridged'))] });
}

/** What the cases run against, named after the stack. Each pattern has a rule and a queue of its own name. */
export function addCases(stack: Stack): void {
  const table = addTable(stack, 'Table', StreamViewType.NEW_IMAGE);
  table.addGlobalSecondaryIndex({
    indexName: 'open',
    partitionKey: { name: 'shard', type: AttributeType.STRING },
    sortKey: { name: 'due', type: AttributeType.NUMBER },
    projectionType: ProjectionType.INCLUDE,
    nonKeyAttributes: ['shown'],
  });
  addReader(stack, table);
  // Keeps bulk out of the stream, which the cases read whole.
  addTable(stack, 'Large');
  new Bucket(stack, 'Bucket', { bucketName: named(stack, 'bucket') });

  const eventBus = new EventBus(stack, 'Bus', { eventBusName: named(stack, 'bus') });
  for (const [name, eventPattern] of Object.entries(PATTERNS)) {
    // moto fails on a string variable that is not in quotes, which AWS allows, and on a message with no time.
    const fields = {
      time: EventField.time,
      text: `order ${EventField.fromPath('$.detail.order.id')}`,
      order: EventField.fromPath('$.detail.order'),
    };
    const message = name === 'transformed' ? RuleTargetInput.fromObject(fields) : undefined;
    const targets = [new SqsQueue(addQueue(stack, name), { message })];
    new Rule(stack, `${name}Rule`, { ruleName: named(stack, name), eventBus, eventPattern, targets });
  }
  addNotifications(stack);
  for (const [id, path] of Object.entries({ Near: 'shop/a', Deep: 'shop/b/c' })) {
    new StringParameter(stack, id, { parameterName: `/${named(stack, path)}`, stringValue: 'text' });
  }
  new CfnSecret(stack, 'Secret', { name: named(stack, 'token'), secretString: 'text' });
}
