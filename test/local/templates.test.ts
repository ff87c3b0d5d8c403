import { execFile } from 'node:child_process';
import { cpSync, mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { CloudFormation } from '@aws-sdk/client-cloudformation';
import * as cdk from 'aws-cdk-lib';
import { expect, test } from 'vitest';
import { startLocal } from '../../lib/local/index.js';
import { addFunction, addTable, appWith, rejection, start, temporaryFolder } from './support.js';

const { CfnOutput, Fn, Stack } = cdk;
const node = (args, options = {}) => promisify(execFile)(process.execPath, args, { timeout: 60_000, ...options });

test('intrinsic functions and conditions resolve', async () => {
  const { aws } = await start((stack) => {
    const queue = new cdk.aws_sqs.CfnQueue(stack, 'Queue', { queueName: 'jobs' });
    const size = new cdk.CfnParameter(stack, 'Size', { default: 'small' }).valueAsString;
    const large = new cdk.CfnCondition(stack, 'Large', { expression: Fn.conditionEquals(size, 'large') });
    new cdk.aws_kinesis.CfnStream(stack, 'OnlyWhenLarge').cfnOptions.condition = large;
    const values = {
      Sub: Fn.sub(['AWS::Region', 'Queue.QueueName', 'own', '!kept'].map((name) => `\${${name}}`).join(' '), {
        own: 'x',
      }),
      Select: Fn.select(2, Fn.split(':', queue.attrArn)),
      If: Fn.conditionIf(large.logicalId, 'yes', 'no').toString(),
      Map: new cdk.CfnMapping(stack, 'Sizes', { mapping: { small: { count: '1' } } }).findInMap(size, 'count'),
    };
    for (const [id, value] of Object.entries(values)) new CfnOutput(stack, id, { value });
  });
  expect(aws.outputs).toEqual({ S: { Sub: `us-east-1 jobs x \${kept}`, Select: 'sqs', If: 'no', Map: '1' } });
});

test('a mapping with no entry for this account is an unknown value, also in a condition', async () => {
  const build = (stack) => {
    const mapping = new cdk.CfnMapping(stack, 'Accounts', { mapping: { 111111111111: { stage: 'prod' } } });
    const stage = mapping.findInMap(stack.account, 'stage');
    const isProd = new cdk.CfnCondition(stack, 'IsProd', { expression: Fn.conditionEquals(stage, 'prod') });
    new cdk.aws_sqs.CfnQueue(stack, 'Queue').cfnOptions.condition = isProd;
  };
  const name = 'Accounts.000000000000.stage';
  expect((await start(build)).aws.inert).toMatchObject([{ path: 'S/Queue', reason: expect.stringContaining(name) }]);
  expect((await start(build, { values: { [name]: 'prod' } })).aws.inert).toEqual([]);
});

test('stacks in a stage, with an account of their own, refer to each other', async () => {
  const { aws } = await start((stack) => {
    const stage = new cdk.Stage(stack.node.root, 'Prod', { env: { account: '111111111111', region: 'eu-west-1' } });
    const table = addTable(new Stack(stage, 'Data'), 'Table', { tableName: undefined });
    const body = "return new (require('@aws-sdk/client-dynamodb').DynamoDB)().scan({ TableName: process.env.TABLE })";
    table.grantReadData(addFunction(new Stack(stage, 'Api'), 'Fn', body, { environment: { TABLE: table.tableName } }));
  });
  expect(await aws.invoke('Prod/Api/Fn')).toMatchObject({ Count: 0 });
  expect(aws.resource('Prod/Data/Table/Resource').arn).toMatch(
    /^arn:aws:dynamodb:eu-west-1:111111111111:table\/Prod-Data-/,
  );
});

test('DescribeStacks gives the outputs', async () => {
  const { aws } = await start((stack) => new CfnOutput(stack, 'Text', { value: '<a> & "b"' }));
  const client = new CloudFormation(aws.clientConfig);
  expect((await client.describeStacks({ StackName: 'S' })).Stacks).toMatchObject([
    { StackName: 'S', Outputs: [{ OutputKey: 'Text', OutputValue: '<a> & "b"' }] },
  ]);
  expect(await rejection(client.describeStacks({ StackName: 'X' }))).toMatchObject({
    name: 'ValidationError',
    message: 'Stack with id X does not exist',
  });
});

test('inert resources and custom-resource providers do not get in the way', async () => {
  const { aws } = await start((stack) => {
    const encryptionKey = new cdk.aws_kms.Key(stack, 'Key', { alias: 'key' });
    new cdk.aws_s3.Bucket(stack, 'Bucket', {
      encryptionKey,
      autoDeleteObjects: true,
      removalPolicy: cdk.RemovalPolicy.DESTROY,
    });
    new cdk.aws_sns.Topic(stack, 'Topic');
    new cdk.aws_cloudwatch.Dashboard(stack, 'Dashboard');
    addFunction(stack, 'Fn', '', { logGroup: new cdk.aws_logs.LogGroup(stack, 'Logs') });
  });
  expect(aws.resource('S/Key').arn).toMatch(/^arn:aws:kms:.*:key\//);
  await expect(aws.invoke('S/Other')).rejects.toThrow(/"S\/Other"\. Known paths:\n {2}S\/Fn$/);
});

test('under strict, an unsupported type is named with its path, and can be ignored', async () => {
  const build = (stack) =>
    addFunction(stack, 'Fn', 'return 1', {
      environment: { ARN: new cdk.aws_kinesis.CfnStream(stack, 'Stream').attrArn },
    });
  await expect(start(build, { strict: true })).rejects.toThrow(
    /AWS::Kinesis::Stream at S\/Stream: .*\n.*ignoreResourceTypes: \['AWS::Kinesis::Stream'\]/,
  );
  const { aws } = await start(build, { strict: true, ignoreResourceTypes: ['AWS::Kinesis::Stream'] });
  expect(await aws.invoke('S/Fn')).toBe(1);
});

test('bad input names its fix', async () => {
  await expect(startLocal({})).rejects.toThrow("either { assembly: 'cdk.out' } or { app }");
  await expect(startLocal({ assembly: temporaryFolder() })).rejects.toThrow('Run "cdk synth"');
  await expect(start(addTable, { values: { Size: 1 } })).rejects.toThrow('a string for "Size" in values');
  await expect(start((stack) => addFunction(stack, 'Fn'), { functions: { 'S/Fun': () => {} } })).rejects.toThrow(
    /"S\/Fun".*\n {2}S\/Fn$/,
  );
  const { aws } = await start(addTable);
  const port = Number(new URL(aws.clientConfig.endpoint).port);
  await expect(start(addTable, { port })).rejects.toThrow(`cannot listen on port ${port}`);
  await expect(aws.advanceTime(-1)).rejects.toThrow('from 0 up');
  await expect(aws.advanceTime(1, { step: 0 })).rejects.toThrow('a step above 0');
  await Promise.all([aws.stop(), aws.stop()]);
  await expect(aws.settle()).rejects.toThrow('has stopped');
});

test('a child process reaches the runtime through its environment', async () => {
  const { aws } = await start(addTable);
  const script =
    "new (require('@aws-sdk/client-dynamodb').DynamoDB)().listTables().then((r) => console.log(r.TableNames[0]))";
  expect((await node(['-e', script], { env: aws.environment })).stdout).toBe('Table\n');
});

test.each([
  ['commonjs', "const { startLocal } = require('./dist/lib/local/index.js');"],
  ['module', "import { startLocal } from './dist/lib/local/index.js';"],
])('plain Node (%s) runs the built files, prints nothing of theirs, and exits after stop', async (type, load) => {
  const { directory } = appWith((stack) => {
    addFunction(stack, 'Fn', 'return event.hang ? new Promise(() => {}) : 7', {
      timeout: cdk.Duration.minutes(15),
    }).addFunctionUrl();
  }).synth();
  const script = `${load} startLocal({ assembly: ${JSON.stringify(directory)} }).then(async (aws) => {
    const hanging = aws.invoke('S/Fn', { hang: true }).catch((error) => error.message);
    console.log(await aws.invoke('S/Fn'));
    await aws.stop();
    console.log(await hanging);
  });`;
  expect(await node([`--input-type=${type}`, '-e', script])).toEqual({
    stdout: '7\nS/Fn failed: The local runtime has stopped\n',
    stderr: '',
  });
});

test('a missing engine gives the install command', async () => {
  const cwd = temporaryFolder();
  const installed = join(cwd, 'node_modules', 'dynamodb-outbox');
  mkdirSync(installed, { recursive: true });
  for (const part of ['package.json', 'dist/lib/local']) cpSync(part, join(installed, part), { recursive: true });
  cpSync('node_modules/safe-stable-stringify', join(cwd, 'node_modules', 'safe-stable-stringify'), { recursive: true });
  const assembly = appWith(addTable).synth().directory;
  const script = `require(${JSON.stringify(join(installed, 'dist/lib/local'))}).startLocal(${JSON.stringify({ assembly })})
    .catch((error) => console.log(error.message))`;
  expect((await node(['-e', script], { cwd })).stdout).toContain(
    'npm install --save-dev --save-exact dynalite@4.0.0 fauxqs@1.9.2',
  );
});
