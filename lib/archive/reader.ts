import type { FetchedObject, ListedObject } from '../transport/bucket.js';
import {
  type Archive,
  type ArchivedEvent,
  dayInKey,
  dayOf,
  decodeLines,
  folderOf,
  type Line,
  MAX_OBJECT_BYTES,
  uriOf,
} from './format.js';

/** A quiet outbox has many small objects, whose reading would otherwise be all latency. */
const READ_AHEAD = { count: 16, bytes: 4_194_304 };
/** Later years have more digits, and would sort first. */
const LAST_TIME = 253_402_300_799_999;

/** Bounds on when events became available. Objects are picked by day, so a reader must still test each event. */
export interface Span {
  readonly since: number;
  readonly until: number;
}

export const ALL_TIME: Span = { since: 0, until: Infinity };

/** Why an object, or some of its lines, had to be skipped. */
export type Damage =
  | { readonly code: 'foreign-object' | 'corrupt-object' }
  | { readonly code: 'unreadable-lines'; readonly count: number; readonly firstLine: number; readonly why: string };

/** An object that has been fetched, or was skipped. Its lines are parsed one at a time, and none is kept. */
export class ArchiveObject {
  readonly uri: string;
  readonly etag?: string;
  /** A lifecycle rule will delete it. */
  readonly expires: boolean;
  readonly #lines: Iterable<Line>;
  #damage?: Damage;
  #checked = false;

  constructor(
    archive: Archive,
    readonly key: string,
    fetched: FetchedObject | 'foreign' | undefined,
  ) {
    this.uri = uriOf(archive, key);
    // One that was not found has been removed by a lifecycle rule since it was listed.
    const lines = typeof fetched === 'object' ? decodeLines(fetched.body) : [];
    this.expires = typeof fetched === 'object' && fetched.expires === true;
    this.#lines = lines ?? [];
    if (fetched === 'foreign') this.#damage = { code: 'foreign-object' };
    else if (!lines) this.#damage = { code: 'corrupt-object' };
    else this.etag = fetched?.etag;
  }

  /** Ask after a pass over the lines, or it makes one of its own. */
  get damage(): Damage | undefined {
    if (!this.#checked) for (const _ of this.lines());
    return this.#damage;
  }

  *lines(): Generator<Line> {
    let first: { readonly firstLine: number; readonly why: string } | undefined;
    let [number, count] = [0, 0];
    for (const line of this.#lines) {
      number++;
      if (line.unreadable !== undefined) {
        count++;
        first ??= { firstLine: number, why: line.unreadable };
      }
      yield line;
    }
    if (first) this.#damage = { code: 'unreadable-lines', count, ...first };
    this.#checked = true;
  }

  /** Those of its lines that can be read. */
  *events(): Generator<ArchivedEvent> {
    for (const { event } of this.lines()) if (event) yield event;
  }
}

/** The objects of a span in key order, which is the order of time, with any foreign ones that lie among them. */
export async function* listObjects(archive: Archive, span: Span, after?: string): AsyncGenerator<ListedObject> {
  const dayAt = (time: number): string => dayOf(Math.min(Math.max(time, 0), LAST_TIME));
  const lastDay = dayAt(span.until);
  const start = after ?? (span.since > 0 ? folderOf(archive, dayAt(span.since)) : undefined);
  for await (const page of archive.bucket.list(archive.prefix, start)) {
    for (const object of page) {
      if ((dayInKey(archive, object.key) ?? '') > lastDay) {
        // A colon sorts after every date, so this goes on with whatever is foreign beyond the last day.
        if (span.since <= 0) yield* listObjects(archive, span, folderOf(archive, ':'));
        return;
      }
      // S3's console makes these to stand for folders.
      if (!(object.key.endsWith('/') && object.bytes === 0)) yield object;
    }
  }
}

export async function readObject(archive: Archive, key: string): Promise<ArchiveObject> {
  return new ArchiveObject(archive, key, await archive.bucket.get(key));
}

/** Starts the download. Decoding waits for the object's turn, so that those ahead are held only compressed. */
function fetchAhead(archive: Archive, { key, bytes }: ListedObject): () => Promise<ArchiveObject> {
  if (!dayInKey(archive, key) || bytes > MAX_OBJECT_BYTES) {
    return async () => new ArchiveObject(archive, key, 'foreign');
  }
  const fetching = archive.bucket.get(key);
  // Its turn reports the failure, and a reader that has stopped by then does not care.
  fetching.catch(() => {});
  return async () => new ArchiveObject(archive, key, await fetching);
}

/** Reads the objects of a listing, one by one. */
export async function* readObjects(
  archive: Archive,
  listing: AsyncIterable<ListedObject>,
): AsyncGenerator<ArchiveObject> {
  const ahead: { readonly bytes: number; take(): Promise<ArchiveObject> }[] = [];
  const isFull = (): boolean =>
    ahead.length >= READ_AHEAD.count || ahead.reduce((sum, { bytes }) => sum + bytes, 0) >= READ_AHEAD.bytes;
  const next = (): Promise<ArchiveObject> => (ahead.shift() as (typeof ahead)[number]).take();
  for await (const listed of listing) {
    ahead.push({ bytes: listed.bytes, take: fetchAhead(archive, listed) });
    while (isFull()) yield await next();
  }
  while (ahead.length > 0) yield await next();
}
