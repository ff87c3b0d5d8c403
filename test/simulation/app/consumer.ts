import { routingOf } from '../../../lib/events/routing.js';
import { createConsumer, type Logger } from '../../../lib/index.js';
import type { Item } from '../../../lib/local/dynamodb/item.js';
import type { Queue } from '../aws/queues.js';
import { Applications } from '../checker/applications.js';
import type { Process } from '../core/process.js';
import type { SubscriptionName } from '../core/scenario.js';
import { SOURCE, subscriptionOf, WRITER } from './contracts.js';
import type { Deployment } from './deployment.js';
import { createHandler } from './handler.js';
import { mapQueue } from './mapping.js';
import { SimulatedMonitor } from './monitor.js';
import { WaitingSettings } from './waiting.js';

/** What the `Consumer` construct deploys for one subscription: its rule, queues, mapping and monitor. */
export class SimulatedConsumer {
  readonly queue: Queue;
  readonly deadLetters: Queue;
  readonly undelivered: Queue;
  readonly record: Applications;
  readonly monitor: SimulatedMonitor;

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
    const waiting = new WaitingSettings(world, {
      subscription: name,
      inboxTableName: 'inbox',
      queueUrl: this.queue.url,
    });

    this.queue.onSend = (message) => record.arrived(message);
    this.queue.onDeadLetter = (message) => {
      world.reach('message dead-lettered');
      if (message.troubled && !waiting.couldHaveWaited(message)) record.exhausted.add(message.eventId);
    };
    this.undelivered.onSend = (message) => {
      record.arrived(message);
      record.exhausted.add(message.eventId);
    };
    for (const queue of [this.deadLetters, this.undelivered]) {
      queue.onExpire = ({ eventId }) => record.forgotten.add(eventId);
    }
    mapQueue(world, this.queue, name, (process) =>
      waiting.wrap(process.logger, (logger) => this.#load(process, logger)),
    );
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
      [...messages.values()].map(({ eventId }) => eventId),
    );
  }

  #load(process: Process, logger: Logger) {
    const { deployment, queue } = this;
    const { world, network } = deployment;
    const { subscription } = this.record;
    const handler = createHandler(deployment, this, process);
    return createConsumer(subscription, Object.fromEntries(subscription.events.map(({ type }) => [type, handler])), {
      ...network.clientOptions(process),
      sqsClient: network.client(process, 'sqs'),
      inboxTableName: 'inbox',
      queueUrl: queue.url,
      maxReceiveCount: world.scenario.maxReceiveCount,
      outbox: WRITER,
      logger,
    });
  }
}
