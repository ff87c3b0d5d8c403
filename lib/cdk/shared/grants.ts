import { Stack, Token } from 'aws-cdk-lib';
import type { CfnEventBus, IEventBus } from 'aws-cdk-lib/aws-events';
import { Grant, type IGrantable } from 'aws-cdk-lib/aws-iam';
import type { IEventSourceMapping } from 'aws-cdk-lib/aws-lambda';
import type { Route } from '../../deployment/outputs.js';
import { requireRoomFor } from './policy-size.js';

export function allow(grantee: IGrantable, actions: string[], ...resourceArns: string[]): Grant {
  return requireRoomFor(Grant.addToPrincipal({ grantee, actions, resourceArns }), grantee);
}

export function allowIf(
  grantee: IGrantable,
  actions: string[],
  resourceArn: string,
  conditions: Record<string, Record<string, unknown>>,
): Grant {
  return Grant.addToPrincipal({ grantee, actions, resourceArns: [resourceArn], conditions });
}

interface Inspected {
  readonly tableArn: string;
  /** None if a worker polls. */
  readonly mapping?: IEventSourceMapping;
  /** The stack that has the construct's output. By default the mapping's. */
  readonly stack?: Stack;
  readonly bus: IEventBus;
  readonly rules: readonly Route[];
}

/** What the `outbox` command needs to find any construct, and to check its wiring. */
export function grantWiring(grantee: IGrantable, { stack, tableArn, mapping, bus, rules }: Inspected): void {
  allow(grantee, ['cloudformation:DescribeStacks'], (stack ?? Stack.of(mapping ?? bus)).stackId);
  allow(
    grantee,
    ['dynamodb:DescribeTable', 'dynamodb:DescribeTimeToLive', 'dynamodb:DescribeContinuousBackups'],
    tableArn,
  );
  if (mapping) allow(grantee, ['lambda:GetEventSourceMapping'], mapping.eventSourceMappingArn);
  allow(grantee, ['events:DescribeRule', 'events:ListTargetsByRule'], ...rules.map(({ arn }) => arn));
  // The bus's rules show which outboxes publish to it. IAM cannot limit this action to one bus.
  allow(grantee, ['events:ListRules'], '*');
  grantBus(grantee, bus);
}

export function grantBus(grantee: IGrantable, bus: IEventBus): void {
  allow(grantee, ['events:DescribeEventBus'], bus.eventBusArn);
  // A bus's key encrypts its rules' patterns and targets too. An imported bus does not say whether it has one.
  const key = (bus.node.defaultChild as CfnEventBus | undefined)?.kmsKeyIdentifier;
  if (key && (Token.isUnresolved(key) || key.startsWith('arn:'))) {
    const context = { 'kms:EncryptionContext:aws:events:event-bus:arn': bus.eventBusArn };
    allowIf(grantee, ['kms:Decrypt'], key, { StringEquals: context });
  }
}
