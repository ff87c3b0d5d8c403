import { isOutboxError, PermanentError, RetryLaterError } from '../../base/errors.js';

const SHORTEST_REDACTED = 6;
/** Several times what is stored of a message. Searching no further keeps the cost in step with the payload's size. */
const SEARCHED_CHARACTERS = 2000;

/** A payload's strings and numbers, by their first characters and then by their length. */
function indexValues(payload: unknown): Map<string, Map<number, Set<string>>> {
  const index = new Map<string, Map<number, Set<string>>>();
  // No recursion, since a foreign payload may be nested deeper than the stack.
  for (const pending = [payload]; pending.length > 0; ) {
    const value = pending.pop();
    if (typeof value === 'object') {
      for (const member of Object.values(value ?? {})) pending.push(member);
      continue;
    }
    const text = String(value);
    if (text.length < SHORTEST_REDACTED) continue;
    const start = text.slice(0, SHORTEST_REDACTED);
    const byLength = index.get(start) ?? new Map<number, Set<string>>();
    index.set(start, byLength.set(text.length, (byLength.get(text.length) ?? new Set<string>()).add(text)));
  }
  return index;
}

/** The message of a `PermanentError` or `RetryLaterError` is stored, so values of the payload that it quotes are taken out. */
export function withoutPayload(error: unknown, json: string): unknown {
  if (!isOutboxError(error, 'PERMANENT') && !isOutboxError(error, 'RETRY_LATER')) return error;
  const { message } = error;
  const values = indexValues(JSON.parse(json));
  const end = Math.min(message.length, SEARCHED_CHARACTERS);
  let kept = '';
  let quotedTo = 0;
  for (let at = 0; at < end && quotedTo < end; at++) {
    const inQuote = at < quotedTo;
    // Inside a quote too, since one value may begin in another and reach beyond it.
    for (const [length, texts] of values.get(message.slice(at, at + SHORTEST_REDACTED)) ?? []) {
      if (at + length > quotedTo && texts.has(message.slice(at, at + length))) quotedTo = at + length;
    }
    if (!inQuote) kept += at < quotedTo ? '[payload]' : message[at];
  }
  if (Math.max(end, quotedTo) < message.length) kept += '...';
  if (kept === message) return error;
  if (error.code === 'PERMANENT') return new PermanentError(kept, { cause: error });
  return new RetryLaterError(kept, { afterSeconds: (error as RetryLaterError).afterSeconds, cause: error });
}
