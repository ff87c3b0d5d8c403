import { SECOND } from '../../../lib/base/time.js';
import { DEFAULTS } from '../../../lib/deployment/settings.js';
import type { Subscription } from '../../../lib/index.js';
import type { ItemChange } from '../../../lib/local/dynamodb/engine.js';
import type { Item } from '../../../lib/local/dynamodb/item.js';
import type { Message } from '../aws/queues.js';
import type { World } from '../core/world.js';
import { type Fact, type Truth, versionOf } from './truth.js';

export const MARKER_RETENTION_MS = DEFAULTS.markerRetentionSeconds * SECOND;

/** Guarantees 4 and 5 for one subscription, and the record of what became of each event there. */
export class Applications {
  readonly appliedAt = new Map<string, number>();
  /** What reached the queue or the rule's dead-letter queue. */
  readonly delivered = new Set<string>();
  /** What an operator forced, what one asked to discard, and what then was discarded. */
  readonly admitted = new Set<string>();
  readonly mayDiscard = new Set<string>();
  readonly discarded = new Set<string>();
  /** What used up its receives, or failed delivery, while faults were on. */
  readonly exhausted = new Set<string>();
  /** What a dead-letter queue forgot, because nobody came for 14 days. */
  readonly forgotten = new Set<string>();
  /** What was applied by a commit that was sent before its event began to wait, and its message went. */
  readonly committedLate = new Set<string>();
  /** By order: how far an operator asked to skip, and how far one did. */
  readonly maySkipTo = new Map<string, number>();
  readonly skippedTo = new Map<string, number>();
  /** The orders for which `skip` crashed or reported an error, and was not run again. */
  readonly skipsCutShort = new Set<string>();
  /** By order: the version that `start: 'any'` started after, and the highest that was applied. */
  readonly startedAfter = new Map<string, number>();
  readonly lastApplied = new Map<string, number>();
  /** The events and operations whose effect was left unsettled, until a worker settles it. */
  readonly doubts = new Set<string>();

  constructor(
    private readonly world: World,
    private readonly truth: Truth,
    readonly subscription: Subscription,
  ) {}

  wants({ envelope }: Fact): boolean {
    const { events, where } = this.subscription;
    if (where && !where.tenant.includes(envelope.metadata?.tenant as string)) return false;
    return events.some(({ type }) => type === envelope.eventType);
  }

  /** The order whose sequence the event is part of, in this subscription. */
  orderOf({ envelope: { aggregate } }: Fact): string | undefined {
    const ordered = aggregate?.version !== undefined && aggregate.type === this.subscription.ordering?.aggregate;
    return ordered ? aggregate.id : undefined;
  }

  arrived({ eventId, body }: Message): void {
    this.delivered.add(eventId);
    if (JSON.parse(body)['outbox-admitted']) this.admitted.add(eventId);
  }

  /** Notes the inbox's decisions that the workload cannot see: discards, skips, late starts and doubts. */
  watch(changes: readonly ItemChange[]): void {
    const { world, truth } = this;
    for (const { tableName, keys, oldItem, newItem } of changes) {
      const [kind, name, , id, order] = keys.pk.S.split('#');
      if (tableName !== 'inbox' || name !== this.subscription.name || !newItem) continue;
      if (oldItem?.wait && Number(newItem.at?.N) < Number(oldItem.lastError.M.at.N) + world.scenario.skewMs) {
        if (oldItem.lastError.M.category.S !== 'OUTCOME_UNKNOWN') this.committedLate.add(id);
      }
      if (kind === 'held') world.reach('event held');
      else if (kind === 'cursor') this.#cursorMoved(order, oldItem, newItem, changes.length === 1);
      else if (newItem.outcome?.S === 'discarded') {
        if (!this.mayDiscard.has(id)) world.violate('guarantee 4', id, `${name} discarded ${id}, and nobody asked`);
        this.discarded.add(id);
      } else if (kind === 'effect') {
        const eventId = newItem.eventId.S;
        const operation = truth.events.get(eventId)?.envelope.operationId ?? eventId;
        world.log?.(`the effect of ${eventId} in ${name} is now ${newItem.status.S}`);
        if (['running', 'unknown'].includes(newItem.status.S)) this.doubts.add(operation);
        else if (!newItem.audit) this.doubts.delete(operation);
      }
    }
  }

  applied(fact: Fact): void {
    const { world } = this;
    const { id } = fact;
    const { name } = this.subscription;
    const earlier = this.appliedAt.get(id);
    world.reach(`applied by ${name}`);
    if (!this.wants(fact)) world.violate('guarantee 4', id, `${name} applied ${id}, which it does not subscribe to`);
    if (earlier !== undefined) {
      // Forcing admits a second application, but only once the marker has had its time.
      const forgotten = world.now - fact.availableAt >= MARKER_RETENTION_MS - world.scenario.skewMs;
      if (forgotten && this.admitted.has(id)) world.reach('forced second application');
      else world.violate('guarantee 4', id, `${name} applied ${id} twice`);
    }
    this.appliedAt.set(id, earlier ?? world.now);
    const order = this.orderOf(fact);
    if (order !== undefined) this.#checkOrder(fact, order);
  }

  #checkOrder(fact: Fact, order: string): void {
    const { world } = this;
    const { name, ordering } = this.subscription;
    const version = versionOf(fact);
    const last = this.lastApplied.get(order);
    const wrong = (how: string) =>
      world.violate('guarantee 5', order, `${name} applied ${fact.id}, version ${version} of ${order}, ${how}`);
    if (last !== undefined && version <= last) {
      if (ordering?.mode === 'sequential' && this.admitted.has(fact.id)) world.reach('forced out of order');
      else wrong(`after version ${last}`);
      return;
    }
    this.lastApplied.set(order, version);
    if (ordering?.mode !== 'sequential') return;

    const floor = Math.max(last ?? -1, this.skippedTo.get(order) ?? -1, this.startedAfter.get(order) ?? -1);
    const between = this.truth
      .historyOf(fact)
      .filter((other) => versionOf(other) > floor && versionOf(other) < version);
    const missed = between.find((other) => this.wants(other) && !this.discarded.has(other.id));
    if (missed) wrong(`before ${missed.id}, version ${versionOf(missed)}`);
  }

  #cursorMoved(order: string, from: Item | undefined, to: Item, alone: boolean): void {
    const { world } = this;
    const { name, ordering } = this.subscription;
    const version = Number(to.version?.N ?? -1);
    const wrong = (how: string) => world.violate('guarantee 5', order, `${name} moved ${order} to ${version}, ${how}`);
    if (version < Number(from?.version?.N ?? -1)) wrong('which is backwards');
    if (to.audit) {
      if (version > (this.maySkipTo.get(order) ?? -1)) wrong('further than anyone asked to skip');
      this.skippedTo.set(order, version);
    } else if (alone && ordering?.start === 'any' && to.version && version <= Number(from?.startAfter?.N)) {
      this.startedAfter.set(order, version);
    }
  }
}
