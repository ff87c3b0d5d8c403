import { Random } from './random.js';
import {
  drawLongScenario,
  drawScenario,
  type Fault,
  FIRST_LONG_SEED,
  type Focus,
  focusOn,
  type Scenario,
  type TimedFault,
} from './scenario.js';
import { Scheduler } from './scheduler.js';
import { drawSwarm } from './swarm.js';

export const START = Date.UTC(2030, 0, 1);
/** Many times what the busiest seed needs to come to rest. A long seed has ten times the events. */
const MAX_STEPS = 400_000;
/** One seed in this many has most features and faults at once, at lower rates. */
const MIXED_EVERY = 4;

export interface Violation {
  /** The guarantee that broke, or `too soon`, `too late`, `liveness` or `exception`. */
  readonly rule: string;
  readonly message: string;
  /** The event or commit that it concerns, by which the trace is filtered. */
  readonly subject?: string;
}

/** What every part of one run shares: the clock, the dice, the trace and the verdict. */
export class World {
  readonly scheduler = new Scheduler(START);
  readonly random: Random;
  readonly scenario: Scenario;
  readonly faults: Record<string, number> = {};
  /** How often each path of the workload was taken. */
  readonly reached: Record<string, number> = {};
  /** Absent unless the run is traced, so that `world.log?.(text)` does not even build the text. */
  log?: (line: string) => void;
  /** Whether faults are on. */
  stormy = false;
  /** When they last stopped. */
  calmSince = START;
  /** Whether the cause of every curable bad event has been fixed. */
  cured = false;
  violation?: Violation;
  #ids = 0;

  readonly #maxSteps: number;

  constructor(seed: number, trace?: string[], focus?: Focus) {
    this.random = new Random(seed);
    this.#maxSteps = seed < FIRST_LONG_SEED ? MAX_STEPS : 10 * MAX_STEPS;
    const drawn = (seed < FIRST_LONG_SEED ? drawScenario : drawLongScenario)(this.random);
    const swarms = seed < FIRST_LONG_SEED && seed % MIXED_EVERY !== 1;
    const narrowing = focus ?? (swarms ? drawSwarm(this.random) : undefined);
    this.scenario = narrowing ? focusOn(drawn, narrowing) : drawn;
    if (trace) this.log = (line) => trace.push(`${((this.now - START) / 1000).toFixed(3).padStart(12)}  ${line}`);
  }

  get now(): number {
    return this.scheduler.now;
  }

  id(prefix: string): string {
    return `${prefix}${++this.#ids}`;
  }

  /** Decides whether a fault strikes here, and counts it if so. */
  strikes(fault: Fault, weight = 1): boolean {
    const rate = this.stormy ? this.scenario.rates[fault] : 0;
    if (rate === 0 || !this.random.chance(rate * weight)) return false;
    this.count(fault);
    return true;
  }

  count(fault: Fault | TimedFault): void {
    this.faults[fault] = (this.faults[fault] ?? 0) + 1;
  }

  reach(path: string, times = 1): void {
    if (times > 0) this.reached[path] = (this.reached[path] ?? 0) + times;
  }

  /** Runs up to a time, or until nothing more can move. */
  async advance(until?: number): Promise<void> {
    if (await this.scheduler.run(this.#maxSteps, until && Math.max(until, this.now))) return;
    this.violate('liveness', undefined, `the system is still busy after ${this.#maxSteps} steps`);
  }

  latency(): number {
    return this.random.between(1, this.scenario.maxLatencyMs);
  }

  /** Ends the run. It does not throw, since the code under test could catch that. */
  violate(rule: string, subject: string | undefined, message: string): void {
    if (this.violation) return;
    this.violation = { rule, subject, message };
    this.scheduler.stopped = true;
    this.log?.(`VIOLATION of ${rule}: ${message}`);
    this.log = undefined;
  }
}
