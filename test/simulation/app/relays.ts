import { MINUTE, SECOND } from '../../../lib/base/time.js';
import type { Measurements } from '../../../lib/deployment/metrics.js';
import { DEFAULTS } from '../../../lib/deployment/settings.js';
import { SWEEP_REACH_SECONDS } from '../../../lib/deployment/timers.js';
import type { ItemChange } from '../../../lib/local/dynamodb/engine.js';
import type { Json } from '../../../lib/local/wire.js';
import { createRelay } from '../../../lib/relay/relay.js';
import { createSweeper } from '../../../lib/relay/sweeper.js';
import type { RelayDependencies } from '../../../lib/relay/timers.js';
import { createTimerHandler, Timers } from '../../../lib/relay/timers.js';
import { createEventBridgePublisher } from '../../../lib/transport/eventbridge.js';
import { Stream } from '../aws/stream.js';
import { Process } from '../core/process.js';
import type { Deployment } from './deployment.js';
import { mapQueue } from './mapping.js';

export const BUS_ARN = 'arn:aws:events:us-east-1:000000000000:event-bus/bus';

/** The outbox's own Lambdas, with the construct's default timeouts. */
export class Relays {
  readonly stream: Stream;
  readonly metrics: Measurements = {};
  /** When each schedule, and each pending or scheduled event, needs a sweep. One that could find none of them is not run. */
  readonly #dueAt = new Map<string, number>();
  readonly #ticks = new Set<number>();
  #sweeping = true;
  sweepingSince = 0;

  constructor(private readonly deployment: Deployment) {
    this.stream = new Stream(deployment.world, (Records) => {
      const process = Process.invocation(deployment.world, 'relay', 30 * SECOND);
      const relay = createRelay(this.#dependencies(process));
      return process.invoke(() => relay({ Records } as Json, process.context));
    });
    const timers = deployment.queues.create('timers');
    timers.onSend = () => {
      if (deployment.unreadable && deployment.world.strikes('unreadable')) deployment.unreadable.send(timers);
    };
    mapQueue(deployment.world, timers, 'timer', (process) => {
      deployment.world.reach('timer fired');
      return createTimerHandler(this.#dependencies(process) as Json);
    });
  }

  set sweeping(enabled: boolean) {
    this.#sweeping = enabled;
    this.sweepingSince = enabled ? this.deployment.world.now : Infinity;
    this.#planTick();
  }

  watch(changes: readonly ItemChange[]): void {
    for (const change of changes) {
      const { tableName, keys, newItem } = change;
      if (tableName !== 'outbox') continue;
      this.stream.append(change);
      const status = newItem?.nextAt ? 'scheduled' : newItem?.status?.S;
      const announced = status === 'scheduled' && this.deployment.world.scenario.preciseTimers;
      if (status !== 'pending' && status !== 'scheduled') this.#dueAt.delete(keys.pk.S);
      else
        this.#dueAt.set(
          keys.pk.S,
          Number((newItem?.nextAt ?? newItem?.dueAt)?.N ?? 0) - (announced ? SWEEP_REACH_SECONDS * SECOND : 0),
        );
      if (newItem?.dueAt) this.#planTick();
    }
  }

  sweep(): void {
    const process = Process.invocation(this.deployment.world, 'sweeper', 55 * SECOND);
    process.invoke(() => createSweeper(this.#dependencies(process))({}, process.context));
  }

  #firstDue(): number {
    const { stormy, scenario } = this.deployment.world;
    return Math.min(...this.#dueAt.values()) - (stormy ? scenario.skewMs : 0);
  }

  #planTick(): void {
    const { world } = this.deployment;
    const time = Math.ceil(Math.max(world.now + 1, this.#firstDue()) / MINUTE) * MINUTE;
    if (!this.#sweeping || time === Infinity || this.#ticks.has(time)) return;
    this.#ticks.add(time);
    world.scheduler.at(time, () => {
      if (this.#sweeping && this.#firstDue() <= world.now && !world.strikes('sweepMissed')) {
        this.sweep();
        if (world.strikes('sweepDoubled'))
          world.scheduler.after(world.random.scale(1, 30 * SECOND), () => this.sweep());
      }
      this.#planTick();
    });
  }

  #dependencies(process: Process): RelayDependencies {
    const { network, world } = this.deployment;
    const { maxPublishAttempts, maxPublishSeconds, maxPublishesPerSweep } = world.scenario;
    const link = (service: 'dynamodb' | 'bus' | 'sqs') => ({
      client: network.client(process, service, 1),
      own: true,
      timeoutMs: 8 * SECOND,
      system: process.system,
    });
    return {
      settings: {
        ...DEFAULTS,
        tableName: 'outbox',
        busArn: BUS_ARN,
        compress: true,
        maxPublishAttempts,
        maxPublishSeconds,
        maxPublishesPerSweep,
      },
      dynamo: link('dynamodb'),
      publisher: createEventBridgePublisher(link('bus'), BUS_ARN),
      timers: world.scenario.preciseTimers ? new Timers(link('sqs'), 'timers', process.logger) : undefined,
      logger: process.logger,
      emitMetrics: (_dimensions, measurements) => void Object.assign(this.metrics, measurements),
    };
  }
}
