import { isOutboxError } from '../base/errors.js';

export interface ContractsReport {
  /** The files that were written, or that passed. */
  readonly files: string[];
  readonly problems: string[];
  readonly warnings: string[];
}

export const EXPORT = 'Run: outbox contracts export';

export function unguarded(change: string): string {
  return `${change}. That is allowed, but unguarded until it is exported. ${EXPORT}`;
}

/** One file that cannot be read is one problem, and must not hide the others. */
export function problemOf(error: unknown): string {
  if (!isOutboxError(error)) throw error;
  return error.message;
}
