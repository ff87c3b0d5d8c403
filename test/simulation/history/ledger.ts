import type { Envelope } from '../../../lib/events/envelope.js';
import type { ItemChange } from '../../../lib/local/dynamodb/engine.js';
import type { Json } from '../../../lib/local/wire.js';
import { storedEnvelope } from '../../support/binary.js';
import type { BusWatcher } from '../aws/bus.js';
import type { World } from '../core/world.js';

export interface Fact {
  readonly id: string;
  readonly order: string;
  readonly version: number;
  /** When the bus first and last took it. */
  acceptedAt?: number;
  lastAcceptedAt?: number;
  /** The latest that its item has shown. */
  publishedAt: number;
  /** An erasure has reported that it is gone. */
  erased?: boolean;
  /** It lists its secret as personal, so an erasure must leave the rest. */
  readonly personal: boolean;
}

/** What every payload holds, so that a search can find it. */
export const secretOf = (eventId: string): string => `<${eventId}>`;

/** Whether the handler of `charging` runs the event's effect without testing `tx.backfill`. */
export const isCareless = (eventId: string): boolean => Number(eventId.slice(1)) % 3 === 0;

/** The checker's own record of a history: what was committed, published, applied and charged. */
export class Ledger implements BusWatcher {
  readonly facts = new Map<string, Fact>();
  /** When the new consumers' queues were made, and when their rules went live. */
  birth = Infinity;
  liveSince = Infinity;
  readonly #applied = new Set<string>();
  readonly #versions = new Map<string, number>();

  constructor(private readonly world: World) {}

  defectOf(): undefined {}
  failedUnexplained(): void {}

  accepted(_entry: Json, { eventId }: Envelope): void {
    const fact = this.facts.get(eventId) as Fact;
    fact.acceptedAt ??= this.world.now;
    fact.lastAcceptedAt = this.world.now;
  }

  watch(changes: readonly ItemChange[]): void {
    for (const { tableName, oldItem, newItem } of changes) {
      if (tableName === 'domain' && newItem)
        this.#apply(newItem.subscription.S, newItem.eventId.S, newItem.backfill.BOOL, newItem.whole.BOOL);
      if (tableName === 'inbox' && newItem?.envelope) this.#keep(newItem.envelope.S);
      if (newItem?.kind?.S !== 'event') continue;
      const { eventId: id, aggregate, personal } = JSON.parse(storedEnvelope(newItem));
      if (!oldItem && !this.facts.has(id)) {
        this.facts.set(id, {
          id,
          order: aggregate.id,
          version: aggregate.version,
          publishedAt: 0,
          personal: personal !== undefined,
        });
      }
      const fact = this.facts.get(id) as Fact;
      fact.publishedAt = Math.max(fact.publishedAt, Number(newItem.publishedAt?.N ?? 0));
    }
  }

  /** It has no live copy: the bus took it, and it was marked, only before the birth. */
  isHistory({ lastAcceptedAt = Infinity, publishedAt }: Fact): boolean {
    return lastAcceptedAt < this.birth && publishedAt < this.birth;
  }

  charged(subscription: string, eventId: string): void {
    if (!this.isHistory(this.facts.get(eventId) as Fact)) return;
    this.world.violate('backfill', eventId, `${subscription} ran an effect for ${eventId}, which is history`);
  }

  hasApplied(subscription: string, eventId: string): boolean {
    return this.#applied.has(`${subscription} ${eventId}`);
  }

  /** At the write, since a held or failed copy is gone again by the end. */
  #keep(envelope: string): void {
    const [, id = ''] = /<(\w+)>/.exec(envelope) ?? [];
    if (this.facts.get(id)?.erased) this.world.violate('erasure', id, `${id} was stored again after its erasure`);
  }

  #apply(subscription: string, eventId: string, backfill: boolean, whole: boolean): void {
    const { world } = this;
    const fact = this.facts.get(eventId) as Fact;
    world.log?.(`${subscription} APPLIES ${eventId}${backfill ? ' as history' : ''}`);
    world.reach(backfill ? 'applied from a backfill' : 'applied beside a backfill');
    if (!whole) world.reach('applied without its personal fields');
    if (whole && fact.erased)
      world.violate('erasure', eventId, `${subscription} committed ${eventId} after its erasure`);
    if (this.hasApplied(subscription, eventId))
      world.violate('guarantee 4', eventId, `${subscription} applied ${eventId} twice`);
    this.#applied.add(`${subscription} ${eventId}`);
    if (backfill && (fact.acceptedAt ?? 0) >= this.liveSince) {
      world.violate('backfill', eventId, `the live event ${eventId} reached ${subscription} as history`);
    }
    if (!backfill && this.isHistory(fact)) {
      world.violate('backfill', eventId, `${eventId} lost its mark on the way to ${subscription}`);
    }
    if (subscription !== 'rebuilt') return;
    const last = this.#versions.get(fact.order) ?? 0;
    if (fact.version <= last) world.violate('guarantee 5', eventId, `${eventId} was applied after version ${last}`);
    this.#versions.set(fact.order, fact.version);
  }
}
