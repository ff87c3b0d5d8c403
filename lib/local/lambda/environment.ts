import type { Deployment, Resource } from '../cloudformation/deployment.js';
import { describeInert } from '../inert.js';
import { offlineEnvironment } from '../offline.js';

/** The variables that the template and Lambda give a function, and the lasting part of its context. */
export function environmentOf(
  { name, arn, stack, properties }: Resource,
  version: string,
  endpoint: string,
  accessKeyId: string,
) {
  const memoryLimitInMB = String(properties.MemorySize ?? 128);
  const logGroupName: string = properties.LoggingConfig?.LogGroup ?? `/aws/lambda/${name}`;
  const env: Record<string, string> = {
    ...properties.Environment?.Variables,
    ...offlineEnvironment(endpoint),
    AWS_ACCESS_KEY_ID: accessKeyId,
    AWS_REGION: stack.region,
    AWS_DEFAULT_REGION: stack.region,
    AWS_EXECUTION_ENV: `AWS_Lambda_${properties.Runtime}`,
    AWS_LAMBDA_FUNCTION_NAME: name,
    AWS_LAMBDA_FUNCTION_VERSION: version,
    AWS_LAMBDA_FUNCTION_MEMORY_SIZE: memoryLimitInMB,
    AWS_LAMBDA_INITIALIZATION_TYPE: 'on-demand',
    AWS_LAMBDA_LOG_GROUP_NAME: logGroupName,
    AWS_LAMBDA_LOG_STREAM_NAME: accessKeyId,
  };
  const context = {
    functionName: name,
    functionVersion: version,
    invokedFunctionArn: arn,
    memoryLimitInMB,
    logGroupName,
    logStreamName: accessKeyId,
    callbackWaitsForEmptyEventLoop: true,
  };
  return { env, context };
}

/** Why each variable that holds an unknown value cannot be read. */
export function unknownVariables({ properties }: Resource, { unknowns }: Deployment): Record<string, string> {
  const reasons = Object.entries(properties.Environment?.Variables ?? {}).flatMap(([name, value]) =>
    unknowns.in(value).map((unknown) => [name, `The variable ${name} has no value, since ${describeInert(unknown)}`]),
  );
  return Object.fromEntries(reasons);
}
