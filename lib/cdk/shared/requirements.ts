import { Token } from 'aws-cdk-lib';
import type { Construct } from 'constructs';

/** A rule and what to say when it is broken. */
export type Requirement = readonly [met: boolean, problem: string];

/** A value that only the deploy will know passes. */
export function inRange(name: string, value: number, min: number, max: number, why = ''): Requirement {
  const met = Token.isUnresolved(value) || (Number.isInteger(value) && value >= min && value <= max);
  const range = max === Infinity ? `at least ${min}` : `from ${min} to ${max}`;
  return [met, `${name} is ${value}, but must be ${range}${why && `: ${why}`}.`];
}

/** Checked at synth and not at construction, so that one run lists every problem of every construct. */
export function requireAtSynth(scope: Construct, requirements: () => readonly Requirement[]): void {
  scope.node.addValidation({ validate: () => requirements().flatMap(([met, problem]) => (met ? [] : [problem])) });
}
