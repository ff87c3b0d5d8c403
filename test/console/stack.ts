import { join } from 'node:path';
import { BatchWriteCommand } from '@aws-sdk/lib-dynamodb';
import { App, Duration, Stack } from 'aws-cdk-lib';
import { AttributeType, Table } from 'aws-cdk-lib/aws-dynamodb';
import { Code, Function as LambdaFunction, Runtime } from 'aws-cdk-lib/aws-lambda';
import { chunk } from '../../lib/base/batches.js';
import { once } from '../../lib/base/once.js';
import { Consumer, Inbox, Outbox } from '../../lib/cdk/index.js';
import { startConsole } from '../../lib/console/server.js';
import { createOperator } from '../../lib/operator/index.js';
import { attentionKey } from '../../lib/store/inbox/attention.js';
import { markerKey } from '../../lib/store/inbox/markers.js';
import { hurriedSqs } from '../operator/stack.js';
import { bundleInto } from '../support/bundles.js';
import { RELAY, scratchFolder, startFixture } from '../support/fixture.js';
import { restoresOn } from '../support/restores.js';
import { Paid, Placed, source, subscriptions } from './shop.js';

const bundle = once(() => bundleInto(scratchFolder(), { index: join(__dirname, 'shop.ts') }));

/** The stack `Test`: an outbox with both buckets, the shop's consumers, and the function `Inspector`. */
function synth(inboxTableName?) {
  const app = new App({ outdir: scratchFolder() });
  const stack = new Stack(app, 'Test');
  const outbox = new Outbox(stack, 'Outbox', { payloadBucket: true, archive: true, dashboard: false });
  const inbox = new Inbox(stack, 'Inbox', {
    table: inboxTableName && Table.fromTableName(stack, 'Restored', inboxTableName),
  });
  const domain = new Table(stack, 'Domain', { partitionKey: { name: 'pk', type: AttributeType.STRING } });
  const shared = { code: Code.fromAsset(bundle()), runtime: Runtime.NODEJS_24_X, timeout: Duration.seconds(20) };
  for (const [name, subscription] of Object.entries(subscriptions)) {
    const environment = { SUBSCRIPTION: name, TABLE_NAME: domain.tableName };
    const handler = new LambdaFunction(stack, `${name}Handler`, { ...shared, handler: 'index.handler', environment });
    domain.grantReadWriteData(handler);
    new Consumer(stack, name, { subscription, bus: outbox.bus, inbox, outbox, handler, maxReceiveCount: 5 });
  }
  outbox.grantInspect(new LambdaFunction(stack, 'Inspector', { ...shared, handler: 'index.inspect' }));
  return app.synth().directory;
}

const assembly = once(() => synth());

export const order = (id, data = {}, options = {}) =>
  Placed.create(
    { id, ...data },
    { aggregate: { type: 'order', id, version: 'next' }, workflowId: `checkout-${id}`, ...options },
  );

/** The nth event of an order that only `ledger` takes, so that no handler adds versions of its own. */
export const payment = (id, n) =>
  Paid.create({ id }, { aggregate: { type: 'order', id, version: 'next' }, eventId: `${id}-${n}` });

/** The item that `stock` would have stored. Thousands of real failures would take minutes to make. */
function failureItem(eventId, since, { message = 'TimeoutError', ...error } = {}) {
  const pk = markerKey('stock', { source, eventId });
  const heading = { format: 1, source, eventId, eventType: 'order.placed', schemaVersion: 1 };
  return {
    pk,
    kind: 'failure',
    format: 1,
    attentionKey: attentionKey('stock', 'failure', pk),
    since,
    failures: 1,
    envelope: JSON.stringify({ ...heading, occurredAt: new Date(since).toISOString(), data: { id: eventId } }),
    lastError: { category: 'HANDLER_ERROR', message, at: since, permanent: false, attempt: 1, ...error },
  };
}

/** A runtime of the shop, an operator of it, and the ways to break it. The caller stops `aws`. */
export async function startShop() {
  const fixture = await startFixture(assembly());
  const { aws, db, tables } = fixture;
  const clock = { now: aws.now };
  const settings = { outputs: aws.outputs, clientConfig: aws.clientConfig, clients: { sqs: hurriedSqs(aws) }, clock };
  const operator = createOperator({ ...settings, actor: 'ada' });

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

  /** It reaches neither the queue nor its dead letters, until the monitor recovers it some minutes later. */
  const loseAtLedger = (...events) =>
    emitUnder(
      aws.faults.fail(
        {
          caller: 'events',
          where: ({ QueueUrl, MessageBody }) =>
            ['Queue', 'DeliveryDeadLetterQueue'].some((id) => QueueUrl === fixture.queueUrl('ledger', id)) &&
            events.some(({ eventId }) => JSON.parse(MessageBody).detail.eventId === eventId),
          times: Infinity,
        },
        { error: 'AccessDenied', status: 403 },
      ),
      events,
    );

  return {
    ...fixture,
    clock,
    operator,
    emit,
    heal: (fault) => fixture.put('domain', { pk: fault }),
    timesApplied: async (name, id) => (await fixture.get('domain', `${name}#${id}`))?.times ?? 0,
    serve: (options = {}) =>
      startConsole({ operator: () => operator, allowChanges: true, local: true, now: aws.now, ...options }),
    park: (...events) =>
      emitUnder(
        aws.faults.failEntries({ caller: RELAY, action: 'PutEvents', times: Infinity }, (entry) =>
          entry.Source === source ? 'InvalidArgument' : undefined,
        ),
        events,
      ),
    loseAtLedger,
    /** Deploys the stack on a restored copy of its inbox, and gives an operator of that. */
    async restoreInbox(tableName) {
      const restore = await restoresOn(aws).backUp(tables.inbox);
      await restore(tableName);
      await aws.update(synth(tableName));
      return createOperator({ ...settings, outputs: aws.outputs });
    },
    /** Failures at `stock`, a millisecond apart, and by default ending now. `errorOf` gives the nth one's error. */
    async storeFailures(prefix, count, errorOf = (_n) => ({}), first = aws.now() - count) {
      const items = Array.from({ length: count }, (_, n) => failureItem(`${prefix}-${n}`, first + n, errorOf(n)));
      for (const batch of chunk(items, 25)) {
        await db.send(
          new BatchWriteCommand({ RequestItems: { [tables.inbox]: batch.map((Item) => ({ PutRequest: { Item } })) } }),
        );
      }
    },
    /** The operator's calls since `since`. */
    callsSince: (since) => aws.calls.slice(since).filter(({ caller }) => !caller),
  };
}

export type Shop = Awaited<ReturnType<typeof startShop>>;

/** Serves a shop's console for a whole test file. `stop` ends both. */
export async function serveForFile(shop: Shop) {
  const server = await shop.serve();
  const stop = async () => {
    await server.stop();
    await shop.aws.stop();
  };
  return { url: server.url, stop };
}
