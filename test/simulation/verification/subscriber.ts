import { MINUTE, SECOND } from '../../../lib/base/time.js';
import { defineSubscription, type Subscription } from '../../../lib/index.js';
import { Echoed, Noted, OrderChanged, OrderViewed } from '../app/contracts.js';
import { Account } from './account.js';
import { Installation } from './installation.js';
import type { VerificationSimulation } from './simulation.js';

const SEQUENTIAL = { aggregate: 'order', mode: 'sequential', start: 'first' } as const;
/** What a deploy may give each name. From one to another, it widens, narrows, or does both. */
const VERSIONS: Record<string, Omit<Subscription, 'name'>[]> = {
  mailer: [
    { events: [Noted] },
    { events: [Noted], where: { tenant: ['ours'] } },
    { events: [Noted, Echoed], where: { tenant: ['ours', 'dropped'] } },
    { events: [Noted, Echoed, OrderChanged] },
  ],
  ledger: [
    { events: [OrderChanged], ordering: SEQUENTIAL },
    { events: [OrderChanged, OrderViewed], ordering: SEQUENTIAL },
  ],
};

/** One subscription's name, and all that its owners and AWS do to it. */
export class Subscriber {
  readonly account: Account;
  /** Oldest first. */
  readonly installations: Installation[] = [];

  constructor(
    private readonly simulation: VerificationSimulation,
    readonly name: string,
  ) {
    this.account = new Account(simulation, name);
    simulation.dynamo.watchers.push(this.account);
  }

  get current(): Installation {
    return this.installations.at(-1) as Installation;
  }

  /** A new queue. Its rule may take a while to work. */
  install(subscription = this.#draw()): void {
    const { world } = this.simulation;
    const installation = new Installation(this.simulation, this.account, this.account.asked.deploy(subscription));
    if (world.stormy) installation.brokenUntil = world.now + world.random.scale(SECOND, MINUTE);
    world.log?.(`DEPLOY of ${this.name} to ${installation.queue.url}: ${JSON.stringify(installation.routing)}`);
    this.installations.push(installation);
  }

  /** One deploy. The first is left to be recorded, since all that the record dates back to its queue is one routing. */
  change(): void {
    const { random } = this.simulation.world;
    if (this.installations.length !== 1 || !this.account.record) return;
    random.pick([this.#reroute, this.#reroute, this.#reroute, this.#move, this.#remove]).call(this);
  }

  breakRule(duration: number): void {
    for (const installation of this.installations) installation.brokenUntil = this.simulation.world.now + duration;
  }

  /** Nothing is received for a while, as in a backlog or, with its mapping disabled, in a pause. */
  stall(duration: number, how: 'backlog' | 'pause'): void {
    const { world, mappings } = this.simulation;
    const queue = this.current?.queue;
    if (!queue?.polled) return;
    const setPolled = (polled: boolean) => {
      if (!this.installations.some((each) => each.queue === queue)) return;
      world.log?.(`${queue.url} is ${polled ? 'polled again' : `in a ${how}`}`);
      if (how === 'pause') mappings.enter(queue.url, polled ? 'Enabled' : 'Disabled');
      queue.polled = polled;
    };
    setPolled(false);
    world.scheduler.after(duration, () => setPolled(true));
  }

  #draw(): Subscription {
    return defineSubscription({ name: this.name, ...this.simulation.world.random.pick(VERSIONS[this.name]) });
  }

  #reroute(): void {
    const { world } = this.simulation;
    world.count('subscriptionChanged');
    this.current.deploy = this.account.asked.deploy(this.#draw());
    world.log?.(`DEPLOY changes ${this.name} to ${JSON.stringify(this.current.routing)}`);
  }

  #move(): void {
    const { world } = this.simulation;
    world.count('subscriptionMoved');
    this.install(this.current.subscription);
    world.scheduler.after(world.random.between(SECOND, 8 * MINUTE), () => this.#uninstall());
  }

  /** It comes back soon, or after more than the hour that a move may take. */
  #remove(): void {
    const { world } = this.simulation;
    const { random } = world;
    const { asked } = this.account;
    world.count('subscriptionRemoved');
    this.#uninstall();
    asked.remove();
    const away = random.chance(0.5) ? random.scale(SECOND, 15 * MINUTE) : random.between(66 * MINUTE, 70 * MINUTE);
    world.scheduler.after(away, () => {
      const subscription = this.#draw();
      if (asked.comeBack(subscription)) world.reach('subscription back after an hour');
      this.install(subscription);
    });
  }

  #uninstall(): void {
    const installation = this.installations.shift() as Installation;
    this.simulation.world.log?.(`DEPLOY removes ${installation.queue.url}`);
    installation.remove();
  }
}
