/** Real time plus the jumps made so far. The offset is in shared memory, so every thread sees a jump at once. */
export class Clock {
  readonly shared = new SharedArrayBuffer(8);
  readonly #offset = new BigInt64Array(this.shared);
  #timers: { time: number; run: () => void }[] = [];

  get aheadMs(): number {
    return Number(Atomics.load(this.#offset, 0));
  }

  now(): number {
    return Date.now() + this.aheadMs;
  }

  jump(ms: number): void {
    Atomics.add(this.#offset, 0, BigInt(Math.round(ms)));
  }

  /** Calls `run` from the first `runDue` that reaches `time`. */
  at(time: number, run: () => void): void {
    this.#timers.push({ time, run });
  }

  runDue(now: number): void {
    const due = this.#timers.filter(({ time }) => time <= now).sort((a, b) => a.time - b.time);
    this.#timers = this.#timers.filter(({ time }) => time > now);
    for (const { run } of due) run();
  }
}

/** Makes `Date` follow a clock. Only for worker threads, whose globals are their own. */
export function shiftDate(shared: SharedArrayBuffer): void {
  const offset = new BigInt64Array(shared);
  const realNow = Date.now;
  const now = (): number => realNow() + Number(Atomics.load(offset, 0));
  Date.now = now;
  const RealDate = Date;
  // A proxy would slow every `Date.now()` and `instanceof Date`.
  function ShiftedDate(...args: unknown[]): unknown {
    if (!new.target) return new RealDate(now()).toString();
    return Reflect.construct(RealDate, args.length > 0 ? args : [now()], new.target);
  }
  globalThis.Date = Object.defineProperties(ShiftedDate, Object.getOwnPropertyDescriptors(RealDate)) as never;
  Date.prototype.constructor = Date;
}
