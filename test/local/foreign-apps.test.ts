// Apps that are nothing like the examples. Each must start with no options.
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { DynamoDB } from '@aws-sdk/client-dynamodb';
import * as cdk from 'aws-cdk-lib';
import { strToU8, zipSync } from 'fflate';
import { expect, onTestFinished, test } from 'vitest';
import { startLocal } from '../../lib/local/index.js';
import { addFunction, addTable, appWith, entry, key, rejection, start, temporaryFolder } from './support.js';

const { aws_events: events, aws_events_targets: targets, aws_lambda: lambda, aws_sqs: sqs, Fn } = cdk;
const PYTHON = { runtime: lambda.Runtime.PYTHON_3_13 };
const reasonFor = (aws, path) => aws.inert.find((inert) => inert.path === path)?.reason;

function addRule(stack, ...all) {
  const eventBus = new events.EventBus(stack, 'Bus', { eventBusName: 'bus' });
  new events.Rule(stack, 'Rule', { eventBus, eventPattern: { source: ['shop'] }, targets: all });
}

function folderWith(files) {
  const folder = temporaryFolder();
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(join(folder, name, '..'), { recursive: true });
    writeFileSync(join(folder, name), content);
  }
  return folder;
}

test('containers, a database, sign-in and workflows are inert around the path that runs', async () => {
  const { aws, bus, seen } = await start((stack) => {
    const { aws_ecs: ecs, aws_rds: rds, aws_stepfunctions: steps, aws_apigateway: rest } = cdk;
    const vpc = new cdk.aws_ec2.Vpc(stack, 'Vpc');
    const database = new rds.DatabaseInstance(stack, 'Db', { vpc, engine: rds.DatabaseInstanceEngine.POSTGRES });
    const image = ecs.ContainerImage.fromRegistry('shop');
    const web = new cdk.aws_ecs_patterns.ApplicationLoadBalancedFargateService(stack, 'Web', {
      vpc,
      taskImageOptions: { image },
    });
    const environment = { DB_HOST: database.dbInstanceEndpointAddress };
    const fn = addFunction(stack, 'Fn', 'return event.db ? process.env.DB_HOST : Object.keys({ ...process.env })', {
      vpc,
      environment,
    });
    database.secret.grantRead(fn);
    const pool = new cdk.aws_cognito.UserPool(stack, 'Users', { lambdaTriggers: { preSignUp: fn } });
    pool.addClient('Client');
    const authorizer = new rest.CognitoUserPoolsAuthorizer(stack, 'Auth', { cognitoUserPools: [pool] });
    const api = new rest.LambdaRestApi(stack, 'Api', { handler: fn, defaultMethodOptions: { authorizer } });
    new cdk.aws_cloudfront.Distribution(stack, 'Cdn', {
      defaultBehavior: { origin: new cdk.aws_cloudfront_origins.RestApiOrigin(api) },
    });
    const stream = new cdk.aws_kinesis.Stream(stack, 'Clicks');
    fn.addEventSource(new cdk.aws_lambda_event_sources.KinesisEventSource(stream, { startingPosition: 'LATEST' }));
    const code = lambda.DockerImageCode.fromImageAsset(folderWith({ Dockerfile: 'FROM scratch' }));
    const definitionBody = steps.DefinitionBody.fromChainable(new steps.Pass(stack, 'Step'));
    const input = events.RuleTargetInput.fromObject({ order: events.EventField.fromPath('$.detail.id') });
    addRule(
      stack,
      new targets.LambdaFunction(fn),
      new targets.SfnStateMachine(new steps.StateMachine(stack, 'Flow', { definitionBody }), { input }),
      new targets.EcsTask({ cluster: web.cluster, taskDefinition: web.taskDefinition }),
      new targets.LambdaFunction(new lambda.DockerImageFunction(stack, 'Image', { code })),
      new targets.SqsQueue(sqs.Queue.fromQueueArn(stack, 'Theirs', 'arn:aws:sqs:us-east-1:111111111111:theirs')),
    );
  });
  await bus.putEvents({ Entries: [entry({ id: 7 })] });
  await aws.settle();
  expect(seen('S/Fn')).toHaveLength(1);
  expect(aws.deliveries('S/Flow')).toMatchObject([{ source: 'S/Rule', body: '{"order":7}' }]);
  expect(aws.deliveries('S/Rule').map(({ target }) => target)).toEqual([
    'S/Flow',
    expect.stringMatching(/^S\/EcsDefaultCluster/),
    'S/Image',
    'arn:aws:sqs:us-east-1:111111111111:theirs',
  ]);
  expect(aws.resource('S/Flow').arn).toMatch(/^arn:aws:states:.*:stateMachine:/);
  expect(reasonFor(aws, 'S/Auth')).toContain('every request passes');
  expect(reasonFor(aws, 'S/Rule')).toContain('theirs does not run here');
  expect(aws.inert.find(({ type }) => type.endsWith('Mapping')).reason).toBe('its source S/Clicks is inert');
  await expect(aws.invoke('S/Image')).rejects.toThrow("functions: { 'S/Image': handler }");
  await expect(aws.invoke('S/Fn', { db: true })).rejects.toThrow(
    /DB_HOST has no value.*values: \{ 'S\/Db.Endpoint.Address'/,
  );

  const headers = { authorization: 'AWS4-HMAC-SHA256 Credential=local/20260101/us-east-1/states/aws4_request' };
  const body = JSON.stringify({ stateMachineArn: aws.resource('S/Flow').arn });
  const refusal = await fetch(aws.clientConfig.endpoint, { method: 'POST', headers, body });
  expect(await refusal.text()).toContain('S/Flow (AWS::StepFunctions::StateMachine) is inert');
});

test('what depends on an unknown value is inert until values gives it', async () => {
  const build = (stack) => {
    const stage = new cdk.CfnParameter(stack, 'Stage').valueAsString;
    const isLive = new cdk.CfnCondition(stack, 'IsLive', {
      expression: Fn.conditionNot(Fn.conditionEquals(stage, 'dev')),
    });
    new sqs.CfnQueue(stack, 'Audit').cfnOptions.condition = isLive;
    addTable(stack, 'Table', { tableName: `${stage}-orders` });
    const environment = {
      ZONE: Fn.select(1, Fn.split(',', Fn.importValue('zones'))),
      SIZE: new cdk.CfnMapping(stack, 'Sizes', { mapping: { live: { n: '9' } } }).findInMap(stage, 'n'),
      LOUD: Fn.conditionIf(isLive.logicalId, 'no', 'yes').toString(),
      HOST: cdk.aws_ssm.StringParameter.valueForStringParameter(stack, '/host'),
      PORT: '{{resolve:ssm:/port:3}}',
      USER: cdk.SecretValue.secretsManager('db', { jsonField: 'user' }).unsafeUnwrap(),
    };
    addFunction(stack, 'Fn', 'return event.map((name) => process.env[name])', { environment });
  };
  const { aws } = await start(build);
  expect(aws.inert.map(({ path }) => path).sort()).toEqual([
    '/host',
    '/port',
    'S/Audit',
    'S/Table',
    'Stage',
    'db',
    'zones',
  ]);
  expect(reasonFor(aws, 'S/Audit')).toContain("values: { 'Stage'");
  await expect(aws.invoke('S/Fn', ['ZONE'])).rejects.toThrow('zones (import) is inert');
  await expect(start(build, { strict: true })).rejects.toThrow('parameter at Stage');

  const values = { Stage: 'live', zones: 'a,b', '/host': 'h', '/port': '5', db: '{"user":"u"}' };
  const given = await start(build, { values, strict: true });
  expect(await given.aws.invoke('S/Fn', ['ZONE', 'SIZE', 'LOUD', 'HOST', 'PORT', 'USER'])).toEqual([
    ...'b9',
    'no',
    ...'h5u',
  ]);
  expect((await given.ddb.listTables()).TableNames).toEqual(['live-orders']);
});

test("a stand-in gets a Python function's messages, variables and rights", async () => {
  const handler = async ({ Records }, { environment, clientConfig }) => {
    const client = new DynamoDB(clientConfig);
    await client.putItem({ TableName: environment.TABLE, Item: key(Records[0].body) });
    await client.scan({ TableName: environment.TABLE });
  };
  const { aws, ddb, send } = await start(
    (stack) => {
      const fn = addFunction(stack, 'Py', '', { ...PYTHON, environment: { TABLE: 'Table' } });
      addTable(stack).grantWriteData(fn);
      fn.addEventSource(new cdk.aws_lambda_event_sources.SqsEventSource(new sqs.Queue(stack, 'Queue')));
    },
    { functions: { 'S/Py': handler }, strict: true },
  );
  await send('S/Queue', 'a');
  await aws.settle();
  expect((await ddb.scan({ TableName: 'Table' })).Items).toEqual([key('a')]);
  expect(aws.errors('S/Py')).toMatchObject([{ text: expect.stringContaining('dynamodb:Scan') }]);
});

test('custom resources with a stand-in run in order, and their data reaches the stack', async () => {
  const build = (stack) => {
    const onEventHandler = addFunction(stack, 'Maker', '', PYTHON);
    const { serviceToken } = new cdk.custom_resources.Provider(stack, 'Provider', { onEventHandler });
    const text = cdk.Lazy.string({ produce: () => first.getAttString('Text') });
    const second = new cdk.CustomResource(stack, 'Second', { serviceToken, properties: { text } });
    const first = new cdk.CustomResource(stack, 'First', {
      serviceToken,
      properties: { text: 'a', more: [1, { on: false }] },
    });
    addFunction(stack, 'Fn', 'return process.env.TEXT', { environment: { TEXT: second.getAttString('Text') } });
  };
  await expect((await start(build)).aws.invoke('S/Fn')).rejects.toThrow('S/Second.Text (attribute) is inert');
  const given = [];
  const maker = ({ RequestType, ResourceProperties }) => {
    given.push(ResourceProperties);
    return { Data: { Text: `${ResourceProperties.text} ${RequestType}` } };
  };
  const { aws } = await start(build, { functions: { 'S/Maker': maker }, strict: true });
  expect(await aws.invoke('S/Fn')).toBe('a Create Create');
  expect(given[0].more).toEqual(['1', { on: 'false' }]);
});

test('nested stacks pass values both ways, and keep their paths apart', async () => {
  const { aws, send, seen } = await start(
    (stack) => {
      const outer = new sqs.Queue(stack, 'Queue');
      const reports = new cdk.NestedStack(stack, 'Reports');
      const inner = new sqs.Queue(reports, 'Queue');
      addFunction(new cdk.NestedStack(reports, 'Daily'), 'Fn').addEventSource(
        new cdk.aws_lambda_event_sources.SqsEventSource(outer),
      );
      new cdk.CfnOutput(stack, 'Inner', { value: inner.queueUrl });
    },
    { strict: true },
  );
  await send('S/Queue', 'hello');
  await aws.settle();
  expect(seen('S/Reports/Daily/Fn')).toMatchObject([{ Records: [{ body: 'hello' }] }]);
  expect(aws.outputs.S.Inner).toBe(aws.resource('S/Reports/Queue').url);
  expect(aws.outputs.S.Inner).not.toBe(aws.resource('S/Queue').url);
});

test('stages with the same names start, and say which resource is shadowed', async () => {
  const { aws } = await start((stack) => {
    for (const [id, account] of Object.entries({ Dev: '111111111111', Prod: '222222222222' })) {
      const stage = new cdk.Stage(stack.node.root, id, { env: { account, region: 'eu-west-1' } });
      const own = new cdk.Stack(stage, 'Shop', { stackName: 'Shop' });
      addTable(own);
      addFunction(own, 'Fn', `return '${id}'`);
      cdk.aws_ssm.StringParameter.valueFromLookup(own, '/domain');
    }
  });
  expect([await aws.invoke('Dev/Shop/Fn'), await aws.invoke('Prod/Shop/Fn')]).toEqual(['Dev', 'Prod']);
  expect(reasonFor(aws, 'Prod/Shop/Table')).toContain('the name of Dev/Shop/Table');
  expect(aws.inert.filter(({ type }) => type === 'lookup')).toHaveLength(2);
});

test('a reference to another Region resolves', async () => {
  const build = (stack) => {
    const inRegion = (id, region) =>
      new cdk.Stack(stack.node.root, id, { env: { account: '111111111111', region }, crossRegionReferences: true });
    const { queueName } = new sqs.Queue(inRegion('Home', 'eu-west-1'), 'Queue');
    new cdk.CfnOutput(inRegion('Away', 'us-east-2'), 'Queue', { value: queueName });
  };
  const { aws } = await start(build, { strict: true });
  expect(aws.outputs.Away.Queue).toBe(aws.resource('Home/Queue').name);
});

test('a plain template with parameters and zipped code imports from another assembly', async () => {
  const theirs = appWith((stack) => stack.exportValue(new sqs.Queue(stack, 'Queue').queueName, { name: 'queue' }));
  const Variables = {
    QUEUE: { 'Fn::ImportValue': 'queue' },
    ZONE: { 'Fn::Select': [1, { 'Fn::GetAZs': '' }] },
    SUBNET: { 'Fn::Select': [2, { 'Fn::Cidr': ['192.168.0.0/24', 4, 5] }] },
    COUNT: { 'Fn::Length': { Ref: 'Names' } },
  };
  const Code = { S3Bucket: { Ref: 'Bucket' }, S3Key: 'v1/code.zip' };
  const template = {
    Parameters: { Bucket: { Type: 'String' }, Names: { Type: 'CommaDelimitedList' } },
    Resources: {
      Fn: {
        Type: 'AWS::Lambda::Function',
        Properties: { Runtime: 'nodejs24.x', Handler: 'src/main.handler', Code, Environment: { Variables } },
      },
      Macro: { Type: 'AWS::SQS::Queue', Properties: { 'Fn::Transform': { Name: 'Theirs' } } },
      'Fn::ForEach::Topics': ['Id', ['a'], {}],
    },
  };
  const code = zipSync({ 'src/main.mjs': strToU8('export const handler = async () => ({ ...process.env });') });
  const folder = folderWith({ 'plain.template.json': `\ufeff${JSON.stringify(template)}`, 'code.zip': code });
  const assembly = [join(folder, 'plain.template.json'), theirs.synth().directory];
  const aws = await startLocal({ assembly, values: { 'plain.Names': 'a, b', Bucket: 'code' } });
  onTestFinished(() => aws.stop());
  expect(await aws.invoke('plain/Fn')).toMatchObject({
    QUEUE: aws.resource('S/Queue').name,
    ZONE: 'us-east-1b',
    SUBNET: '192.168.0.64/27',
    COUNT: '2',
  });
  expect(aws.inert.map(({ path }) => path)).toEqual(['plain/Macro', 'plain/Fn::ForEach::Topics']);
});

test('layers serve require and import, by name and under /opt, and a missing one is listed', async () => {
  const arn = 'arn:aws:lambda:us-east-1:111111111111:layer:theirs:4';
  const own = folderWith({ 'nodejs/node_modules/a/index.js': 'exports.n = 1', 'nodejs/b.js': 'exports.n = 2' });
  const theirs = folderWith({ 'nodejs/node24/node_modules/c/index.js': 'exports.n = 3' });
  const build = (stack) => {
    const layers = [
      new lambda.LayerVersion(stack, 'Own', { code: lambda.Code.fromAsset(own) }),
      lambda.LayerVersion.fromLayerVersionArn(stack, 'Theirs', arn),
    ];
    addFunction(stack, 'Fn', 'return [require(event.name).n, (await import(event.name)).n]', { layers });
  };
  const { aws } = await start(build);
  expect(await aws.invoke('S/Fn', { name: 'a' })).toEqual([1, 1]);
  expect(await aws.invoke('S/Fn', { name: '/opt/nodejs/b.js' })).toEqual([2, 2]);
  expect((await rejection(aws.invoke('S/Fn', { name: 'c' }))).message).toContain("Cannot find module 'c'");
  expect(reasonFor(aws, 'S/Fn')).toContain(`without its layer ${arn}`);
  expect(await (await start(build, { values: { [arn]: theirs } })).aws.invoke('S/Fn', { name: 'c' })).toEqual([3, 3]);
});
