import type { Patch } from './bundle.js';

export interface Mutant {
  readonly name: string;
  /** The rules of which it must break one. A mutant that merely crashes has shown nothing about the checker. */
  readonly breaks: readonly string[];
  readonly patches: readonly Patch[];
}

/** Makes the mutants of one group, each of which changes one place. */
export function mutantsOf(group: string) {
  return (name: string, breaks: string[], file: string, find: string, replace: string): Mutant => ({
    name: `${group}: ${name}`,
    breaks,
    patches: [{ file, find, replace }],
  });
}
