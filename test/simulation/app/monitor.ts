import { MINUTE, SECOND } from '../../../lib/base/time.js';
import type { Measurements } from '../../../lib/deployment/metrics.js';
import type { ItemChange } from '../../../lib/local/dynamodb/engine.js';
import type { Item } from '../../../lib/local/dynamodb/item.js';
import { createInboxMonitor } from '../../../lib/monitor/monitor.js';
import { Process } from '../core/process.js';
import type { SimulatedConsumer } from './consumer.js';
import type { Deployment } from './deployment.js';

export const isWaitingItem = (item: Item | undefined): boolean => item?.attentionKey?.S.split('#')[1] === 'waiting';

/** One subscription's schedule of the inbox monitor. The minutes in which nothing is due are left out, for speed. */
export class SimulatedMonitor {
  /** Of the last run that measured. */
  metrics: Measurements = {};
  readonly #scheduled = new Set<number>();

  constructor(
    private readonly deployment: Deployment,
    private readonly consumer: SimulatedConsumer,
  ) {}

  watch(changes: readonly ItemChange[]): void {
    for (const { keys, newItem } of changes) {
      if (!isWaitingItem(newItem) || keys.pk.S.split('#')[1] !== this.consumer.name) continue;
      this.deployment.world.reach(`event waiting after ${newItem?.lastError.M.category.S}`);
      this.#schedule(Number(newItem?.since.N));
    }
  }

  run(monitoring: 'full' | 'none' = 'full'): void {
    const { world, network } = this.deployment;
    const { name: subscription, queue } = this.consumer;
    const process = new Process(world, 'monitor', 50 * SECOND);
    const { system, logger } = process;
    const link = (service: 'dynamodb' | 'sqs') => ({
      client: network.client(process, service, 1),
      own: true,
      timeoutMs: 3000,
      system,
    });
    // With no mapping in its input, it never calls Lambda.
    const services = { dynamo: link('dynamodb'), sqs: () => link('sqs'), lambda: undefined as never, logger };
    const emit = (_dimensions: unknown, measured: Measurements) => {
      this.metrics = measured;
    };
    const input = { inboxTableName: 'inbox', subscription, queueUrl: queue.url, monitoring };
    process.invoke(() => createInboxMonitor(services, emit)(input, process.context));
  }

  #schedule(dueAt: number): void {
    const { world } = this.deployment;
    const minute = Math.ceil(Math.max(dueAt, world.now + 1) / MINUTE) * MINUTE;
    if (this.#scheduled.has(minute)) return;
    this.#scheduled.add(minute);
    world.scheduler.at(minute, () => {
      const dueTimes = this.consumer
        .items('failure')
        .filter(isWaitingItem)
        .map(({ since }) => Number(since.N));
      if (dueTimes.length === 0) return;
      if (!world.strikes('sweepMissed')) this.run('none');
      if (world.strikes('sweepDoubled')) this.run('none');
      this.#schedule(Math.min(...dueTimes));
    });
  }
}
