import { expect, test } from 'vitest';
import { hunt, passingTests } from './hunt.js';
import { draw, type Mutant } from './pool.js';
import type { Outcome, Trial } from './trials.js';

const mutant = (number: number) => ({ number, id: `m${number}`, file: 'lib/saga/step.ts', line: number }) as Mutant;

interface FakeTest {
  readonly reached: number[];
  fails?(on: number[], run: number): boolean;
}

/** Hunts mutants 0 and 1 in a suite with one test to a file, whose earlier files are tried first. */
async function verdictsOf(suite: FakeTest[]): Promise<string[]> {
  const runs = suite.map(() => 0);
  const outcomeOf = (trial: Trial): Outcome => {
    const at = Number(trial.file);
    const failure = suite[at].fails?.(trial.mutants, runs[at]++) ? 'failed' : undefined;
    const results = [{ index: 0, name: 'it', milliseconds: 1000 * (at + 1), reached: suite[at].reached, failure }];
    return { trial, results, setUp: { milliseconds: 0, reached: [] }, failure };
  };
  const tests = passingTests(suite.map((_, at) => outcomeOf({ file: `${at}`, mutants: [] })));
  const pool = [mutant(0), mutant(1)];
  const verdicts = await hunt(pool, pool, tests, async (trials) => trials.map(outcomeOf));
  return verdicts.map(({ caughtBy, reached }) => (caughtBy ? 'caught' : reached ? 'survived' : 'unreached'));
}

const passes: FakeTest = { reached: [0, 1] };
const failsWith = (...numbers: number[]): FakeTest => ({
  reached: [0, 1],
  fails: (on) => numbers.every((number) => on.includes(number)),
});

test.each<[string, FakeTest[], string[]]>([
  ['a test catches only the mutant that fails it', [failsWith(1)], ['survived', 'caught']],
  ['a mutant that no test reaches is not caught', [{ ...failsWith(0), reached: [0] }], ['caught', 'unreached']],
  ['the least likely test has its turn', [passes, passes, passes, failsWith(0)], ['caught', 'survived']],
  ['a failure that takes two mutants catches neither', [passes, passes, failsWith(0, 1)], ['survived', 'survived']],
  ['a test that fails unmutated catches nothing', [passes, failsWith()], ['survived', 'survived']],
  ['nor does one that begins to', [{ ...passes, fails: (_, run) => run > 0 }], ['survived', 'survived']],
  ['nor does one that fails once', [{ ...passes, fails: (_, run) => run === 1 }], ['survived', 'survived']],
])('%s', async (_, suite, expected) => {
  expect(await verdictsOf(suite)).toEqual(expected);
});

test('a draw depends on its seed, and outlasts the loss of other mutants', () => {
  const pool = Array.from({ length: 1000 }, (_, number) => mutant(number));
  const drawn = draw(pool, 1, 20);
  expect(new Set(drawn).size).toBe(20);
  expect(draw(pool, 2, 20)).not.toEqual(drawn);
  const rest = pool.filter((each) => each.number % 2 === 0 || drawn.includes(each));
  expect(draw(rest, 1, 20)).toEqual(drawn);
});
