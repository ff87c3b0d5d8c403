import type { ItemChange } from '../../../lib/local/dynamodb/engine.js';
import { type Fact, type Truth, versionOf } from '../checker/truth.js';
import type { World } from '../core/world.js';

/** What one subscription has applied and corrected, and the watch on both. */
export class Ledger {
  /** When the bad deploy ran. */
  window = { since: Infinity, until: Infinity };
  /** Of an ordered subscription: what was due for correction when its run began, and when it was resumed. */
  awaited?: { readonly ids: ReadonlySet<string>; readonly resumedAt: number };
  readonly applied = new Set<string>();
  readonly corrected = new Set<string>();
  /** By its consumer's clock, which is what a correction's times are compared with. */
  readonly #markedAt = new Map<string, number>();

  constructor(
    private readonly world: World,
    private readonly truth: Truth,
    private readonly ordered: boolean,
  ) {}

  get due(): Set<string> {
    const { since, until } = this.window;
    return new Set([...this.#markedAt].filter(([, at]) => at >= since && at <= until).map(([id]) => id));
  }

  watch(changes: readonly ItemChange[]): void {
    for (const { keys, newItem } of changes) {
      const [, , , id, correction] = keys.pk.S.split('#');
      if (newItem?.outcome?.S === 'applied' && !correction) this.#markedAt.set(id, Number(newItem.at.N));
    }
  }

  /** By a process that began at `beganAt`. */
  apply(fact: Fact, beganAt: number): void {
    const { world, awaited } = this;
    if (this.applied.has(fact.id)) world.violate('guarantee 4', fact.id, `${fact.id} is applied twice`);
    this.applied.add(fact.id);
    if (!awaited || beganAt < awaited.resumedAt) return;
    const open = this.truth.historyOf(fact).find(({ id }) => awaited.ids.has(id) && !this.corrected.has(id));
    if (open) world.violate('corrections', fact.id, `${fact.id} is applied before ${open.id} is corrected`);
  }

  correct(fact: Fact): void {
    const wrong = (what: string) => this.world.violate('corrections', fact.id, `${fact.id} is corrected ${what}`);
    if (this.corrected.has(fact.id)) wrong('twice');
    if (!this.due.has(fact.id)) wrong('though it was not applied in that time');
    const isLater = (other: Fact) => this.corrected.has(other.id) && versionOf(other) > versionOf(fact);
    if (this.ordered && this.truth.historyOf(fact).some(isLater)) wrong('after a later version');
    this.corrected.add(fact.id);
    this.world.reach('event corrected');
  }

  checkEnd(): void {
    const { world } = this;
    for (const id of this.truth.events.keys())
      if (!this.applied.has(id)) world.violate('guarantee 3', id, `${id} is never applied`);
    for (const id of this.due)
      if (!this.corrected.has(id)) world.violate('corrections', id, `${id} is never corrected`);
  }
}
