import { isOutboxError, PermanentError } from '../base/errors.js';

const SHORTEST_REDACTED = 6;

/** A `PermanentError`'s message is stored, so values of the payload that it quotes are taken out. */
export function withoutPayload(error: unknown, data: unknown): unknown {
  if (!isOutboxError(error, 'PERMANENT')) return error;
  const quoted = new Set<string>();
  JSON.stringify(data, (_key, value) => {
    const text = typeof value === 'object' ? '' : String(value);
    if (text.length >= SHORTEST_REDACTED && error.message.includes(text)) quoted.add(text);
    return value;
  });
  if (quoted.size === 0) return error;
  const longestFirst = [...quoted].sort((a, b) => b.length - a.length);
  const message = longestFirst.reduce((text, value) => text.replaceAll(value, '[payload]'), error.message);
  return new PermanentError(message, { cause: error });
}
