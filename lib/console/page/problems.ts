import type { Status } from '../../operator/index.js';
import type { Symptom } from '../../operator/look/problems.js';

/** Each problem, and each that follows from one. */
export function symptomsOf({ problems }: Status): Symptom[] {
  return problems.flatMap((problem) => [problem, ...problem.symptoms]);
}

/** A table's problem names every outbox or subscription that uses it. */
export function problemsAt(status: Status, name: string): Symptom[] {
  return symptomsOf(status).filter(({ where }) => where.split(', ').includes(name));
}
