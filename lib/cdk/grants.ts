import { Stack } from 'aws-cdk-lib';
import { Grant, type IGrantable } from 'aws-cdk-lib/aws-iam';
import type { Construct } from 'constructs';

export function allow(grantee: IGrantable, actions: string[], ...resourceArns: string[]): Grant {
  return Grant.addToPrincipal({ grantee, actions, resourceArns });
}

/** What `outbox --stack` and `outbox doctor` need for any construct. */
export function grantInspect(
  scope: Construct,
  grantee: IGrantable,
  tableArn: string,
  mappingArn: string,
  ruleArns: string[],
): void {
  allow(grantee, ['cloudformation:DescribeStacks'], Stack.of(scope).stackId);
  allow(grantee, ['dynamodb:DescribeTimeToLive'], tableArn);
  allow(grantee, ['lambda:GetEventSourceMapping'], mappingArn);
  allow(grantee, ['events:DescribeRule', 'events:ListTargetsByRule'], ...ruleArns);
}
