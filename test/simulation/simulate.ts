import { HOUR, MINUTE, SECOND } from '../../lib/base/time.js';
import { Deployment } from './app/deployment.js';
import { sendExternal } from './app/external.js';
import { Operators } from './app/operators.js';
import { Producers } from './app/producers.js';
import { Sagas } from './app/sagas.js';
import { checkContainment, checkMetrics, checkRest, findLeftover } from './checker/verdict.js';
import { FIRST_LONG_SEED, type Focus, type Scenario, type ServiceName } from './core/scenario.js';
import { type Violation, World } from './core/world.js';
import { HistorySimulation } from './history/simulation.js';

/** Many times what the busiest seed needs to come to rest. */
const MAX_STEPS = 400_000;
/** Seeds that are multiples of this, and all long ones, go on to the archive, erasure and backfill. */
const HISTORY_EVERY = 3;
const MAX_REPAIR_ROUNDS = 60;
/** Commands that only read, in each storm. */
const LOOKS = 3;
const SERVICES: ServiceName[] = ['dynamodb', 'bus', 'bus', 'sqs', 's3', 'provider'];

export interface Run {
  readonly scenario: Scenario;
  readonly events: number;
  readonly steps: number;
  readonly faults: Record<string, number>;
  readonly reached: Record<string, number>;
  readonly violation?: Violation;
}

/** One seed, from its first commit to its last check. */
class Simulation {
  readonly deployment: Deployment;
  readonly #producers: Producers;
  readonly #operators: Operators;

  constructor(private readonly world: World) {
    this.deployment = new Deployment(world);
    this.#producers = new Producers(this.deployment);
    this.#operators = new Operators(this.deployment);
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
    await sagas?.finish(() => this.#advance());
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
    await this.#advance(calm);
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
    await this.#advance(world.now + world.scenario.lullMs - (dark ? 0 : world.scenario.stormMs));
    relays.stream.enabled = true;
    relays.sweeping = true;
  }

  async #heal(): Promise<void> {
    const { world, deployment } = this;
    await this.#advance();
    // An effect that a dead worker left counts as unknown once its lease has ended, and any retry is overdue.
    await this.#advance(world.now + 11 * MINUTE);
    deployment.relays.sweep();
    for (const consumer of deployment.consumers) consumer.monitor.run();
    await this.#advance();
    checkRest(deployment);
    checkMetrics(deployment);
  }

  async #survey(share: number): Promise<void> {
    if (this.world.random.chance(share)) this.#operators.survey();
    await this.#advance();
  }

  async #testContainment(): Promise<void> {
    const { world, deployment } = this;
    const since = world.now;
    const streamed = world.random.chance(0.6);
    deployment.relays.stream.enabled = streamed;
    this.#producers.commitMixture();
    deployment.unreadable.scatter();
    await this.#advance();
    checkContainment(deployment, since, streamed);
    deployment.relays.stream.enabled = true;
    await this.#advance();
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
      await this.#advance();
    }
  }

  /** Runs up to a time, or until nothing more can move. */
  async #advance(until?: number): Promise<void> {
    if (await this.world.scheduler.run(MAX_STEPS, until)) return;
    this.world.violate('liveness', undefined, `the system is still busy after ${MAX_STEPS} steps`);
  }
}

/** Counts whatever `run` throws, or leaves unhandled, as a violation. */
async function guarded(world: World, run: () => Promise<void>): Promise<void> {
  const crashed = (error: unknown) => world.violate('exception', undefined, `${(error as Error)?.stack ?? error}`);
  process.on('unhandledRejection', crashed);
  await run().catch(crashed);
  process.off('unhandledRejection', crashed);
}

/** The history phase alone, which is a much quicker way to look for its mutants. */
export async function simulateHistory(seed: number): Promise<Pick<Run, 'violation'>> {
  const world = new World(seed);
  await guarded(world, () => new HistorySimulation(world).run());
  return { violation: world.violation };
}

/** Runs one seed. If `trace` is given, every step adds a line to it. Only one run may be in progress at a time. */
export async function simulate(seed: number, trace?: string[], focus?: Focus): Promise<Run> {
  const world = new World(seed, trace, focus);
  const simulation = new Simulation(world);
  let history: HistorySimulation | undefined;
  await guarded(world, async () => {
    await simulation.run();
    if (world.violation || focus || (seed % HISTORY_EVERY > 0 && seed < FIRST_LONG_SEED)) return;
    history = new HistorySimulation(world);
    await history.run();
  });
  const { scenario, faults, reached, violation, scheduler } = world;
  return {
    scenario,
    events: simulation.deployment.truth.events.size + (history?.ledger.facts.size ?? 0),
    steps: scheduler.steps,
    faults,
    reached,
    violation,
  };
}
