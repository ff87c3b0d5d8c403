import { deliverableJson } from '../../events/exact.js';
import { LIMITS } from '../../events/limits.js';
import { keptValueOf, type QueuedEvent } from '../../events/message.js';

/** For a backfill's mark, out of the room that an envelope leaves in an item. */
const MARK_BYTES = 1024;
/** The longest text that an inbox item keeps of an event. */
export const KEPT_BYTES = LIMITS.envelopeBytes + MARK_BYTES;

/** Writes a parsed value as JSON again. Nothing if it is nested too deeply, which does not stop `JSON.parse`. */
export function jsonOf(value: unknown): string | undefined {
  try {
    return deliverableJson(value);
  } catch {
    return undefined;
  }
}

/** An event as an inbox item keeps it. Nothing if no item could, which is only ever so of a foreign producer's. */
export function storableJson(event: QueuedEvent): string | undefined {
  const json = jsonOf(keptValueOf(event));
  const limit = event.backfill ? KEPT_BYTES : LIMITS.envelopeBytes;
  return json !== undefined && Buffer.byteLength(json) <= limit ? json : undefined;
}
