import { ArnFormat, Stack, Validations } from 'aws-cdk-lib';
import type { Table } from 'aws-cdk-lib/aws-dynamodb';
import { ArnPrincipal, type IRole, PolicyStatement } from 'aws-cdk-lib/aws-iam';
import type { IKey } from 'aws-cdk-lib/aws-kms';
import type { Function as LambdaFunction } from 'aws-cdk-lib/aws-lambda';
import type { Queue } from 'aws-cdk-lib/aws-sqs';
import { ATTENTION_INDEX } from '../../store/dynamo/schema.js';
import type { CommonProps } from '../shared/common-props.js';
import { allow, allowIf } from '../shared/grants.js';
import { grantTable } from '../shared/tables.js';

interface Monitored {
  readonly table: Table;
  readonly monitor: LambdaFunction;
  readonly common: CommonProps;
}

// None of these names a consumer in the monitor's own policy. That would fill it, and make a cycle between stacks.

const KEY_ACTIONS = ['kms:Decrypt', 'kms:GenerateDataKey'];

function viaSqs(role: IRole): Record<string, Record<string, unknown>> {
  return { StringEquals: { 'kms:ViaService': `sqs.${Stack.of(role).region}.amazonaws.com` } };
}

/** What the monitor needs whatever the consumers: to count, to read and postpone waiting events, and to see a pause. */
export function grantMonitor({ table, monitor }: Monitored): void {
  grantTable(table, monitor, [], [ATTENTION_INDEX]);
  allowIf(monitor, ['dynamodb:GetItem', 'dynamodb:UpdateItem'], table.tableArn, {
    'ForAllValues:StringLike': { 'dynamodb:LeadingKeys': ['marker#*'] },
  });
  const anyMapping = Stack.of(monitor).formatArn({
    service: 'lambda',
    resource: 'event-source-mapping',
    resourceName: '*',
    arnFormat: ArnFormat.COLON_RESOURCE_NAME,
  });
  allow(monitor, ['lambda:GetEventSourceMapping'], anyMapping);
  Validations.of(monitor.role as IRole).acknowledge({
    id: 'AwsSolutions-IAM5',
    reason:
      "Consumers' mappings and keys cannot be listed here. It can only read a mapping's settings, and use a key " +
      'through SQS on a queue whose policy admits it.',
  });
}

/** Lets the monitor send waiting events to a consumer's queue, which is encrypted with `key` if it has one. */
export function grantResend({ monitor, common }: Monitored, queue: Queue, key: IKey | undefined): void {
  const role = monitor.role as IRole;
  queue.addToResourcePolicy(
    new PolicyStatement({
      principals: [new ArnPrincipal(role.roleArn)],
      actions: ['sqs:SendMessage', 'sqs:GetQueueAttributes'],
      resources: [queue.queueArn],
    }),
  );
  // The CDK keeps one of identical statements.
  if (key) allowIf(monitor, KEY_ACTIONS, key === common.encryptionKey ? key.keyArn : '*', viaSqs(role));
}
