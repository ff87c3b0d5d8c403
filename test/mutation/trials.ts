import { spawn } from 'node:child_process';
import { appendFileSync, closeSync, existsSync, openSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';

/** One run of a test file with some mutants on. It stops at its first failure. */
export interface Trial {
  readonly file: string;
  readonly mutants: number[];
  /** Positions in the file. Without them every test runs, and what each reaches is recorded. */
  readonly tests?: number[];
  /** Runs though the same trial has run before. */
  readonly repeat?: true;
}

export interface TestResult {
  readonly index: number;
  readonly name: string;
  milliseconds: number;
  reached: number[];
  failure?: string;
}

export interface Outcome {
  readonly trial: Trial;
  readonly results: TestResult[];
  /** The time taken and the mutants reached outside any test. */
  readonly setUp: { milliseconds: number; reached: number[] };
  /** Of a test, or of the file's own code and hooks. */
  failure?: string;
}

type Lap = { milliseconds: number; reached: number[] };
export type Progress =
  | { step: 'load' }
  | ({ step: 'test'; index: number; name: string } & Lap)
  | ({ step: 'result'; failure?: string } & Lap)
  | { step: 'end'; failure?: string };

export const CRASHED = 'the process ended';
export const HUNG = 'timed out';

const VITEST = join(dirname(require.resolve('vitest/package.json')), 'vitest.mjs');
const SET_UP_LIMIT_MS = 90_000;
const UNMUTATED_LIMIT_MS = 180_000;

/** Runs trials in a sandbox, and keeps their outcomes there, so that a run can be resumed. */
export class Trials {
  readonly #known = new Map<string, Outcome>();
  readonly #journal: string;

  constructor(
    private readonly sandbox: string,
    private readonly switches: number,
  ) {
    this.#journal = join(sandbox, 'outcomes.jsonl');
    const lines = existsSync(this.#journal) ? readFileSync(this.#journal, 'utf8').split('\n').slice(0, -1) : [];
    for (const outcome of lines.map((line) => JSON.parse(line))) this.#known.set(keyOf(outcome.trial), outcome);
  }

  async run(trials: readonly Trial[]): Promise<Outcome[]> {
    const distinct = new Map(trials.map((trial) => [keyOf(trial), trial]));
    const left = () => [...distinct].filter(([key]) => !this.#known.has(key)).map(([, trial]) => trial);
    while (left().length > 0) await this.#round(left());
    return trials.map((trial) => this.#known.get(keyOf(trial)));
  }

  #keep(outcome: Outcome): void {
    this.#known.set(keyOf(outcome.trial), outcome);
    appendFileSync(this.#journal, `${JSON.stringify(outcome)}\n`);
  }

  /** A mutant may make a test loop or wait for ever. The margin is for a busy machine. */
  #limitOf({ file }: Trial, index: number): number {
    const usual = this.#known.get(keyOf({ file, mutants: [] }))?.results.find((result) => result.index === index);
    return usual ? 20_000 + 4 * usual.milliseconds : UNMUTATED_LIMIT_MS;
  }

  /** Runs trials in one process, until they are done or one of them hangs or ends it. */
  async #round(trials: readonly Trial[]): Promise<void> {
    const [log, output] = ['progress.jsonl', 'vitest.log'].map((name) => join(this.sandbox, name));
    writeFileSync(join(this.sandbox, 'round.json'), JSON.stringify({ switches: this.switches, trials }));
    writeFileSync(log, '');
    const [reader, writer] = [openSync(log, 'r'), openSync(output, 'w')];
    const child = spawn(process.execPath, [VITEST, 'run', '--config', 'test/mutation/vitest.config.mts'], {
      cwd: this.sandbox,
      stdio: ['ignore', writer, writer],
      detached: true,
    });
    const stop = () => {
      try {
        process.kill(-child.pid, 'SIGKILL');
      } catch {
        // It has ended already.
      }
    };
    process.once('exit', stop);

    let started = 0;
    let current: Outcome | undefined;
    let running: TestResult | undefined;
    let deadline = Date.now() + SET_UP_LIMIT_MS;
    const hear = (progress: Progress) => {
      deadline = Date.now() + SET_UP_LIMIT_MS;
      if (progress.step === 'load') {
        current = { trial: trials[started++], results: [], setUp: { milliseconds: 0, reached: [] } };
      } else if (progress.step === 'test') {
        current.setUp.milliseconds += progress.milliseconds;
        current.setUp.reached.push(...progress.reached);
        running = { index: progress.index, name: progress.name, milliseconds: 0, reached: [] };
        current.results.push(running);
        deadline = Date.now() + this.#limitOf(current.trial, progress.index);
      } else if (progress.step === 'result') {
        const { milliseconds, reached, failure } = progress;
        if (running) Object.assign(running, { milliseconds, reached, failure });
        running = undefined;
      } else {
        this.#keep({ ...current, failure: progress.failure });
        current = undefined;
      }
    };

    let unread = '';
    let ended = false;
    while (!ended && Date.now() < deadline) {
      await sleep(200);
      ended = child.exitCode !== null || child.signalCode !== null;
      const lines = (unread + readFileSync(reader, 'utf8')).split('\n');
      unread = lines.pop();
      for (const line of lines) hear(JSON.parse(line));
    }
    stop();
    process.off('exit', stop);
    for (const descriptor of [reader, writer]) closeSync(descriptor);

    if (started === 0) throw new Error(`vitest did not start:\n${readFileSync(output, 'utf8')}`);
    if (!current) return;
    const failure = ended ? CRASHED : HUNG;
    if (running) running.failure = failure;
    this.#keep({ ...current, failure });
  }
}

const keyOf = ({ file, mutants, tests, repeat }: Trial) => JSON.stringify([file, mutants, tests, repeat]);
