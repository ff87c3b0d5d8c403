import { CfnOutput, Stack } from 'aws-cdk-lib';
import type { Function as LambdaFunction } from 'aws-cdk-lib/aws-lambda';
import type { Construct } from 'constructs';
import type { Descriptor } from '../../deployment/outputs.js';
import { versioned } from '../../deployment/settings.js';

/** The function whose environment `target` runs with: itself, or that of an alias or a version. None if imported. */
export function functionBehind(target: unknown): LambdaFunction | undefined {
  const { addEnvironment, lambda } = (target ?? {}) as { addEnvironment?: unknown; lambda?: unknown };
  if (typeof addEnvironment === 'function') return target as LambdaFunction;
  return lambda ? functionBehind(lambda) : undefined;
}

/** The entries of one of a function's variables, by the construct that added each. */
export function settingsOf(fn: LambdaFunction, variable: string): Map<Construct, object> {
  const key = Symbol.for(`dynamodb-outbox.${variable}`);
  const holder = fn as unknown as Record<symbol, Map<Construct, object> | undefined>;
  holder[key] ??= new Map();
  return holder[key];
}

/** Adds an entry to a JSON list in a function's environment, since one function may serve several constructs. */
export function addSettings(fn: LambdaFunction, variable: string, owner: Construct, entry: object): void {
  const entries = settingsOf(fn, variable).set(owner, versioned(entry));
  fn.addEnvironment(variable, Stack.of(fn).toJsonString([...entries.values()]));
}

/** Adds the stack output by which the `outbox` command finds a construct's resources. */
export function describeForOperator(scope: Construct, descriptor: Descriptor): void {
  const value = Stack.of(scope).toJsonString(descriptor);
  new CfnOutput(scope, 'Descriptor', { value, description: 'Read by the outbox command' });
}
