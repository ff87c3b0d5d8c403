import { createHash } from 'node:crypto';
import type { LocalInert } from '../types.js';
import type { Json } from '../wire.js';

const PLACEHOLDER = /unknown-[\da-f]{8}-/g;

const placeholdersIn = (value: Json): string[] => JSON.stringify(value)?.match(PLACEHOLDER) ?? [];

/** The mark of the first unknown value in a piece of a resolved template. */
export const placeholderIn = (value: Json): string | undefined => placeholdersIn(value)[0];

/**
 * Values that only a deployment to AWS would have. Each is resolved to a placeholder, which can be joined and passed
 * around like the value, and is recognized wherever it ends up.
 */
export class Unknowns {
  readonly #byMark = new Map<string, LocalInert>();

  /** Returns the placeholder, which says what it stands for to a person who meets it. */
  add(unknown: LocalInert): string {
    const mark = `unknown-${createHash('sha256').update(unknown.path).digest('hex').slice(0, 8)}-`;
    if (!this.#byMark.has(mark)) this.#byMark.set(mark, unknown);
    return (
      mark +
      unknown.path
        .toLowerCase()
        .replace(/[^a-z\d]+/g, '-')
        .slice(-32)
    );
  }

  in(value: Json): LocalInert[] {
    return [...new Set(placeholdersIn(value))].flatMap((mark) => this.#byMark.get(mark) ?? []);
  }
}
