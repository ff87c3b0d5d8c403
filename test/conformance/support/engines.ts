// The embedded runtime and moto, each given the same template and reached through the same clients.
import { CloudFormation } from '@aws-sdk/client-cloudformation';
import { DynamoDB } from '@aws-sdk/client-dynamodb';
import { EventBridge } from '@aws-sdk/client-eventbridge';
import { S3 } from '@aws-sdk/client-s3';
import { SecretsManager } from '@aws-sdk/client-secrets-manager';
import { SNS } from '@aws-sdk/client-sns';
import { SQS } from '@aws-sdk/client-sqs';
import { SSM } from '@aws-sdk/client-ssm';
import type { App } from 'aws-cdk-lib';
import { startLocal } from '../../../lib/local/index.js';
import { startMoto } from './moto.js';

function clients(config: object) {
  const once = { ...config, maxAttempts: 1 };
  return {
    ddb: new DynamoDB(once),
    bus: new EventBridge(once),
    sqs: new SQS(once),
    s3: new S3(once),
    sns: new SNS(once),
    ssm: new SSM(once),
    secrets: new SecretsManager(once),
  };
}

export interface Engine extends ReturnType<typeof clients> {
  readonly account: string;
  /** Waits for the bus's deliveries. */
  settle(): Promise<void>;
  /** Every record of the table's stream so far. */
  stream(): Promise<{ eventName: string; dynamodb: Record<string, object> }[]>;
  stop(): unknown;
}

export async function startEmbeddedEngine(app: App): Promise<Engine> {
  const aws = await startLocal({ app });
  return {
    ...clients(aws.clientConfig),
    account: '000000000000',
    settle: aws.settle,
    // It has no Streams API, so the records are those that a mapping gave to a function.
    async stream() {
      await aws.settle();
      return aws.logs('Cases/Reader').flatMap((line) => JSON.parse(line.slice('event '.length)).Records);
    },
    stop: aws.stop,
  };
}

const MOTO_ACCOUNT = '123456789012';

/** moto's CloudFormation skips secrets, subscriptions and bucket notifications, so these are made through their APIs. */
async function finishStack({ sns, s3, secrets }: ReturnType<typeof clients>, resources): Promise<void> {
  const arn = (service, name) => `arn:aws:${service}:us-east-1:${MOTO_ACCOUNT}:${name}`;
  for (const [name, { Type, Properties }] of resources) {
    if (Type === 'AWS::SecretsManager::Secret') await secrets.createSecret(Properties);
    if (Type === 'AWS::SNS::Subscription') {
      const { TopicArn: _topic, Endpoint: _queue, Protocol, ...settings } = Properties;
      const text = (value) => (typeof value === 'string' ? value : JSON.stringify(value));
      const Attributes = Object.fromEntries(Object.entries(settings).map(([key, value]) => [key, text(value)]));
      await sns.subscribe({ TopicArn: arn('sns', name), Endpoint: arn('sqs', name), Protocol, Attributes });
    }
    for (const { Event, Filter } of Properties?.NotificationConfiguration?.QueueConfigurations ?? []) {
      const queue = {
        Events: [Event],
        QueueArn: arn('sqs', 'objects'),
        Filter: { Key: { FilterRules: Filter.S3Key.Rules } },
      };
      const NotificationConfiguration = { QueueConfigurations: [queue], EventBridgeConfiguration: {} };
      await s3.putBucketNotificationConfiguration({ Bucket: Properties.BucketName, NotificationConfiguration });
    }
  }
}

export async function startMotoEngine(app: App, home: string): Promise<Engine> {
  const moto = await startMoto(home);
  const [{ stackName, template }] = app.synth().stacks;
  const all = clients(moto.clientConfig);
  await new CloudFormation(moto.clientConfig).createStack({
    StackName: stackName,
    TemplateBody: JSON.stringify(template),
  });
  await finishStack(all, Object.entries(template.Resources));
  const { Table } = await all.ddb.describeTable({ TableName: 'Table' });
  return {
    ...all,
    account: MOTO_ACCOUNT,
    settle: async () => {},
    stream: () => moto.readStream(Table.LatestStreamArn),
    stop: moto.stop,
  };
}
