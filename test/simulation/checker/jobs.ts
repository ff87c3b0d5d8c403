import { SECOND } from '../../../lib/base/time.js';
import type { World } from '../core/world.js';

export const JOB_TIMEOUT_SECONDS = 150;
export const TIMED_OUT = 'timed out';

interface Job {
  /** When a handler first asked for it, which is no later than its start. */
  readonly askedAt: number;
  readonly endsAt: number;
  /** No sooner than its start. */
  firstPolledAt?: number;
  /** What a handler was first told of its end. */
  told?: unknown;
}

/** The provider's long jobs, by operation, and the watch on what handlers are told of them. */
export class Jobs {
  readonly #jobs = new Map<string, Job>();

  constructor(private readonly world: World) {}

  /** Some end at once, some about when they time out, and some never. */
  ask(operation: string): void {
    const { now, random } = this.world;
    if (this.#jobs.has(operation)) return;
    const lasts = random.pick([0, 40, JOB_TIMEOUT_SECONDS + 10, Infinity]) * SECOND;
    this.#jobs.set(operation, { askedAt: now, endsAt: now + lasts });
  }

  /** Each reading differs, as a model's would. */
  poll(operation: string, id: string) {
    const { world } = this;
    const job = this.#jobs.get(operation) as Job;
    job.firstPolledAt ??= world.now;
    const ended = world.now >= job.endsAt;
    world.reach(`job polled as ${ended ? 'done' : 'running'}`);
    return ended ? { status: 'done', result: { id, text: world.id('text') } } : { status: 'running' };
  }

  /** A call of `tx.job` that began at `askedAt` has left its event to wait. */
  waits(operation: string, eventId: string, askedAt: number): void {
    const { world } = this;
    const { firstPolledAt = Infinity } = this.#jobs.get(operation) as Job;
    const late = askedAt - firstPolledAt - JOB_TIMEOUT_SECONDS * SECOND - world.scenario.skewMs;
    if (late > 0) world.violate('too late', eventId, `the job ${operation} still runs ${late} ms after its timeout`);
  }

  /** `tx.job` gave a handler this text, or `TIMED_OUT`. */
  told(operation: string, eventId: string, end: unknown): void {
    const { world } = this;
    const job = this.#jobs.get(operation) as Job;
    if (end === TIMED_OUT) {
      world.reach('job timed out');
      const early = job.askedAt + JOB_TIMEOUT_SECONDS * SECOND - world.scenario.skewMs - world.now;
      if (early > 0) world.violate('too soon', eventId, `the job ${operation} timed out ${early} ms too soon`);
    }
    if (job.told !== undefined) world.reach("job's end told again");
    job.told ??= end;
    if (job.told !== end) world.violate('guarantee 6', eventId, `the job ${operation} gave ${job.told}, then ${end}`);
  }
}
