import { appendFileSync, readFileSync } from 'node:fs';
import { setEnvironmentData } from 'node:worker_threads';
import { TestRunner } from 'vitest';
import type { Progress, Trial } from './trials.js';

const ON = 1;
const REACHED = 2;

const round: { switches: number; trials: Trial[] } = JSON.parse(readFileSync('round.json', 'utf8'));
const switches = new Uint8Array(new SharedArrayBuffer(round.switches));
setEnvironmentData('mutants', switches);
const log = `${process.cwd()}/progress.jsonl`;
const report = (progress: Progress) => appendFileSync(log, `${JSON.stringify(progress)}\n`);

const testsIn = (task) => (task.type === 'test' ? [task] : task.tasks.flatMap(testsIn));
const errorIn = (task) => task.result?.errors?.[0] ?? task.tasks?.map(errorIn).find(Boolean);

/** The mutants that were reached since the last call. */
function takeReached(): number[] {
  const reached = [];
  for (const [number, bits] of switches.entries()) {
    if (bits & REACHED) reached.push(number);
    switches[number] = bits & ON;
  }
  return reached;
}

/** Runs inside vitest, where each file in turn is one trial, with its own copy of the project's modules. */
export default class TrialRunner extends TestRunner {
  #next = 0;
  #trial: Trial;
  #tests = [];
  #failed = false;
  #since = 0;

  onBeforeCollect() {
    this.#trial = round.trials[this.#next++];
    this.#failed = false;
    this.#since = performance.now();
    report({ step: 'load' });
    switches.fill(0);
    for (const number of this.#trial.mutants) switches[number] = ON;
  }

  onCollected([file]) {
    const { tests } = this.#trial;
    this.#tests = testsIn(file);
    for (const [index, test] of this.#tests.entries()) if (tests && !tests.includes(index)) test.mode = 'skip';
  }

  override async onBeforeRunSuite(suite) {
    if (this.#failed || !testsIn(suite).some(({ mode }) => mode === 'run')) suite.mode = 'skip';
    await super.onBeforeRunSuite(suite);
  }

  override async onBeforeRunTask(test) {
    if (this.#failed) test.mode = 'skip';
    await super.onBeforeRunTask(test);
    if (test.mode !== 'run') return;
    report({ step: 'test', index: this.#tests.indexOf(test), name: test.fullTestName, ...this.#lap() });
  }

  override onAfterRunTask(test) {
    super.onAfterRunTask(test);
    const failure = test.result.state === 'fail' ? String(errorIn(test)?.message).slice(0, 200) : undefined;
    report({ step: 'result', failure, ...this.#lap() });
    // The first run of a file goes on, to learn what its other tests reach.
    if (failure && this.#trial.tests) this.#failed = true;
  }

  override onAfterRunFiles([file]) {
    super.onAfterRunFiles();
    report({ step: 'end', failure: errorIn(file)?.message.slice(0, 200) });
  }

  #lap() {
    const milliseconds = Math.round(performance.now() - this.#since);
    this.#since = performance.now();
    return { milliseconds, reached: this.#trial.tests ? [] : takeReached() };
  }
}
