import { inspect } from 'node:util';

/** An error as Lambda reports it. */
export interface FunctionError {
  readonly errorType: string;
  readonly errorMessage: string;
  readonly trace?: string[];
}

/** `whole` is the error for a person on this machine: with its causes and fields, which Lambda leaves out. */
export type Outcome =
  { payload: string; error?: undefined } | { error: FunctionError; whole?: string; payload?: undefined };

export const STOPPED: FunctionError = { errorType: 'Runtime.ExitError', errorMessage: 'The local runtime has stopped' };

export const wholeError = (error: unknown): string => inspect(error, { depth: 4, maxStringLength: 2000 });

export function describeError(thrown: unknown): Outcome {
  const error =
    thrown instanceof Error
      ? { errorType: thrown.name, errorMessage: thrown.message, trace: thrown.stack?.split('\n') ?? [] }
      : { errorType: typeof thrown, errorMessage: String(thrown), trace: [] };
  return { error, whole: wholeError(thrown) };
}
