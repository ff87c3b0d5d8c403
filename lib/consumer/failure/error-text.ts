import { errorName } from '../../base/errors.js';
import type { ConsumerOptions } from '../options.js';

/** It may be quoted in a message of the package's, which is cut at 500 and ends with what to do. */
const DESCRIPTION_CHARACTERS = 250;

/** What may be logged and stored of a user's error: its class, and whatever `describeError` says of it. */
export function errorText(error: unknown, describeError: ConsumerOptions['describeError']): string {
  const name = errorName(error);
  try {
    const text: unknown = describeError?.(error);
    // An async function's rejection would end the process.
    if (text instanceof Promise) text.catch(() => {});
    if (typeof text !== 'string' || text === '') return name;
    // Through UTF-8, so that a surrogate pair cut in two cannot make the text unstorable.
    return `${name}: ${Buffer.from(text.slice(0, DESCRIPTION_CHARACTERS).replace(/\p{Control}+/gu, ' '))}`;
  } catch {
    return `${name} (describeError threw)`;
  }
}
