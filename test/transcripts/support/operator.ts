import { DAY, SECOND } from '../../../lib/base/time.js';
import { eventPattern } from '../../../lib/events/routing.js';
import { createOperator } from '../../../lib/operator/index.js';
import { itemsOf, message } from './items.js';
import { print, T } from './print.js';

const ARN = 'arn:aws:events:eu-west-1:111';
export const BUS = `${ARN}:event-bus/main`;
export const OTHER_BUS = `${ARN}:event-bus/other`;
export const ARCHIVE = { bucket: 'archive', prefix: 'events/', mappingId: 'archiver' };
/** When every queue was made. */
export const BIRTH = T - 2 * DAY;

const ordered = (mode, start?) => ({ ordering: { aggregate: 'order', mode, start } });
const CONSUMERS = {
  first: ordered('sequential', 'first'),
  any: ordered('sequential', 'any'),
  latest: ordered('latest'),
  checkout: { saga: { maxAgeSeconds: 3600 } },
  tenant: { where: { tenant: ['a'] } },
  uploads: { types: { 'aws.s3': ['Created'] }, external: [{ source: 'aws.s3', type: 'Created' }] },
};

const wiring = (name, busArn = BUS) => ({
  dynamodbOutbox: 1,
  path: `App/${name}`,
  busArn,
  mappingId: `${name}-mapping`,
  rules: [{ arn: `${ARN}:rule/main/${name}-rule`, targetArn: `${name}-target` }],
});

export const outbox = (tableName = 'outbox', fields = {}) => ({
  ...wiring(tableName, fields.busArn),
  ...{
    kind: 'outbox',
    tableName,
    eventRetentionSeconds: (14 * DAY) / SECOND,
    leaseSeconds: 60,
    receiptRetentionSeconds: (14 * DAY) / SECOND,
    payloadBucket: 'payloads',
  },
  ...fields,
});

export const consumer = (subscription, fields = {}) => ({
  ...wiring(subscription, fields.busArn),
  ...{ kind: 'consumer', subscription, inboxTableName: 'inbox', markerRetentionSeconds: (45 * DAY) / SECOND },
  queueUrl: `https://sqs/${subscription}`,
  deadLetterQueueUrl: `https://sqs/${subscription}-dlq`,
  deliveryDeadLetterQueueUrl: `https://sqs/${subscription}-undelivered`,
  types: { shop: ['placed', 'paid'] },
  ...CONSUMERS[subscription],
  ...fields,
});

/** An external event as EventBridge delivers it. */
export const upload = (id, fields = {}) =>
  JSON.stringify({
    id,
    source: 'aws.s3',
    'detail-type': 'Created',
    time: '2027-03-01T11:00:00Z',
    account: '111',
    region: 'eu-west-1',
    resources: [],
    detail: {},
    ...fields,
  });

/** Deploys outboxes and consumers, each a descriptor or just a name, and gives an operator of them. */
export function deploy(world, ...parts) {
  const descriptors = parts.map((part) =>
    typeof part !== 'string' ? part : part.startsWith('outbox') ? outbox(part) : consumer(part),
  );
  for (const descriptor of descriptors) {
    const { kind, busArn, mappingId, archive, rules, tableName } = descriptor;
    const pattern =
      kind === 'consumer'
        ? eventPattern(descriptor)
        : { source: ['dynamodb-outbox'], detail: { tableName: [tableName] } };
    const rule = {
      busArn,
      State: 'ENABLED',
      EventPattern: JSON.stringify(pattern),
      Targets: [{ Arn: rules[0].targetArn }],
    };
    world.rules.set(rules[0].arn.split('/').at(-1), rule);
    for (const id of [mappingId, archive?.mappingId])
      world.mappings.set(id, { State: 'Enabled', FunctionResponseTypes: ['ReportBatchItemFailures'] });
    if (kind === 'consumer') world.queues.queue(descriptor.queueUrl).attributes.CreatedTimestamp = `${BIRTH / SECOND}`;
  }
  const { client, clock } = world;
  const outputs = {
    App: Object.fromEntries(descriptors.map((descriptor, index) => [index, JSON.stringify(descriptor)])),
  };
  const clients = {
    dynamodb: client,
    sqs: client,
    eventBridge: client,
    lambda: client,
    s3: client,
    cloudFormation: client,
  };
  const settings = { outputs, clients, clock, actor: 'ada' };
  const operator = createOperator(settings);
  const titleOf = (name, args) =>
    `${name}(${args.map((arg) => (arg?.signal ? print({ ...arg, signal: 'signal' }) : print(arg))).join(', ')})`;
  return {
    ...itemsOf(world),
    settings,
    operator,
    /** Calls an operation as a step. */
    call: (name, ...args) => world.step(titleOf(name, args), () => operator[name](...args)),
    /** The same, where something else happens too. */
    when: (what, name, ...args) => world.step(`${titleOf(name, args)} when ${what}`, () => operator[name](...args)),
    letter: (queue, content, { attributes = undefined, sentAt = undefined, ...marks } = {}) =>
      world.queues.add(queue, typeof content === 'string' ? content : message(content, marks), attributes, sentAt),
  };
}

/** A signal, and the function that aborts it. */
export function stopper() {
  const controller = new AbortController();
  return { signal: controller.signal, stop: () => controller.abort() };
}
