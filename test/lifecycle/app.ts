// An app that is deployed again and again. Its handlers run in this process, under their functions' roles and settings.
import { DynamoDB } from '@aws-sdk/client-dynamodb';
import { App, Duration, Stack } from 'aws-cdk-lib';
import { Table } from 'aws-cdk-lib/aws-dynamodb';
import { Code, Function as LambdaFunction, Runtime } from 'aws-cdk-lib/aws-lambda';
import { onTestFinished, vi } from 'vitest';
import { Consumer, Inbox, Outbox } from '../../lib/cdk/index.js';
import { createConsumer, createOutbox } from '../../lib/index.js';
import { createOperator } from '../../lib/operator/index.js';
import { startLocal } from '../../lib/testing/index.js';
import { cliOf } from '../cli/support.js';
import { instantClock, MINUTE, scratchFolder } from '../support/fixture.js';

const FUNCTIONS = ['One', 'Two', 'Admin'];
const quiet = { debug() {}, warn() {}, error() {} };

/** Each consumer is `{ subscription, handlers, options, id, fn, emitsElsewhere, code }`. `fn` is `One` or `Two`. */
function synth(consumers, outboxProps, restoredInbox?) {
  const app = new App({ outdir: scratchFolder() });
  const stack = new Stack(app, 'Test');
  const outbox = new Outbox(stack, 'Outbox', outboxProps);
  const table = restoredInbox && Table.fromTableAttributes(stack, 'Restored', restoredInbox);
  const inbox = new Inbox(stack, 'Inbox', { table });
  const props = { runtime: Runtime.NODEJS_24_X, handler: 'index.handler', timeout: Duration.seconds(30) };
  const code = Code.fromInline(`//${consumers[0]?.code ?? ''}`);
  const [One, Two, Admin] = FUNCTIONS.map((id) => new LambdaFunction(stack, id, { ...props, code }));
  for (const { subscription, id = 'Consumer', fn = 'One', emitsElsewhere } of consumers) {
    const handler = { One, Two }[fn];
    const emitsTo = emitsElsewhere ? new Outbox(stack, 'Elsewhere') : outbox;
    new Consumer(stack, id, { subscription, bus: outbox.bus, inbox, outbox: emitsTo, handler }).grantOperate(Admin);
  }
  if (consumers.length === 0) inbox.grantRetire(Admin);
  return app.synth({ validateOnSynthesis: false }).directory;
}

export async function deploy(first, outboxProps = {}) {
  let consumers = first;
  let processes = {};
  let adminConfig = {};
  const standIn = (name) => (event, context) => {
    const { clientConfig, environment } = context;
    if (name === 'Admin') {
      adminConfig = clientConfig;
      return;
    }
    for (const [key, value] of Object.entries(environment)) if (key.startsWith('OUTBOX')) vi.stubEnv(key, value);
    const {
      subscription,
      handlers,
      options,
      create = createConsumer,
      wrap = (handler) => handler,
    } = consumers.find(({ fn = 'One' }) => fn === name);
    const clock = instantClock(aws);
    processes[name] ??= wrap(create(subscription, handlers, { clientConfig, clock, logger: quiet, ...options }));
    return processes[name](event, context);
  };
  const functions = Object.fromEntries(FUNCTIONS.map((name) => [`Test/${name}`, standIn(name)]));
  const aws = await startLocal({ assembly: synth(first, outboxProps), functions });
  onTestFinished(async () => {
    await aws.stop();
    vi.unstubAllEnvs();
  });
  await aws.invoke('Test/Admin', {});
  const { clientConfig } = aws;
  const writer = createOutbox({
    tableName: aws.resource('Test/Outbox/Table').name,
    payloadBucket: outboxProps.payloadBucket && aws.resource('Test/Outbox/Payloads').name,
    clientConfig,
    clock: { now: aws.now },
  });
  const operatorWith = (config, where = { stacks: ['Test'] }) =>
    createOperator({ ...where, clientConfig: config, clock: instantClock(aws) });
  return {
    aws,
    cli: cliOf({ aws, clock: instantClock(aws) }),
    /** With no more than `grantOperate` gives. */
    operator: () => operatorWith(adminConfig),
    owner: (where?) => operatorWith(clientConfig, where),
    async emit(...events) {
      for (const event of events) await writer.commit({ events: [event] });
      await aws.settle();
    },
    /** As the outbox's TTL would. */
    async forget(...eventIds) {
      const TableName = aws.resource('Test/Outbox/Table').name;
      for (const id of eventIds)
        await new DynamoDB(clientConfig).deleteItem({ TableName, Key: { pk: { S: `event#${id}` } } });
    },
    /** Only the functions' code changes. */
    recode(next) {
      [consumers, processes] = [next, {}];
    },
    async redeploy(next, restoredInbox?) {
      this.recode(next);
      await aws.update(synth(next, outboxProps, restoredInbox));
    },
    pass: (minutes, step = 3) => aws.advanceTime(minutes * MINUTE, { step: step * MINUTE }),
    alarms: () => aws.alarms().flatMap(({ state, path }) => (state === 'ALARM' && !/Outbox/.test(path) ? path : [])),
    async list(kind) {
      return (await this.owner().listPage(kind)).entries;
    },
  };
}
