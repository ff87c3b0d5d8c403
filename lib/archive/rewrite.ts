import { OutboxError } from '../base/errors.js';
import { againOrThrow, retry } from '../base/retry.js';
import { NO_DEADLINE, type System } from '../base/time.js';
import { erasedFrom, isErased } from '../events/erased.js';
import { type Archive, type ArchivedEvent, encodeLines, formatLine, type Line } from './format.js';
import { type ArchiveObject, readObject } from './reader.js';

const REWRITE_ATTEMPTS = 5;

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
  const rewritten = ({ text, event }: Line): string =>
    event && !isErased(event.envelope) && chosen(event)
      ? formatLine({ envelope: JSON.stringify(erasedFrom(event.envelope)), publishedAt: event.publishedAt })
      : text;
  let object = read;
  const message = `Something else keeps rewriting ${read.uri}. Run this again once it has ended.`;
  await retry<void>({ deadline: NO_DEADLINE, system, maxAttempts: REWRITE_ATTEMPTS }, async () => {
    const lines = object.lines.map(rewritten);
    if (lines.every((text, index) => text === object.lines[index]?.text)) return undefined;
    if (await archive.bucket.put(object.key, encodeLines(lines), object.etag)) return undefined;
    object = await readObject(archive, object.key);
    return againOrThrow(new OutboxError('CONTENTION', message), { immediately: true });
  });
}
