import { join } from 'node:path';
import { App, CliCredentialsStackSynthesizer, Duration, RemovalPolicies, RemovalPolicy, Stack } from 'aws-cdk-lib';
import { SnsAction } from 'aws-cdk-lib/aws-cloudwatch-actions';
import { Table } from 'aws-cdk-lib/aws-dynamodb';
import { EventBus } from 'aws-cdk-lib/aws-events';
import { Key } from 'aws-cdk-lib/aws-kms';
import { Code } from 'aws-cdk-lib/aws-lambda';
import { Bucket, BucketEncryption } from 'aws-cdk-lib/aws-s3';
import { Topic } from 'aws-cdk-lib/aws-sns';
import { SqsSubscription } from 'aws-cdk-lib/aws-sns-subscriptions';
import { buildSync } from 'esbuild';
import { Consumer, Inbox, Outbox } from '../../lib/cdk/index.js';
import { lambdaBundling } from '../../scripts/lambda-bundling.js';
import { addCases, addFunction, addQueue, addTable } from '../conformance/cases/stack.js';
import { prefixOf } from '../conformance/support/names.js';
import { subscriptions } from './contracts.js';

export interface Target {
  readonly stackName: string;
  readonly account: string;
  readonly region: string;
  readonly customerKey?: boolean;
  /** Of the sequential consumer. Another value makes a deploy update its mapping. */
  readonly batchSize?: number;
  /** The name of a restored table, for the inbox. */
  readonly inboxTable?: string;
}

/** It takes the place of the CDK's bootstrap bucket, so the account needs no bootstrap and keeps no code. */
export const assetBucketOf = (stackName: string): string => `${prefixOf(stackName)}assets`;

function addChecklist(stack: Stack, code: Code, { customerKey, batchSize, inboxTable }: Target): void {
  const prefix = prefixOf(stack.stackName);
  const encryptionKey = customerKey ? new Key(stack, 'Key', { pendingWindow: Duration.days(7) }) : undefined;
  const alarms = new Topic(stack, 'Alarms');
  alarms.addSubscription(new SqsSubscription(addQueue(stack, 'notices'), { rawMessageDelivery: true }));
  const common = { encryptionKey, alarmActions: [new SnsAction(alarms)], removalPolicy: RemovalPolicy.DESTROY };
  // A bucket that the construct made would be emptied by a custom resource, whose log group outlives the stack.
  const bucket = (name: string) =>
    new Bucket(stack, name, {
      bucketName: prefix + name,
      encryption: encryptionKey ? BucketEncryption.KMS : BucketEncryption.S3_MANAGED,
      encryptionKey,
      bucketKeyEnabled: customerKey,
      enforceSSL: true,
    });
  const outbox = new Outbox(stack, 'Outbox', {
    ...common,
    busName: `${prefix}outbox`,
    payloadBucket: bucket('payloads'),
    archive: bucket('archive'),
    preciseTimers: true,
  });
  outbox.grantWrite(addFunction(stack, 'Writer', { code, handler: 'index.write' }));

  const restored = inboxTable && Table.fromTableName(stack, 'Restored', inboxTable);
  const inbox = new Inbox(stack, 'Inbox', { ...common, table: restored });
  const table = addTable(stack, 'Applied');
  const addConsumer = (id: string, subscription, props: object) => {
    const environment = { SUBSCRIPTION: subscription.name, TABLE_NAME: table.tableName };
    const handler = addFunction(stack, `${id}Handler`, { code, handler: 'index.consume', environment });
    table.grantReadWriteData(handler);
    // A new account may run only ten functions at once.
    new Consumer(stack, id, { subscription, inbox, handler, maxConcurrency: 2, ...props });
  };
  addConsumer('Plain', subscriptions.plain, {
    bus: [outbox.bus, EventBus.fromEventBusName(stack, 'DefaultBus', 'default')],
    detailPatterns: { 'Object Created': { bucket: { name: [`${prefix}watched`] }, object: { key: ['uploaded'] } } },
  });
  addConsumer('First', subscriptions.first, { bus: outbox.bus, batchSize });
  addConsumer('Saga', subscriptions.saga, { bus: outbox.bus, outbox });

  const settings = { timeout: Duration.minutes(1), environment: { STACK: stack.stackName } };
  outbox.grantOperate(addFunction(stack, 'Operator', { code, handler: 'index.operate', ...settings }));
}

/** Writes one stack, for the cases and the checklist, under `folder`. */
export function synthesize(target: Target, folder: string) {
  const { stackName, account, region } = target;
  const bundle = join(folder, 'bundle');
  buildSync({ ...lambdaBundling, entryPoints: [join(__dirname, 'functions.ts')], outfile: join(bundle, 'index.mjs') });
  const app = new App({ outdir: join(folder, 'cdk.out'), context: { '@aws-cdk/aws-iam:minimizePolicies': true } });
  const stack = new Stack(app, stackName, {
    env: { account, region },
    description: `A throwaway stack of dynamodb-outbox. To remove it: npm run test:aws -- --remove ${stackName}`,
    synthesizer: new CliCredentialsStackSynthesizer({ fileAssetsBucketName: assetBucketOf(stackName) }),
  });
  addCases(stack);
  addChecklist(stack, Code.fromAsset(bundle), target);
  RemovalPolicies.of(stack).destroy();
  const { directory, stacks } = app.synth();
  const types: string[] = Object.values(stacks[0].template.Resources).map(({ Type }) => Type);
  return { directory, types };
}
