import { CLOCK_SKEW_MS, SECOND } from '../../../lib/base/time.js';
import type { Envelope } from '../../../lib/index.js';
import type { ItemChange } from '../../../lib/local/dynamodb/engine.js';
import type { Item } from '../../../lib/local/dynamodb/item.js';
import type { Json } from '../../../lib/local/wire.js';
import { BUS_DEFECTS } from '../app/contracts.js';
import type { BusWatcher } from '../aws/bus.js';
import type { Process } from '../core/process.js';
import type { World } from '../core/world.js';
import type { Fact, Truth } from './truth.js';

/** A mark gets past fewer passing failures than this. */
const MARK_ATTEMPTS = 4;

/** Guarantee 3: compares what the bus accepted with what the outbox table says, and watches the leases. */
export class Publications implements BusWatcher {
  /** The events that an operator asked to discard. */
  readonly waived = new Set<string>();
  readonly #unexplained = new Map<string, number>();
  readonly #publishers = new Map<string, Process[]>();
  readonly #lastPublished = new Map<string, number>();
  readonly #leases = new Map<string, { holder?: Process; until: number }>();

  constructor(
    private readonly world: World,
    private readonly truth: Truth,
  ) {}

  defectOf(eventId: string) {
    return this.truth.defectOf(eventId);
  }

  failedUnexplained(eventId: string): void {
    this.#unexplained.set(eventId, (this.#unexplained.get(eventId) ?? 0) + 1);
  }

  /** The latest time at which the bus accepted the event, or that a mark has given for that. 0 if there is none. */
  lastPublished({ id }: Fact): number {
    return this.#lastPublished.get(id) ?? 0;
  }

  accepted(entry: Json, { eventId }: Envelope, sender: Process): void {
    const { world } = this;
    const fact = this.truth.events.get(eventId);
    const wrong = (what: string) => world.violate('guarantee 3', eventId, `${eventId} was published ${what}`);
    world.log?.(`the bus accepts ${eventId}`);
    if (!fact) wrong('under an id that no commit has');
    else if (
      entry.Detail.replace(/,"replay":\{[^{}]*\}\}$/, '}') !== fact.json ||
      entry.DetailType !== fact.envelope.eventType
    )
      wrong('with other content');
    else if (fact.cancelled) wrong('after it was cancelled');
    else if (world.now < fact.availableAt - world.scenario.skewMs) wrong('before its time');
    else {
      fact.acceptedAt ??= world.now;
      if (sender.name.startsWith('operator')) return;
      const earlier = this.#publishers.get(eventId) ?? [];
      this.#publishers.set(eventId, [...earlier, sender]);
      this.#lastPublished.set(eventId, Math.max(world.now, this.lastPublished(fact)));
      if (earlier.length === 0) return;
      world.reach('published again');
      if (!this.#explains(earlier, sender))
        wrong(`by ${earlier.at(-1)?.name} and again by ${sender.name}, with no fault to explain it`);
    }
  }

  watch(changes: readonly ItemChange[], caller?: Process): void {
    for (const change of changes) {
      const fact = change.tableName === 'outbox' && this.truth.events.get(change.keys.pk.S.split('#')[1]);
      if (!fact) continue;
      const markedAt = Number(change.newItem?.publishedAt?.N ?? 0);
      this.#lastPublished.set(fact.id, Math.max(markedAt, this.lastPublished(fact)));
      this.#checkStatus(fact, change);
      this.#checkLease(fact, change, caller);
    }
  }

  /** A publisher must have lost an answer or its chance to mark, or the stream must have fed the event twice. */
  #explains(earlier: readonly Process[], sender: Process): boolean {
    const isRelay = ({ name }: Process) => name.startsWith('relay');
    const failed = (process: Process) => process.hindered || process.setbacks >= MARK_ATTEMPTS;
    if (sender.hindered || earlier.some(failed)) return true;
    if (isRelay(sender) && earlier.some((other) => other !== sender && isRelay(other))) return true;
    // A lease keeps two publishers apart only while their clocks agree.
    return [...earlier, sender].some(({ startedAt, beganAt }) => Math.abs(startedAt - beganAt) > CLOCK_SKEW_MS);
  }

  #checkStatus(fact: Fact, { oldItem, newItem }: ItemChange): void {
    const { world } = this;
    const { id } = fact;
    const [from, to] = [oldItem?.status.S, newItem?.status.S];
    const wrong = (what: string) => world.violate('guarantee 3', id, `${id} ${what}`);
    if (newItem?.expiresAt && to !== 'published' && to !== 'discarded') wrong(`can expire while ${to}`);
    if (from === to || !to) return;
    world.log?.(`${id} is now ${to}`);
    if (from === 'published') wrong(`went from published to ${to}`);
    if (to === 'published' && !fact.acceptedAt) wrong('is marked published, and the bus never accepted it');
    if (to === 'discarded' && !fact.cancelled && !this.waived.has(id)) wrong('was discarded, and nobody asked');
    if (to !== 'parked') return;

    world.reach('event parked');
    const { maxPublishAttempts, maxPublishSeconds, skewMs } = world.scenario;
    const earned =
      BUS_DEFECTS.some((defect) => defect === fact.data.defect) ||
      (this.#unexplained.get(id) ?? 0) >= maxPublishAttempts ||
      world.now - fact.availableAt >= maxPublishSeconds * SECOND - skewMs;
    if (!earned) world.violate('guarantee 7', id, `${id} was parked with nothing wrong, and within its budget`);
  }

  #checkLease({ id }: Fact, { oldItem, newItem }: ItemChange, caller?: Process): void {
    const { world } = this;
    const token = newItem?.leaseToken?.S;
    if (token === oldItem?.leaseToken?.S) {
      // With no claim, only the stream relay holds a lease: the one that the event was born with.
      const failedAt = (item?: Item) => item?.lastError?.M.at.N;
      const failedAgain =
        newItem?.openKey && newItem.status.S !== 'published' && failedAt(newItem) !== failedAt(oldItem);
      if (failedAgain && !caller?.name.startsWith('relay'))
        world.violate('guarantee 3', id, `${caller?.name} set ${id} back, and holds no lease on it`);
      return;
    }
    const lease = this.#leases.get(id);
    const taken = `${caller?.name} changed ${id}, whose lease ${lease?.holder?.name} holds`;
    if (token) {
      if (lease && world.now < lease.until - world.scenario.skewMs) world.violate('guarantee 3', id, taken);
      if (lease) world.reach('lease taken over');
      this.#leases.set(id, { holder: caller, until: Number(newItem?.dueAt.N) });
      return;
    }
    // Anyone may say that it is published, since that is true and final.
    if (newItem?.status.S !== 'published' && caller !== lease?.holder) world.violate('guarantee 3', id, taken);
    this.#leases.delete(id);
  }
}
