import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { DynamoDBClient } from '@aws-sdk/client-dynamodb';
import { GetQueueAttributesCommand, SendMessageCommand, SQSClient } from '@aws-sdk/client-sqs';
import { DynamoDBDocumentClient, GetCommand, PutCommand, paginateScan } from '@aws-sdk/lib-dynamodb';
import { App, Duration, Stack } from 'aws-cdk-lib';
import { AttributeType, BillingMode, Table } from 'aws-cdk-lib/aws-dynamodb';
import { Code, Function as LambdaFunction, Runtime } from 'aws-cdk-lib/aws-lambda';
import { afterAll, afterEach, beforeAll, beforeEach } from 'vitest';
import { once } from '../../lib/base/once.js';
import { Consumer, Inbox, Outbox } from '../../lib/cdk/index.js';
import { createOutbox } from '../../lib/index.js';
import { startLocal } from '../../lib/testing/index.js';
import { bundleInto } from './bundles.js';
import { subscriptions as shared } from './contracts.js';

export const SECOND = 1000;
export const MINUTE = 60_000;
export const HOUR = 3_600_000;
export const DAY = 86_400_000;
export const RELAY = 'Test/Outbox/Relay';
export const SWEEPER = 'Test/Outbox/Sweeper';
export const MONITOR = 'Test/Inbox/Monitor';

const scratch = mkdtempSync(join(tmpdir(), 'outbox-test-'));
afterAll(() => rmSync(scratch, { recursive: true, force: true }));

export const scratchFolder = () => mkdtempSync(join(scratch, 'folder-'));

const handlerFolder = once(() => bundleInto(scratchFolder(), { index: join(__dirname, 'handlers.ts') }));

/**
 * A stack `Test` with an outbox, an inbox, a table `Domain`, and for each name a `Consumer` and its `<name>Handler`.
 * `subscriptions` changes what the constructs are given, and not the handlers' code.
 */
export function synthFixture({ consumers = ['plain'], subscriptions = shared, outbox: outboxProps = () => ({}) } = {}) {
  const app = new App({ outdir: scratchFolder() });
  const stack = new Stack(app, 'Test');
  const outbox = new Outbox(stack, 'Outbox', outboxProps(stack));
  const inbox = new Inbox(stack, 'Inbox');
  const partitionKey = { name: 'pk', type: AttributeType.STRING };
  const domain = new Table(stack, 'Domain', { partitionKey, billingMode: BillingMode.PAY_PER_REQUEST });
  for (const name of consumers) {
    const handler = new LambdaFunction(stack, `${name}Handler`, {
      code: Code.fromAsset(handlerFolder()),
      handler: 'index.handler',
      runtime: Runtime.NODEJS_24_X,
      timeout: Duration.seconds(20),
      environment: { SUBSCRIPTION: name, TABLE_NAME: domain.tableName },
    });
    domain.grantReadWriteData(handler);
    new Consumer(stack, name, { subscription: subscriptions[name], bus: outbox.bus, inbox, outbox, handler });
  }
  return app.synth().directory;
}

/** The runtime's time, with waits between attempts that pass at once. */
export function instantClock(aws) {
  let slept = 0;
  return {
    now: () => aws.now() + slept,
    sleep: async (milliseconds) => {
      slept += milliseconds;
    },
  };
}

/** With its envelope as text, so that a search for what must be gone cannot miss a compressed one. */
const unpacked = (item) =>
  item?.envelope instanceof Uint8Array ? { ...item, envelope: gunzipSync(item.envelope).toString() } : item;

export async function startFixture(assembly, local = {}) {
  const aws = await startLocal({ assembly, ...local });
  const { clientConfig } = aws;
  const db = DynamoDBDocumentClient.from(new DynamoDBClient(clientConfig));
  const sqs = new SQSClient(clientConfig);
  const tables = {
    outbox: aws.resource('Test/Outbox/Table').name,
    inbox: aws.resource('Test/Inbox/Table').name,
    domain: aws.resource('Test/Domain').name,
  };
  const writer = (options = {}) =>
    createOutbox({ tableName: tables.outbox, clientConfig, clock: instantClock(aws), ...options });
  const get = async (table, pk) => (await db.send(new GetCommand({ TableName: tables[table], Key: { pk } }))).Item;
  const queueUrl = (name, queue = 'Queue') => aws.resource(`Test/${name}/${queue}`).url;

  return {
    aws,
    db,
    sqs,
    tables,
    writer,
    get,
    queueUrl,
    commit: (...events) => writer().commit({ events }),
    put: (table, Item) => db.send(new PutCommand({ TableName: tables[table], Item })),
    event: (eventId) => get('outbox', `event#${eventId}`).then(unpacked),
    seen: async (name, id) => (await get('domain', `${name}#${id}`))?.seen ?? [],
    /** The envelopes that the bus accepted, heartbeats aside. */
    published: (type?) =>
      aws.events
        .filter((event) => event.source !== 'dynamodb-outbox' && (!type || event['detail-type'] === type))
        .map((event) => event.detail),
    calls: (action, since = 0) => aws.calls.slice(since).filter((call) => call.action === action),
    async items(table, kind?) {
      const items = [];
      for await (const page of paginateScan({ client: db }, { TableName: tables[table] })) items.push(...page.Items);
      return items.filter((item) => !kind || item.kind === kind).map(unpacked);
    },
    /** Puts an envelope, or any text, straight into a consumer's queue. */
    send: (name, message) =>
      sqs.send(
        new SendMessageCommand({
          QueueUrl: queueUrl(name),
          MessageBody: typeof message === 'string' ? message : JSON.stringify({ detail: message }),
        }),
      ),
    async depth(name, queue = 'Queue') {
      const command = new GetQueueAttributesCommand({ QueueUrl: queueUrl(name, queue), AttributeNames: ['All'] });
      const { Attributes } = await sqs.send(command);
      return Number(Attributes.ApproximateNumberOfMessages) + Number(Attributes.ApproximateNumberOfMessagesNotVisible);
    },
  };
}

/** One runtime for the whole file, or with `fresh` one for each test. Faults end with each test. */
export function useFixture({ fresh = false, local = {}, ...options } = {}) {
  const fixture = {};
  let assembly = '';
  beforeAll(() => {
    assembly = synthFixture(options);
  });
  (fresh ? beforeEach : beforeAll)(async () => {
    Object.assign(fixture, await startFixture(assembly, local));
    return () => fixture.aws.stop();
  });
  afterEach(() => fixture.aws.faults.clear());
  return fixture;
}
