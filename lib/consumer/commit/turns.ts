import { SECOND, type System } from '../../base/time.js';

/** After this long, a turn ends for the sake of those who wait, so that one slow event cannot stop the others. */
const LONGEST_TURN_MS = SECOND;

/** One party's place: the items that it holds, or those that it waits for. */
export class Turn<Offer> {
  items: readonly string[] = [];
  /** What a holder may do on its behalf while it waits. */
  offer?: Offer;
  /** When it got its items, for as long as it has them. */
  heldSince?: number;
  wake?: () => void;
  cancelTimer?: () => void;
}

/** Gives each item to one party at a time. A party gets all of its items or none, so no two can deadlock. */
export class Turns<Offer> {
  readonly #holders = new Map<string, Turn<Offer>>();
  readonly #waiting = new Map<string, Set<Turn<Offer>>>();

  constructor(private readonly system: Pick<System, 'now' | 'setTimer'>) {}

  /**
   * Resolves when `turn` holds `items`, or when a holder has taken it over. If it holds some already and the rest are
   * free, it keeps its place.
   */
  async take(turn: Turn<Offer>, items: readonly string[], offer?: Offer): Promise<void> {
    if (this.#areFree(items, turn)) {
      const before = turn.items;
      for (const item of before) this.#holders.delete(item);
      this.#hold(turn, items);
      return this.#handOn(before);
    }
    this.release(turn);
    Object.assign(turn, { items, offer });
    for (const item of items) {
      this.#waiting.set(item, (this.#waiting.get(item) ?? new Set()).add(turn));
      this.#limit(this.#holders.get(item));
    }
    await new Promise<void>((resolve) => {
      turn.wake = resolve;
    });
  }

  release(turn: Turn<Offer>): void {
    if (turn.heldSince === undefined) return;
    const { items } = turn;
    turn.cancelTimer?.();
    Object.assign(turn, { items: [], heldSince: undefined, cancelTimer: undefined });
    for (const item of items) this.#holders.delete(item);
    this.#handOn(items);
  }

  /** Lets `holder` take over, with their items, those who wait for `item` and whose offers `accept` takes. */
  takeOver(holder: Turn<Offer>, item: string, accept: (offer: Offer) => boolean): void {
    for (const turn of this.#waiting.get(item) ?? []) {
      if (!turn.offer || !this.#areFree(turn.items, holder) || !accept(turn.offer)) continue;
      this.#stopWaiting(turn);
      this.#hold(holder, [...holder.items, ...turn.items.filter((one) => !this.#holders.has(one))]);
      turn.items = [];
    }
  }

  #areFree(items: readonly string[], turn: Turn<Offer>): boolean {
    return items.every((item) => (this.#holders.get(item) ?? turn) === turn);
  }

  #hold(turn: Turn<Offer>, items: readonly string[]): void {
    turn.items = items;
    turn.heldSince ??= this.system.now();
    for (const item of items) this.#holders.set(item, turn);
    if (items.some((item) => this.#waiting.has(item))) this.#limit(turn);
  }

  #limit(holder: Turn<Offer> | undefined): void {
    if (holder?.heldSince === undefined) return;
    const left = Math.max(0, holder.heldSince + LONGEST_TURN_MS - this.system.now());
    holder.cancelTimer ??= this.system.setTimer(() => this.release(holder), left);
  }

  #stopWaiting(turn: Turn<Offer>): void {
    for (const item of turn.items) {
      const queue = this.#waiting.get(item);
      if (queue?.delete(turn) && queue.size === 0) this.#waiting.delete(item);
    }
    turn.wake?.();
  }

  #handOn(items: readonly string[]): void {
    for (const item of items) {
      for (const turn of this.#waiting.get(item) ?? []) {
        if (this.#holders.has(item)) break;
        if (!this.#areFree(turn.items, turn)) continue;
        this.#stopWaiting(turn);
        this.#hold(turn, turn.items);
      }
    }
  }
}
