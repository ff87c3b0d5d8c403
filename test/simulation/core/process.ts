import type { System } from '../../../lib/base/time.js';
import type { World } from './world.js';

export type Ending<T> = { readonly value: T } | { readonly error: unknown } | { readonly died: true };

/** One Lambda invocation or one command, with a clock of its own. Nothing reaches it while paused, or once dead. */
export class Process {
  readonly name: string;
  readonly system: System;
  readonly context: { getRemainingTimeInMillis(): number };
  /** By its own clock. */
  readonly startedAt: number;
  /** By event: how long its handler asked to wait, in this process. */
  readonly askedToWait = new Map<string, number | undefined>();
  /** By the world's clock. */
  readonly beganAt: number;
  /** The messages that it was invoked with. */
  received: readonly { readonly eventId: string; readonly body: string }[] = [];
  /** How many of its requests failed in a way that a retry gets past. */
  setbacks = 0;
  /** It has met a fault that can cost it its work: it died, stalled, had little time, or waited in vain. */
  hindered = false;
  dead = false;
  pausedUntil = 0;
  #timedOut = false;
  #abandon = () => {};

  constructor(
    readonly world: World,
    role: string,
    readonly timeoutMs: number,
  ) {
    const { scheduler, random, scenario } = world;
    const endsAt = world.now + timeoutMs;
    const reach = scenario.skewMs / 2;
    const skew = world.strikes('clockSkew') ? random.pick([-reach, reach, random.between(-reach, reach)]) : 0;
    const setTimer = (callback: () => void, delay: number) => {
      let cancel = scheduler.after(delay, () => {
        if (this.pausedUntil > world.now) cancel = setTimer(callback, this.pausedUntil - world.now);
        else if (!this.dead) callback();
      });
      return () => cancel();
    };
    this.name = world.id(`${role}:`);
    this.startedAt = world.now + skew;
    this.beganAt = world.now;
    this.context = { getRemainingTimeInMillis: () => Math.max(0, endsAt - world.now) };
    this.system = {
      now: () => world.now + skew,
      sleep: (delay) => new Promise((resolve) => setTimer(resolve, delay)),
      setTimer,
      random: () => random.next(),
      token: () => world.id('t'),
    };
  }

  /** A Lambda invocation, which a slow start may leave with little of its time. */
  static invocation(world: World, role: string, timeoutMs: number): Process {
    const hindered = world.strikes('littleTime');
    return Object.assign(new Process(world, role, hindered ? world.random.scale(30, timeoutMs) : timeoutMs), {
      hindered,
    });
  }

  /** Runs the process's work. One that was paused is not killed at its timeout, and wakes to find itself overtaken. */
  run<T>(work: () => Promise<T>): Promise<Ending<T>> {
    return new Promise((resolve) => {
      const end = (ending: Ending<T>) => {
        cancelTimeout();
        resolve(ending);
      };
      this.#abandon = () => end({ died: true });
      const cancelTimeout = this.world.scheduler.after(this.timeoutMs, () => {
        this.#timedOut = this.pausedUntil === 0;
        if (this.#timedOut) this.kill('times out');
        else this.#abandon();
      });
      work().then(
        (value) => end({ value }),
        (error) => end({ error }),
      );
    });
  }

  /** Runs one of the package's Lambda handlers, none of which may throw. Gives nothing if it died. */
  async invoke<T>(handler: () => Promise<T>): Promise<T | undefined> {
    const ending = await this.run(handler);
    // To be killed at the timeout would fail the whole batch.
    if (this.#timedOut) this.world.violate('too late', this.name, `${this.name} did not answer before its timeout`);
    if ('error' in ending) this.world.violate('exception', this.name, `${this.name} threw ${ending.error}`);
    return 'value' in ending ? ending.value : undefined;
  }

  kill(how: string): void {
    this.world.log?.(`${this.name} ${how}`);
    this.dead = true;
    this.hindered = true;
    this.#abandon();
  }

  pause(duration: number): void {
    this.world.log?.(`${this.name} is paused for ${duration} ms`);
    this.hindered = true;
    this.pausedUntil = Math.max(this.pausedUntil, this.world.now + duration);
  }

  get logger() {
    const log = (message: string, fields: Record<string, unknown>) => {
      const { eventId = '', outcome = '', category = '', reason = '' } = fields;
      this.world.log?.(`${this.name} logs: ${message} ${eventId} ${outcome}${category} ${reason}`);
    };
    return { debug: log, warn: log, error: log };
  }
}
