import type { World } from './core/world.js';
import { CorrectionSimulation } from './corrections/simulation.js';
import { HistorySimulation } from './history/simulation.js';
import { MainSimulation } from './main.js';
import { ScheduleSimulation } from './schedules/simulation.js';
import { VerificationSimulation } from './verification/simulation.js';

export interface Part {
  /** Whether a short seed has it. A long one has every part. */
  isIn(seed: number): boolean;
  create(world: World): { run(): Promise<void>; readonly events: number };
}

/** Each runs on services of its own, in a world that depends on the seed alone, so it can be replayed by itself. */
export const PARTS: Record<string, Part> = {
  main: { isIn: () => true, create: (world) => new MainSimulation(world) },
  history: {
    isIn: (seed) => seed % 3 === 0,
    create(world) {
      const history = new HistorySimulation(world);
      return {
        run: () => history.run(),
        get events() {
          return history.ledger.facts.size;
        },
      };
    },
  },
  verification: { isIn: (seed) => seed % 3 === 1, create: (world) => new VerificationSimulation(world) },
  corrections: { isIn: (seed) => seed % 6 === 2, create: (world) => new CorrectionSimulation(world) },
  schedules: { isIn: (seed) => seed % 3 === 2, create: (world) => new ScheduleSimulation(world) },
};
