import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { DynamoDBClient, GetItemCommand } from '@aws-sdk/client-dynamodb';
import { expect, onTestFinished, test } from 'vitest';
import { createOutbox } from '../../lib/index.js';
import { startLocal } from '../../lib/testing/index.js';
import { cliOf, startCli, words } from '../cli/support.js';
import { bundleInto } from '../support/bundles.js';
import { Changed } from '../support/contracts.js';
import { scratchFolder } from '../support/fixture.js';
import { EVERY_OPTION, writeModules } from './modules.js';

async function generate(subscriptions, config = '{}', line = 'events.cjs --config config.cjs', cwd = scratchFolder()) {
  writeModules(cwd, subscriptions, config);
  const result = await startCli(words(`template ${line}`), { cwd }).ended;
  const read = (name) => JSON.parse(readFileSync(join(cwd, 'outbox', `${name}.json`), 'utf8'));
  return { ...result, cwd, folder: join(cwd, 'outbox'), read };
}

const ofType = ({ Resources }, type) => Object.entries(Resources).filter(([, { Type }]) => Type === type);
const output = (name) => ({ 'Fn::GetAtt': ['Outbox', `Outputs.${name}`] });
const nested = (TemplateURL, Parameters) => ({
  Type: 'AWS::CloudFormation::Stack',
  Properties: { TemplateURL, Parameters },
});

/** An app with no CDK, whose function has only the rights that the templates give, and its own table. */
const APP = {
  Resources: {
    Outbox: nested('outbox.json', { CodeBucket: 'code', CodePrefix: 'v1/' }),
    Domain: {
      Type: 'AWS::DynamoDB::Table',
      Properties: {
        BillingMode: 'PAY_PER_REQUEST',
        KeySchema: [{ AttributeName: 'pk', KeyType: 'HASH' }],
        AttributeDefinitions: [{ AttributeName: 'pk', AttributeType: 'S' }],
      },
    },
    Role: {
      Type: 'AWS::IAM::Role',
      Properties: {
        Policies: [
          {
            PolicyDocument: {
              Statement: { Effect: 'Allow', Action: '*', Resource: { 'Fn::GetAtt': ['Domain', 'Arn'] } },
            },
          },
        ],
      },
    },
    Handler: {
      Type: 'AWS::Lambda::Function',
      Properties: {
        Code: { S3Bucket: 'code', S3Key: 'handler' },
        Handler: 'index.handler',
        Runtime: 'nodejs24.x',
        Timeout: 30,
        Role: { 'Fn::GetAtt': ['Role', 'Arn'] },
        Environment: {
          Variables: {
            SUBSCRIPTION: 'first',
            TABLE_NAME: { Ref: 'Domain' },
            OUTBOX_CONSUMERS: output('FirstConsumerSettings'),
            OUTBOX_WRITERS: output('FirstWriterSettings'),
          },
        },
      },
    },
    Consumers: nested('consumers.json', {
      Link: output('Link'),
      FirstFunction: { Ref: 'Handler' },
      FirstRole: { Ref: 'Role' },
    }),
  },
};

test('an event passes through the templates, and the outbox command works on their stack', async () => {
  const { folder, ...run } = await generate(['first'], '{ consumers: { first: { emits: true } } }');
  expect(run).toMatchObject({ code: 0, stderr: '', stdout: expect.stringMatching(/parameter +FirstRole/) });
  expect(run.stdout).not.toContain('warning');
  bundleInto(join(folder, 'handler'), { index: resolve('test/support/handlers.ts') });
  writeFileSync(join(folder, 'app.json'), JSON.stringify(APP));
  const aws = await startLocal({ assembly: join(folder, 'app.json') });
  onTestFinished(() => aws.stop());
  const { clientConfig } = aws;
  const [{ tableName }] = JSON.parse(aws.outputs['app-Outbox'].WriterSettings);
  const thing = (version) =>
    Changed.create({ id: 'a', echo: true }, { aggregate: { type: 'thing', id: 'a', version } });
  const { eventIds } = await createOutbox({ tableName, clientConfig }).commit({ events: [thing(1), thing(2)] });
  await aws.settle();

  const key = { TableName: aws.resource('app/Domain').name, Key: { pk: { S: 'first#a' } } };
  const { Item } = await new DynamoDBClient(clientConfig).send(new GetItemCommand(key));
  expect([aws.errors(), Item?.seen.L]).toEqual([[], [{ N: '1' }, { N: '2' }]]);
  expect(aws.events.filter((event) => event['detail-type'] === 'thing.echoed')).toHaveLength(2);

  const cli = (line) => cliOf({ aws, clock: undefined })(`${line} --stack app-Consumers`);
  expect(await cli('doctor')).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/ok +Outbox\/Outbox +heartbeat/),
  });
  expect(await cli(`show ${eventIds[0]}`)).toMatchObject({ code: 0, stdout: expect.stringContaining('applied') });
  expect((await cli('pause first --reason test')).code).toBe(0);
  expect(JSON.parse((await cli('status --json')).stdout).subscriptions).toMatchObject([{ mapping: 'Disabled' }]);
  expect(aws.alarms().map(({ description }) => description.split('--stack ')[1])).toSatisfy((names) =>
    names.every((name) => ['app-Outbox', 'app-Consumers'].includes(name)),
  );
});

test('with every option, they need no bootstrap and no export, and each prop reaches its construct', async () => {
  const { code, stdout, stderr, read, folder } = await generate(...EVERY_OPTION);
  expect([code, stderr, stdout.match(/warning.*/g)]).toEqual([0, '', null]);
  const [outbox, consumers] = [read('outbox'), read('consumers')];
  expect(JSON.stringify([outbox, consumers])).not.toMatch(
    /cdk-hnb659fds|BootstrapVersion|ImportValue|GetStackOutput|"Export"/,
  );
  expect(Object.keys(consumers.Parameters).sort().join(' ')).toBe(
    'EuBillingFunction EuBillingRole Link PlainRole ShippingFunction ShippingRole UploadsFunction UploadsRole',
  );
  expect(Object.keys(outbox.Outputs)).toEqual(expect.arrayContaining(['ShippingWriterSettings', 'AlarmTopicArn']));
  expect(JSON.stringify(outbox.Outputs.EuBillingConsumerSettings)).toMatch(/maxRetrySeconds\\":7200/);
  expect(JSON.stringify(consumers.Outputs.PlainConsumerSettings)).toMatch(/timeoutSeconds\\":60/);
  expect(outbox.Outputs.Link.Value['Fn::Join'][1][0]).toBe(consumers.Parameters.Link.AllowedPattern.split(',')[0]);

  const mappings = ofType(consumers, 'AWS::Lambda::EventSourceMapping');
  // By its stored name, so that a rename keeps the queue.
  expect(mappings.find(([id]) => id.startsWith('Billing'))[1]).toMatchObject({
    DependsOn: [expect.stringMatching(/^EuBillingPolicy/)],
    Properties: { FunctionName: { Ref: 'EuBillingFunction' }, BatchSize: 5 },
  });
  expect(ofType(consumers, 'AWS::Events::Rule').filter(([id]) => id.startsWith('UploadsRule'))).toHaveLength(3);
  const alarms = [outbox, consumers].flatMap((template) => ofType(template, 'AWS::CloudWatch::Alarm'));
  expect(new Set(alarms.map(([, { Properties }]) => Properties.AlarmActions?.length))).toEqual(new Set([1]));
  const zips = ofType(outbox, 'AWS::Lambda::Function').map(
    ([, each]) => /outbox-\w+\.zip/.exec(JSON.stringify(each))[0],
  );
  expect(readdirSync(folder)).toEqual(['consumers.json', ...[...new Set(zips)].sort(), 'outbox.json']);
});

test("an outbox alone replaces what an earlier run wrote, and never a file of the user's", async () => {
  const { cwd, folder } = await generate(
    ['plain'],
    "{ outbox: false, consumers: { plain: { otherBuses: [bus('shop')] } } }",
  );
  const before = readdirSync(folder).filter((name) => name !== 'outbox.json');
  expect(before).toEqual(['consumers.json', expect.stringMatching(/\.zip$/)]);
  expect((await generate([], '{}', '', cwd)).code).toBe(0);
  expect(before.filter((name) => existsSync(join(folder, name)))).toEqual([]);

  writeFileSync(join(folder, 'consumers.json'), 'mine');
  expect(await generate([], '{}', '', cwd)).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('would be lost'),
  });
  expect(readFileSync(join(folder, 'consumers.json'), 'utf8')).toBe('mine');
});

test.each([
  [[], '{}', /exports no subscription/],
  [['plain'], '{ consumer: {} }', /has no option "consumer"/],
  [['plain'], '{ consumers: { plian: {} } }', /consumers.plian names no subscription. The module has: plain/],
  [['plain'], '{ outbox: true }', /config.outbox must be an object/],
  [['plain'], '{ outbox: false }', /plain has no bus/],
  [['plain'], '{ consumers: { plain: { timeout: 30 } } }', /config.consumers.plain.timeout must be a Duration/],
  [['plain'], "{ outbox: { preciseTimers: 'false' } }", /preciseTimers must be true or false, and is the text "false"/],
  [['plain'], "{ operatorRole: 'false' }", /config.operatorRole must be true or false/],
  [['plain'], "{ consumers: { plain: { worker: 'no' } } }", /config.consumers.plain.worker must be true or false/],
  [['plain'], '{ outbox: { eventRetension: 1 } }', /config.outbox has no option "eventRetension"/],
  [['plain'], '{ consumers: { plain: { maxReceiveCount: 2 } } }', /maxReceiveCount is 2/],
  [['billing', 'clashing'], '{}', /eu-billing and eu.billing would have the same names/],
])('refuses %j with %s, and writes nothing', async (subscriptions, config, message) => {
  const { code, stderr, folder } = await generate(subscriptions, config);
  expect([code, stderr, existsSync(folder)]).toEqual([2, expect.stringMatching(message), false]);
});

test("readPolicy gives a policy and settings for reading one saga's items", async () => {
  const { read } = await generate(['shipping'], '{ consumers: { shipping: { readPolicy: true } } }');
  const { Resources, Outputs } = read('outbox');
  expect(Resources[Outputs.ShippingReadPolicyArn.Value.Ref].Properties.PolicyDocument.Statement).toMatchObject([
    {
      Action: 'dynamodb:GetItem',
      Condition: { 'ForAllValues:StringLike': { 'dynamodb:LeadingKeys': ['saga#shipping#*'] } },
    },
  ]);
  expect(JSON.stringify(Outputs.ShippingReaderSagaSettings)).toMatch(/OUTBOX_SAGAS.*shipping.*inboxTableName/);
});

test("lets the operator's role call a consumer's function, whether its name or its ARN is given", async () => {
  const { read } = await generate(['plain'], '{ operatorRole: true }');
  const statements = Object.values(read('consumers').Resources).flatMap(
    ({ Properties }) => Properties?.PolicyDocument?.Statement ?? [],
  );
  const { Resource } = statements.find(({ Action }) => Action === 'lambda:InvokeFunction');
  const arn = 'arn:aws:lambda:eu-west-1:111111111111:function:count:live';
  for (const PlainFunction of ['count:live', arn]) {
    const refs = {
      PlainFunction,
      'AWS::Partition': 'aws',
      'AWS::Region': 'eu-west-1',
      'AWS::AccountId': '111111111111',
    };
    const functions = {
      Ref: (name) => refs[name],
      'Fn::Join': ([separator, parts]) => parts.map(evaluate).join(separator),
      'Fn::Split': ([separator, text]) => evaluate(text).split(separator),
      'Fn::Select': ([index, list]) => evaluate(list)[index],
    };
    const evaluate = (value) =>
      typeof value === 'string' ? value : Object.entries(value).map(([name, given]) => functions[name](given))[0];
    expect(evaluate(Resource)).toBe(arn);
  }
});
