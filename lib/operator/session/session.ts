import { hostname } from 'node:os';
import { CloudFormationClient } from '@aws-sdk/client-cloudformation';
import { once } from '../../base/once.js';
import { type Connection, createLink, type Link, type LinkOptions } from '../../base/requests.js';
import { createSystem, NO_DEADLINE, type System } from '../../base/time.js';
import type { ConsumerDescriptor, InboxDescriptor, OutboxDescriptor } from '../../deployment/outputs.js';
import { gatherReads } from '../../store/dynamo/gathered-reads.js';
import { createDynamoLink, type Table } from '../../store/dynamo/table.js';
import type { Inbox } from '../../store/inbox/attention.js';
import { type Bucket, createBuckets } from '../../transport/bucket.js';
import { createEventBridgeLink } from '../../transport/eventbridge.js';
import { createLambdaLink } from '../../transport/mappings.js';
import { createObjects, type Objects } from '../../transport/objects.js';
import { createSqsLink, type Queue } from '../../transport/queue.js';
import { discover, stackNames } from './discovery.js';
import type { OperatorOptions } from './operator-options.js';
import { createPace } from './pace.js';

const REQUEST_TIMEOUT_MS = 10_000;
/** Lambda's control plane takes 15 calls a second from the whole account, and that cannot be raised. */
const LAMBDA_CALLS_A_SECOND = 10;

export interface Outbox extends OutboxDescriptor {
  /** What reports call it, and what selects it. */
  readonly label: string;
  readonly table: Table;
}

export interface Consumer extends ConsumerDescriptor {
  readonly label: string;
  readonly busArns: readonly string[];
  readonly inbox: Inbox;
  readonly queue: Queue;
  readonly deadLetters: { readonly handler: Queue; readonly delivery: Queue };
}

/** A whole inbox table, which may have no consumer. */
export interface InboxTable extends InboxDescriptor {
  readonly label: string;
  readonly table: Table;
}

/** What an operation can change, and keeps an audit log for. */
export type Place = Outbox | Consumer | InboxTable;

export function logOf(place: Place): { readonly table: Table; readonly subscription?: string } {
  if (place.kind === 'inbox') return { table: place.table, subscription: '' };
  return place.kind === 'outbox' ? { table: place.table } : { table: place.inbox, subscription: place.subscription };
}

/** The clients, and the outboxes and consumers that an operation covers. */
export interface Session {
  readonly system: System;
  readonly actor: string;
  readonly stacks: readonly string[];
  readonly objects: Objects;
  bucket(name: string): Bucket;
  eventBridge(): Connection;
  lambda(): Connection;
  /** Waits until another call to Lambda is within its limit. */
  lambdaTurn(): Promise<void>;
  /** Every outbox of the stacks, whatever the scope. */
  readonly allOutboxes: readonly Outbox[];
  readonly outboxes: readonly Outbox[];
  readonly consumers: readonly Consumer[];
  /** Those that release 2.0 or later deployed. */
  readonly inboxes: readonly InboxTable[];
}

function defaultActor(): string {
  const { AWS_LAMBDA_FUNCTION_NAME, USER, USERNAME } = process.env;
  return AWS_LAMBDA_FUNCTION_NAME ?? `${USER ?? USERNAME ?? 'unknown'}@${hostname()}`;
}

export async function openSession(options: OperatorOptions): Promise<Session> {
  const { clients = {}, clientConfig } = options;
  const system = createSystem(options.clock);
  const connect = (service: keyof typeof clients, make: (options: LinkOptions, system: System) => Link) =>
    once((): Connection => {
      const link = make({ client: clients[service], clientConfig, timeoutMs: REQUEST_TIMEOUT_MS }, system);
      return { link, deadline: NO_DEADLINE };
    });
  const connectDynamo = connect('dynamodb', createDynamoLink);
  const dynamodb = once(() => ({ ...connectDynamo(), gather: gatherReads() }));
  const sqs = connect('sqs', createSqsLink);
  const descriptors = await discover(
    options,
    connect('cloudFormation', (link) => createLink((config) => new CloudFormationClient(config), link, system)),
  );
  const consumers = descriptors.filter((descriptor) => descriptor.kind === 'consumer');
  const outboxes = descriptors
    .filter((descriptor) => descriptor.kind === 'outbox')
    .map((outbox) => ({ ...outbox, label: outbox.path, table: { ...dynamodb(), name: outbox.tableName } }));
  const queue = (url: string): Queue => ({ ...sqs(), url });
  function labelOf({ subscription, name = subscription, path }: ConsumerDescriptor): string {
    const namesakes = consumers.filter((each) => each.subscription === name || each.name === name);
    return namesakes.length > 1 ? path : name;
  }
  return {
    system,
    actor: options.actor ?? defaultActor(),
    objects: createObjects({ client: clients.s3, clientConfig }, system),
    bucket: createBuckets({ client: clients.s3, clientConfig }, system),
    eventBridge: connect('eventBridge', createEventBridgeLink),
    lambda: connect('lambda', createLambdaLink),
    lambdaTurn: createPace(system, LAMBDA_CALLS_A_SECOND),
    stacks: stackNames(options),
    allOutboxes: outboxes,
    outboxes,
    inboxes: descriptors
      .filter((descriptor) => descriptor.kind === 'inbox')
      .map((inbox) => ({ ...inbox, label: inbox.path, table: { ...dynamodb(), name: inbox.tableName } })),
    consumers: consumers.map((consumer) => ({
      ...consumer,
      label: labelOf(consumer),
      busArns: consumer.busArns ?? [consumer.busArn],
      inbox: { ...dynamodb(), name: consumer.inboxTableName, subscription: consumer.subscription },
      queue: queue(consumer.queueUrl),
      deadLetters: {
        handler: queue(consumer.deadLetterQueueUrl),
        delivery: queue(consumer.deliveryDeadLetterQueueUrl),
      },
    })),
  };
}
