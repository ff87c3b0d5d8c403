import { inspect, isDeepStrictEqual } from 'node:util';
import { CASES } from '../conformance/cases/all.js';
import { FIRST_STEPS, LATER_STEPS } from './checklist.js';
import type { Step } from './steps.js';
import type { System } from './system.js';

export interface Result {
  readonly name: string;
  readonly part: 'checklist' | 'cases';
  readonly outcome: 'passed' | 'failed' | 'not checked';
  readonly detail?: string;
}

export type Check = Step & Pick<Result, 'part'>;

/** A key whose value is undefined counts as absent. */
const plain = (value: unknown) => JSON.parse(JSON.stringify([value]));
const shown = (value: unknown): string => inspect(value, { depth: 5, breakLength: Infinity, compact: true });

const cases = CASES.map(({ name, run, shows }) => ({
  name,
  async run({ engine }: System) {
    const got = await run(engine);
    if (!isDeepStrictEqual(plain(got), plain(shows))) throw new Error(`Expected ${shown(shows)}, got ${shown(got)}`);
  },
}));

const inPart = (part: Check['part'], steps: Step[]): Check[] => steps.map((step) => ({ ...step, part }));

export const CHECKS = [
  ...inPart('checklist', FIRST_STEPS),
  ...inPart('cases', cases),
  ...inPart('checklist', LATER_STEPS),
];

export const INTERRUPTED = 'The run was interrupted';

export const messageOf = ({ name, message }: Error): string => (name === 'Error' ? message : `${name}: ${message}`);

export const notChecked = ({ name, part }: Pick<Check, 'name' | 'part'>, detail: string): Result => ({
  name,
  part,
  outcome: 'not checked',
  detail,
});

/** Gives a result for each check, whatever fails. */
export async function* runChecks(system: System, signal: AbortSignal, checks = CHECKS): AsyncGenerator<Result> {
  const passed = new Set<string>();

  async function resultOf(check: Check): Promise<Result> {
    const { name, part, needs } = check;
    if (signal.aborted) return notChecked(check, INTERRUPTED);
    if (needs && !passed.has(needs.name)) return notChecked(check, 'It needs the first event to have been applied');
    try {
      const detail = await check.run(system);
      passed.add(name);
      return { name, part, outcome: 'passed', detail };
    } catch (error) {
      return signal.aborted
        ? notChecked(check, INTERRUPTED)
        : { name, part, outcome: 'failed', detail: messageOf(error) };
    }
  }

  for (const check of checks) yield await resultOf(check);
}
