import { randomUUID } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { DynamoDB } from '@aws-sdk/client-dynamodb';
import { EventBridge } from '@aws-sdk/client-eventbridge';
import { SQS } from '@aws-sdk/client-sqs';
import { DynamoDBDocument } from '@aws-sdk/lib-dynamodb';
import { afterEach, beforeAll } from 'vitest';
import { DAY, HOUR, isoTime, MINUTE, SECOND } from '../../lib/base/time.js';
import { formatMessage, keptValueOf, parseMessage } from '../../lib/events/message.js';
import { createOperator } from '../../lib/operator/index.js';
import { joinKey } from '../../lib/store/dynamo/keys.js';
import { AGGREGATE_INDEX, ATTENTION_INDEX, OPEN_INDEX, WORKFLOW_INDEX } from '../../lib/store/dynamo/schema.js';
import { attentionKey } from '../../lib/store/inbox/attention.js';
import { cursorKey, heldKey, streamOf } from '../../lib/store/inbox/cursors.js';
import { markerKey } from '../../lib/store/inbox/markers.js';
import { aggregateKey, openKeyOf } from '../../lib/store/outbox/events.js';
import { headKey } from '../../lib/store/outbox/heads.js';
import { startLocal } from '../../lib/testing/index.js';
import { scratchFolder } from '../support/fixture.js';
import { tableDefinition } from '../support/tables.js';
import { intercepted } from './stack.js';

export const SEQUENTIAL = { ordering: { aggregate: 'order', mode: 'sequential', start: 'first' } };
export const NEWER = { format: 99 };
export const DAMAGED = { envelope: '{' };
export const reason = 'ticket 7';

export const times = (count, make) => Array.from({ length: count }, (_, index) => make(index + 1));

/** By default of an hour ago. */
export const event = (eventId, { ago = HOUR, ...fields } = {}) => ({
  ...{ format: 1, source: 'shop', eventId, eventType: 'placed', schemaVersion: 1 },
  ...{ occurredAt: isoTime(Date.now() - ago), data: {}, ...fields },
});

/** Version `number` of the order `id`, whose event id is the two together. */
export const version = (id, number, fields = {}) =>
  event(`${id}${number}`, {
    aggregate: { type: 'order', id, version: number, previousVersion: number > 1 ? number - 1 : null },
    ...fields,
  });

/** What a report says of each thing, such as `{ e1: 'changed sent' }`. */
export const verdicts = ({ changes }) =>
  Object.fromEntries(changes.map(({ id, outcome, advice }) => [id, `${outcome} ${advice.code}`]));

export const changedIn = ({ changes }) =>
  changes.flatMap(({ outcome, id }) => (outcome === 'changed' ? id : [])).sort();

/** Puts the items of docs/look-up/formats.md straight into the tables, in any state. `fields` go over the usual ones. */
function itemsOf(db, tables, now) {
  const put = async (table, kind, item) => {
    await db.put({ TableName: tables[table], Item: { kind, format: 1, ...item } });
    return item;
  };
  const kept = (envelope, backfill) => JSON.stringify(keptValueOf({ envelope, admitted: false, backfill }));
  function failure(envelope, { error = {}, backfill = undefined, ...fields } = {}) {
    const pk = markerKey('sub', envelope);
    const since = now() - 10 * MINUTE;
    const lastError = {
      category: 'HANDLER_ERROR',
      message: 'Error',
      at: since,
      permanent: false,
      attempt: 1,
      ...error,
    };
    const listed = { attentionKey: attentionKey('sub', fields.wait ? 'waiting' : 'failure', pk), since };
    return put('inbox', 'failure', {
      pk,
      envelope: kept(envelope, backfill),
      ...listed,
      failures: 1,
      lastError,
      ...fields,
    });
  }
  return {
    put,
    failure,
    waiting: (envelope, wait = {}) =>
      failure(envelope, { wait: { until: now() + HOUR, attempts: 3, admitted: false, ...wait } }),
    marker: (envelope, outcome = 'applied', fields = {}) =>
      put('inbox', 'marker', { pk: markerKey('sub', envelope), outcome, at: now(), ...fields }),
    cursor: (id, at) =>
      put('inbox', 'cursor', { pk: cursorKey('sub', { source: 'shop', type: 'order', id }), version: at }),
    /** The subscription has asked for its events since then, so only earlier ones are history. */
    askedSince: (since, routing = { types: { shop: ['placed', 'paid'], bank: ['placed'] } }) =>
      put('inbox', 'subscription', {
        ...{ pk: 'subscription#sub', revision: 1, bornAt: since, routings: JSON.stringify([{ since, routing }]) },
        ...{ retentions: [{ since: 0, seconds: (45 * DAY) / SECOND }], queue: {}, seenAt: now(), unverified: [] },
      }),
    head: (id, at) => put('outbox', 'head', { pk: headKey('shop', { type: 'order', id }), version: at }),
    stored(envelope, { status = 'published', ...fields } = {}) {
      const { eventId, eventType, workflowId, aggregate } = envelope;
      const pk = `event#${eventId}`;
      const availableAt = Date.parse(envelope.occurredAt);
      return put('outbox', 'event', {
        ...{ pk, envelope: JSON.stringify(envelope), eventType, status, availableAt, attempts: 0, workflowId },
        ...(aggregate && { aggregateKey: aggregateKey(aggregate), position: aggregate.version }),
        ...(/pending|scheduled|parked/.test(status) && { openKey: openKeyOf(status, pk), dueAt: availableAt }),
        ...(status === 'published' && { publishedAt: availableAt }),
        ...fields,
      });
    },
    held(envelope, { backfill = undefined, ...fields } = {}) {
      const { type, id, previousVersion } = envelope.aggregate;
      const pk = heldKey('sub', streamOf(envelope), previousVersion);
      const listed = { attentionKey: attentionKey('sub', 'held', joinKey(type, id)), since: now() };
      return put('inbox', 'held', { pk, envelope: kept(envelope, backfill), ...listed, ...fields });
    },
    effect(key, { source, eventId }, { status = 'unknown', ...fields } = {}) {
      const pk = joinKey('effect', 'sub', key);
      return put('inbox', 'effect', {
        ...{ pk, key, name: 'charge', source, eventId, status, fence: 'f0', firstAttemptAt: now() - 10 * MINUTE },
        ...(/unknown|running/.test(status) && { attentionKey: attentionKey('sub', 'effect', pk), since: now() }),
        ...fields,
      });
    },
  };
}

async function setScene(aws, routing = {}, outboxFields = {}) {
  const { clientConfig } = aws;
  const name = randomUUID();
  const tables = { outbox: `outbox-${name}`, inbox: `inbox-${name}` };
  const dynamo = new DynamoDB(clientConfig);
  const db = DynamoDBDocument.from(dynamo, { marshallOptions: { removeUndefinedValues: true } });
  const sqs = new SQS({ ...clientConfig, useQueueUrlAsEndpoint: false });
  await dynamo.createTable(tableDefinition(tables.outbox, [OPEN_INDEX, WORKFLOW_INDEX, AGGREGATE_INDEX]));
  await dynamo.createTable(tableDefinition(tables.inbox, [ATTENTION_INDEX]));
  const urls = {};
  for (const queue of ['queue', 'handler', 'delivery']) {
    urls[queue] = (await sqs.createQueue({ QueueName: `${queue}-${name}` })).QueueUrl;
  }
  const wiring = { dynamodbOutbox: 1, busArn: aws.resource('Scene/Bus').arn, mappingId: 'mapping', rules: [] };
  const outbox = {
    ...{ ...wiring, kind: 'outbox', path: 'Outbox', tableName: tables.outbox, leaseSeconds: 60 },
    ...{ eventRetentionSeconds: (14 * DAY) / SECOND, receiptRetentionSeconds: DAY / SECOND, ...outboxFields },
  };
  const consumer = {
    ...{ ...wiring, kind: 'consumer', path: 'Sub', subscription: 'sub', inboxTableName: tables.inbox },
    ...{ queueUrl: urls.queue, deadLetterQueueUrl: urls.handler, deliveryDeadLetterQueueUrl: urls.delivery },
    ...{ markerRetentionSeconds: (45 * DAY) / SECOND, types: { shop: ['placed', 'paid'] }, ...routing },
  };

  let now = Date.now();
  const clock = {
    now: () => now,
    async sleep(milliseconds) {
      const end = now + milliseconds;
      await scene.onSleep?.(milliseconds);
      now = Math.max(now, end);
    },
  };
  const requests = [];
  const hooks = [];
  async function watch(action, input, send) {
    requests.push({ action, input });
    const hook = hooks.find(
      (each) => each.times > 0 && each.action === action && each.where.test(JSON.stringify(input)),
    );
    // The local queues hold nothing back from a short poll.
    const answer = (given = input) => send(action === 'ReceiveMessage' ? { ...given, WaitTimeSeconds: 0 } : given);
    if (!hook) return answer();
    hook.times--;
    return hook.change(answer, input);
  }
  const once = { ...clientConfig, maxAttempts: 1, useQueueUrlAsEndpoint: false };
  const clients = {
    dynamodb: intercepted(new DynamoDB(once), watch),
    sqs: intercepted(new SQS(once), watch),
    eventBridge: intercepted(new EventBridge(once), watch),
  };
  const outputsOf = (...parts) => ({ Scene: { ...parts.map((part) => JSON.stringify(part)) } });
  const settings = { outputs: outputsOf(outbox, consumer), clientConfig, clients, clock, actor: 'ada' };

  async function take(queue) {
    const bodies = [];
    for (;;) {
      const { Messages = [] } = await sqs.receiveMessage({ QueueUrl: urls[queue], MaxNumberOfMessages: 10 });
      if (Messages.length === 0) return bodies;
      bodies.push(...Messages.map(({ Body }) => Body));
      const Entries = Messages.map(({ MessageId, ReceiptHandle }) => ({ Id: MessageId, ReceiptHandle }));
      await sqs.deleteMessageBatch({ QueueUrl: urls[queue], Entries });
    }
  }
  const scene = {
    ...itemsOf(db, tables, clock.now),
    ...{ aws, sqs, urls, clock, settings, outbox, consumer },
    operator: createOperator(settings),
    operatorOf: (...parts) => createOperator({ ...settings, outputs: outputsOf(...parts) }),
    get: async (table, pk) => (await db.get({ TableName: tables[table], Key: { pk } })).Item,
    remove: (table, pk) => db.delete({ TableName: tables[table], Key: { pk } }),
    /** The inputs of the operator's requests of one kind. */
    requests: (action) => requests.filter((each) => each.action === action).map(({ input }) => input),
    /** `change` answers the operator's next such request, and gets a function that sends it. */
    intercept: (action, change, { where = /./, times = 1 } = {}) => hooks.push({ action, change, where, times }),
    /** Lets `work` happen just before the operator's next such request. */
    before: (action, where, work) => scene.intercept(action, (send) => work().then(() => send()), { where }),
    /** Puts an event, or any text, in the `handler` or the `delivery` dead-letter queue, and gives its message id. */
    async letter(queue, content, marks = {}) {
      const body = typeof content === 'string' ? content : formatMessage({ envelope: content, ...marks });
      return (await sqs.sendMessage({ QueueUrl: urls[queue], MessageBody: body })).MessageId;
    },
    /** Empties a queue, and gives its bodies. */
    take,
    /** Empties the consumer's queue, and gives its events by id, with their marks. */
    async sent() {
      const events = (await take('queue')).map(parseMessage);
      return events.map((each) => ({ id: each.envelope.eventId, ...each })).sort((a, b) => a.id.localeCompare(b.id));
    },
    sentIds: async () => (await scene.sent()).map(({ id }) => id),
  };
  return scene;
}

/**
 * Gives a function that sets a scene: new tables and queues on the embedded engines, for an outbox and the subscription
 * `sub`. No function runs, so what a test stores stays as it is. The operator's waits pass at once.
 */
export function useScenes() {
  const running = {};
  beforeAll(async () => {
    const assembly = join(scratchFolder(), 'Scene.json');
    const Bus = { Type: 'AWS::Events::EventBus', Properties: { Name: 'bus' } };
    writeFileSync(assembly, JSON.stringify({ Resources: { Bus } }));
    running.aws = await startLocal({ assembly });
    return () => running.aws.stop();
  });
  afterEach(() => running.aws.faults.clear());
  return (routing?, outbox?) => setScene(running.aws, routing, outbox);
}
