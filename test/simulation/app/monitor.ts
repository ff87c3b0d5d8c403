import { MINUTE, SECOND } from '../../../lib/base/time.js';
import type { Measurements } from '../../../lib/deployment/metrics.js';
import type { MonitorSettings } from '../../../lib/deployment/settings.js';
import type { ItemChange } from '../../../lib/local/dynamodb/engine.js';
import type { Item } from '../../../lib/local/dynamodb/item.js';
import { createInboxMonitor } from '../../../lib/monitor/monitor.js';
import type { Network } from '../aws/network.js';
import { Process } from '../core/process.js';
import type { ServiceName } from '../core/scenario.js';
import type { SimulatedConsumer } from './consumer.js';
import type { Deployment } from './deployment.js';

export const isWaitingItem = (item: Item | undefined): boolean => item?.attentionKey?.S.split('#')[1] === 'waiting';

export function runMonitor(
  network: Network,
  process: Process,
  settings: Omit<MonitorSettings, 'inboxTableName'>,
  emit: (measured: Measurements) => void,
): void {
  const { system, logger } = process;
  const link = (service: ServiceName) => ({
    client: network.client(process, service, 1),
    own: true,
    timeoutMs: 3000,
    system,
  });
  const services = { dynamo: link('dynamodb'), sqs: () => link('sqs'), lambda: () => link('lambda'), logger };
  const monitor = createInboxMonitor(services, (_dimensions, measured) => emit(measured));
  // A run whose counts cannot be read fails, and its silence fires the alarm.
  const mayFail = (error: unknown) => (process.hindered || process.setbacks > 0 ? undefined : Promise.reject(error));
  process.invoke(() => monitor({ ...settings, inboxTableName: 'inbox' }, process.context).catch(mayFail));
}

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
    runMonitor(network, process, { subscription, queueUrl: queue.url, monitoring }, (measured) => {
      this.metrics = measured;
    });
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
