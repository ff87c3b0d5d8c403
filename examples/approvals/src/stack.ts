import { CfnOutput, Duration, type StackProps, Validations } from 'aws-cdk-lib';
import { type IRole, PolicyStatement } from 'aws-cdk-lib/aws-iam';
import { FunctionUrlAuthType, type Function as LambdaFunction } from 'aws-cdk-lib/aws-lambda';
import { BlockPublicAccess, Bucket, type CfnBucket } from 'aws-cdk-lib/aws-s3';
import type { Construct } from 'constructs';
import { Consumer, Inbox, Outbox } from 'dynamodb-outbox/cdk';
import { ExampleStack } from '../support/example-stack.js';
import { drafter, publisher, timeouts } from './contracts.js';

function allowObjects(fn: LambdaFunction, action: string, bucket: Bucket): void {
  fn.addToRolePolicy(new PolicyStatement({ actions: [`s3:${action}`], resources: [bucket.arnForObjects('*')] }));
  const logicalId = fn.stack.resolve((bucket.node.defaultChild as CfnBucket).logicalId);
  Validations.of(fn.role as IRole).acknowledge({
    id: `AwsSolutions-IAM5[Resource::<${logicalId}.Arn>/*]`,
    reason: "Keys come from drafts' ids, which the callers choose, and the bucket holds nothing else.",
  });
}

/** A model drafts, a person approves, and exactly what was approved is published. A draft left for a day expires. */
export class ApprovalsStack extends ExampleStack {
  constructor(scope: Construct, id: string, props?: StackProps) {
    super(scope, id, props);
    const outbox = new Outbox(this, 'Outbox');
    const inbox = new Inbox(this, 'Inbox');
    const { bus } = outbox;
    const table = this.addTable('DraftsTable');
    const closed = { blockPublicAccess: BlockPublicAccess.BLOCK_ALL, enforceSSL: true };
    const accessLogs = new Bucket(this, 'AccessLogs', {
      ...closed,
      lifecycleRules: [{ expiration: Duration.days(90) }],
    });
    const addBucket = (name: string): Bucket =>
      new Bucket(this, name, { ...closed, serverAccessLogsBucket: accessLogs, serverAccessLogsPrefix: `${name}/` });
    const drafts = addBucket('Drafts');
    const site = addBucket('Site');
    const addFunction = (name: string, entry: string): LambdaFunction =>
      this.addFunction(name, entry, table, 'GetItem', 'PutItem');

    const createDraft = this.addFunction('CreateDraft', 'create-draft', table, 'PutItem');
    for (const api of [createDraft, addFunction('Approve', 'approve')]) {
      outbox.grantWrite(api);
      const { url } = api.addFunctionUrl({ authType: FunctionUrlAuthType.AWS_IAM });
      new CfnOutput(this, `${api.node.id}Url`, { value: url });
    }

    const draft = addFunction('DrafterHandler', 'drafter').addEnvironment('DRAFTS_BUCKET', drafts.bucketName);
    allowObjects(draft, 'PutObject', drafts);
    new Consumer(this, 'Drafter', { subscription: drafter, bus, inbox, outbox, handler: draft });

    const publish = addFunction('PublisherHandler', 'publisher').addEnvironment('SITE_BUCKET', site.bucketName);
    allowObjects(publish, 'GetObject', drafts);
    allowObjects(publish, 'PutObject', site);
    new Consumer(this, 'Publisher', { subscription: publisher, bus, inbox, handler: publish });
    new Consumer(this, 'Timeouts', {
      subscription: timeouts,
      bus,
      inbox,
      handler: addFunction('TimeoutsHandler', 'timeouts'),
    });
  }
}
