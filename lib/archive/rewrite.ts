import { OutboxError } from '../base/errors.js';
import { againOrThrow, retry } from '../base/retry.js';
import { NO_DEADLINE, type System } from '../base/time.js';
import type { Envelope } from '../events/envelope.js';
import { stageOf } from '../events/erased.js';
import { type Archive, encodeLines, formatLine } from './format.js';
import { identityKey } from './identities.js';
import { type ArchiveObject, readObject } from './reader.js';

const REWRITE_ATTEMPTS = 5;

/** Nothing if it has no copy that is fuller than what is left of its event. */
function bodyWith(object: ArchiveObject, lefts: ReadonlyMap<string, Envelope>): Uint8Array | undefined {
  let changed = false;
  const lines = Array.from(object.lines(), ({ text, event }) => {
    const left = event && lefts.get(identityKey(event.envelope));
    if (!event || !left || stageOf(left) <= stageOf(event.envelope)) return text;
    changed = true;
    return formatLine({ envelope: JSON.stringify(left), publishedAt: event.publishedAt });
  });
  return changed ? encodeLines(lines) : undefined;
}

/**
 * Replaces events of an object with what an erasure has left of them, under the same key, and leaves every other line as
 * it is. The write is conditional, or of two erasures at once the later would put back what the earlier removed.
 */
export async function eraseFromObject(
  archive: Archive,
  read: ArchiveObject,
  system: System,
  erased: readonly Envelope[],
): Promise<void> {
  let object = read;
  const lefts = new Map(erased.map((left) => [identityKey(left), left]));
  const message = `Something else keeps rewriting ${read.uri}. Run this again once it has ended.`;
  await retry<void>({ deadline: NO_DEADLINE, system, maxAttempts: REWRITE_ATTEMPTS }, async () => {
    const body = bodyWith(object, lefts);
    if (!body || (await archive.bucket.put(object.key, body, object.etag))) return undefined;
    object = await readObject(archive, object.key);
    return againOrThrow(new OutboxError('CONTENTION', message), { immediately: true });
  });
}
