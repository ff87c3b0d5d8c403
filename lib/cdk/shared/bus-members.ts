import type { IEventBus } from 'aws-cdk-lib/aws-events';
import type { IGrantable } from 'aws-cdk-lib/aws-iam';
import type { Construct } from 'constructs';
import type { MonitoringSettings } from '../../deployment/settings.js';
import type { OutboxSource } from '../outbox/source.js';
import type { Queues } from './queues.js';

export interface BusConsumer extends MonitoringSettings {
  readonly construct: Construct &
    Queues &
    Record<'grantInspect' | 'grantOperate' | 'grantErase', (grantee: IGrantable) => void>;
  readonly subscription: string;
  readonly inboxTableName: string;
  readonly handler: IGrantable;
  /** Those who have been granted `grantOperate` so far. */
  readonly operators: readonly IGrantable[];
  /** And `grantInspect`. */
  readonly inspectors: readonly IGrantable[];
  /** `isNear` says that the consumer's stack can refer to the outbox, and make no cycle. */
  offer(outbox: OutboxSource, isNear: boolean): void;
}

export interface BusOutbox {
  readonly source: OutboxSource;
  connect(consumer: BusConsumer): void;
  /** Lets an operator of `consumer` read the outbox, unless that could make two stacks depend on each other. */
  grantReadFor(consumer: Construct, operator: IGrantable): void;
  /** The same for one who only looks, and so gets no payload bucket and no heartbeat. */
  grantInspectFor(consumer: Construct, inspector: IGrantable): void;
}

interface Members {
  readonly outboxes: BusOutbox[];
  readonly consumers: BusConsumer[];
}

const MEMBERS = Symbol.for('dynamodb-outbox.members');

/** A consumer is given only a bus, so the bus is where it and the outboxes on it find each other. */
export function membersOf(bus: IEventBus): Members {
  const holder = bus as IEventBus & { [MEMBERS]?: Members };
  holder[MEMBERS] ??= { outboxes: [], consumers: [] };
  return holder[MEMBERS];
}

export function outboxesOn(buses: readonly IEventBus[]): BusOutbox[] {
  return buses.flatMap((bus) => membersOf(bus).outboxes);
}

export function joinAsOutbox(bus: IEventBus, outbox: BusOutbox): void {
  const { outboxes, consumers } = membersOf(bus);
  outboxes.push(outbox);
  for (const consumer of consumers) outbox.connect(consumer);
}

export function joinAsConsumer(bus: IEventBus, consumer: BusConsumer): void {
  const { outboxes, consumers } = membersOf(bus);
  consumers.push(consumer);
  for (const outbox of outboxes) outbox.connect(consumer);
}
