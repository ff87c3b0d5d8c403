import { HOUR, MINUTE, SECOND } from '../../lib/base/time.js';
import { Deployment } from './app/deployment.js';
import { sendExternal } from './app/external.js';
import { Operators } from './app/operators.js';
import { Producers } from './app/producers.js';
import { Sagas } from './app/sagas.js';
import { checkContainment, checkMetrics, checkRest, findLeftover } from './checker/verdict.js';
import type { ServiceName } from './core/scenario.js';
import type { World } from './core/world.js';

const MAX_REPAIR_ROUNDS = 60;
/** Commands that only read, in each storm. */
const LOOKS = 3;
const SERVICES: ServiceName[] = ['dynamodb', 'bus', 'bus', 'sqs', 's3', 'provider'];

/** Producers, consumers, sagas and operators, from the first commit to the last check. */
export class MainSimulation {
  readonly deployment: Deployment;
  readonly #producers: Producers;
  readonly #operators: Operators;

  constructor(private readonly world: World) {
    this.deployment = new Deployment(world);
    this.#producers = new Producers(this.deployment);
    this.#operators = new Operators(this.deployment);
  }

  get events(): number {
    return this.deployment.truth.events.size;
  }

  async run(): Promise<void> {
    const { world, deployment } = this;
    const { lullMs, stormMs, events } = world.scenario;
    for (const consumer of deployment.consumers) {
      if (consumer.name !== 'latecomer') consumer.subscribe();
      else world.scheduler.after(world.random.between(0, stormMs / 3), () => consumer.subscribe());
    }
    // A lull would outlast the markers, and with them the completed sagas.
    const sagas = lullMs === 0 ? new Sagas(deployment) : undefined;
    sagas?.start(world.now + stormMs);
    await this.#storm(lullMs > 0 ? events / 2 : events);
    if (lullMs > 0) {
      await this.#lull();
      await this.#storm(events / 2);
    }
    await this.#heal();
    await this.#survey(0.7);
    await this.#testContainment();
    await this.#repair();
    await this.#survey(0.3);
    await sagas?.finish(() => this.world.advance());
  }

  async #storm(events: number): Promise<void> {
    const { world, deployment } = this;
    const { random, scheduler, scenario } = world;
    const end = world.now + scenario.stormMs;
    const sometime = (run: () => void) => scheduler.at(random.between(world.now, end), run);
    world.log?.('FAULTS START');
    world.stormy = true;

    let left = events;
    const produce = () => {
      // In bursts, so that commits contend and batches fill.
      for (let burst = random.pick([1, 1, 2, 5]); burst > 0; burst--) left -= this.#producers.startRequest();
      if (left > 0) scheduler.after(Math.max(0, end - world.now) * Math.min(1, (8 * random.next()) / left), produce);
    };
    scheduler.after(0, produce);
    for (let count = scenario.external ? events / 3 : 0; count > 0; count--) sometime(() => sendExternal(deployment));
    for (let count = 0; count < scenario.outages; count++) {
      sometime(() => deployment.network.startOutage(random.pick(SERVICES), random.scale(SECOND, 6 * MINUTE)));
    }
    for (const deliver of deployment.bus.strays.splice(0)) sometime(deliver);
    for (let count = 0; count < 3; count++) sometime(() => deployment.expire());

    // Recovery meets faults too.
    const calm = end + random.scale(SECOND, 6 * MINUTE);
    for (let count = 0; count < scenario.operatorActions; count++) {
      scheduler.at(random.between(world.now, calm - 1), () => this.#operators.meddle());
    }
    // Also after the faults, while events still wait.
    for (let count = 0; count < LOOKS; count++) {
      scheduler.at(world.now + random.scale(SECOND, calm - world.now + 20 * MINUTE), () => this.#operators.look(true));
    }
    await this.world.advance(calm);
    world.stormy = false;
    world.calmSince = world.now;
    world.log?.('FAULTS STOP');
  }

  /** Days pass. After a short lull the stream has lost records, since the relay and sweeper were off throughout. */
  async #lull(): Promise<void> {
    const { relays } = this.deployment;
    const { world } = this;
    const dark = world.scenario.lullMs < 48 * HOUR;
    if (dark) {
      relays.stream.enabled = false;
      relays.sweeping = false;
      for (let count = 0; count < 4; count++) this.#producers.startRequest();
    }
    await this.world.advance(world.now + world.scenario.lullMs - (dark ? 0 : world.scenario.stormMs));
    relays.stream.enabled = true;
    relays.sweeping = true;
  }

  async #heal(): Promise<void> {
    const { world, deployment } = this;
    await this.world.advance();
    // An effect that a dead worker left counts as unknown once its lease has ended, and any retry is overdue.
    await this.world.advance(world.now + 11 * MINUTE);
    deployment.relays.sweep();
    for (const consumer of deployment.consumers) consumer.monitor.run();
    await this.world.advance();
    checkRest(deployment);
    checkMetrics(deployment);
  }

  async #survey(share: number): Promise<void> {
    if (this.world.random.chance(share)) this.#operators.survey();
    await this.world.advance();
  }

  async #testContainment(): Promise<void> {
    const { world, deployment } = this;
    const since = world.now;
    const streamed = world.random.chance(0.6);
    deployment.relays.stream.enabled = streamed;
    this.#producers.commitMixture();
    deployment.unreadable.scatter();
    await this.world.advance();
    checkContainment(deployment, since, streamed);
    deployment.relays.stream.enabled = true;
    await this.world.advance();
    checkRest(deployment);
    deployment.unreadable.checkAndClear();
  }

  /** The causes are fixed, and operators' commands must then leave nothing waiting. */
  async #repair(): Promise<void> {
    const { world, deployment } = this;
    world.log?.('REPAIRS START');
    world.cured = true;
    for (let round = 0; !world.violation; round++) {
      const leftover = findLeftover(deployment);
      if (!leftover) return;
      if (round === MAX_REPAIR_ROUNDS) world.violate('liveness', ...leftover);
      this.#operators.repair(round);
      await this.world.advance();
    }
  }
}
