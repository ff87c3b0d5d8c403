/**
 * What an operation found, as a code with arguments, such as `{ code: 'held-too-long', subscription: 'timeline' }`.
 * Branch on these and not on the text beside them. A later release may add codes.
 */
export interface Advice {
  readonly code: string;
  readonly [argument: string]: unknown;
}

/** Advice, with its words. */
export interface Statement {
  readonly advice: Advice;
  /** What is so, and then any `hint`. */
  readonly detail: string;
  /** The end of `detail`, if that gives the next step at the command line. */
  readonly hint?: string;
}

/** The fact must suit the console too, so only the hint may name a command or a flag. Either may be empty. */
export function say(advice: Advice | string, fact: string, hint?: string): Statement {
  return {
    advice: typeof advice === 'string' ? { code: advice } : advice,
    detail: [fact, hint].filter(Boolean).join(' '),
    ...(hint && { hint }),
  };
}

export function factOf({ detail, hint = '' }: Pick<Statement, 'detail' | 'hint'>): string {
  return detail.slice(0, detail.length - hint.length).trimEnd();
}
