import { MINUTE, SECOND } from '../../../lib/base/time.js';
import { createOutbox, defineSubscription, type Subscription } from '../../../lib/index.js';
import type { Json } from '../../../lib/local/wire.js';
import { type ChangeReport, createOperator, type Operator } from '../../../lib/operator/index.js';
import { outputsOf } from '../app/commands.js';
import { bulkOf, OrderChanged, WRITER } from '../app/contracts.js';
import { isWaitingItem } from '../app/monitor.js';
import { Relays } from '../app/relays.js';
import { Bucket } from '../aws/bucket.js';
import { Bus } from '../aws/bus.js';
import { Dynamo } from '../aws/dynamodb.js';
import { HalfCommits } from '../aws/half-commits.js';
import { Mappings } from '../aws/mappings.js';
import { Network } from '../aws/network.js';
import { Queues } from '../aws/queues.js';
import { Publications } from '../checker/publications.js';
import { Truth } from '../checker/truth.js';
import { Process } from '../core/process.js';
import type { World } from '../core/world.js';
import { Ledger } from './ledger.js';
import { Meter } from './meter.js';

const NAME = 'meter';
const SEQUENTIAL = { aggregate: 'order', mode: 'sequential', start: 'first' } as const;
/** Past the longest stall, and the monitor's next round. */
const SETTLED_MS = 36 * MINUTE;
const STORMY_RUNS = 4;

/** A consumer is corrected while live events come, by runs that crash and overlap, and it moves to another stack. */
export class CorrectionSimulation {
  readonly truth: Truth;
  readonly publications: Publications;
  readonly dynamo: Dynamo;
  readonly bus: Bus;
  readonly queues: Queues;
  readonly mappings: Mappings;
  readonly network: Network;
  readonly ledger: Ledger;
  readonly #relays: Relays;
  readonly #subscription: Subscription;
  /** Oldest first. */
  readonly #meters: Meter[] = [];

  constructor(readonly world: World) {
    const ordering = world.random.chance(0.5) ? SEQUENTIAL : undefined;
    this.#subscription = defineSubscription({ name: NAME, events: [OrderChanged], ordering });
    this.truth = new Truth(world);
    this.publications = new Publications(world, this.truth);
    this.ledger = new Ledger(world, this.truth, ordering !== undefined);
    this.dynamo = new Dynamo(world);
    this.bus = new Bus(world, this.publications);
    this.queues = new Queues(world);
    this.mappings = new Mappings(world);
    const dynamodb = new HalfCommits(world, this.dynamo);
    const services = { dynamodb, bus: this.bus, sqs: this.queues, lambda: this.mappings, s3: new Bucket() };
    this.network = new Network(world, services as Json);
    this.#relays = new Relays(this as Json);
    this.dynamo.watchers.push(this.ledger, this.truth, this.publications, this.#relays);
  }

  get events(): number {
    return this.truth.events.size;
  }

  get #current(): Meter {
    return this.#meters.at(-1) as Meter;
  }

  async run(): Promise<void> {
    const { world, ledger } = this;
    const { random } = world;
    world.log?.('CORRECTIONS START');
    this.#meters.push(new Meter(this, this.#subscription));
    this.#tick(0);
    await world.advance(world.now + world.scenario.skewMs + MINUTE);
    world.stormy = true;
    const since = world.now + random.between(0, MINUTE);
    await this.#traffic(18, 4 * MINUTE);
    ledger.window = { since, until: world.now - random.between(0, MINUTE) };
    // So that the end of that time is past by every clock.
    await this.#traffic(4, world.scenario.skewMs);
    await (this.#subscription.ordering ? this.#correctInOrder() : this.#correctBesideLiveEvents());
    if (random.chance(0.6)) await this.#move();
    this.#calm();
    await world.advance(world.now + SETTLED_MS);
    this.#checkRetries();
    // What the manual says to do after a move, and once more for what waited behind a failure.
    await (this.#subscription.ordering ? this.#correctInOrder() : this.#finish(() => this.#reprocess(true)));
    for (let round = 0; round < 2; round++) {
      await this.#finish(() => this.#operate((operator) => operator.retry({ all: true })));
      await world.advance(world.now + 6 * MINUTE);
    }
    ledger.checkEnd();
  }

  #calm(): void {
    const { world } = this;
    if (world.stormy) world.calmSince = world.now;
    world.stormy = false;
  }

  async #traffic(count: number, duration: number): Promise<void> {
    const { world } = this;
    for (let left = count; left > 0; left--)
      world.scheduler.after(world.random.between(0, duration), () => this.#commit());
    await world.advance(world.now + duration);
  }

  #correctBesideLiveEvents(): Promise<void> {
    const { random, scheduler } = this.world;
    for (let left = STORMY_RUNS; left > 0; left--)
      scheduler.after(random.scale(1, 2 * MINUTE), () => void this.#reprocess(random.chance(0.3)));
    return this.#traffic(8, 2 * MINUTE);
  }

  /** It stays paused until a run has sent everything. */
  async #correctInOrder(): Promise<void> {
    const { world, ledger, mappings } = this;
    const { queue } = this.#current;
    mappings.enter(NAME, 'Disabled');
    queue.polled = false;
    await this.#traffic(world.stormy ? 6 : 0, MINUTE);
    const ids = ledger.due;
    let report: ChangeReport | undefined;
    for (let run = 0; run <= STORMY_RUNS && !report; run++) {
      if (run === STORMY_RUNS) this.#calm();
      report = await this.#finish(() => this.#reprocess(!world.stormy));
    }
    // An index that lags can hide an event from a run.
    if (report && !ledger.awaited && world.scenario.rates.staleIndex === 0)
      ledger.awaited = { ids, resumedAt: world.now };
    mappings.enter(NAME, 'Enabled');
    queue.polled = true;
  }

  /** Both run for a while, and the old one goes with whatever its queues hold. */
  async #move(): Promise<void> {
    const { world } = this;
    await this.#traffic(6, world.random.scale(SECOND, MINUTE));
    world.count('subscriptionMoved');
    this.#meters.push(new Meter(this, this.#subscription));
    world.log?.(`DEPLOY moves ${NAME} to ${this.#current.queue.url}`);
    await this.#traffic(6, world.random.scale(100, 5 * MINUTE));
    this.#meters.shift()?.remove();
  }

  /** An event that was between two attempts in the old queue needs no person. */
  #checkRetries(): void {
    const { queue, deadLetters } = this.#current;
    const kept = new Set([...queue.messages.values(), ...deadLetters.messages.values()].map(({ eventId }) => eventId));
    for (const item of this.dynamo.tables.inbox.values()) {
      const id = item.pk.S.split('#')[3];
      if (item.kind.S !== 'failure' || isWaitingItem(item) || kept.has(id)) continue;
      if (item.lastError.M.category.S !== 'NOT_DELIVERED')
        this.world.violate('guarantee 3', id, `nothing will try ${id} again`);
    }
  }

  #reprocess(restart: boolean): Promise<ChangeReport | undefined> {
    const { since: appliedSince, until: appliedUntil } = this.ledger.window;
    return this.#operate((operator) =>
      operator.reprocess({ subscription: NAME, name: 'fix', appliedSince, appliedUntil, restart }),
    );
  }

  /** Gives nothing if the command died or failed, which it may only in a storm. */
  async #operate(command: (operator: Operator) => Promise<ChangeReport>): Promise<ChangeReport | undefined> {
    const { world, network } = this;
    const [process, wasStormy] = [new Process(world, 'operator', 2 * MINUTE), world.stormy];
    const where = { outputs: outputsOf([this.#current]), clients: network.operatorClients(process) };
    const ending = await process.run(() =>
      command(createOperator({ ...where, clock: process.system, actor: 'someone' } as Json)),
    );
    if ('error' in ending && !wasStormy)
      world.violate('exception', process.name, `${process.name} threw ${ending.error}`);
    world.log?.(`${process.name} ends: ${'error' in ending ? ending.error : JSON.stringify(ending)}`);
    // One that has timed out is given up, as a person would with Ctrl-C.
    process.dead = true;
    return 'value' in ending ? ending.value : undefined;
  }

  async #finish<T>(start: () => Promise<T>): Promise<T | undefined> {
    const { world } = this;
    let ended: { value: T } | undefined;
    void start().then((value) => {
      ended = { value };
    });
    while (!ended && !world.violation) await world.advance(world.now + 10 * SECOND);
    return ended?.value;
  }

  #tick(minute: number): void {
    const { world } = this;
    if (minute % 8 === 0) this.#relays.sweep();
    for (const meter of this.#meters) if (!world.strikes('sweepMissed')) meter.monitor();
    world.scheduler.after(MINUTE, () => this.#tick(minute + 1));
  }

  #commit(): void {
    const { world, truth, network } = this;
    const eventId = world.id('e');
    const aggregate = { type: 'order', id: `order${world.random.between(1, 3)}`, version: 'next' as const };
    const events = [OrderChanged.create({ text: eventId }, { eventId, aggregate, ...bulkOf(eventId) })];
    const process = new Process(world, 'producer', 30 * SECOND);
    const writes = [truth.declare({ id: world.id('intent'), scope: world.id('call'), events, onCommit() {} })];
    process.run(() => createOutbox({ ...WRITER, ...network.clientOptions(process) }).commit({ writes, events }));
  }
}
