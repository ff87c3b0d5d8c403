import { beforeAll, expect, test } from 'vitest';
import { loadSimulator, type Simulator } from '../simulation/bundle.js';

// The simulation as tests, so that a seed is chosen and run like any other.
const SEEDS = Array.from({ length: 24 }, (_, index) => index + 1);

let simulator: Simulator;
beforeAll(async () => {
  simulator = await loadSimulator();
});

test.each(SEEDS)('seed %i', async (seed) => {
  expect((await simulator.simulate(seed)).violation).toBeUndefined();
});
