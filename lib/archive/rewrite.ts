import { OutboxError } from '../base/errors.js';
import { againOrThrow, retry } from '../base/retry.js';
import { NO_DEADLINE, type System } from '../base/time.js';
import { erasedFrom, isErased } from '../events/erased.js';
import { type Archive, type ArchivedEvent, encodeLines, formatLine } from './format.js';
import { type ArchiveObject, readObject } from './reader.js';

const REWRITE_ATTEMPTS = 5;

/** Nothing if it has no such event left to erase. */
function bodyWithout(object: ArchiveObject, chosen: (event: ArchivedEvent) => boolean): Uint8Array | undefined {
  let changed = false;
  const lines = Array.from(object.lines(), ({ text, event }) => {
    if (!event || isErased(event.envelope) || !chosen(event)) return text;
    changed = true;
    return formatLine({ envelope: JSON.stringify(erasedFrom(event.envelope)), publishedAt: event.publishedAt });
  });
  return changed ? encodeLines(lines) : undefined;
}

/**
 * Erases the events that `chosen` picks from an object, under the same key, and leaves every other line as it is. The
 * write is conditional, or of two erasures at once the later would put back what the earlier removed.
 */
export async function eraseFromObject(
  archive: Archive,
  read: ArchiveObject,
  system: System,
  chosen: (event: ArchivedEvent) => boolean,
): Promise<void> {
  let object = read;
  const message = `Something else keeps rewriting ${read.uri}. Run this again once it has ended.`;
  await retry<void>({ deadline: NO_DEADLINE, system, maxAttempts: REWRITE_ATTEMPTS }, async () => {
    const body = bodyWithout(object, chosen);
    if (!body || (await archive.bucket.put(object.key, body, object.etag))) return undefined;
    object = await readObject(archive, object.key);
    return againOrThrow(new OutboxError('CONTENTION', message), { immediately: true });
  });
}
