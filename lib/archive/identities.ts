import { joinKey } from '../store/dynamo/keys.js';
import type { Identity } from '../store/inspection.js';
import type { ListedObject } from '../transport/bucket.js';
import { Fingerprints } from './fingerprints.js';
import { type Archive, type ArchivedEvent, dayInKey, dayOf, folderOf } from './format.js';
import { type ArchiveObject, readObjects } from './reader.js';

/** More than the archiver writes between two checkpoints. */
const REMEMBERED = 20_000;

export function identityKey({ source, eventId }: Identity): string {
  return joinKey(source, eventId);
}

/** Drops duplicates in bounded memory. Those of a repeated write lie next to each other, and the inbox drops the rest. */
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

/** Tells which of the table's events the archive has. It reads a day when first asked of it, and keeps 8 bytes an event. */
export class ArchivedIdentities {
  readonly #days = new Map<string, Promise<Fingerprints>>();

  constructor(
    private readonly archive: Archive,
    private readonly onObject: (object: ArchiveObject) => unknown,
    private readonly counts: (copy: ArchivedEvent) => boolean = () => true,
  ) {}

  async has(identity: Identity, availableAt: number): Promise<boolean> {
    const day = dayOf(availableAt);
    const fingerprints = this.#days.get(day) ?? this.#read(day);
    this.#days.set(day, fingerprints);
    return (await fingerprints).has(identityKey(identity));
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

  async #read(day: string): Promise<Fingerprints> {
    const fingerprints = new Fingerprints();
    for await (const object of readObjects(this.archive, this.#listDay(day))) {
      for (const event of object.events()) if (this.counts(event)) fingerprints.add(identityKey(event.envelope));
      await this.onObject(object);
    }
    return fingerprints;
  }
}
