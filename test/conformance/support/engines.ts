// The embedded runtime and moto, each given the same template and reached through the same clients.
import { CloudFormation } from '@aws-sdk/client-cloudformation';
import { S3 } from '@aws-sdk/client-s3';
import type { App } from 'aws-cdk-lib';
import { startLocal } from '../../../lib/local/index.js';
import { DEFAULT_ACCOUNT } from '../../../lib/local/wire.js';
import { createEngine, type Engine } from './engine.js';
import { MOTO_ACCOUNT, startMoto } from './moto.js';
import { withoutPrefix } from './names.js';

export type StartedEngine = Engine & { stop(): unknown };

export async function startEmbeddedEngine(app: App): Promise<StartedEngine> {
  const aws = await startLocal({ app });
  const [{ stackName }] = app.synth().stacks;
  const clientConfig = { ...aws.clientConfig, maxAttempts: 1 };
  return { ...createEngine({ stackName, account: DEFAULT_ACCOUNT, clientConfig, wait: aws.settle }), stop: aws.stop };
}

/** moto's CloudFormation skips secrets, subscriptions and bucket notifications, so these are made through their APIs. */
async function finishStack({ sns, secrets, arn, prefix }: Engine, s3: S3, resources: object): Promise<void> {
  for (const [name, { Type, Properties }] of Object.entries(resources)) {
    if (Type === 'AWS::SecretsManager::Secret') await secrets.createSecret(withoutPrefix(Properties, prefix));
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

export async function startMotoEngine(app: App, home: string): Promise<StartedEngine> {
  const { clientConfig, readStream, stop } = await startMoto(home);
  const [{ stackName, template }] = app.synth().stacks;
  const engine = createEngine({ stackName, account: MOTO_ACCOUNT, clientConfig, wait: async () => {} });
  await new CloudFormation(clientConfig).createStack({ StackName: stackName, TemplateBody: JSON.stringify(template) });
  await finishStack(engine, new S3(clientConfig), template.Resources);
  const { Table } = await engine.ddb.describeTable({ TableName: 'Table' });
  // It runs no function here, so the records come from its Streams API.
  return { ...engine, stream: () => readStream(Table.LatestStreamArn), stop };
}
