import { HOUR, MINUTE, SECOND } from '../../../lib/base/time.js';
import { createOutbox, type NewEvent } from '../../../lib/index.js';
import type { ItemChange } from '../../../lib/local/dynamodb/engine.js';
import type { Json } from '../../../lib/local/wire.js';
import { createOperator } from '../../../lib/operator/index.js';
import { outputsOf } from '../app/commands.js';
import { bulkOf, type Data, Echoed, Noted, OrderChanged, OrderViewed, tenantOf, WRITER } from '../app/contracts.js';
import { Relays } from '../app/relays.js';
import { Bucket } from '../aws/bucket.js';
import { Bus } from '../aws/bus.js';
import { Dynamo } from '../aws/dynamodb.js';
import { HalfCommits } from '../aws/half-commits.js';
import { Mappings } from '../aws/mappings.js';
import { Network } from '../aws/network.js';
import { Queues } from '../aws/queues.js';
import { Publications } from '../checker/publications.js';
import { type Fact, Truth } from '../checker/truth.js';
import { Waits } from '../checker/waits.js';
import { Process } from '../core/process.js';
import type { World } from '../core/world.js';
import { Subscriber } from './subscriber.js';

const EVENTS = 40;
/** As the docs have it. */
const RECOVERED_WITHIN_MS = 15 * MINUTE;
/** Past the longest absence and the longest lag of the log. */
const SETTLED_MS = 80 * MINUTE;
const TRIALS = ['rule', 'purge', 'refusal', 'pause', 'backlog', 'rule and backlog', 'slow'] as const;
/** For how long a trial's queue is not polled. The longest outlasts the time at which a recovered event is due again. */
const STALLS = { purge: MINUTE, pause: 14 * MINUTE, backlog: 14 * MINUTE, 'rule and backlog': 20 * MINUTE };

/**
 * An outbox and two verified subscriptions, on services of their own. Messages are lost, the log lags, and the
 * subscriptions are changed, moved, removed and deployed again. No operator helps.
 */
export class VerificationSimulation {
  readonly truth: Truth;
  readonly publications: Publications;
  readonly dynamo: Dynamo;
  readonly bus: Bus;
  readonly queues: Queues;
  readonly mappings: Mappings;
  readonly network: Network;
  /** The share of deliveries that a rule loses in a storm. */
  readonly lossRate: number;
  readonly #relays: Relays;
  readonly #subscribers: Subscriber[];
  /** By key: when the log has an event's last mark, at the latest. */
  readonly #loggedAt = new Map<string, number>();
  /** Every minute's run is made. Otherwise, for speed, those that would only read the record are left out. */
  #punctual = true;

  constructor(readonly world: World) {
    const { random } = world;
    const lagRate = random.pick([0, 0, 0.3]);
    this.lossRate = random.pick([0, 0.1, 0.5]);
    this.truth = new Truth(world);
    this.publications = new Publications(world, this.truth);
    this.dynamo = new Dynamo(world, (change) => this.#lagOf(change, lagRate));
    this.bus = new Bus(world, this.publications);
    this.queues = new Queues(world);
    this.mappings = new Mappings(world);
    const waits = new Waits(world, 'default');
    const dynamodb = new HalfCommits(world, this.dynamo);
    const services = { dynamodb, bus: this.bus, sqs: waits.tap(this.queues), lambda: this.mappings, s3: new Bucket() };
    this.network = new Network(world, services as Json);
    this.#relays = new Relays(this as Json);
    this.dynamo.watchers.push(this.truth, this.publications, waits, this.#relays);
    this.#subscribers = ['mailer', 'ledger'].map((name) => new Subscriber(this, name));
  }

  get events(): number {
    return this.truth.events.size;
  }

  loggedAt({ id }: Fact): number {
    return this.#loggedAt.get(`event#${id}`) ?? 0;
  }

  async run(): Promise<void> {
    const { world } = this;
    world.log?.('VERIFICATION STARTS');
    this.#tick(0);
    await this.#storm();
    this.#punctual = false;
    // Some of these find a subscription still away.
    for (let count = 0; count < 6; count++) {
      world.scheduler.after(world.random.between(0, 65 * MINUTE), () => this.#commit());
    }
    await world.advance(world.now + SETTLED_MS);
    for (const trial of world.random.shuffle([...TRIALS]).slice(0, 3)) await this.#try(trial);
    // A span is counted again an hour after its end, and may itself be an hour long.
    await world.advance(world.calmSince + 150 * MINUTE);
    this.#punctual = true;
    for (let count = 0; count < 5; count++) world.scheduler.after(count * MINUTE, () => this.#relays.sweep());
    await world.advance(world.now + 10 * MINUTE);
    for (const subscriber of this.#subscribers) this.#checkEnd(subscriber);
    await this.#replay();
  }

  async #storm(): Promise<void> {
    const { world } = this;
    const { random, scheduler } = world;
    const end = world.now + random.between(8 * MINUTE, 25 * MINUTE);
    const sometimes = (count: number, run: () => void) => {
      for (let left = count; left > 0; left--) scheduler.at(random.between(world.now, end - 1), run);
    };
    const [mailer, ledger] = this.#subscribers;
    ledger.install();
    await world.advance(world.now + world.scenario.skewMs);
    world.log?.('FAULTS START');
    world.stormy = true;
    scheduler.after(random.scale(SECOND, 4 * MINUTE), () => mailer.install());
    sometimes(EVENTS / 2, () => this.#commit());
    const awhile = () => random.scale(10 * SECOND, 12 * MINUTE);
    // A bus that loses everything is every rule broken at once.
    sometimes(random.pick([0, 1]), () => {
      const duration = awhile();
      for (const subscriber of this.#subscribers) subscriber.breakRule(duration);
    });
    sometimes(world.scenario.outages, () => {
      this.network.startOutage(random.pick(['dynamodb', 'bus', 'sqs', 'lambda']), random.scale(SECOND, 6 * MINUTE));
    });
    for (const subscriber of this.#subscribers) {
      sometimes(random.pick([0, 2, 5]), () => subscriber.change());
      sometimes(random.pick([0, 1]), () => subscriber.breakRule(awhile()));
      sometimes(random.pick([0, 1, 2]), () => subscriber.stall(awhile(), random.pick(['backlog', 'pause'])));
      sometimes(random.pick([0, 2, 10]), () => subscriber.current?.purge());
    }
    await world.advance(end);
    world.stormy = false;
    world.calmSince = world.now;
    world.log?.('FAULTS STOP');
  }

  /** With no other fault on, a loss is made good in time and raises the alarm, and what is only slow is not sent again. */
  async #try(trial: (typeof TRIALS)[number]): Promise<void> {
    const { world, truth } = this;
    const subscriber = world.random.pick(this.#subscribers);
    const { current, account, name } = subscriber;
    const since = world.now;
    const isLoss = trial.startsWith('rule') || trial === 'purge';
    world.log?.(`TRIAL of ${name}: ${trial}`);
    world.reach(`trial of ${trial}`);
    this.#punctual = true;
    if (trial.startsWith('rule')) subscriber.breakRule(MINUTE);
    if (trial === 'refusal') current.refusedUntil = since + MINUTE;
    if (trial === 'slow') current.slowMs = 13 * MINUTE;
    const stallMs = STALLS[trial] ?? 0;
    if (stallMs > 0) subscriber.stall(stallMs, trial === 'pause' ? 'pause' : 'backlog');
    this.#commit([this.#event(Noted), this.#event(OrderChanged, world.id('order'))]);
    await world.advance(since + 30 * SECOND);
    current.slowMs = 0;
    if (trial === 'purge') current.purge();
    // Behind a backlog the monitor holds off, and then gives the event its last two minutes.
    await world.advance(since + Math.max(RECOVERED_WITHIN_MS, stallMs + (isLoss ? 5 : 1) * MINUTE));
    this.#punctual = false;

    const owed = [...truth.events.values()].filter((fact) => fact.committedAt > since && account.asked.isOwed(fact));
    for (const { id } of owed) {
      if (account.crashed.has(id)) continue;
      const extra = (account.arrivals.get(id) ?? 0) - (trial === 'purge' ? 2 : 1);
      if (!account.appliedAt.has(id)) world.violate('too late', id, `${name} has not applied ${id} in time`);
      if (extra > 0) world.violate('too soon', id, `${name} was sent ${id} again, which was not lost`);
    }
    if (isLoss && owed.length > 0 && account.alarmedAt < since) {
      world.violate('guarantee 3', owed[0].id, `${name} lost ${owed[0].id}, and no alarm says so`);
    }
  }

  /** Everything is sent again, through the bus or to one queue. What a subscription had not asked for is history to it. */
  async #replay(): Promise<void> {
    const { world, network } = this;
    const process = new Process(world, 'operator', 5 * MINUTE);
    const outputs = outputsOf(this.#subscribers.map(({ current }) => current));
    const clients = network.operatorClients(process);
    const operator = createOperator({ outputs, clients, clock: process.system, actor: 'someone' } as Json);
    const options = world.random.pick([{ toAll: true }, { subscription: 'mailer' }]);
    world.log?.(`TRIAL of a replay: ${JSON.stringify(options)}`);
    this.#punctual = false;
    for (const { account } of this.#subscribers) account.replaying = true;
    process.invoke(() => operator.replay(options));
    await world.advance(world.now + MINUTE);
  }

  #checkEnd({ account, current, name }: Subscriber): void {
    const { world, truth, publications } = this;
    const wrong = (what: string) => world.violate('guarantee 3', name, `${name} ${what}`);
    // What the second count has found may have failed less than an hour ago, and then another alarm is on.
    const isAlarmed =
      current.metrics.StuckStates || account.alarmedAt > world.now - HOUR || current.deadLetters.messages.size > 0;
    if (account.checkRest() && !isAlarmed) wrong('has events that need a person, and no alarm');
    const last = Math.max(...[...truth.events.values()].map((fact) => publications.lastPublished(fact)));
    if (account.verifiedUntil <= last) wrong('is not verified up to its last event');
    const named = account.record?.unverified.L.filter(({ M }: Json) => M.reason.S === 'not-deployed').length;
    const away = account.asked.deploys.filter(({ subscription }) => !subscription).length;
    if (named !== away) wrong(`was away ${away} times, and its record names ${named}`);
  }

  /** The schedules of the monitors, and of the sweeps that only vouch for the log. */
  #tick(minute: number): void {
    const { world } = this;
    const { random, scheduler } = world;
    if (minute % 20 === 0) for (const wait of [0, 80 * SECOND]) scheduler.after(wait, () => this.#relays.sweep());
    for (const { account, installations } of this.#subscribers) {
      if (!this.#punctual && minute % 4 > 0 && !account.hasWaits) continue;
      for (const installation of installations) {
        const run = () => installations.includes(installation) && installation.monitor();
        if (!world.strikes('sweepMissed')) run();
        if (world.strikes('sweepDoubled')) scheduler.after(random.scale(1, 30 * SECOND), run);
      }
    }
    scheduler.after(MINUTE, () => this.#tick(minute + 1));
  }

  #lagOf({ keys, newItem }: ItemChange, rate: number): number {
    const { world } = this;
    if (newItem?.status?.S !== 'published') return 0;
    const lag = world.stormy && world.random.chance(rate) ? world.random.scale(4 * MINUTE, 35 * MINUTE) : 0;
    if (lag > 0) world.count('logLagged');
    const stale = world.scenario.rates.staleIndex > 0 ? 3 * MINUTE : 0;
    this.#loggedAt.set(keys.pk.S, Math.max(this.#loggedAt.get(keys.pk.S) ?? 0, world.now + Math.max(lag, stale)));
    return lag;
  }

  #event(definition: typeof Noted, order?: string, defect?: Data['defect']): NewEvent {
    const eventId = this.world.id('e');
    const aggregate = order ? { type: 'order', id: order, version: 'next' as const } : undefined;
    const metadata = { tenant: this.world.stormy || !this.#punctual ? tenantOf(eventId) : 'ours' };
    return definition.create({ text: eventId, defect }, { eventId, metadata, aggregate, ...bulkOf(eventId) });
  }

  #draw(): NewEvent[] {
    const { random, scenario, stormy } = this.world;
    return Array.from({ length: random.between(1, 3) }, () => {
      const definition = random.pick([Noted, Noted, Echoed, OrderChanged, OrderChanged, OrderViewed]);
      const ordered = definition === OrderChanged || definition === OrderViewed;
      const bad = stormy && random.chance(scenario.badShare || 0.02);
      const defect = bad ? random.pick(['permanent', 'crashes'] as const) : undefined;
      return this.#event(definition, ordered ? `order${random.between(1, 5)}` : undefined, defect);
    });
  }

  #commit(events = this.#draw()): void {
    const { world, truth, network } = this;
    const process = new Process(world, 'producer', 30 * SECOND);
    const writes = [truth.declare({ id: world.id('intent'), scope: world.id('call'), events, onCommit() {} })];
    process.run(() => createOutbox({ ...WRITER, ...network.clientOptions(process) }).commit({ writes, events }));
  }
}
