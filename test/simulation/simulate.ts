import { FIRST_LONG_SEED, type Focus, type Scenario } from './core/scenario.js';
import { type Violation, World } from './core/world.js';
import { PARTS } from './parts.js';
import { addCounts } from './report.js';

export interface Run {
  scenario?: Scenario;
  events: number;
  steps: number;
  readonly faults: Record<string, number>;
  readonly reached: Record<string, number>;
  violation?: Violation & { readonly part: string };
}

export interface Options {
  /** Every step adds a line to it. */
  readonly trace?: string[];
  readonly focus?: Focus;
  /** This part alone, whether or not the seed has it. */
  readonly only?: string;
}

/** Counts whatever `run` throws, or leaves unhandled, as a violation. */
async function guarded(world: World, run: () => Promise<void>): Promise<void> {
  const crashed = (error: unknown) => world.violate('exception', undefined, `${(error as Error)?.stack ?? error}`);
  process.on('unhandledRejection', crashed);
  await run().catch(crashed);
  process.off('unhandledRejection', crashed);
}

/** Runs one seed. Only one run may be in progress at a time. */
export async function simulate(seed: number, { trace, focus, only }: Options = {}): Promise<Run> {
  const run: Run = { events: 0, steps: 0, faults: {}, reached: {} };
  if (only && !(only in PARTS))
    throw new Error(`There is no part ${only}. Choose from ${Object.keys(PARTS).join(', ')}.`);
  for (const [part, { isIn, create }] of Object.entries(PARTS)) {
    if (only ? part !== only : seed < FIRST_LONG_SEED && !isIn(seed)) continue;
    const world = new World(seed, trace, focus);
    const simulation = create(world);
    await guarded(world, () => simulation.run());
    run.scenario = world.scenario;
    run.events += simulation.events;
    run.steps += world.scheduler.steps;
    addCounts(run.faults, world.faults);
    addCounts(run.reached, world.reached);
    if (world.violation) return { ...run, violation: { ...world.violation, part } };
  }
  return run;
}
