import { HOUR } from '../../../../lib/base/time.js';
import type { Item } from '../../../../lib/local/dynamodb/item.js';
import type { Delivery } from '../../../../lib/operator/reading/deliveries.js';
import type { SimulatedConsumer } from '../../app/consumer.js';
import { SOURCE } from '../../app/contracts.js';
import type { Deployment } from '../../app/deployment.js';
import { MARKER_RETENTION_MS } from '../applications.js';
import { type Fact, versionOf } from '../truth.js';
import type { Command } from './command.js';

export const SETTLED = ['applied', 'passed', 'stale', 'discarded', 'settled'];

/** What a command should say of each event at each consumer, by the checker's record. */
export class Deliveries {
  constructor(
    private readonly deployment: Deployment,
    private readonly command: Command,
  ) {}

  /** The events that the command selects and the outbox holds. `steady` ones were the same for all of its run. */
  stored(): { fact: Fact; item: Item; steady: boolean }[] {
    const { truth, dynamo, touches } = this.deployment;
    const { command } = this;
    return [...truth.events.values()].flatMap((fact) => {
      const key = `event#${fact.id}`;
      const item = dynamo.tables.outbox.get(key);
      const unsure = command.options.aggregate ? touches.blurred(command, key) : touches.moved(command, key);
      return item && command.selects(fact.id) ? [{ fact, item, steady: !unsure }] : [];
    });
  }

  isRouted({ record }: SimulatedConsumer, fact: Fact): boolean {
    return record.wants(fact) || this.isSequential({ record }, fact);
  }

  isSequential({ record }: Pick<SimulatedConsumer, 'record'>, fact: Fact): boolean {
    return record.subscription.ordering?.mode === 'sequential' && record.orderOf(fact) !== undefined;
  }

  /** Nothing, if the state may have changed while the command ran. */
  stateOf(consumer: SimulatedConsumer, fact: Fact): Delivery['state'] | undefined {
    const { dynamo, touches } = this.deployment;
    const { command } = this;
    const { name, record } = consumer;
    const markerKey = `marker#${name}#${SOURCE}#${fact.id}`;
    const marker = dynamo.tables.inbox.get(markerKey);
    const old = this.#isOld(fact);
    if (touches.moved(command, markerKey) || old !== this.#isOld(fact, command.clockAtStart)) return undefined;
    if (marker?.kind.S === 'failure') return marker.attentionKey.S.includes('#waiting#') ? 'waiting' : 'failed';
    // So old an event may have had several markers, one after another.
    if (marker && old) return marker.outcome.S;
    if (!old && record.appliedAt.has(fact.id)) return 'applied';
    if (!old && record.discarded.has(fact.id)) return 'discarded';
    if (marker) return record.wants(fact) ? 'stale' : 'passed';
    if (!this.isRouted(consumer, fact)) return 'not-routed';
    const order = record.orderOf(fact);
    if (order === undefined) return old ? 'forgotten' : 'not-seen';

    const stream = `${name}#${SOURCE}#order#${order}`;
    const heldKey = `held#${stream}#${fact.envelope.aggregate?.previousVersion}`;
    if (touches.moved(command, heldKey) || touches.moved(command, `cursor#${stream}`)) return undefined;
    if (dynamo.tables.inbox.has(heldKey)) return 'held';
    if ((consumer.cursorOf(order) ?? -1) < versionOf(fact)) return 'not-seen';
    return old ? 'settled' : 'skipped';
  }

  /** Whether the consumer could be done with the event by now. That never ceases to be so, whatever else moves. */
  mayBeSettled({ record }: SimulatedConsumer, fact: Fact): boolean {
    if (record.appliedAt.has(fact.id) || record.discarded.has(fact.id)) return true;
    if (!record.wants(fact) || this.#isOld(fact)) return true;
    const overtaken = versionOf(fact) < (record.lastApplied.get(record.orderOf(fact) ?? '') ?? -1);
    return overtaken && record.subscription.ordering?.mode === 'latest';
  }

  /** Reports the state if it is not the record's. */
  check(consumer: SimulatedConsumer, fact: Fact, said: string | undefined): void {
    const state = this.stateOf(consumer, fact);
    const right = state ? said === state : !SETTLED.includes(said ?? '') || this.mayBeSettled(consumer, fact);
    if (!right) this.command.wrong(fact.id, `says that ${fact.id} is ${said} at ${consumer.name}, not ${state}`);
  }

  #isOld({ envelope }: Fact, now = this.command.process.system.now()): boolean {
    const since = Math.max(Date.parse(envelope.occurredAt), Date.parse(envelope.availableAt ?? envelope.occurredAt));
    return now - since > MARKER_RETENTION_MS - HOUR;
  }
}
