import { MINUTE, SECOND } from '../../../lib/base/time.js';
import type { Measurements } from '../../../lib/deployment/metrics.js';
import { DEFAULTS } from '../../../lib/deployment/settings.js';
import { routingOf } from '../../../lib/events/routing.js';
import { type ConsumerHandler, createConsumer, PermanentError, type Subscription } from '../../../lib/index.js';
import type { Json } from '../../../lib/local/wire.js';
import { askedFor } from '../../../lib/store/inbox/subscription-record.js';
import { WRITER } from '../app/contracts.js';
import { mapQueue } from '../app/mapping.js';
import { runMonitor } from '../app/monitor.js';
import { BUS_ARN } from '../app/relays.js';
import { withSettings } from '../app/waiting.js';
import type { Rule } from '../aws/bus.js';
import type { Queue } from '../aws/queues.js';
import type { Fact } from '../checker/truth.js';
import { Process } from '../core/process.js';
import type { Account } from './account.js';
import type { Deploy } from './asked.js';
import type { VerificationSimulation } from './simulation.js';

const THRESHOLDS = { heldAge: 1200, failureAge: 3600, waitingAge: 900, verificationLag: 3600 };

/** One stack's `Consumer`: its rule, queues, function and monitor. While it moves, a name has two. */
export class Installation implements Rule {
  readonly queue: Queue;
  readonly deadLetters: Queue;
  readonly undelivered: Queue;
  /** Its rule delivers nothing before this. */
  brokenUntil = 0;
  refusedUntil = 0;
  /** Each handler takes this long, in a function that has the time. */
  slowMs = 0;
  /** Of its monitor's last run. */
  metrics: Measurements = {};

  constructor(
    private readonly simulation: VerificationSimulation,
    private readonly account: Account,
    public deploy: Deploy,
  ) {
    const { world, queues } = simulation;
    const url = world.id(`${account.name}-queue`);
    this.deadLetters = queues.create(`${url}-dlq`);
    this.undelivered = queues.create(`${url}-undelivered`);
    this.queue = queues.create(url, this.deadLetters);
    this.queue.onSend = (message) => account.arrived(message);
    this.queue.onDeadLetter = ({ eventId }) => account.mislaid.add(eventId);
    const timeoutMs = () => (this.slowMs > 0 ? 15 * MINUTE : world.scenario.handlerTimeoutMs);
    mapQueue(world, this.queue, account.name, (process) => this.#load(process), timeoutMs);
    simulation.bus.rules.push(this);
  }

  get subscription(): Subscription {
    return this.deploy.subscription as Subscription;
  }

  get routing() {
    return routingOf(this.subscription);
  }

  loses(eventId: string): boolean {
    const { world, lossRate } = this.simulation;
    const broken = world.now < this.brokenUntil;
    if (broken || (world.stormy && world.random.chance(lossRate))) {
      world.count('deliveryLost');
      world.log?.(`${eventId} is lost on its way to ${this.queue.url}`);
      return true;
    }
    if (!this.account.replaying) this.account.routed.add(eventId);
    return false;
  }

  purge(): void {
    const { world } = this.simulation;
    world.count('queuePurged');
    for (const { eventId } of this.queue.messages.values()) {
      world.log?.(`${this.queue.url} loses ${eventId}`);
      this.account.mislaid.add(eventId);
    }
    this.queue.messages.clear();
  }

  remove(): void {
    const { bus, queues } = this.simulation;
    this.purge();
    bus.rules.splice(bus.rules.indexOf(this), 1);
    for (const queue of [this.queue, this.deadLetters, this.undelivered]) queues.remove(queue);
    this.queue.onSend = ({ eventId }) => this.account.mislaid.add(eventId);
    this.queue.polled = false;
  }

  monitor(): void {
    const { world, network } = this.simulation;
    const { account, queue } = this;
    const process = new Process(world, 'monitor', 50 * SECOND);
    account.monitors.set(process, this.deploy);
    const verification = {
      routing: askedFor(this.routing, [BUS_ARN]),
      markerRetentionSeconds: DEFAULTS.markerRetentionSeconds,
      outboxes: [{ tableName: 'outbox', eventRetentionSeconds: DEFAULTS.eventRetentionSeconds }],
      deliveryDeadLetterQueueUrl: this.undelivered.url,
    };
    const place = { subscription: account.name, queueUrl: queue.url, mappingId: queue.url };
    runMonitor(network, process, { ...place, verification, thresholds: THRESHOLDS }, (measured) => {
      this.metrics = measured;
      if (measured.DeliveryProblems) account.alarmedAt = world.now;
    });
  }

  #load(process: Process): ConsumerHandler {
    const { world, network, truth } = this.simulation;
    const { account, subscription, slowMs } = this;
    const handle = async ({ eventId }: Json, tx: Json) => {
      const fact = truth.events.get(eventId) as Fact;
      if (fact.data.defect === 'permanent') throw new PermanentError('The handler refuses this event');
      if (fact.data.defect === 'crashes') {
        for (const message of process.received) account.crashed.add(message.eventId);
        process.kill('is crashed by its event');
      }
      if (world.strikes('failureAfterEffect', 0.5)) throw new Error('A passing fault');
      if (slowMs > 0) await process.system.sleep(slowMs);
      const onCommit = () => {
        account.applied(fact, tx.backfill);
        if (!subscription.ordering || !world.stormy || !world.random.chance(0.4)) return;
        // Then no message is left that would go on to what is held behind it.
        process.kill('crashes');
        this.purge();
      };
      tx.write(
        truth.declare({ id: world.id('run'), scope: `applied#${account.name}#${eventId}`, events: [], onCommit }),
      );
    };
    const place = { inboxTableName: 'inbox', queueUrl: this.queue.url };
    const consumer = createConsumer(
      subscription,
      Object.fromEntries(subscription.events.map(({ type }) => [type, handle])),
      {
        ...network.clientOptions(process),
        ...place,
        sqsClient: network.client(process, 'sqs'),
        maxReceiveCount: world.scenario.maxReceiveCount,
        outbox: WRITER,
        logger: process.logger,
      },
    );
    return (event, context) =>
      withSettings('default', { ...place, subscription: account.name }, () => consumer(event, context));
  }
}
