import { dirname, join } from 'node:path';
import { ArnFormat, Duration, Stack, Token, Validations } from 'aws-cdk-lib';
import { PolicyStatement, Role, ServicePrincipal } from 'aws-cdk-lib/aws-iam';
import type { IKey } from 'aws-cdk-lib/aws-kms';
import { Architecture, Code, Function as LambdaFunction, Runtime } from 'aws-cdk-lib/aws-lambda';
import { LogGroup, RetentionDays } from 'aws-cdk-lib/aws-logs';
import type { Construct } from 'constructs';
import { COMMON_KINDS, type CommonProps, removalPolicyOf } from './common-props.js';
import { allowIf } from './grants.js';
import type { Kinds } from './prop-kinds.js';

export interface OwnFunctionProps extends CommonProps {
  /**
   * How long the logs of this construct's functions are kept.
   * @default RetentionDays.ONE_MONTH
   */
  readonly logRetention?: RetentionDays;
}

export const OWN_FUNCTION_KINDS: Kinds<OwnFunctionProps> = {
  ...COMMON_KINDS,
  logRetention: [
    'one of the RetentionDays',
    (days) => typeof days === 'number' && (days in RetentionDays || days === Infinity || Token.isUnresolved(days)),
  ],
};

interface Bundle {
  readonly name: 'relay' | 'sweeper' | 'heartbeat' | 'inbox-monitor' | 'archiver' | 'precise-timers';
  /** The export to call, where the bundle has several. */
  readonly handler?: string;
  readonly description: string;
  readonly memorySize: number;
  readonly timeoutSeconds: number;
  readonly environment?: Record<string, string>;
}

/** Both the service and the role that writes must be able to use the key, or logs and their metrics are lost. */
function grantLogKey(key: IKey, writer: Role): void {
  const stack = Stack.of(writer);
  const service = `logs.${stack.region}.amazonaws.com`;
  const anyLogGroup = stack.formatArn({
    service: 'logs',
    resource: 'log-group',
    resourceName: '*',
    arnFormat: ArnFormat.COLON_RESOURCE_NAME,
  });
  // The key's policy cannot name the group, which cannot be made before the policy is.
  key.addToResourcePolicy(
    new PolicyStatement({
      principals: [new ServicePrincipal(service)],
      actions: ['kms:Encrypt', 'kms:Decrypt', 'kms:ReEncrypt*', 'kms:GenerateDataKey*', 'kms:DescribeKey'],
      resources: ['*'],
      conditions: { ArnLike: { 'kms:EncryptionContext:aws:logs:arn': anyLogGroup } },
    }),
  );
  allowIf(writer, ['kms:Encrypt', 'kms:Decrypt', 'kms:GenerateDataKey', 'kms:DescribeKey'], key.keyArn, {
    StringEquals: { 'kms:ViaService': service },
  });
}

/** One of the functions that ship bundled in the package, with a role that may write only to its own logs. */
export function createFunction(scope: Construct, id: string, props: OwnFunctionProps, bundle: Bundle): LambdaFunction {
  const packageRoot = dirname(require.resolve('dynamodb-outbox/package.json'));
  const logGroup = new LogGroup(scope, `${id}Logs`, {
    retention: props.logRetention ?? RetentionDays.ONE_MONTH,
    encryptionKey: props.encryptionKey,
    removalPolicy: removalPolicyOf(props),
  });
  const role = new Role(scope, `${id}Role`, { assumedBy: new ServicePrincipal('lambda.amazonaws.com') });
  logGroup.grantWrite(role);
  if (props.encryptionKey) grantLogKey(props.encryptionKey, role);
  const fn = new LambdaFunction(scope, id, {
    code: Code.fromAsset(join(packageRoot, 'dist', 'lambdas', bundle.name)),
    handler: `index.${bundle.handler ?? 'handler'}`,
    runtime: Runtime.NODEJS_24_X,
    architecture: Architecture.ARM_64,
    description: bundle.description,
    memorySize: bundle.memorySize,
    timeout: Duration.seconds(bundle.timeoutSeconds),
    environment: bundle.environment,
    logGroup,
    role,
  });
  Validations.of(fn).acknowledge({
    id: 'AwsSolutions-L1',
    reason: 'The bundle ships with the package, which is tested on Node.js 24.',
  });
  return fn;
}
