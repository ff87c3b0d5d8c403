import pLimit from 'p-limit';
import { OutboxError } from '../../base/errors.js';
import { SECOND, within } from '../../base/time.js';
import type { Action } from '../../store/dynamo/transaction.js';
import type { Inbox } from '../../store/inbox/attention.js';
import { addToRoll, type EffectItem, effectKey, readEffect, readRoll } from '../../store/inbox/effects.js';
import type { Delivery } from '../delivery/delivery.js';
import type { Effect } from '../handler/handlers.js';
import { inside } from './inside.js';
import { storedNameOfEffect } from './key.js';

/** Concurrent branches of a handler may reach their effects in another order than last time. */
const ASKING_MS = 2 * SECOND;
/** Each lease writes the whole roll, so a loop of effects would otherwise cost its length squared. */
const MAX_NAMES = 100;

/**
 * The effects that one event has begun, in any delivery. A renamed effect has a new key, and would run again. So one
 * that is new to the event does not start while the handler has not asked for one that may have happened.
 */
export class EffectRoll {
  #names: readonly string[] | undefined;
  /** Those that this delivery has asked for, or has found not to have happened. */
  readonly #accounted = new Set<string>();
  /** The run of the handler that last asked for each. */
  readonly #askedBy = new Map<string, unknown>();
  readonly #onAsk: (() => void)[] = [];
  #patience: { at: number } | undefined;
  /** At once, a delivery's leases would only conflict on the roll and the marker. */
  readonly #inTurn = pLimit(1);

  constructor(
    private readonly inbox: Inbox,
    private readonly delivery: Delivery,
    private readonly retentionSeconds: number,
  ) {
    // A first delivery assumes that it is empty, and its first lease checks that.
    if (delivery.attempt === 1) this.#names = [];
  }

  ask(storedName: string): void {
    this.#accounted.add(storedName);
    this.#askedBy.set(storedName, inside.getStore()?.owner);
    for (const check of this.#onAsk) check();
  }

  /** An effect that may have happened since `failedAt`, and that this run of the handler has not asked for. */
  async sequelTo(failedAt: number): Promise<string | undefined> {
    const run = inside.getStore()?.owner;
    const isUnasked = (name: string): boolean => this.#askedBy.get(name) !== run;
    const names = (await readRoll(this.inbox, this.delivery.envelope)).filter(isUnasked);
    const stored = await Promise.all(names.map((name) => this.#read(name)));
    const later = names.filter(
      (_, at) => stored[at]?.status !== 'absent' && (stored[at]?.firstAttemptAt ?? 0) >= failedAt,
    );
    return this.#stillUnasked(() => later.find(isUnasked));
  }

  #read(storedName: string): Promise<EffectItem | undefined> {
    return readEffect(this.inbox, effectKey(this.inbox.subscription, storedName, this.delivery.envelope));
  }

  /** What `find` gives once the handler's other branches have had time to ask. */
  async #stillUnasked(find: () => string | undefined): Promise<string | undefined> {
    if (find() === undefined) return undefined;
    const { deadline, link } = this.inbox;
    const now = link.system.now();
    this.#patience ??= { at: now + Math.min(ASKING_MS, (deadline.at - now) / 2) };
    const allAsked = new Promise<void>((resolve) => this.#onAsk.push(() => find() === undefined && resolve()));
    await within(allAsked, this.#patience, link.system, 'The handler').catch(() => {});
    return find();
  }

  /** Has `lease` commit the effect's lease together with the actions that it is given, and says whether that held. */
  enrol(
    { name, effect, isNew }: { name: string; effect: Effect<unknown>; isNew: boolean },
    lease: (actions: Action[]) => Promise<boolean>,
  ): Promise<boolean> {
    const { inbox, delivery, retentionSeconds } = this;
    const storedName = storedNameOfEffect(name, effect);
    // No delivery asks for it again once the effect around it is done, and that one stands for it.
    if (inside.getStore()?.nested) return lease([]);
    return this.#inTurn(async () => {
      for (;;) {
        this.#names ??= await readRoll(inbox, delivery.envelope);
        const names = this.#names;
        if (names.includes(storedName)) return lease([]);
        if (isNew && effect.storedAs !== name) await this.#refuseRename(name, names);
        if (names.length >= MAX_NAMES) return lease([]);
        // If the lease throws, it may have landed.
        this.#names = undefined;
        const held = await lease([addToRoll(inbox, delivery.envelope, names, storedName, retentionSeconds)]);
        this.#names = held ? [...names, storedName] : await readRoll(inbox, delivery.envelope);
        if (held || this.#names.length <= names.length) return held;
      }
    });
  }

  async #refuseRename(name: string, names: readonly string[]): Promise<void> {
    const isUnaccounted = (each: string): boolean => !this.#accounted.has(each);
    const dropIfAbsent = async (each: string): Promise<void> => {
      if ((await this.#read(each))?.status === 'absent') this.#accounted.add(each);
    };
    await Promise.all(names.filter(isUnaccounted).map(dropIfAbsent));
    const earlier = await this.#stillUnasked(() => names.find(isUnaccounted));
    if (earlier === undefined) return;
    throw new OutboxError(
      'EFFECT_RENAMED',
      `The effect ${name} was not started: this event has run ${earlier}, which its handler has not asked for. If ` +
        `they are one effect, give it storedAs: '${earlier}'. If not, give it storedAs: '${name}'.`,
    );
  }
}
