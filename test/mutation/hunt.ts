import type { Mutant } from './pool.js';
import type { Outcome, Trial } from './trials.js';

/** Most mutants fall to their likeliest tests. Those that outlast this many trials are switched on together. */
const TRIALS_ALONE = 2;
/** The unmutated time of the tests in one such trial. */
const ALONE_MS = 3000;
const NEARBY_LINES = 25;

interface Test {
  readonly file: string;
  readonly index: number;
  readonly name: string;
  readonly milliseconds: number;
  readonly setUpMs: number;
  readonly reached: ReadonlySet<number>;
  readonly reachedInSetUp: ReadonlySet<number>;
}

export interface Verdict {
  readonly mutant: Mutant;
  readonly reached: boolean;
  /** The test that fails twice with this mutant alone, and passes with none. */
  caughtBy?: string;
}

interface Case extends Verdict {
  /** The likeliest first. */
  untried: Test[];
  /** These failed while several mutants were on. */
  readonly suspects: Set<Test>;
  trials: number;
}

/** The tests that passed unmutated, and what each reached. */
export function passingTests(baseline: readonly Outcome[]): Test[] {
  return baseline.flatMap(({ trial: { file }, results, setUp }) => {
    const shared = { file, setUpMs: setUp.milliseconds, reachedInSetUp: new Set(setUp.reached) };
    return results
      .filter(({ failure }) => !failure)
      .map(({ index, name, milliseconds, reached }) => ({
        ...shared,
        index,
        name,
        milliseconds,
        reached: new Set(reached),
      }));
  });
}

export const reaches = (test: Test, { number }: Mutant) => test.reached.has(number) || test.reachedInSetUp.has(number);

/** A test is likely to catch a mutant if it is about the same folder and runs much of the code around it. */
function likeliestFirst(tests: readonly Test[], mutant: Mutant, pool: readonly Mutant[]): Test[] {
  const nearby = pool.filter(({ file, line }) => file === mutant.file && Math.abs(line - mutant.line) <= NEARBY_LINES);
  const worth = (test: Test) => {
    const share = (1 + nearby.filter(({ number }) => test.reached.has(number)).length) / nearby.length;
    const sameFolder = test.file.split('/')[1] === mutant.file.split('/')[1];
    return (share ** 3 * (sameFolder ? 4 : 1)) / (test.milliseconds + test.setUpMs + 500);
  };
  return tests
    .filter((test) => reaches(test, mutant))
    .map((test) => ({ test, worth: worth(test) }))
    .sort((a, b) => b.worth - a.worth)
    .map(({ test }) => test);
}

const positions = (tests: readonly Test[]) => [...new Set(tests.map(({ index }) => index))].sort((a, b) => a - b);

function aloneTrial({ mutant, untried, suspects }: Case): Trial {
  const suspect = untried.find((test) => suspects.has(test));
  const [{ file }] = suspect ? [suspect] : untried;
  let spent = 0;
  const affordable = (test: Test) => {
    spent += test.milliseconds;
    return spent === test.milliseconds || spent <= ALONE_MS;
  };
  const tests = suspect ? [suspect] : untried.filter((test) => test.file === file).filter(affordable);
  return { file, mutants: [mutant.number], tests: positions(tests) };
}

/** A survivor must pass every test that reaches it. Sharing the runs costs one pass of the suite, and not one each. */
function sharedTrials(cases: readonly Case[]): Trial[] {
  const files = new Set(cases.flatMap(({ untried }) => untried.map(({ file }) => file)));
  return [...files].map((file) => {
    const inFile = ({ untried }: Case) => untried.filter((test) => test.file === file);
    const mutants = cases.filter((each) => inFile(each).length > 0).map(({ mutant }) => mutant.number);
    return { file, mutants, tests: positions(cases.flatMap(inFile)) };
  });
}

/** The same tests, as far as they got, with no mutant. */
function controlOf({ trial, results }: Outcome): Trial {
  const failed = results.find(({ failure }) => failure);
  return { ...trial, mutants: [], tests: trial.tests.filter((index) => !failed || index <= failed.index) };
}

const repeatOf = (kill: Outcome): Trial => ({ ...controlOf(kill), mutants: kill.trial.mutants, repeat: true });

export async function hunt(
  drawn: readonly Mutant[],
  pool: readonly Mutant[],
  tests: readonly Test[],
  run: (trials: Trial[]) => Promise<Outcome[]>,
  onRound: (caught: number, open: number) => void = () => {},
): Promise<Verdict[]> {
  const cases = new Map<number, Case>();
  for (const mutant of drawn) {
    const untried = likeliestFirst(tests, mutant, pool);
    cases.set(mutant.number, { mutant, reached: untried.length > 0, untried, suspects: new Set(), trials: 0 });
  }

  function learn({ trial, results, failure }: Outcome, confirmed: boolean): void {
    const failed = results.find((result) => result.failure);
    const passed = results.filter((result) => !result.failure).map(({ index }) => index);
    // A failure outside any test is laid at the door of them all.
    const blamed = failed ? [failed.index] : failure ? trial.tests : [];
    const among = (indexes: number[]) => (test: Test) => test.file === trial.file && indexes.includes(test.index);
    for (const each of trial.mutants.map((number) => cases.get(number))) {
      each.trials++;
      const shared = failure && trial.mutants.length > 1;
      if (shared) for (const test of each.untried.filter(among(blamed))) each.suspects.add(test);
      if (confirmed) each.caughtBy ??= `${trial.file}: ${failed?.name ?? 'its set-up'}: ${failure}`;
      const settled = shared
        ? passed.filter((index) => !blamed.includes(index))
        : failure
          ? [...passed, ...blamed]
          : trial.tests;
      each.untried = each.untried.filter((test) => !among(settled)(test));
    }
  }

  for (;;) {
    const open = [...cases.values()].filter(({ caughtBy, untried }) => !caughtBy && untried.length > 0);
    onRound([...cases.values()].filter(({ caughtBy }) => caughtBy).length, open.length);
    if (open.length === 0)
      return [...cases.values()].map(({ mutant, reached, caughtBy }) => ({ mutant, reached, caughtBy }));

    const alone = open.filter(
      ({ trials, untried, suspects }) => trials < TRIALS_ALONE || untried.some((test) => suspects.has(test)),
    );
    const outcomes = await run(alone.length > 0 ? alone.map(aloneTrial) : sharedTrials(open));
    const kills = outcomes.filter(({ trial, failure }) => failure && trial.mutants.length === 1);
    const controls = await run(kills.map(controlOf));
    // Trials share a process. In the opposite order, each inherits from others than before.
    const repeats = (await run(kills.map(repeatOf).reverse())).reverse();
    const confirmed = kills.filter((_, at) => !controls[at].failure && repeats[at].failure);
    for (const outcome of outcomes) learn(outcome, confirmed.includes(outcome));
  }
}
