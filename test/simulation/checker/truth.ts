import { createHash } from 'node:crypto';
import type { Envelope, NewEvent } from '../../../lib/index.js';
import type { ItemChange } from '../../../lib/local/dynamodb/engine.js';
import type { Cancellation } from '../../../lib/writer/cancellations.js';
import { storedEnvelope } from '../../support/binary.js';
import type { Data } from '../app/contracts.js';
import { isJunk } from '../aws/queues.js';
import type { World } from '../core/world.js';

/** What a producer or one run of a handler asked to have committed. */
export interface Intent {
  readonly id: string;
  /** Of all the intents with one scope, one at most may commit: a key, a call, or an event in a subscription. */
  readonly scope: string;
  readonly events: readonly NewEvent[];
  readonly cancel?: Cancellation;
  /** What it adds to one of the sums. */
  readonly adds?: { readonly pk: string; readonly amount: number };
  /** Checks and records what is particular to it, at the moment that it commits. */
  onCommit(earlier: Intent | undefined): void;
  committedAt?: number;
  /** The error with which its caller was told that it surely had not committed. */
  refusedWith?: string;
}

export interface Fact {
  readonly id: string;
  readonly data: Data;
  readonly json: string;
  readonly envelope: Envelope;
  readonly committedAt: number;
  /** When it could first be published. */
  readonly availableAt: number;
  acceptedAt?: number;
  cancelled?: boolean;
}

export const versionOf = (fact: Fact) => fact.envelope.aggregate?.version as number;

/**
 * The checker's own record of what was committed, and the watch on guarantee 1. The workload declares each intent
 * before it calls the package, and every intent writes a row in the domain table that names it.
 */
export class Truth {
  readonly events = new Map<string, Fact>();
  /** Each aggregate's versioned events in the order of their commits, by `type/id`. */
  readonly histories = new Map<string, Fact[]>();
  readonly committed = new Map<string, Intent>();
  /** The events that a publisher may have taken up, and so can no longer be cancelled. */
  readonly claimed = new Set<string>();
  readonly #intents = new Map<string, Intent>();

  constructor(private readonly world: World) {}

  /** Returns the write that goes with the intent. It has no condition, so it stops no second commit. */
  declare(intent: Intent) {
    this.#intents.set(intent.id, intent);
    const Update = {
      TableName: 'domain',
      Key: { pk: intent.scope },
      UpdateExpression: 'SET intent = :intent ADD commits :one',
      ExpressionAttributeValues: { ':intent': intent.id, ':one': 1 },
    };
    return { Update };
  }

  defectOf(eventId: string): Data['defect'] {
    const data = this.events.get(eventId)?.data;
    return data?.incurable || !this.world.cured ? data?.defect : undefined;
  }

  historyOf({ envelope: { aggregate } }: Fact): Fact[] {
    return this.histories.get(`${aggregate?.type}/${aggregate?.id}`) ?? [];
  }

  watch(changes: readonly ItemChange[]): void {
    const { world } = this;
    const created = new Map<string, string>();
    const cancelled = new Set<string>();
    for (const { keys, oldItem, newItem } of changes) {
      if (newItem?.kind?.S !== 'event') continue;
      const id = keys.pk.S.split('#')[1];
      if (isJunk(id)) continue;
      // A very late mark may bring back an event that TTL had pruned.
      if (!oldItem && newItem.status.S !== 'published') created.set(id, storedEnvelope(newItem));
      if (!oldItem && newItem.envelope.B) world.reach('envelope compressed');
      if (newItem.cancelledAt && !oldItem?.cancelledAt) cancelled.add(id);
      if (!['scheduled', 'discarded'].includes(newItem.status.S)) this.claimed.add(id);
    }

    for (const { tableName, newItem } of changes) {
      const intent = tableName === 'domain' && this.#intents.get(newItem?.intent?.S);
      if (!intent) continue;
      world.log?.(`COMMIT ${intent.scope} as ${intent.id} ${intent.events.map((event) => event.eventId).join(' ')}`);
      if (intent.refusedWith) {
        world.violate('guarantee 1', intent.scope, `${intent.id} committed after it failed with ${intent.refusedWith}`);
      }
      intent.onCommit(this.committed.get(intent.scope));
      intent.committedAt = world.now;
      this.committed.set(intent.scope, intent);
      for (const event of intent.events) {
        const json = created.get(event.eventId);
        if (json) this.#record(event, json);
        else world.violate('guarantee 1', intent.scope, `${intent.id} committed without its event ${event.eventId}`);
        created.delete(event.eventId);
      }
      const target = this.events.get(intent.cancel?.eventId ?? '');
      if (!target) continue;
      if (intent.cancel?.ifTooLate === 'ignore' && this.claimed.has(target.id) && !cancelled.has(target.id)) {
        world.reach('late cancellation ignored');
        continue;
      }
      if (!cancelled.delete(target.id) && !target.cancelled) {
        world.violate('guarantee 1', target.id, `${intent.id} committed without cancelling ${target.id}`);
      }
      if (target.acceptedAt)
        world.violate('guarantee 1', target.id, `${target.id} was cancelled after it was published`);
      target.cancelled = true;
      world.reach('event cancelled');
    }

    for (const id of [...created.keys(), ...cancelled]) {
      world.violate('guarantee 1', id, `${id} was created or cancelled without the writes of its commit`);
    }
    this.#checkSums(changes);
  }

  /** A sum moves by exactly what the intents that committed with it add, however many were merged. */
  #checkSums(changes: readonly ItemChange[]): void {
    const owed = new Map<string, number>();
    const owe = (pk: string, amount: number) => owed.set(pk, (owed.get(pk) ?? 0) + amount);
    let adders = 0;
    for (const { tableName, keys, oldItem, newItem } of changes) {
      if (tableName !== 'domain') continue;
      if (keys.pk.S.startsWith('sum#')) owe(keys.pk.S, Number(oldItem?.amount.N ?? 0) - Number(newItem?.amount.N));
      const adds = this.#intents.get(newItem?.intent?.S)?.adds;
      if (!adds) continue;
      owe(adds.pk, adds.amount);
      adders++;
    }
    if (adders > 1) this.world.reach('commits merged');
    for (const [pk, amount] of owed) {
      if (amount !== 0) this.world.violate('guarantee 4', pk, `${pk} is off by ${-amount} after a commit`);
    }
  }

  #record({ eventId: id, data, options }: NewEvent, json: string): void {
    const { world } = this;
    const envelope: Envelope = JSON.parse(json);
    const payload = JSON.stringify(data);
    const faithful = envelope.dataRef
      ? envelope.dataRef.sha256 === createHash('sha256').update(payload).digest('hex')
      : JSON.stringify(envelope.data) === payload;
    if (!faithful || envelope.eventId !== id) world.violate('guarantee 1', id, `${id} is stored with other content`);
    if (envelope.dataRef) world.reach('payload in S3');
    const availableAt = Math.max(world.now, Number(options.availableAt ?? 0));
    const fact: Fact = { id, data: data as Data, json, envelope, committedAt: world.now, availableAt };
    this.events.set(id, fact);

    const asked = options.aggregate;
    if (asked?.version === undefined) return;
    const history = this.historyOf(fact);
    const last = history.at(-1)?.envelope.aggregate?.version ?? null;
    const version = asked.version === 'next' ? (last ?? 0) + 1 : asked.version;
    if (versionOf(fact) !== version || version <= (last ?? -1) || envelope.aggregate?.previousVersion !== last) {
      world.violate('guarantee 5', id, `${id} has ${JSON.stringify(envelope.aggregate)}, after version ${last}`);
    }
    history.push(fact);
    this.histories.set(`${asked.type}/${asked.id}`, history);
  }
}
