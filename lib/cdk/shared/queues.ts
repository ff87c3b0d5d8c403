import { Annotations, Duration, Stack, Validations } from 'aws-cdk-lib';
import type { IEventBus } from 'aws-cdk-lib/aws-events';
import { PolicyStatement, ServicePrincipal } from 'aws-cdk-lib/aws-iam';
import type { IKey } from 'aws-cdk-lib/aws-kms';
import { type CfnQueue, Queue, QueueEncryption, type QueueProps } from 'aws-cdk-lib/aws-sqs';
import type { Construct } from 'constructs';
import { type CommonProps, removalPolicyOf } from './common-props.js';
import type { Requirement } from './requirements.js';
import type { BusRule } from './rules.js';

export interface Queues {
  readonly queue: Queue;
  readonly deadLetterQueue: Queue;
  readonly deliveryDeadLetterQueue: Queue;
}

export interface QueueSettings {
  readonly visibilitySeconds: number;
  readonly retentionSeconds: number;
  readonly deadLetterRetentionSeconds: number;
  readonly maxReceiveCount: number;
}

export function createQueues(scope: Construct, props: CommonProps, settings: QueueSettings): Queues {
  const create = (id: string, retentionSeconds: number, more?: QueueProps): Queue =>
    new Queue(scope, id, {
      retentionPeriod: Duration.seconds(retentionSeconds),
      encryption: props.encryptionKey ? QueueEncryption.KMS : QueueEncryption.SQS_MANAGED,
      encryptionMasterKey: props.encryptionKey,
      enforceSSL: true,
      removalPolicy: removalPolicyOf(props),
      ...more,
    });
  const deadLetterQueue = create('DeadLetterQueue', settings.deadLetterRetentionSeconds);
  // Apart from the first, since the console cannot redrive a message that EventBridge put there directly.
  const deliveryDeadLetterQueue = create('DeliveryDeadLetterQueue', settings.deadLetterRetentionSeconds);
  Validations.of(deliveryDeadLetterQueue).acknowledge({
    id: 'AwsSolutions-SQS3',
    reason: "This is itself a dead-letter queue: that of the rule's target.",
  });
  return {
    deadLetterQueue,
    deliveryDeadLetterQueue,
    queue: create('Queue', settings.retentionSeconds, {
      visibilityTimeout: Duration.seconds(settings.visibilitySeconds),
      deadLetterQueue: { queue: deadLetterQueue, maxReceiveCount: settings.maxReceiveCount },
    }),
  };
}

/** CDK's own SQS target leaves out the key of its DLQ, and lets the rule go live before the queues' policies. */
export function deliverTo(
  { rule, arnPattern }: BusRule,
  { queue, deliveryDeadLetterQueue }: Queues,
  bus: IEventBus,
  key?: IKey,
): void {
  const principals = [new ServicePrincipal('events.amazonaws.com')];
  rule.addTarget({
    bind: () => ({ arn: queue.queueArn, deadLetterConfig: { arn: deliveryDeadLetterQueue.queueArn } }),
  });
  for (const target of [queue, deliveryDeadLetterQueue]) {
    // A policy that named the rule would be made after it, and EventBridge would drop what matched in between.
    const conditions = { ArnLike: { 'aws:SourceArn': arnPattern } };
    const { policyDependable } = target.addToResourcePolicy(
      new PolicyStatement({ principals, actions: ['sqs:SendMessage'], resources: [target.queueArn], conditions }),
    );
    if (policyDependable) rule.node.addDependency(policyDependable);
  }
  // By account, since naming the rule would make the key depend on the queue that depends on it.
  const conditions = { StringEquals: { 'aws:SourceAccount': [...new Set([Stack.of(rule).account, bus.env.account])] } };
  const actions = ['kms:Decrypt', 'kms:GenerateDataKey'];
  const granted = key?.addToResourcePolicy(new PolicyStatement({ principals, actions, resources: ['*'], conditions }));
  if (granted?.statementAdded === false) {
    const warning = `The key is imported, so its policy must itself allow events.amazonaws.com ${actions.join(' and ')}.`;
    Annotations.of(queue).addWarningV2('dynamodb-outbox:importedKey', warning);
  }
}

/** Read from the template's own resources, so that an override is caught too. */
export function reachableByEventBridge({ queue, deliveryDeadLetterQueue }: Queues): Requirement {
  const keys = [queue, deliveryDeadLetterQueue].map((target) => (target.node.defaultChild as CfnQueue).kmsMasterKeyId);
  return [
    !JSON.stringify(Stack.of(queue).resolve(keys)).includes('alias/aws/'),
    'The queues use an AWS managed key, which EventBridge cannot be granted, so every event would be dropped. Use a ' +
      'customer managed key, or none.',
  ];
}
