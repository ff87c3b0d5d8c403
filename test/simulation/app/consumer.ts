import { routingOf } from '../../../lib/events/routing.js';
import { type ConsumerHandler, createConsumer, type Subscription } from '../../../lib/index.js';
import type { Item } from '../../../lib/local/dynamodb/item.js';
import type { Json } from '../../../lib/local/wire.js';
import { isJunk, type Queue } from '../aws/queues.js';
import { Applications } from '../checker/applications.js';
import { Receives } from '../checker/receives.js';
import type { Process } from '../core/process.js';
import type { SubscriptionName } from '../core/scenario.js';
import { SOURCE, subscriptionOf, WRITER } from './contracts.js';
import type { Deployment } from './deployment.js';
import { createHandler } from './handler.js';
import { mapQueue } from './mapping.js';
import { SimulatedMonitor } from './monitor.js';
import { withSettings } from './waiting.js';

/** What the `Consumer` construct deploys for one subscription: its rule, queues, mapping and monitor. */
export class SimulatedConsumer {
  readonly queue: Queue;
  readonly deadLetters: Queue;
  readonly undelivered: Queue;
  readonly record: Applications;
  readonly monitor: SimulatedMonitor;
  readonly receives: Receives;

  constructor(
    private readonly deployment: Deployment,
    readonly name: SubscriptionName,
  ) {
    const { world, truth, queues } = deployment;
    const record = new Applications(world, truth, subscriptionOf(name, world.scenario));
    this.record = record;
    this.deadLetters = queues.create(`${name}-dlq`);
    this.undelivered = queues.create(`${name}-undelivered`);
    this.queue = queues.create(`${name}-queue`, this.deadLetters);
    this.monitor = new SimulatedMonitor(deployment, this);
    this.receives = new Receives(deployment, this);

    this.queue.onSend = (message) => {
      if (isJunk(message.eventId)) return;
      record.arrived(message);
      if (world.strikes('unreadable')) deployment.unreadable.send(this.queue, this.deadLetters);
    };
    this.queue.onDeadLetter = (message) => {
      world.reach('message dead-lettered');
      if (this.receives.excuses(message)) record.exhausted.add(message.eventId);
    };
    this.undelivered.onSend = (message) => {
      record.arrived(message);
      record.exhausted.add(message.eventId);
    };
    for (const queue of [this.deadLetters, this.undelivered]) {
      queue.onExpire = ({ eventId }) => record.forgotten.add(eventId);
    }
    mapQueue(world, this.queue, name, (process) => this.#load(process));
  }

  get subscription(): Subscription {
    return this.record.subscription;
  }

  subscribe(): void {
    const { queue, undelivered } = this;
    this.deployment.world.log?.(`${this.name} subscribes`);
    const routing = routingOf(this.record.subscription);
    const where = routing.where && { tenant: ['ours', 'dropped'] };
    this.deployment.bus.rules.push({ routing: { ...routing, where }, queue, undelivered });
  }

  cursorOf(order: string): number | undefined {
    const version = this.deployment.dynamo.tables.inbox.get(`cursor#${this.name}#${SOURCE}#order#${order}`)?.version;
    return version && Number(version.N);
  }

  /** This subscription's inbox items of one kind. */
  items(kind: string): Item[] {
    const all = [...this.deployment.dynamo.tables.inbox.values()];
    return all.filter((item) => item.kind.S === kind && item.pk.S.split('#')[1] === this.name);
  }

  unsettledEffects(): Item[] {
    return this.items('effect').filter((item) => !['done', 'absent'].includes(item.status.S));
  }

  /** The ids of the events in either dead-letter queue. */
  deadLettered(): string[] {
    return [this.deadLetters, this.undelivered].flatMap(({ messages }) =>
      [...messages.values()].map(({ eventId }) => eventId).filter((id) => !isJunk(id)),
    );
  }

  #load(process: Process): ConsumerHandler {
    const { deployment, name, queue } = this;
    const { world, network } = deployment;
    const { subscription } = this.record;
    const troubled = world.stormy;
    const handler = createHandler(deployment, this, process);
    const handlers = Object.fromEntries(subscription.events.map(({ type }) => [type, handler]));
    const lines: Json[] = [];
    const { logger } = process;
    const log = (message: string, fields: Json) => {
      lines.push(fields);
      logger.warn(message, fields);
    };
    const place = { inboxTableName: 'inbox', queueUrl: queue.url };
    const options = {
      ...network.clientOptions(process),
      ...place,
      sqsClient: network.client(process, 'sqs'),
      // With few at a time, a slow handler leaves the rest of its batch untried.
      concurrency: troubled ? world.scenario.concurrency : undefined,
      maxReceiveCount: world.scenario.maxReceiveCount,
      outbox: WRITER,
      logger: { debug: log, warn: log, error: log },
    };
    const consumer = createConsumer(subscription, handlers, options);

    return async (event, context) => {
      const answer = await withSettings(world.scenario.waiting, { ...place, subscription: name }, () =>
        consumer(event, context),
      );
      const failed = answer.batchItemFailures.map(({ itemIdentifier }) => itemIdentifier);
      // An answer that comes too late acknowledges nothing.
      const inTime = context.getRemainingTimeInMillis() > 0;
      if (inTime) this.receives.judge({ process, troubled, records: event.Records, failed, lines });
      return answer;
    };
  }
}
