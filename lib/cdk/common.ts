import { CfnOutput, type Duration, type RemovalPolicy, Stack, Token } from 'aws-cdk-lib';
import type { IAlarmAction } from 'aws-cdk-lib/aws-cloudwatch';
import { Grant, type IGrantable } from 'aws-cdk-lib/aws-iam';
import type { IKey } from 'aws-cdk-lib/aws-kms';
import type { Function as LambdaFunction } from 'aws-cdk-lib/aws-lambda';
import type { Construct } from 'constructs';
import type { ConsumerDescriptor, OutboxDescriptor } from '../deployment/outputs.js';

export interface CommonProps {
  /**
   * A customer managed key for this construct's tables, queues, logs and bucket.
   * @default - keys that AWS owns
   */
  readonly encryptionKey?: IKey;
  /**
   * What every alarm does when it fires.
   * @default - nothing
   */
  readonly alarmActions?: readonly IAlarmAction[];
  /**
   * What becomes of the tables, queues, logs and bucket when the construct is removed.
   * @default RemovalPolicy.RETAIN
   */
  readonly removalPolicy?: RemovalPolicy;
}

export function seconds(duration: Duration | undefined, fallback: number): number {
  return duration?.toSeconds() ?? fallback;
}

/** A rule and what to say when it is broken. */
export type Requirement = readonly [met: boolean, problem: string];

/** A value that only the deploy will know passes. */
export function inRange(name: string, value: number, min: number, max: number, why = ''): Requirement {
  const met = Token.isUnresolved(value) || (Number.isInteger(value) && value >= min && value <= max);
  const range = max === Infinity ? `at least ${min}` : `from ${min} to ${max}`;
  return [met, `${name} is ${value}, but must be ${range}${why && `: ${why}`}.`];
}

/** Checked at synth and not at construction, so that one run lists every problem of every construct. */
export function requireAtSynth(scope: Construct, requirements: () => readonly Requirement[]): void {
  scope.node.addValidation({ validate: () => requirements().flatMap(([met, problem]) => (met ? [] : [problem])) });
}

export function allow(grantee: IGrantable, actions: string[], ...resourceArns: string[]): Grant {
  return Grant.addToPrincipal({ grantee, actions, resourceArns });
}

/** Adds an entry to a JSON list in a function's environment, since one function may serve several constructs. */
export function addSettings(fn: LambdaFunction, variable: string, owner: Construct, entry: object): void {
  const key = Symbol.for(`dynamodb-outbox.${variable}`);
  const holder = fn as unknown as Record<symbol, Map<Construct, object> | undefined>;
  holder[key] ??= new Map();
  holder[key].set(owner, entry);
  fn.addEnvironment(variable, Stack.of(fn).toJsonString([...holder[key].values()]));
}

export function describeForOperator(scope: Construct, descriptor: OutboxDescriptor | ConsumerDescriptor): void {
  const value = Stack.of(scope).toJsonString(descriptor);
  new CfnOutput(scope, 'Descriptor', { value, description: 'Read by the outbox command' });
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
