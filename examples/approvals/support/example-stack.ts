import { join } from 'node:path';
import { Duration, RemovalPolicy, Stack, Validations } from 'aws-cdk-lib';
import { AttributeType, BillingMode, Table } from 'aws-cdk-lib/aws-dynamodb';
import { Role, ServicePrincipal } from 'aws-cdk-lib/aws-iam';
import { Architecture, type Function as LambdaFunction, Runtime } from 'aws-cdk-lib/aws-lambda';
import { LogLevel, NodejsFunction } from 'aws-cdk-lib/aws-lambda-nodejs';
import { LogGroup, RetentionDays } from 'aws-cdk-lib/aws-logs';

/** A stack of plain tables, and of functions that each have their own role and log group. */
export abstract class ExampleStack extends Stack {
  protected addTable(id: string): Table {
    return new Table(this, id, {
      partitionKey: { name: 'pk', type: AttributeType.STRING },
      billingMode: BillingMode.PAY_PER_REQUEST,
      pointInTimeRecoverySpecification: { pointInTimeRecoveryEnabled: true },
    });
  }

  /** `entry` names a file in src/functions, with no ending. The function may do `actions` on `table`, and no more. */
  protected addFunction(id: string, entry: string, table: Table, ...actions: string[]): LambdaFunction {
    const role = new Role(this, `${id}Role`, { assumedBy: new ServicePrincipal('lambda.amazonaws.com') });
    const logGroup = new LogGroup(this, `${id}Logs`, {
      retention: RetentionDays.ONE_WEEK,
      removalPolicy: RemovalPolicy.DESTROY,
    });
    logGroup.grantWrite(role);
    table.grant(role, ...actions.map((action) => `dynamodb:${action}`));
    const fn = new NodejsFunction(this, id, {
      entry: join(__dirname, '..', 'src', 'functions', `${entry}.ts`),
      // The SDK's ES modules shake down to a smaller bundle, which starts sooner.
      bundling: {
        bundleAwsSDK: true,
        mainFields: ['module', 'main'],
        minify: true,
        logLevel: LogLevel.WARNING,
        // With it, a failure names its line in the source.
        sourceMap: true,
        sourcesContent: false,
      },
      runtime: Runtime.NODEJS_24_X,
      architecture: Architecture.ARM_64,
      memorySize: 512,
      timeout: Duration.seconds(30),
      environment: { TABLE_NAME: table.tableName },
      logGroup,
      role,
    });
    Validations.of(fn).acknowledge({ id: 'AwsSolutions-L1', reason: 'The example is tested on Node.js 24.' });
    return fn;
  }
}
