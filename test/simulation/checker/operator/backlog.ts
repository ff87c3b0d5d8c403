import type { Item } from '../../../../lib/local/dynamodb/item.js';
import type { SimulatedConsumer } from '../../app/consumer.js';
import type { Deployment } from '../../app/deployment.js';
import { isWaitingItem } from '../../app/monitor.js';
import type { Queue } from '../../aws/queues.js';
import type { Command } from './command.js';

/** What a list or a count must have, and the keys that it may or may not have, since they moved or an index lags. */
export interface Backlog {
  readonly sure: readonly Item[];
  readonly unsure: readonly string[];
}

/** What waited where while a command ran, read from the tables and not through their indexes. */
export class Backlogs {
  constructor(
    private readonly deployment: Deployment,
    private readonly command: Command,
  ) {}

  events(status: string): Backlog {
    const items = [...this.deployment.dynamo.tables.outbox.values()].filter((item) => item.status?.S === status);
    return this.#split(items, 'event#');
  }

  failures(consumer: SimulatedConsumer, waiting = false): Backlog {
    const items = consumer.items('failure').filter((item) => isWaitingItem(item) === waiting);
    return this.#split(items, `marker#${consumer.name}#`);
  }

  held(consumer: SimulatedConsumer): Backlog {
    return this.#split(consumer.items('held'), `held#${consumer.name}#`);
  }

  /** The unsettled effects from whose `dueAt` on a command should show them. */
  effects(consumer: SimulatedConsumer, dueAt: (effect: Item) => number): Backlog {
    const { clockAtStart, process } = this.command;
    const due = consumer.unsettledEffects().filter((item) => dueAt(item) <= process.system.now());
    const { sure, unsure } = this.#split(due, `effect#${consumer.name}#`);
    const fellDue = sure.filter((item) => dueAt(item) > clockAtStart);
    return {
      sure: sure.filter((item) => !fellDue.includes(item)),
      unsure: [...unsure, ...fellDue.map(({ pk }) => pk.S)],
    };
  }

  /** The letters that were in the queue throughout. */
  letters(queue: Queue): string[] {
    return [...queue.messages.keys()].filter((id) => this.command.lettersBefore.has(id));
  }

  #split(items: readonly Item[], prefix: string): Backlog {
    const { touches } = this.deployment;
    const unsure = touches.allBlurred(this.command, prefix);
    return { sure: items.filter(({ pk }) => !touches.blurred(this.command, pk.S)), unsure };
  }
}
