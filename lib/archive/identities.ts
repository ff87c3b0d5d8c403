import { createHash } from 'node:crypto';
import type { Identity } from '../store/inspection.js';
import { joinKey } from '../store/keys.js';
import type { ListedObject } from '../transport/bucket.js';
import { type Archive, type ArchivedEvent, dayInKey, dayOf, folderOf } from './format.js';
import { type ArchiveObject, readObjects } from './reader.js';

/** Two batches of the stream at their largest. */
const REMEMBERED = 20_000;

export function identityKey({ source, eventId }: Identity): string {
  return joinKey(source, eventId);
}

/** Drops duplicates in bounded memory. Those of a retried batch lie next to each other, and the inbox drops the rest. */
export class RecentIdentities {
  #newer = new Set<string>();
  #older = new Set<string>();

  /** True unless the event was among the latest that were added. */
  add(identity: Identity): boolean {
    const key = identityKey(identity);
    if (this.#newer.has(key) || this.#older.has(key)) return false;
    if (this.#newer.size === REMEMBERED) [this.#older, this.#newer] = [this.#newer, new Set()];
    this.#newer.add(key);
    return true;
  }
}

/** Of 64 bits: among a day's hundred million events, one that is absent passes for present once in 10^11 times. */
function fingerprintOf(identity: Identity): bigint {
  return createHash('sha256').update(identityKey(identity)).digest().readBigUInt64LE();
}

function includes(sorted: BigUint64Array, value: bigint): boolean {
  let [low, high] = [0, sorted.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if ((sorted[middle] as bigint) < value) low = middle + 1;
    else high = middle;
  }
  return sorted[low] === value;
}

/** Tells which of the table's events the archive has. It reads a day when first asked of it, and keeps 8 bytes an event. */
export class ArchivedIdentities {
  readonly #days = new Map<string, Promise<BigUint64Array>>();

  constructor(
    private readonly archive: Archive,
    private readonly onObject: (object: ArchiveObject) => unknown,
    private readonly counts: (copy: ArchivedEvent) => boolean = () => true,
  ) {}

  async has(identity: Identity, availableAt: number): Promise<boolean> {
    const day = dayOf(availableAt);
    const fingerprints = this.#days.get(day) ?? this.#read(day);
    this.#days.set(day, fingerprints);
    return includes(await fingerprints, fingerprintOf(identity));
  }

  /** Whether the object of that key is of a day that has been read. */
  covers(key: string): boolean {
    return this.#days.has(dayInKey(this.archive, key) ?? '');
  }

  async *#listDay(day: string): AsyncGenerator<ListedObject> {
    const { archive } = this;
    for await (const page of archive.bucket.list(folderOf(archive, day))) {
      yield* page.filter(({ key }) => dayInKey(archive, key));
    }
  }

  async #read(day: string): Promise<BigUint64Array> {
    const parts: BigUint64Array[] = [];
    for await (const object of readObjects(this.archive, this.#listDay(day))) {
      await this.onObject(object);
      parts.push(BigUint64Array.from(object.events.filter(this.counts), ({ envelope }) => fingerprintOf(envelope)));
    }
    const all = new BigUint64Array(parts.reduce((sum, { length }) => sum + length, 0));
    let offset = 0;
    for (const part of parts) {
      all.set(part, offset);
      offset += part.length;
    }
    return all.sort();
  }
}
