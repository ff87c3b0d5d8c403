import { dirname } from 'node:path';
import { SQS } from '@aws-sdk/client-sqs';
import { Duration, Stack } from 'aws-cdk-lib';
import { Code, Function as LambdaFunction, Runtime } from 'aws-cdk-lib/aws-lambda';
import { createOutbox } from 'dynamodb-outbox';
import { Consumer, Inbox, Outbox } from 'dynamodb-outbox/cdk';
import { createOperator } from 'dynamodb-outbox/operator';
import { times } from '../support/times.js';
import { gather, Replied, Started } from './functions/saga.js';
import { bundle } from './harness/bundles.js';
import { format, sum, table } from './harness/figures.js';
import { callsOf, SWEEPER, sendWaiting, withStack } from './harness/stack.js';
import { PRICES, priceOf } from './prices.js';

const HANDLER = 'Bench/SagaHandler';
const SAGAS = 20;
const REPLIES = 200;
const BATCH = 10;
const LONGEST_MINUTES = 60;

function defineSagaStack(app) {
  const stack = new Stack(app, 'Bench');
  const outbox = new Outbox(stack, 'Outbox');
  const handler = new LambdaFunction(stack, 'SagaHandler', {
    code: Code.fromAsset(dirname(bundle('test/bench/functions/saga'))),
    handler: 'index.handler',
    runtime: Runtime.NODEJS_24_X,
    timeout: Duration.seconds(30),
  });
  new Consumer(stack, 'Saga', {
    subscription: gather,
    bus: outbox.bus,
    inbox: new Inbox(stack, 'Inbox'),
    outbox,
    handler,
  });
}

async function commitAll(aws, events) {
  const tableName = aws.resource('Bench/Outbox/Table').name;
  const outbox = createOutbox({ tableName, clientConfig: aws.clientConfig, clock: { now: () => aws.now() } });
  for (let from = 0; from < events.length; from += 100) await outbox.commit({ events: events.slice(from, from + 100) });
  await aws.settle();
}

/** One step of each of several sagas. The event that causes it is published before the count begins. */
async function measureStep(aws, action) {
  const keys = times(SAGAS, (index) => `${action}-${index}`);
  await commitAll(
    aws,
    keys.map((key) => Started.create({ key, action })),
  );
  const sweep = async () => {
    await aws.advanceTime(action === 'wait' ? 601_000 : 0);
    await aws.invoke(SWEEPER);
  };
  // A sweep's own reads and heartbeat belong to the idle cost.
  const fixed = await callsOf(aws, sweep);
  aws.faults.stopMapping(HANDLER);
  await commitAll(
    aws,
    keys.map((key) => Replied.create({ key, action })),
  );
  const step = await callsOf(aws, () => aws.faults.startMapping(HANDLER));
  const later = await callsOf(aws, sweep);
  const each = (amountOf) => (sum([...step, ...later].map(amountOf)) - sum(fixed.map(amountOf))) / SAGAS;
  return {
    requests: step.filter(({ caller, service }) => caller === HANDLER && service === 'dynamodb').length / SAGAS,
    writeUnits: each((call) => call.writeUnits),
    dollars: 1e6 * each(priceOf),
  };
}

/** The runtime's own poller runs only a few batches at a time, so the first deliveries are made here, all at once. */
async function deliverAtOnce(aws, sqs, QueueUrl) {
  const batches = [];
  for (let left = REPLIES; left > 0; left -= batches.at(-1).length) {
    batches.push((await sqs.receiveMessage({ QueueUrl, MaxNumberOfMessages: BATCH })).Messages);
  }
  const invoke = async (messages) => {
    const Records = messages.map((one) => ({
      messageId: one.MessageId,
      receiptHandle: one.ReceiptHandle,
      body: one.Body,
    }));
    const failed = (await aws.invoke(HANDLER, { Records })).batchItemFailures.map(
      ({ itemIdentifier }) => itemIdentifier,
    );
    for (const { MessageId, ReceiptHandle } of messages) {
      if (!failed.includes(MessageId)) await sqs.deleteMessage({ QueueUrl, ReceiptHandle });
    }
    return failed.length;
  };
  return sum(await Promise.all(batches.map(invoke)));
}

async function measureReplies(aws) {
  const key = 'hot';
  const operator = createOperator({ outputs: aws.outputs, clientConfig: aws.clientConfig });
  const applied = async () => (await operator.showSaga({ subscription: gather.name, key, state: true })).state.replies;
  await commitAll(aws, [Started.create({ key, action: 'count' })]);
  aws.faults.stopMapping(HANDLER);
  await commitAll(
    aws,
    times(REPLIES, () => Replied.create({ key, action: 'count' })),
  );
  let redelivered = 0;
  const calls = await callsOf(aws, async () => {
    redelivered = await deliverAtOnce(aws, new SQS(aws.clientConfig), aws.resource('Bench/Saga/Queue').url);
    aws.faults.startMapping(HANDLER);
    await aws.settle();
    for (let minute = 0; minute < LONGEST_MINUTES && (await applied()) < REPLIES; minute++) {
      await aws.advanceTime(60_000);
      await sendWaiting(aws, gather.name, 'Saga');
    }
  });
  const [{ deadLetters }] = (await operator.status()).subscriptions;
  const own = calls.filter(({ caller, service }) => caller === HANDLER && service === 'dynamodb');
  return { applied: await applied(), deadLetters, redelivered, requests: own.length / REPLIES };
}

/** Counts on the embedded runtime with conflicts on, and no timings. */
export function measureSagas() {
  const measure = async (aws) => ({
    steps: {
      count: await measureStep(aws, 'count'),
      emit: await measureStep(aws, 'emit'),
      wait: await measureStep(aws, 'wait'),
    },
    replies: await measureReplies(aws),
  });
  return withStack(measure, {}, {}, { define: defineSagaStack, conflicts: true });
}

const STEPS = { count: 'Changes its state', emit: 'Also emits an event', wait: 'Sets a timeout, which later runs' };

export function sagaTables({ steps, replies }) {
  const rows = Object.entries(steps).map(([name, { requests, writeUnits, dollars }]) => [
    STEPS[name],
    format(requests, 2),
    format(writeUnits, 1),
    format(dollars, 2),
  ]);
  const rival = ['One transition of Step Functions Standard', '', '', format(1e6 * PRICES.stateTransition, 2)];
  const { applied, deadLetters, redelivered, requests } = replies;
  return [
    table(["A saga's step", 'Requests', 'Write units', '$ a million'], [...rows, rival]),
    table(
      ['Replies to one saga at once', 'Applied', 'Dead letters', 'Delivered again', 'Requests for each'],
      [[...[REPLIES, applied, deadLetters, redelivered].map((count) => format(count)), format(requests, 1)]],
    ),
  ].join('\n\n');
}

/** Each headline figure, and the most that it may be. */
export function sagaFigures({ steps, replies }) {
  return {
    sagaRequestsPerStep: [Math.max(steps.count.requests, steps.emit.requests), 2],
    sagaDeadLetters: [replies.deadLetters, 0],
    sagaRepliesMiscounted: [Math.abs(REPLIES - replies.applied), 0],
  };
}
