import { HOUR } from '../../../lib/base/time.js';
import type { SimulatedConsumer } from '../app/consumer.js';
import { HANDLER_DEFECTS, SOURCE } from '../app/contracts.js';
import type { Deployment } from '../app/deployment.js';
import { MARKER_RETENTION_MS } from './applications.js';
import { keptEnvelope } from './kept.js';
import { type Fact, versionOf } from './truth.js';

/** Judges a system at rest: what has become of each event in one subscription, and whether that has a cause. */
export class Outcomes {
  readonly #held: Set<string>;
  readonly #deadLetters: Set<string>;

  constructor(
    private readonly deployment: Deployment,
    private readonly consumer: SimulatedConsumer,
  ) {
    this.#held = new Set(consumer.items('held').map((item) => keptEnvelope(item).eventId));
    this.#deadLetters = new Set(consumer.deadLettered());
  }

  /** Whether the subscription is owed nothing more for the event. */
  isFinished(fact: Fact): boolean {
    const { record } = this.consumer;
    if (record.appliedAt.has(fact.id) || !record.delivered.has(fact.id)) return true;
    if (record.discarded.has(fact.id)) return true;
    const order = record.orderOf(fact);
    if (order === undefined) return !record.wants(fact);
    const version = versionOf(fact);
    if (record.subscription.ordering?.mode === 'latest') return version < (record.lastApplied.get(order) ?? -1);
    if (version > this.#cursor(order)) return false;
    if (!record.wants(fact) || version <= (record.skippedTo.get(order) ?? -1)) return true;
    // With no marker, the inbox cannot tell so old a late version from a duplicate.
    return this.#isLateVersion(fact) && this.#isOld(fact);
  }

  /** Where an operator would find the event. */
  whereVisible(fact: Fact): string | undefined {
    if (this.#inboxItem(fact)?.kind.S === 'failure') return 'failed';
    if (this.#held.has(fact.id)) return 'held';
    if (this.#deadLetters.has(fact.id)) return 'dead-lettered';
    return this.consumer.record.forgotten.has(fact.id) ? 'forgotten by its dead-letter queue' : undefined;
  }

  /** Why an unfinished event waits, by the checker's own record. */
  causeOf(fact: Fact): string | undefined {
    const { record } = this.consumer;
    const order = record.orderOf(fact);
    const sequential = order !== undefined && record.subscription.ordering?.mode === 'sequential';
    const history = this.deployment.truth.historyOf(fact);
    if (sequential && this.#held.has(fact.id)) {
      const next = history.find((other) => versionOf(other) > this.#cursor(order));
      // The message that would have gone on to the held events is itself in the dead-letter queue.
      if (
        history.some(({ id }) => record.exhausted.has(id) && (this.#deadLetters.has(id) || record.forgotten.has(id)))
      ) {
        return 'a message of its order used up its receives';
      }
      if (
        next &&
        history.some((other) => record.committedLate.has(other.id) && versionOf(other) === this.#cursor(order))
      ) {
        return 'a commit landed after its event had begun to wait';
      }
      if (record.skipsCutShort.has(order) && record.skippedTo.get(order) === this.#cursor(order))
        return 'a skip was cut short';
      if (next && versionOf(next) < versionOf(fact)) return 'an earlier version has not been applied';
    }
    if (this.#fails(fact)) return 'its handler fails';
    if (record.exhausted.has(fact.id)) return 'faults used up its receives';
    if (order !== undefined && history.some((other) => other.data.defect === 'hangs')) {
      if (!this.deployment.world.cured && !this.#held.has(fact.id)) return 'a handler of its order hangs';
    }
    if (record.doubts.has(fact.envelope.operationId ?? fact.id)) return 'its effect is in doubt';
    if (sequential && this.#isLateVersion(fact)) return 'it came after its order had started';
    return this.#isOld(fact) ? 'it is older than its marker' : undefined;
  }

  #fails(fact: Fact): boolean {
    const defect = this.deployment.truth.defectOf(fact.id);
    return this.consumer.record.wants(fact) && HANDLER_DEFECTS.some((known) => known === defect);
  }

  #isLateVersion(fact: Fact): boolean {
    const order = fact.envelope.aggregate?.id as string;
    return versionOf(fact) <= (this.consumer.record.startedAfter.get(order) ?? -1);
  }

  #isOld(fact: Fact): boolean {
    const { now, scenario } = this.deployment.world;
    return now - Date.parse(fact.envelope.occurredAt) > MARKER_RETENTION_MS - HOUR - scenario.skewMs;
  }

  #inboxItem({ id }: Fact) {
    return this.deployment.dynamo.tables.inbox.get(`marker#${this.consumer.name}#${SOURCE}#${id}`);
  }

  #cursor(order: string): number {
    return this.consumer.cursorOf(order) ?? -1;
  }
}
