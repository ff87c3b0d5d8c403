import { routingOf } from '../../../lib/events/routing.js';
import { createConsumer, createSaga, defineSaga, defineSubscription, type Subscription } from '../../../lib/index.js';
import type { Json } from '../../../lib/local/wire.js';
import { OrderChanged, WRITER } from '../app/contracts.js';
import type { Rule } from '../aws/bus.js';
import type { Network } from '../aws/network.js';
import type { Queue, Queues } from '../aws/queues.js';
import { Process } from '../core/process.js';
import type { World } from '../core/world.js';
import { isCareless, type Ledger } from './ledger.js';

const ordering = { aggregate: 'order', mode: 'sequential', start: 'first' } as const;

export const NEWCOMERS: Subscription[] = [
  defineSubscription({ name: 'rebuilt', events: [OrderChanged], ordering }),
  defineSubscription({ name: 'charging', events: [OrderChanged] }),
  // One for every two versions, so that some are over and some still open.
  defineSaga({
    name: 'pairing',
    state: OrderChanged.schema,
    startedBy: [OrderChanged],
    events: [],
    key: ({ aggregate }: Json) => `${aggregate.id}/${Math.ceil(aggregate.version / 2)}`,
  }),
];

interface Surroundings {
  readonly world: World;
  readonly network: Network;
  readonly queues: Queues;
  readonly ledger: Ledger;
}

/** A consumer that is added after the history was made: its queues, its mapping and its handler. */
export class Newcomer implements Rule {
  readonly name: string;
  readonly routing: Rule['routing'];
  readonly queue: Queue;
  readonly deadLetters: Queue;
  readonly undelivered: Queue;
  /** Until then its messages stay in the queue. */
  pausedUntil = 0;

  constructor(
    private readonly around: Surroundings,
    private readonly subscription: Subscription,
  ) {
    const { world, queues } = around;
    this.name = subscription.name;
    this.routing = routingOf(subscription);
    this.deadLetters = queues.create(`${this.name}-dlq`);
    this.undelivered = queues.create(`${this.name}-undelivered`);
    this.queue = queues.create(`${this.name}-queue`, this.deadLetters);
    this.queue.onVisible = (time) => {
      world.scheduler.at(time + 1 + world.random.between(0, world.scenario.batchingMs), () => this.#poll());
    };
  }

  async #poll(): Promise<void> {
    const { name, queue } = this;
    const { world, network, ledger } = this.around;
    const { queueBatch, handlerTimeoutMs, maxReceiveCount } = world.scenario;
    if (world.now < this.pausedUntil)
      return void world.scheduler.at(this.pausedUntil + world.random.between(0, 1000), () => this.#poll());
    const received = queue.receive(queueBatch, 6 * handlerTimeoutMs);
    if (received.length === 0) return;
    const process = new Process(world, name, handlerTimeoutMs);
    async function handler({ eventId, data }: Json, tx: Json): Promise<void> {
      if (name === 'charging' && (isCareless(eventId) || !tx.backfill)) {
        async function run(): Promise<Json> {
          ledger.charged(name, eventId);
          await process.system.sleep(world.random.scale(1, handlerTimeoutMs / 4));
          return { receipt: data.secret };
        }
        await tx.effect('charge', { run, repeatWithinSeconds: 1e9 });
      }
      if (name === 'pairing' && tx.state.push(data.secret ?? '') === 2) tx.complete();
      const Item = { pk: world.id('run'), subscription: name, eventId, backfill: tx.backfill, whole: 'secret' in data };
      tx.write({ Put: { TableName: 'domain', Item } });
    }
    const on = { [OrderChanged.type]: handler };
    const create: Json = name === 'pairing' ? createSaga : createConsumer;
    const consumer = create(this.subscription, name === 'pairing' ? { initial: () => [], on } : on, {
      ...network.clientOptions(process),
      sqsClient: network.client(process, 'sqs'),
      inboxTableName: 'inbox',
      queueUrl: queue.url,
      maxReceiveCount,
      outbox: WRITER,
      logger: process.logger,
    });
    const Records = received.map(({ message, handle }) => ({
      messageId: message.id,
      receiptHandle: handle,
      body: message.body,
      attributes: { ApproximateReceiveCount: `${message.receives}` },
    }));
    world.log?.(`${process.name} receives ${received.map(({ handle }) => handle).join(' ')}`);
    const answer = await process.invoke(() => consumer({ Records } as Json, process.context as Json));
    const failed = answer?.batchItemFailures.map((failure) => failure.itemIdentifier);
    for (const { message, handle } of received) if (failed && !failed.includes(message.id)) queue.delete(handle);
  }
}
