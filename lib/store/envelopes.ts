import type { Envelope } from '../events/envelope.js';
import { LIMITS } from '../events/limits.js';

/** Writes a parsed value as JSON again. Nothing if it is nested too deeply, which does not stop `JSON.parse`. */
export function jsonOf(value: unknown): string | undefined {
  try {
    return JSON.stringify(value);
  } catch {
    return undefined;
  }
}

/** An envelope as an inbox item keeps it. Nothing if no item could, which is only ever so of a foreign producer's. */
export function storableJson(envelope: Envelope): string | undefined {
  const json = jsonOf(envelope);
  return json !== undefined && Buffer.byteLength(json) <= LIMITS.envelopeBytes ? json : undefined;
}
