import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { PurgeQueueCommand } from '@aws-sdk/client-sqs';
import { Duration, Stack } from 'aws-cdk-lib';
import { Template } from 'aws-cdk-lib/assertions';
import { AttributeType, Table } from 'aws-cdk-lib/aws-dynamodb';
import { Role, ServicePrincipal } from 'aws-cdk-lib/aws-iam';
import { buildSync } from 'esbuild';
import { beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest';
import { Consumer, Inbox, Outbox } from '../../lib/cdk/index.js';
import { createConsumer } from '../../lib/index.js';
import { startWorker } from '../../lib/worker/index.js';
import { lambdaBundling } from '../../scripts/lambda-bundling.js';
import { actionsOf, newApp, newFunction, properties } from '../cdk/support.js';
import { cliOf } from '../cli/support.js';
import { Changed, subscriptions } from '../support/contracts.js';
import { MINUTE, scratchFolder, startFixture } from '../support/fixture.js';

function parts() {
  const app = newApp();
  const stack = new Stack(app, 'Test');
  const outbox = new Outbox(stack, 'Outbox');
  const grantee = new Role(stack, 'Task', { assumedBy: new ServicePrincipal('ecs-tasks.amazonaws.com') });
  const worker = { grantee, timeout: Duration.seconds(30) };
  const props = { subscription: subscriptions.plain, bus: outbox.bus, inbox: new Inbox(stack, 'Inbox'), worker };
  return { app, stack, outbox, grantee, props };
}

const until = (check) => vi.waitFor(check, { timeout: 30_000, interval: 100 });
const program = join(scratchFolder(), 'worker.mjs');
const fixture = {};

beforeAll(async () => {
  buildSync({ ...lambdaBundling, entryPoints: [join(__dirname, 'process.ts')], outfile: program });
  const { app, stack, outbox, grantee, props } = parts();
  new Table(stack, 'Domain', { partitionKey: { name: 'pk', type: AttributeType.STRING } }).grantWriteData(grantee);
  const consumer = new Consumer(stack, 'plain', { ...props, outbox });
  // Only a function gets a role's credentials here, so one stands in for the task, and hands them over.
  newFunction(stack, 'Container', { role: grantee, environment: consumer.environment });
  Object.assign(fixture, await startFixture(app.synth().directory));
  return () => fixture.aws.stop();
});

async function launch(variables = {}) {
  const { aws, tables } = fixture;
  const ofTask = Object.entries(await aws.invoke('Test/Container')).filter(([name]) =>
    /^(OUTBOX|AWS_(?!LAMBDA))/.test(name),
  );
  const CLOCK_AHEAD_MS = String(aws.now() - Date.now());
  const env = {
    ...aws.environment,
    ...Object.fromEntries(ofTask),
    TABLE_NAME: tables.domain,
    CLOCK_AHEAD_MS,
    ...variables,
  };
  const child = spawn(process.execPath, [program], { env });
  onTestFinished(() => void child.kill('SIGKILL'));
  let output = '';
  for (const stream of [child.stdout, child.stderr]) {
    stream.on('data', (text) => {
      output += text;
    });
  }
  const closed = once(child, 'close');
  await until(() => expect(output).toContain('step started'));
  return { child, closed, steps: () => output.match(/(?<=^step )(?!started).*/gm) ?? [] };
}

async function queue(...things) {
  const { eventIds } = await fixture.commit(...things.map((data) => Changed.create(data)));
  await fixture.aws.settle();
  return eventIds;
}

describe('as a process', () => {
  test('killed in mid-batch, it loses nothing, and its successor repeats nothing', async () => {
    const { aws, seen, depth } = fixture;
    const [a, slow, b] = await queue({ id: 'a', echo: true }, { id: 'slow' }, { id: 'b' });
    const first = await launch({ HANG: 'slow' });
    await until(async () => expect([await seen('plain', 'a'), await seen('plain', 'b')]).toEqual([[a], [b]]));
    await until(() => expect(first.steps()).toContain('charged slow'));
    first.child.kill('SIGKILL');
    await first.closed;
    expect([await depth('plain'), await seen('plain', 'slow')]).toEqual([3, []]);

    await aws.advanceTime(4 * MINUTE);
    const second = await launch();
    await until(async () => expect(await depth('plain')).toBe(0));
    expect(await Promise.all(['a', 'slow', 'b'].map((id) => seen('plain', id)))).toEqual([[a], [slow], [b]]);
    expect(second.steps()).toEqual(['reconciled slow']);
    second.child.kill('SIGTERM');
    expect(await second.closed).toEqual([0, null]);
    await aws.settle();
    expect(fixture.published('thing.echoed')).toHaveLength(1);
  });

  test('on SIGTERM, even twice, it finishes and deletes its batch, takes no other, and exits with 0', async () => {
    const { seen, depth } = fixture;
    const [last] = await queue({ id: 'last' });
    const { child, closed, steps } = await launch({ HANG: 'last' });
    await until(() => expect(steps()).toEqual(['charged last']));
    child.kill('SIGTERM');
    await queue({ id: 'untouched' });
    child.kill('SIGTERM');
    child.stdin.end('go on');

    expect(await closed).toEqual([0, null]);
    expect([await seen('plain', 'last'), steps(), await depth('plain')]).toEqual([[last], ['charged last'], 1]);
  });
});

describe('startWorker', () => {
  const optionsOf = (more = {}) => ({
    queueUrl: fixture.queueUrl('plain'),
    timeoutSeconds: 1,
    concurrentBatches: 1,
    stopSignals: [],
    clientConfig: fixture.aws.clientConfig,
    ...more,
  });

  /** Gives what was logged, and how many messages were deleted. */
  async function runOneBatch(handler) {
    const before = await fixture.depth('plain');
    const logger = { debug: vi.fn(), warn: vi.fn(), error: vi.fn() };
    const called = vi.fn(handler);
    const worker = await startWorker(called, optionsOf({ logger }));
    await vi.waitFor(() => expect(called).toHaveBeenCalled(), { timeout: 30_000, interval: 1 }).finally(worker.stop);
    const deleted = before - (await fixture.depth('plain'));
    return { warnings: logger.warn.mock.calls, errors: logger.error.mock.calls, deleted };
  }

  test('goes on after a poll that failed, and deletes only what was dealt with', async () => {
    await queue({ id: 'good' }, { id: 'bad' });
    fixture.aws.faults.fail({ action: 'ReceiveMessage' });
    const run = await runOneBatch(async ({ Records }) => {
      const others = Records.filter(({ body }) => !body.includes('"good"'));
      return { batchItemFailures: others.map(({ messageId }) => ({ itemIdentifier: messageId })) };
    });
    expect(run).toEqual({
      warnings: [['The worker could not receive messages', expect.anything()]],
      errors: [],
      deleted: 1,
    });
  });

  test.each([
    ['outlasts the timeout', 'TIMEOUT', () => new Promise(() => {})],
    ['forgets to return the answer', 'INVALID_CONFIG', () => new Promise((resolve) => setTimeout(resolve, 200))],
    ['throws', 'HANDLER_ERROR', () => new Promise((_resolve, reject) => setTimeout(reject, 200, new Error('secret')))],
  ])('deletes nothing of a batch whose handler %s', async (id, category, handler) => {
    await queue({ id });
    const run = await runOneBatch(handler);
    expect(run).toMatchObject({ errors: [[expect.any(String), { category }]], deleted: 0 });
    expect(JSON.stringify(run)).not.toContain('secret');
  });

  test('keeps the lease and the message of a call that outlasts the timeout, and then applies its result', async () => {
    const { aws, tables } = fixture;
    await fixture.sqs.send(new PurgeQueueCommand({ QueueUrl: fixture.queueUrl('plain') }));
    const [eventId] = await queue({ id: 'overdue' });
    const answer = {};
    const run = vi.fn(() => new Promise((resolve) => Object.assign(answer, { resolve })));
    const logger = { debug: vi.fn(), warn: vi.fn(), error: vi.fn() };
    const handler = createConsumer(
      subscriptions.plain,
      { 'thing.changed': (_event, tx) => tx.effect('charge', { run }) },
      { inboxTableName: tables.inbox, clientConfig: aws.clientConfig, clock: { now: () => aws.now() }, logger },
    );
    const worker = await startWorker(handler, optionsOf({ timeoutSeconds: 2, logger }));
    onTestFinished(worker.stop);
    const effect = async () => (await fixture.items('inbox', 'effect')).find((item) => item.eventId === eventId);
    const hiddenFor = () => fixture.calls('ChangeMessageVisibilityBatch').at(-1)?.input.Entries[0].VisibilityTimeout;

    await until(async () => expect((await effect())?.leaseUntil - aws.now()).toBeGreaterThan(MINUTE));
    await until(() => expect(hiddenFor()).toBe(180));
    answer.resolve('ch_1');
    await until(async () => expect(await fixture.depth('plain')).toBe(0));
    expect([run.mock.calls.length, await effect()]).toMatchObject([1, { status: 'done', result: '"ch_1"' }]);
  });

  test.each([
    [{ queueUrl: undefined }, /no queue or no timeout/],
    [{ batchSize: 11 }, /batchSize is 11, but must be at most 10/],
    [{ concurrentBatches: 0 }, /concurrentBatches must be a whole number/],
    [{ timeout: 5 }, /has no option "timeout"/],
    [{ stopSignals: 'SIGTERM' }, /must be a list/],
    [{ stopSignals: ['TERM'] }, /has TERM, which is no signal/],
    [{ stopSignals: ['SIGKILL'] }, /has SIGKILL, which is no signal that a process can catch/],
    [{ timeoutSeconds: 39_601 }, /must be at most 39600/],
    [{ queueUrl: 5 }, /queueUrl must be a string/],
    [{ sqsClient: { region: 'eu-west-1' } }, /must be an SQSClient/],
    [{ clientConfig: 'eu-west-1' }, /must be an object/],
    [{ logger: console.log }, /must have the methods warn and error/],
    [{ queueUrl: 'missing' }, /cannot read missing/],
  ])('refuses %o', async (options, message) => {
    const handler = createConsumer(subscriptions.plain, { 'thing.changed': () => {} });
    await expect(startWorker(handler, optionsOf(options))).rejects.toThrow(message);
  });

  test('is in no bundle that does not import it, and neither is OpenTelemetry', () => {
    const mentioned = (contents, mainFields) => {
      const options = {
        stdin: { contents, resolveDir: __dirname },
        external: ['@aws-*'],
        write: false,
        metafile: true,
      };
      const files = Object.keys(buildSync({ ...lambdaBundling, ...options, mainFields }).metafile.inputs).join();
      return ['lib/worker/', 'lib/otel/', '@opentelemetry'].filter((part) => files.includes(part));
    };
    expect(mentioned("export * from 'dynamodb-outbox'", ['module', 'main'])).toEqual([]);
    expect(mentioned("require('dynamodb-outbox')", undefined)).toEqual([]);
    expect(mentioned("require('dynamodb-outbox/worker')", undefined)).toEqual(['lib/worker/']);
    expect(mentioned("export * from 'dynamodb-outbox/otel'", undefined)).toEqual(['lib/otel/', '@opentelemetry']);
  });
});

describe('the operator', () => {
  test('shows a worker, says that it was not checked, and refuses to pause it', async () => {
    const cli = cliOf({ aws: fixture.aws, clock: { now: () => fixture.aws.now() } });
    const status = JSON.parse((await cli('status --json')).stdout);
    expect(status).toMatchObject({ subscriptions: [{ mapping: 'Worker' }], problems: [] });
    expect(await cli('doctor --no-heartbeat')).toMatchObject({
      code: 0,
      stdout: expect.stringContaining('was not checked'),
    });
    for (const verb of ['pause', 'resume']) {
      const { code, stdout, stderr } = await cli(`${verb} plain --reason test`);
      expect([code, stdout + stderr]).toEqual([1, expect.stringContaining('is polled by a worker')]);
    }
  });
});

describe('the construct', () => {
  test('makes no mapping, derives the visibility, and grants the task', () => {
    const { stack, props } = parts();
    const consumer = new Consumer(stack, 'plain', props);
    const other = new Consumer(stack, 'first', { ...props, subscription: subscriptions.first });
    const template = Template.fromStack(stack);

    expect(properties(template, 'AWS::Lambda::EventSourceMapping')).toHaveLength(1);
    expect(properties(template, 'AWS::SQS::Queue').flatMap((each) => each.VisibilityTimeout ?? [])).toEqual([180, 180]);
    expect(actionsOf(template, 'Task')).toEqual(expect.arrayContaining(['sqs:ReceiveMessage', 'dynamodb:PutItem']));
    expect(other.environment).toBe(consumer.environment);
    expect(JSON.stringify(stack.resolve(consumer.environment))).toMatch(/plain.*first/);
    expect(consumer.mapping).toBeUndefined();
  });

  test('with a timeout of hours, takes one event at a time, has it back soon after a crash, and pages no sooner', () => {
    const { stack, grantee, props } = parts();
    const consumer = new Consumer(stack, 'plain', { ...props, worker: { grantee, timeout: Duration.hours(11) } });
    const queues = properties(Template.fromStack(stack), 'AWS::SQS::Queue');
    expect(queues.flatMap((each) => each.VisibilityTimeout ?? [])).toEqual([900]);
    expect(consumer.alarms.queueAge.node.defaultChild.threshold).toBe(40_500);
    expect(JSON.stringify(stack.resolve(consumer.environment))).toMatch(/timeoutSeconds\\":39600,\\"batchSize\\":1}/);
  });

  test.each([
    [({ stack }) => ({ handler: newFunction(stack) }), /a handler or a worker, and not both/],
    [() => ({ worker: undefined }), /or else a worker/],
    [({ grantee }) => ({ worker: { grantee, timeout: 30 } }), /a Duration as worker.timeout/],
    [({ grantee }) => ({ worker: { grantee, timeout: Duration.hours(12) } }), /worker.timeout, in seconds, is 43200/],
    [() => ({ batchSize: 20 }), /batchSize is 20/],
    [() => ({ maxConcurrency: 5 }), /a worker has none/],
  ])('refuses wrong props: %#', (change, message) => {
    const made = parts();
    expect(() => new Consumer(made.stack, 'plain', { ...made.props, ...change(made) }) && made.app.synth()).toThrow(
      message,
    );
  });
});
