// Both examples, as bin/app.ts has them, deployed to moto by the real CDK command and then run.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { DynamoDB } from '@aws-sdk/client-dynamodb';
import { EventBridge } from '@aws-sdk/client-eventbridge';
import { Lambda } from '@aws-sdk/client-lambda';
import { S3 } from '@aws-sdk/client-s3';
import { SQS } from '@aws-sdk/client-sqs';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { sha256 } from '../../lib/base/hash.js';
import { HOUR, MINUTE } from '../../lib/base/time.js';
import { createOperator } from '../../lib/operator/index.js';
import { cdk } from './support/cdk.js';
import { readStack } from './support/deployed-stack.js';
import { startFunctions } from './support/functions.js';
import { type Moto, startMoto } from './support/moto.js';
import { createPollers } from './support/pollers.js';

const NOT_IN_MOTO = ['AWS::CDK::Metadata', 'AWS::CloudWatch::Alarm', 'AWS::S3::BucketPolicy', 'AWS::SQS::QueuePolicy'];

const home = mkdtempSync(join(tmpdir(), 'outbox-conformance-'));
let moto: Moto;
const examples = {};

beforeAll(async () => {
  moto = await startMoto(home);
  await cdk(moto, home, 'bootstrap');
  await cdk(moto, home, 'deploy', '--all', '--method=direct', '--require-approval=never');
  for (const name of ['Orders', 'Approvals']) {
    const stack = await readStack(moto, name);
    const functions = await startFunctions(moto, stack, home);
    const operator = createOperator({ stacks: [name], clientConfig: moto.clientConfig });
    examples[name] = { stack, functions, operator, pollers: await createPollers(moto, stack, functions) };
  }
});

afterAll(() => {
  for (const { functions } of Object.values(examples)) functions.stop();
  moto?.stop();
  rmSync(home, { recursive: true, force: true });
});

describe.each(['Orders', 'Approvals'])('%s', (name) => {
  // The command can exit with 0 though moto has crashed half-way.
  it('has every resource that moto can make', async () => {
    const { stack } = examples[name];
    expect(stack.resources.filter(({ id, type }) => id === undefined && !NOT_IN_MOTO.includes(type))).toEqual([]);

    const config = moto.clientConfig;
    const lookUps = {
      'AWS::DynamoDB::Table': (TableName) => new DynamoDB(config).describeTable({ TableName }),
      'AWS::Events::EventBus': (Name) => new EventBridge(config).describeEventBus({ Name }),
      'AWS::Lambda::Function': (FunctionName) => new Lambda(config).getFunctionConfiguration({ FunctionName }),
      'AWS::S3::Bucket': (Bucket) => new S3(config).headBucket({ Bucket }),
      'AWS::SQS::Queue': (QueueUrl) => new SQS(config).getQueueAttributes({ QueueUrl }),
    };
    for (const { id, type } of stack.resources.filter((resource) => resource.type in lookUps)) {
      await expect(lookUps[type](id)).resolves.toBeDefined();
    }
  });

  it('passes the doctor, heartbeat and all, but for the TTL and backups that moto leaves out of a deploy', async () => {
    const { operator, pollers } = examples[name];
    let waiting = true;
    const report = operator.doctor({ timeoutSeconds: 60 }).finally(() => {
      waiting = false;
    });
    while (waiting) await pollers.drain();
    const { checks } = await report;
    const isLeftOut = ({ check, advice }) => check === 'ttl' || `${advice?.lacks}` === 'point-in-time recovery';
    expect(checks.filter((each) => each.ok === isLeftOut(each))).toEqual([]);
    expect(checks.map(({ check }) => check)).toEqual(
      expect.arrayContaining(['heartbeat', 'rule', 'mapping', 'queues']),
    );
  });
});

describe('an order', () => {
  const CONSUMERS = ['Inventory', 'Payments', 'Checkout', 'Timeline'];
  const order = (orderId: string) => ({
    orderId,
    customerId: orderId,
    country: 'France',
    placedAt: '2026-01-05T09:00:00Z',
    currency: 'EUR',
    lines: [{ sku: 'MUG', name: 'Mug', quantity: 2, unitPriceMinor: 850 }],
  });

  async function expectTakenOnce(orderId: string): Promise<void> {
    const { stack } = examples.Orders;
    expect(await stack.items('InventoryTable', `total#EUR#customer#${orderId}`)).toMatchObject([
      { orders: 1, units: 2, totalMinor: 1700 },
    ]);
    const [{ chargeId }] = await stack.items('PaymentsTable', `payment#${orderId}`);
    expect(await stack.items('ProviderTable', chargeId.replace('ch_', 'charge#'))).toMatchObject([
      { amountMinor: 1700, requests: 1 },
    ]);
    expect(await stack.items('TimelineTable', `timeline#${orderId}`)).toMatchObject([
      { steps: ['order.placed', 'stock.reserved', 'payment.settled'] },
    ]);
  }

  it('is reserved, charged and recorded once, though it is sent twice, fed again and replayed', async () => {
    const { functions, pollers, operator } = examples.Orders;
    expect(await functions.post('PlaceOrder', order('twice'))).toMatchObject({ statusCode: 201 });
    expect(await functions.post('PlaceOrder', order('twice'))).toMatchObject({ statusCode: 200, duplicate: true });
    expect(await functions.post('PlaceOrder', { ...order('twice'), country: 'Peru' })).toMatchObject({
      code: 'IDEMPOTENCY_MISMATCH',
    });
    await pollers.drain(...CONSUMERS);
    await expectTakenOnce('twice');

    pollers.rewindStream();
    await pollers.drain(...CONSUMERS);
    const dropped = (): number => functions.metric('Duplicates').reduce((sum, count) => sum + count, 0);
    const before = dropped();
    await operator.replay({ aggregate: { type: 'order', id: 'twice' }, toAll: true });
    await pollers.drain(...CONSUMERS);
    expect(dropped() - before).toBe(8);
    await expectTakenOnce('twice');
  });

  it('is published by the sweeper when the relay never sees it, and leaves nothing waiting', async () => {
    const { stack, functions, pollers, operator } = examples.Orders;
    await functions.post('PlaceOrder', order('swept'));
    const statuses = async () => new Set((await stack.items('Outbox/Table', 'event#')).map(({ status }) => status));
    expect(await statuses()).toContain('pending');
    functions.advanceTime(2 * MINUTE);
    await functions.invoke(stack.find('Outbox/Sweeper').id);
    expect(await statuses()).toEqual(new Set(['published', 'scheduled']));
    await pollers.drain(...CONSUMERS);
    await expectTakenOnce('swept');

    const rule = {
      Rule: stack.find('Timeline/MonitorRule').id.split('|').at(-1),
      EventBusName: stack.find('Inbox/MonitorBus').id,
    };
    const [{ Arn, Input }] = (await new EventBridge(moto.clientConfig).listTargetsByRule(rule)).Targets;
    await functions.invoke(Arn, JSON.parse(Input));
    expect(functions.metric('StuckStates')).toEqual([0]);
    expect(await operator.status()).toMatchObject({
      problems: [],
      outboxes: [{ pending: 0, parked: 0 }],
      subscriptions: CONSUMERS.map(() => ({ queued: 0, inFlight: 0, deadLetters: 0 })),
    });
  });
});

it('an approved draft is published, and only a forgotten one times out', async () => {
  const { stack, functions, pollers } = examples.Approvals;
  await functions.post('CreateDraft', { draftId: 'approved', prompt: 'Say hello.' });
  await functions.post('CreateDraft', { draftId: 'forgotten', prompt: 'Say goodbye.' });
  await pollers.drain('Drafter');
  // The model takes a while, so both events wait. moto runs no schedule, so they are sent here as the monitor would.
  functions.advanceTime(3 * MINUTE);
  const waiting = await stack.items('Inbox/Table', 'marker#drafter#');
  expect(waiting.map(({ lastError }) => lastError.category)).toEqual(['JOB_RUNNING', 'JOB_RUNNING']);
  const sqs = new SQS(moto.clientConfig);
  const { EventSourceArn } = await new Lambda(moto.clientConfig).getEventSourceMapping({
    UUID: stack.find('Drafter/Mapping').id,
  });
  const { QueueUrl } = await sqs.getQueueUrl({ QueueName: EventSourceArn.split(':')[5] });
  for (const { envelope } of waiting) await sqs.sendMessage({ QueueUrl, MessageBody: `{"detail":${envelope}}` });
  await pollers.drain('Drafter');
  const [{ artifact }] = await stack.items('DraftsTable', 'draft#approved');
  await functions.post('Approve', { draftId: 'approved', sha256: artifact.sha256 });
  const statuses = async () => (await stack.items('DraftsTable', 'draft#')).map(({ status }) => status);
  const sweep = async (): Promise<void> => {
    await functions.invoke(stack.find('Outbox/Sweeper').id);
    await pollers.drain('Publisher', 'Timeouts');
  };

  await sweep();
  expect(await statuses()).toEqual(['published', 'awaiting-approval']);
  const { Body } = await new S3(moto.clientConfig).getObject({ Bucket: stack.find('Site').id, Key: 'approved.md' });
  expect(sha256(await Body.transformToByteArray())).toBe(artifact.sha256);

  functions.advanceTime(25 * HOUR);
  await sweep();
  expect(await statuses()).toEqual(['published', 'expired']);
  expect(functions.metric('Applied').reduce((sum, count) => sum + count)).toBe(4);
});
