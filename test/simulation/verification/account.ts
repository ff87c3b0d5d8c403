import { MINUTE } from '../../../lib/base/time.js';
import type { ItemChange } from '../../../lib/local/dynamodb/engine.js';
import type { Item } from '../../../lib/local/dynamodb/item.js';
import { SOURCE } from '../app/contracts.js';
import { isWaitingItem } from '../app/monitor.js';
import type { Message } from '../aws/queues.js';
import { type Fact, versionOf } from '../checker/truth.js';
import type { Process } from '../core/process.js';
import { Asked, type Deploy, lists, takes } from './asked.js';
import type { VerificationSimulation } from './simulation.js';

const isLostItem = (item: Item | undefined) => item?.lastError?.M.category.S === 'NOT_DELIVERED';

/** Guarantee 3 for one subscription's name, over all the stacks that it is deployed in. */
export class Account {
  readonly asked: Asked;
  readonly appliedAt = new Map<string, number>();
  /** What a rule took, and did not lose. */
  readonly routed = new Set<string>();
  /** What had a message purged or dead-lettered. */
  readonly mislaid = new Set<string>();
  /** What was in a batch that an event crashed. */
  readonly crashed = new Set<string>();
  /** By event: how many messages reached a queue. */
  readonly arrivals = new Map<string, number>();
  /** The deploy whose settings each run of the monitor has. */
  readonly monitors = new WeakMap<Process, Deploy>();
  /** When the `delivery` alarm's metric was last above zero. */
  alarmedAt = 0;
  verifiedUntil = 0;
  /** An operator is sending everything again, whether or not it was asked for. */
  replaying = false;
  readonly #lastApplied = new Map<string, number>();

  constructor(
    private readonly simulation: VerificationSimulation,
    readonly name: string,
  ) {
    this.asked = new Asked(simulation.world, (fact) => simulation.publications.lastPublished(fact));
  }

  get record(): Item | undefined {
    return this.simulation.dynamo.tables.inbox.get(`subscription#${this.name}`);
  }

  get hasWaits(): boolean {
    const items = [...this.simulation.dynamo.tables.inbox.values()];
    return items.some((item) => isWaitingItem(item) && item.pk.S.split('#')[1] === this.name);
  }

  arrived({ eventId }: Message): void {
    this.arrivals.set(eventId, (this.arrivals.get(eventId) ?? 0) + 1);
    if (!this.replaying) this.#checkAsked(eventId, 'was sent');
  }

  applied(fact: Fact, asHistory: boolean): void {
    const { world } = this.simulation;
    const { id, envelope } = fact;
    if (this.appliedAt.has(id)) world.violate('guarantee 4', id, `${this.name} applied ${id} twice`);
    this.appliedAt.set(id, world.now);
    if (asHistory) world.reach('replay applied as history');
    if (asHistory ? this.asked.isOwed(fact) : !this.#mayBeLive(fact)) {
      world.violate('marks', id, `${this.name} applied ${id} as ${asHistory ? 'history' : 'live'}, which it is not`);
    }
    if (!this.asked.deploys[0].subscription?.ordering) return;
    const order = envelope.aggregate?.id as string;
    if (versionOf(fact) <= (this.#lastApplied.get(order) ?? 0)) {
      world.violate('guarantee 5', id, `${this.name} applied ${id} out of order`);
    }
    this.#lastApplied.set(order, versionOf(fact));
  }

  watch(changes: readonly ItemChange[], caller?: Process): void {
    const { world, truth } = this.simulation;
    const deploy = caller && this.monitors.get(caller);
    if (!deploy) return;
    for (const { oldItem, newItem } of changes) {
      if (newItem?.kind.S === 'subscription') this.#noted(deploy, newItem);
      if (oldItem || !newItem || !isLostItem(newItem)) continue;
      const id = newItem.pk.S.split('#')[3];
      const fact = truth.events.get(id) as Fact;
      world.reach('event found lost');
      // The turn of a held one is no matter of what is asked for.
      if (this.#isHeld(fact)) continue;
      this.#checkAsked(id, 'was made to wait for');
      if (!takes(deploy.subscription, fact)) this.#wrong(id, `was made to wait for ${id}, which it no longer takes`);
    }
  }

  /** At rest: each event that it is owed is applied, or listed for a cause that the checker knows. Says if any is listed. */
  checkRest(): boolean {
    const { truth, world, dynamo } = this.simulation;
    let listed = false;
    for (const fact of truth.events.values()) {
      if (this.appliedAt.has(fact.id) || !this.asked.isOwed(fact)) continue;
      // The bus took it, but its last attempt was never marked, so its outbox lists it.
      if (dynamo.tables.outbox.get(`event#${fact.id}`)?.status.S === 'parked') continue;
      const item = this.#itemOf(fact);
      const passable = this.asked.deploys.some(({ subscription }) => subscription && !lists(subscription, fact));
      if (item?.outcome?.S === 'passed' && passable) continue;
      const cause = this.#causeOf(fact, item);
      const where = isWaitingItem(item) ? 'waiting' : (item?.kind.S ?? (this.#isHeld(fact) ? 'held' : 'not listed'));
      if (cause) world.reach(`listed because ${cause}`);
      else this.#wrong(fact.id, `has not applied ${fact.id}, which is ${where}, for no known cause`);
      listed = true;
    }
    return listed;
  }

  #causeOf(fact: Fact, item: Item | undefined): string | undefined {
    if (isWaitingItem(item)) return undefined;
    if (this.#isHeld(fact)) {
      const before = this.simulation.truth.historyOf(fact).find((other) => versionOf(other) === versionOf(fact) - 1);
      if (before && this.#itemOf(before)?.kind.S !== 'marker') return 'an earlier version has not been applied';
    }
    if (item?.kind.S !== 'failure') return undefined;
    // `Waits` has seen to it that it was sent often enough.
    if (isLostItem(item)) return 'no send was answered';
    if (fact.data.defect) return 'its handler fails';
    return this.mislaid.has(fact.id) ? 'its message went after it had failed' : undefined;
  }

  #noted(deploy: Deploy, record: Item): void {
    const { world, truth, dynamo } = this.simulation;
    deploy.notedAt = Math.min(deploy.notedAt, world.now);
    this.asked.seenAt = Number(record.seenAt.N);
    const until = Number(record.checkpoints.L[0].M.verifiedUntil.N);
    if (until <= this.verifiedUntil) return;
    this.verifiedUntil = until;
    for (const fact of truth.events.values()) {
      const publishedAt = Number(dynamo.tables.outbox.get(`event#${fact.id}`)?.publishedAt?.N);
      if (!(publishedAt < until) || this.#itemOf(fact) || this.#isHeld(fact) || !this.asked.isOwed(fact)) continue;
      // What enters the log behind its reader is left to the second count.
      if (this.simulation.loggedAt(fact) > publishedAt + 5 * MINUTE - world.scenario.skewMs) continue;
      this.#wrong(fact.id, `is called verified past ${fact.id}, of which its inbox has nothing`);
    }
  }

  #checkAsked(id: string, what: string): void {
    const fact = this.simulation.truth.events.get(id) as Fact;
    if (!this.#mayBeLive(fact)) this.#wrong(id, `${what} ${id}, which it had not asked for`);
  }

  #mayBeLive(fact: Fact): boolean {
    return this.routed.has(fact.id) || this.asked.mayBeOwed(fact);
  }

  #itemOf({ id }: Fact): Item | undefined {
    return this.simulation.dynamo.tables.inbox.get(`marker#${this.name}#${SOURCE}#${id}`);
  }

  #isHeld({ envelope: { aggregate } }: Fact): boolean {
    const key = `held#${this.name}#${SOURCE}#order#${aggregate?.id}#${aggregate?.previousVersion}`;
    return this.simulation.dynamo.tables.inbox.has(key);
  }

  #wrong(id: string, what: string): void {
    this.simulation.world.violate('guarantee 3', id, `${this.name} ${what}`);
  }
}
