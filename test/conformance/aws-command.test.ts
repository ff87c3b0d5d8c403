// `npm run test:aws` itself, against moto: its guards, the real `cdk deploy`, the report and the removal.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { CloudFormation } from '@aws-sdk/client-cloudformation';
import { CloudWatch } from '@aws-sdk/client-cloudwatch';
import { CloudWatchLogs } from '@aws-sdk/client-cloudwatch-logs';
import { DynamoDB } from '@aws-sdk/client-dynamodb';
import { S3 } from '@aws-sdk/client-s3';
import { SQS } from '@aws-sdk/client-sqs';
import { afterAll, beforeAll, describe, expect, it, onTestFinished, vi } from 'vitest';
import { runCommand } from '../aws/command.js';
import { removeAll } from '../aws/remove.js';
import { hasPassed, reportOf } from '../aws/report.js';
import { readAlarms } from '../aws/system.js';
import { cdkEnvironment } from './support/cdk.js';
import { MOTO_ACCOUNT, type Moto, startMoto } from './support/moto.js';

const home = mkdtempSync(join(tmpdir(), 'outbox-conformance-'));
const TARGET = ['--account', MOTO_ACCOUNT, '--region', 'us-east-1'];
const OLD = 'outbox-test-0a0a0a';
/** Somebody's, with names that the cases use. */
const OTHERS = ['Table', 'bucket', 'missing', 'outbox-test-0a0a0ab'];
let moto: Moto;

const addTable = (TableName: string, more = {}) =>
  new DynamoDB(moto.clientConfig).createTable({
    TableName,
    BillingMode: 'PAY_PER_REQUEST',
    KeySchema: [{ AttributeName: 'pk', KeyType: 'HASH' }],
    AttributeDefinitions: [{ AttributeName: 'pk', AttributeType: 'S' }],
    ...more,
  });

beforeAll(async () => {
  moto = await startMoto(home);
  await addTable(OTHERS[0]);
  await new S3(moto.clientConfig).createBucket({ Bucket: OTHERS[1] });
  await new SQS(moto.clientConfig).createQueue({ QueueName: OTHERS[2] });
  await new CloudWatchLogs(moto.clientConfig).createLogGroup({ logGroupName: OTHERS[3] });
});

afterAll(() => {
  moto?.stop();
  rmSync(home, { recursive: true, force: true });
});

async function everything(): Promise<string[]> {
  const config = moto.clientConfig;
  const { QueueUrls = [] } = await new SQS(config).listQueues({});
  return [
    ...(await new CloudFormation(config).describeStacks({})).Stacks.map(({ StackName }) => StackName),
    ...(await new DynamoDB(config).listTables({})).TableNames,
    ...(await new S3(config).listBuckets({})).Buckets.map(({ Name }) => Name),
    ...QueueUrls.map((url) => url.split('/').at(-1)),
    ...(await new CloudWatchLogs(config).describeLogGroups({})).logGroups.map(({ logGroupName }) => logGroupName),
  ];
}

/** `answer` gives it a terminal, and `stopAt` is the line on which Ctrl-C is pressed. */
async function command(args: string[], { answer, stopAt, env } = {}) {
  const stop = new AbortController();
  const seen = { stdout: '', stderr: '' };
  const output = (name: string) => ({
    write(text: string) {
      seen[name] += text;
      if (stopAt?.test(text)) stop.abort();
    },
  });
  let slept = 0;
  const code = await runCommand(args, {
    stdin: Object.assign(Readable.from([`${answer ?? 'y'}\n`]), { isTTY: answer !== undefined }),
    stdout: output('stdout'),
    stderr: output('stderr'),
    env: { ...cdkEnvironment(moto, home), ...env },
    cwd: home,
    signal: stop.signal,
    clock: {
      now: () => Date.now() + slept,
      async sleep(milliseconds) {
        slept += milliseconds;
      },
    },
  });
  return { code, ...seen };
}

it.each([
  ['no account', ['--region', 'us-east-1', '--yes'], {}, "required option '--account <id>'"],
  ['another account', [...TARGET, '--account', '111122223333', '--yes'], {}, `belong to account ${MOTO_ACCOUNT}, not`],
  ['no terminal', TARGET, {}, /cost under \$.*Add --yes/s],
  ['no consent', TARGET, { answer: '' }, /cost under \$.*Go on\? \[y\/N\] error: Stopped/s],
  ['a stack that is not its own', [...TARGET, '--yes', '--remove', 'outbox-test'], {}, 'the name that the run printed'],
])('refuses %s, and changes nothing', async (_name, args, options, said) => {
  const { code, stdout, stderr } = await command(args, options);
  expect(stderr).toMatch(said);
  expect({ code, stdout, left: await everything() }).toEqual({ code: 1, stdout: '', left: OTHERS });
});

it('deploys, reports what moto gets wrong, and leaves nothing after Ctrl-C', async () => {
  const { code, stdout } = await command(TARGET, { answer: 'y', stopAt: /queues: a missing queue/ });
  expect({ code, left: await everything() }).toEqual({ code: 1, left: OTHERS });
  expect((await new DynamoDB(moto.clientConfig).scan({ TableName: 'Table' })).Count).toBe(0);

  const section = (name: string) => stdout.split('### ').find((text) => text.startsWith(name));
  expect(stdout).toMatch(/^## `npm run test:aws` did not pass.*says nothing of AWS/s);
  expect(section('Passed')).toMatch(/CloudFormation creates every resource \| \d+ resources/);
  expect(section('Failed')).toContain(
    "items: a number may not have 39 digits | `Expected 'ValidationException', got 'ok'`",
  );
  expect(section('Failed')).not.toContain('a number keeps 38 digits');
  expect(section('Not checked')).toMatch(/conformance cases, from "objects: .* \| The run was interrupted/);
  expect(section('Removed')).toContain('is gone');
  expect(stdout).not.toMatch(new RegExp(`${MOTO_ACCOUNT}|arn:aws`));
});

it('reports a deploy that fails, and leaves nothing', async () => {
  const { code, stdout } = await command([...TARGET, '--yes'], { env: { NODE_OPTIONS: '--no-such-option' } });
  expect(stdout).toMatch(
    /### Failed.*CloudFormation creates every resource \| `cdk deploy ended with: .*no-such-option/s,
  );
  expect(stdout).toMatch(/\| Conformance cases \| 0 \| 0 \| \d+ \|.*The deploy failed/s);
  expect({ code, left: await everything() }).toEqual({ code: 1, left: OTHERS });
});

it('claims nothing of AWS if the SDK finds another endpoint by itself, as it may in a profile', async () => {
  vi.stubEnv('AWS_ENDPOINT_URL', moto.endpoint);
  onTestFinished(() => void vi.unstubAllEnvs());
  const env = { AWS_ENDPOINT_URL: '', AWS_ENDPOINT_URL_S3_FOR_CLOUDFORMATION: '' };
  const { stdout } = await command([...TARGET, '--yes'], { env, stopAt: /^Deploying/ });
  expect(stdout).toMatch(/says nothing of AWS.*creates every resource \| The run was interrupted/s);
  expect(await everything()).toEqual(OTHERS);
});

it('names what it cannot remove, and removes it when it can', async () => {
  const [TableName, Bucket] = [`${OLD}-Kept`, `${OLD}-assets`];
  await addTable(TableName, { DeletionProtectionEnabled: true });
  const s3 = new S3(moto.clientConfig);
  await s3.createBucket({ Bucket });
  // No run makes a bucket with versions, so the command leaves those.
  await s3.putBucketVersioning({ Bucket, VersioningConfiguration: { Status: 'Enabled' } });
  await s3.putObject({ Bucket, Key: 'a/b', Body: 'text' });
  await new CloudWatchLogs(moto.clientConfig).createLogGroup({ logGroupName: `/aws/lambda/${OLD}-Late` });
  const remove = () => command([...TARGET, '--yes', '--remove', OLD]);

  const refused = await remove();
  expect(refused.stderr).toMatch(new RegExp(`NOT REMOVED: bucket ${Bucket}.*--remove ${OLD}`, 's'));
  expect([refused.code, (await everything()).sort()]).toEqual([1, [...OTHERS, Bucket].sort()]);

  const { Versions, DeleteMarkers } = await s3.listObjectVersions({ Bucket });
  for (const { Key, VersionId } of [...Versions, ...DeleteMarkers]) await s3.deleteObject({ Bucket, Key, VersionId });
  expect([(await remove()).code, await everything()]).toEqual([0, OTHERS]);
});

it('names a stack that will not go, and does not take a refused listing for an empty one', async () => {
  // moto deletes any stack and refuses nobody, so these answers are canned.
  const STATUS = '<StackStatus>DELETE_FAILED</StackStatus>';
  const RESOURCE =
    '<LogicalResourceId>Bus</LogicalResourceId><ResourceType>AWS::Events::EventBus</ResourceType>' +
    '<ResourceStatus>DELETE_FAILED</ResourceStatus><ResourceStatusReason>It has rules</ResourceStatusReason>';
  const answers = {
    DescribeStacks: `<Stacks><member>${STATUS}</member></Stacks>`,
    DeleteStack: '',
    ListStackResources: `<StackResourceSummaries><member>${RESOURCE}</member></StackResourceSummaries>`,
  };
  let deletions = 0;
  async function handle({ body }) {
    const action = new URLSearchParams(typeof body === 'string' ? body : '').get('Action');
    if (!(action in answers)) throw new Error('Denied');
    if (action === 'DeleteStack') deletions++;
    const xml = `<${action}Response><${action}Result>${answers[action]}</${action}Result></${action}Response>`;
    return { response: { statusCode: 200, headers: {}, body: Buffer.from(xml) } };
  }
  const clock = { now: Date.now, sleep: async () => {} };
  expect(await removeAll(OLD, { ...moto.clientConfig, requestHandler: { handle } }, clock)).toEqual([
    { what: `stack ${OLD}, with what it still holds`, why: 'DELETE_FAILED' },
    { what: 'Bus (AWS::Events::EventBus)', why: 'It has rules' },
    ...['table', 'bucket', 'queue', 'log group'].map((kind) => ({
      what: `any ${kind}, since they could not be listed`,
      why: 'Denied',
    })),
  ]);
  expect(deletions).toBeGreaterThan(1);
});

it("reads the states of its own stack's alarms", async () => {
  const cloudWatch = new CloudWatch(moto.clientConfig);
  const alarm = { Namespace: 'A', MetricName: 'B', ComparisonOperator: 'LessThanThreshold', EvaluationPeriods: 1 };
  for (const AlarmName of [`${OLD}-Silent`, 'Other']) {
    await cloudWatch.putMetricAlarm({ AlarmName, ...alarm, Statistic: 'Sum', Period: 60, Threshold: 1 });
    await cloudWatch.setAlarmState({ AlarmName, StateValue: 'ALARM', StateReason: 'Set' });
  }
  expect(await readAlarms(moto.clientConfig, `${OLD}-`)).toEqual([{ name: `${OLD}-Silent`, state: 'ALARM' }]);
});

describe('the report', () => {
  const passed = { name: 'A step', part: 'checklist', outcome: 'passed' };
  const run = {
    stackName: OLD,
    region: 'eu-west-1',
    onAws: true,
    version: '1',
    startedAt: 0,
    minutes: 1,
    results: [passed],
    leftovers: [],
  };

  it('passes only if all passed and nothing is left, and still says what was not checked', () => {
    const runs = [
      run,
      { ...run, results: [passed, { ...passed, outcome: 'failed' }] },
      { ...run, results: [passed, { ...passed, outcome: 'not checked' }] },
      { ...run, leftovers: [{ what: 'table T', why: 'Denied' }] },
    ];
    expect(runs.map(hasPassed)).toEqual([true, false, false, false]);
    expect(reportOf(run, {})).toMatch(
      /^## `npm run test:aws` passed.*against AWS.*### Not checked.*A customer managed key/s,
    );
    expect(reportOf(runs[3], {})).toMatch(/### Not removed.*`table T` \| `Denied`/s);
  });

  it('has no account, ARN, address or secret, and keeps an error in its cell', () => {
    const detail =
      'arn:aws:sts::111122223333:assumed-role/Admin/kim in 111122223333, as kim@example.com with ASIAIOSFODNN7EXAMPLE\n' +
      `and not/a/real+secret at https://sqs.example/1/q | \`x\` ${'Zz-9'.repeat(30)}`;
    const report = reportOf(
      { ...run, results: [{ ...passed, outcome: 'failed', detail }] },
      { AWS_SECRET_ACCESS_KEY: 'not/a/real+secret' },
    );
    expect(report).toContain(
      "| A step | `[ARN] in [account], as [email] with [id] and [private] at [URL] \\| 'x' [token]` |",
    );
  });
});
