import { join } from 'node:path';
import { SQSClient } from '@aws-sdk/client-sqs';
import { App, Duration, Stack } from 'aws-cdk-lib';
import { AttributeType, Table } from 'aws-cdk-lib/aws-dynamodb';
import { Code, Function as LambdaFunction, Runtime } from 'aws-cdk-lib/aws-lambda';
import { onTestFinished } from 'vitest';
import { once } from '../../lib/base/once.js';
import { Consumer, Inbox, Outbox } from '../../lib/cdk/index.js';
import { createOperator } from '../../lib/operator/index.js';
import { bundleInto } from '../support/bundles.js';
import { Changed, Echoed, subscriptions } from '../support/contracts.js';
import { RELAY, scratchFolder, startFixture } from '../support/fixture.js';
import { paying } from './handlers.js';

/** The stack `Test`, with the consumers `plain`, `first` and `paying`, a payload bucket, and the functions `Admin` and `Late`. */
export const assembly = once(() => {
  const outdir = bundleInto(scratchFolder(), {
    things: join(__dirname, '../support/handlers.ts'),
    own: join(__dirname, 'handlers.ts'),
  });

  const app = new App({ outdir: scratchFolder() });
  const stack = new Stack(app, 'Test');
  const outbox = new Outbox(stack, 'Outbox', { payloadBucket: true, dashboard: false });
  const inbox = new Inbox(stack, 'Inbox');
  const domain = new Table(stack, 'Domain', { partitionKey: { name: 'pk', type: AttributeType.STRING } });
  const shared = { code: Code.fromAsset(outdir), runtime: Runtime.NODEJS_24_X, timeout: Duration.seconds(20) };
  for (const subscription of [subscriptions.plain, subscriptions.first, paying]) {
    const { name } = subscription;
    const handler = new LambdaFunction(stack, `${name}Handler`, {
      ...shared,
      handler: subscription === paying ? 'own.payingHandler' : 'things.handler',
      environment: { SUBSCRIPTION: name, TABLE_NAME: domain.tableName },
    });
    domain.grantReadWriteData(handler);
    new Consumer(stack, name, { subscription, bus: outbox.bus, inbox, handler, maxReceiveCount: 5 });
  }
  outbox.grantOperate(new LambdaFunction(stack, 'Admin', { ...shared, handler: 'own.adminHandler' }));
  outbox.grantWrite(new LambdaFunction(stack, 'Late', { ...shared, handler: 'own.lateWriter' }));
  return app.synth().directory;
});

export async function collect(entries) {
  const all = [];
  for await (const entry of entries) all.push(entry);
  return all;
}

export const thing = (id, version, data = {}) =>
  Changed.create({ id, ...data }, { aggregate: { type: 'thing', id, version } });

/** `change` sees each command's name and input, and a function that sends it. It gives the output. */
export function intercepted(client, change) {
  client.middlewareStack.add(
    (next, { commandName }) =>
      async (args) => {
        const send = async (input = args.input) => (await next({ ...args, input })).output;
        return { output: await change(commandName.replace(/Command$/, ''), args.input, send) };
      },
    { step: 'initialize' },
  );
  return client;
}

/** The local queues hold nothing back from a short poll, so a long one would only cost a test its wait. */
export function hurriedSqs({ clientConfig }) {
  const client = new SQSClient({ ...clientConfig, useQueueUrlAsEndpoint: false, maxAttempts: 1 });
  return intercepted(client, (action, input, send) =>
    send(action === 'ReceiveMessage' ? { ...input, WaitTimeSeconds: 0 } : input),
  );
}

/** A fresh runtime for one test, an operator of it, and the ways to break it. */
export async function startStack() {
  const fixture = await startFixture(assembly());
  const { aws } = fixture;
  onTestFinished(() => aws.stop());
  const clock = { now: aws.now, sleep: () => aws.settle() };
  const settings = {
    outputs: aws.outputs,
    clientConfig: aws.clientConfig,
    clients: { sqs: hurriedSqs(aws) },
    clock,
    actor: 'ada',
  };
  const operator = createOperator(settings);

  async function emit(...events) {
    const { eventIds } = await fixture.commit(...events);
    await aws.settle();
    return eventIds;
  }

  async function emitUnder(fault, events) {
    const ids = await emit(...events);
    fault.clear();
    return ids;
  }

  const toQueueOf = (name) => (input) => input.QueueUrl === fixture.queueUrl(name);
  return {
    ...fixture,
    clock,
    settings,
    operator,
    emit,
    list: (kind, scope?) => collect(operator.list(kind, scope)),
    heal: (pk = 'healed') => fixture.put('domain', { pk }),
    /** Events that both `plain` and `first` have given up on. */
    poison: (...ids) => emit(...ids.map((id) => Changed.create({ id, fail: 'hard' }))),
    park: (...events) =>
      emitUnder(
        aws.faults.failEntries({ caller: RELAY, action: 'PutEvents', times: Infinity }, (entry) =>
          entry.Source === 'dynamodb-outbox' ? undefined : 'InvalidArgument',
        ),
        events,
      ),
    /** Events that EventBridge cannot put in one subscription's queue. */
    undeliver: (name, ...events) =>
      emitUnder(
        aws.faults.fail(
          { caller: 'events', where: toQueueOf(name), times: Infinity },
          { error: 'AccessDenied', status: 403 },
        ),
        events,
      ),
    /** Leaves an effect of `paying` unknown, and returns its record. */
    async loseEffect(id) {
      const [eventId] = await emit(Echoed.create({ id }));
      return (await collect(operator.list('effects'))).find((effect) => effect.eventId === eventId);
    },
    /** The calls since `since` that could change something. */
    writes: (since) =>
      aws.calls
        .slice(since)
        .filter(({ caller, action }) => !caller && /^(Put|Update|Delete|Send|Transact)/.test(action)),
  };
}
