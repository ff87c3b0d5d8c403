import assert from 'node:assert/strict';
// One downstream outage on the embedded runtime, with no operator. The tests run a small one, and the benchmark a long one.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { DynamoDBClient } from '@aws-sdk/client-dynamodb';
import { GetQueueAttributesCommand, SQSClient } from '@aws-sdk/client-sqs';
import { DynamoDBDocumentClient, paginateScan } from '@aws-sdk/lib-dynamodb';
import { App, Duration, Stack } from 'aws-cdk-lib';
import { EventBus } from 'aws-cdk-lib/aws-events';
import { Code, Function as LambdaFunction, Runtime } from 'aws-cdk-lib/aws-lambda';
import { buildSync } from 'esbuild';
import { MINUTE } from '../../lib/base/time.js';
import { lambdaBundling } from '../../scripts/lambda-bundling.js';
import { source, subscriptions } from '../support/contracts.js';

const BURST = 10;
const LONGEST_RECOVERY_MINUTES = 25;

function outageApp({ Consumer, Inbox }, folder, handlerName) {
  const outfile = join(folder, 'code', 'index.mjs');
  buildSync({ ...lambdaBundling, entryPoints: [join(__dirname, 'handlers.ts')], outfile });
  const app = new App({ outdir: join(folder, 'assembly') });
  const stack = new Stack(app, 'Outage');
  const handler = new LambdaFunction(stack, 'Handler', {
    code: Code.fromAsset(join(folder, 'code')),
    handler: `index.${handlerName}`,
    runtime: Runtime.NODEJS_24_X,
    timeout: Duration.seconds(30),
  });
  new Consumer(stack, 'Consumer', {
    subscription: subscriptions.plain,
    bus: new EventBus(stack, 'Bus'),
    inbox: new Inbox(stack, 'Inbox'),
    handler,
    maxRetryTime: Duration.hours(6),
  });
  return app;
}

async function inboxItems(aws) {
  const client = DynamoDBDocumentClient.from(new DynamoDBClient(aws.clientConfig));
  const items = [];
  for await (const page of paginateScan({ client }, { TableName: aws.resource('Outage/Inbox/Table').name })) {
    items.push(...page.Items);
  }
  return items;
}

async function deadLetters(aws) {
  const input = { QueueUrl: aws.resource('Outage/Consumer/DeadLetterQueue').url, AttributeNames: ['All'] };
  const { Attributes } = await new SQSClient(aws.clientConfig).send(new GetQueueAttributesCommand(input));
  return Number(Attributes.ApproximateNumberOfMessages);
}

async function watchOutage(aws, events, minutes) {
  const alarmed = () => aws.alarms().some(({ path, state }) => path.endsWith('Stuck') && state === 'ALARM');
  // The runtime has no warm-up, so the alarm is on until the monitor has been heard.
  await aws.advanceTime(11 * MINUTE, { step: MINUTE });
  assert.ok(!alarmed());
  const start = aws.now();
  const end = start + minutes * MINUTE;
  let alarmMinutes = Infinity;
  let sent = 0;
  // By the clock and not by steps, since real time passes on it too.
  while (aws.now() < end) {
    const due = Math.min(events, BURST * Math.ceil((events / BURST) * ((aws.now() + MINUTE - start) / (end - start))));
    for (; sent < due; sent++) {
      const heading = { format: 1, source, eventId: `e${sent}`, eventType: 'thing.changed', schemaVersion: 1 };
      const detail = { ...heading, occurredAt: new Date(aws.now()).toISOString(), data: { id: `${sent}`, body: end } };
      aws.emit({ source, 'detail-type': detail.eventType, detail }, 'Outage/Bus');
    }
    await aws.settle();
    await aws.advanceTime(MINUTE - (aws.now() % MINUTE));
    if (alarmed()) alarmMinutes = Math.min(alarmMinutes, (aws.now() - start) / MINUTE);
  }

  let items = await inboxItems(aws);
  const isOpen = ({ kind, lastError }) => kind === 'failure' && !lastError.permanent;
  while (items.some(isOpen) && aws.now() < end + LONGEST_RECOVERY_MINUTES * MINUTE) {
    await aws.advanceTime(MINUTE - (aws.now() % MINUTE));
    items = await inboxItems(aws);
  }
  const markers = items.filter(({ kind }) => kind === 'marker');
  return {
    sent,
    applied: markers.length,
    unknownEffects: items.filter(({ kind, status }) => kind === 'effect' && status !== 'done').length,
    deadLetters: await deadLetters(aws),
    instances: aws.logs('Outage/Handler').filter((line) => line === 'An instance starts').length,
    alarmMinutes,
    recoveryMinutes: items.some(isOpen) ? Infinity : (Math.max(end, ...markers.map(({ at }) => at)) - end) / MINUTE,
  };
}

/** `events` arrive in tens, evenly, while a provider is down for `minutes`. `handler` is one of handlers.ts. */
export async function runOutage({ constructs, startLocal }, { handler, events, minutes }) {
  const folder = mkdtempSync(join(tmpdir(), 'outbox-outage-'));
  const aws = await startLocal({ app: outageApp(constructs, folder, handler) });
  try {
    return await watchOutage(aws, events, minutes);
  } finally {
    await aws.stop();
    rmSync(folder, { recursive: true, force: true });
  }
}
