import { SECOND } from '../../../lib/base/time.js';
import { DEFAULTS } from '../../../lib/deployment/settings.js';
import { type Routing, routingOf } from '../../../lib/events/routing.js';
import { type ConsumerHandler, createConsumer, type Subscription } from '../../../lib/index.js';
import type { Json } from '../../../lib/local/wire.js';
import { askedFor } from '../../../lib/store/inbox/subscription-record.js';
import { OrderChanged, WRITER } from '../app/contracts.js';
import { mapQueue } from '../app/mapping.js';
import { runMonitor } from '../app/monitor.js';
import { BUS_ARN } from '../app/relays.js';
import { withSettings } from '../app/waiting.js';
import type { Rule } from '../aws/bus.js';
import type { Queue } from '../aws/queues.js';
import type { Fact } from '../checker/truth.js';
import { Process } from '../core/process.js';
import type { CorrectionSimulation } from './simulation.js';

/** One stack's consumer, with the correction `fix`. */
export class Meter implements Rule {
  readonly queue: Queue;
  readonly deadLetters: Queue;
  readonly undelivered: Queue;
  readonly routing: Routing;

  constructor(
    private readonly simulation: CorrectionSimulation,
    readonly subscription: Subscription,
  ) {
    const { world, queues, bus } = simulation;
    const url = world.id('meter-queue');
    this.routing = routingOf(subscription);
    this.deadLetters = queues.create(`${url}-dlq`);
    this.undelivered = queues.create(`${url}-undelivered`);
    this.queue = queues.create(url, this.deadLetters);
    mapQueue(world, this.queue, subscription.name, (process) => this.#load(process));
    bus.rules.push(this);
  }

  remove(): void {
    const { bus, queues } = this.simulation;
    bus.rules.splice(bus.rules.indexOf(this), 1);
    for (const queue of [this.queue, this.deadLetters, this.undelivered]) queues.remove(queue);
    this.queue.polled = false;
  }

  monitor(): void {
    const { world, network } = this.simulation;
    const { name } = this.subscription;
    const verification = {
      routing: askedFor(this.routing, [BUS_ARN]),
      markerRetentionSeconds: DEFAULTS.markerRetentionSeconds,
      outboxes: [{ tableName: 'outbox', eventRetentionSeconds: DEFAULTS.eventRetentionSeconds }],
      deliveryDeadLetterQueueUrl: this.undelivered.url,
    };
    const settings = { subscription: name, queueUrl: this.queue.url, mappingId: name, verification };
    runMonitor(network, new Process(world, 'monitor', 50 * SECOND), settings, () => {});
  }

  #load(process: Process): ConsumerHandler {
    const { world, network, truth, ledger } = this.simulation;
    const handlers = (scope: string, record: (fact: Fact) => void) => ({
      [OrderChanged.type]({ eventId }: Json, tx: Json) {
        if (world.strikes('failureAfterEffect')) throw new Error('A passing fault');
        const onCommit = () => record(truth.events.get(eventId) as Fact);
        tx.write(truth.declare({ id: world.id('run'), scope: `${scope}#${eventId}`, events: [], onCommit }));
      },
    });
    const place = { inboxTableName: 'inbox', queueUrl: this.queue.url };
    const consumer = createConsumer(
      this.subscription,
      handlers('applied', (fact) => ledger.apply(fact, process.beganAt)),
      {
        ...network.clientOptions(process),
        ...place,
        reprocess: { fix: handlers('corrected', (fact) => ledger.correct(fact)) },
        sqsClient: network.client(process, 'sqs'),
        maxReceiveCount: world.scenario.maxReceiveCount,
        outbox: WRITER,
        logger: process.logger,
      },
    );
    return (event, context) =>
      withSettings('retrying', { ...place, subscription: this.subscription.name }, () => consumer(event, context));
  }
}
