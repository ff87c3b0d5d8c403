import { gunzipSync, gzipSync } from 'node:zlib';
import { isRecord } from '../base/checks.js';
import { safeError } from '../base/errors.js';
import { sha256 } from '../base/hash.js';
import { isoTime } from '../base/time.js';
import { OBJECT_SUFFIX, REPAIR_SUFFIX } from '../deployment/archive.js';
import { availableSince, type Envelope, parseJson, readEnvelope } from '../events/envelope.js';
import type { PublishedRecord } from '../store/stream.js';
import type { Bucket } from '../transport/bucket.js';

/** Far above the 6 MB of a stream's batch, and a bound on what a foreign object can make a reader hold. */
export const MAX_OBJECT_BYTES = 67_108_864;

const KEY = /^dt=(\d{4}-\d\d-\d\d)\/[^/]+\.jsonl\.gz$/;

/** An outbox's history in S3. */
export interface Archive {
  readonly bucket: Bucket;
  readonly prefix: string;
}

export interface ArchivedEvent {
  readonly envelope: Envelope;
  readonly publishedAt: number;
}

/** A line as it is stored, and its event or else why it has none. */
export interface Line {
  readonly text: string;
  readonly event?: ArchivedEvent;
  readonly unreadable?: string;
}

/** An event's partition is the day on which it became available, so that all of its copies lie together. */
export function dayOf(availableAt: number): string {
  return isoTime(availableAt).slice(0, 10);
}

export function folderOf({ prefix }: Archive, day: string): string {
  return `${prefix}dt=${day}/`;
}

/** Nothing for a key that is not one of the archive's. */
export function dayInKey({ prefix }: Archive, key: string): string | undefined {
  return KEY.exec(key.slice(prefix.length))?.[1];
}

export function uriOf({ bucket }: Archive, key: string): string {
  return `s3://${bucket.name}/${key}`;
}

/** The envelope's own text is kept, since parsing would round a foreign producer's large numbers. */
export function formatLine({ envelope, publishedAt }: Pick<PublishedRecord, 'envelope' | 'publishedAt'>): string {
  // In JSON a raw line break can only be white space.
  const members = envelope
    .replace(/[\r\n]/g, ' ')
    .trim()
    .slice(0, -1);
  return `${members},"publishedAt":"${isoTime(publishedAt)}"}`;
}

function parseLine(text: string): Line {
  try {
    const value = parseJson(text, 'It');
    const { publishedAt, ...fields } = isRecord(value) ? value : {};
    const envelope = readEnvelope(fields);
    return { text, event: { envelope, publishedAt: Date.parse(publishedAt as string) || availableSince(envelope) } };
  } catch (error) {
    return { text, unreadable: safeError(error).message };
  }
}

export function encodeLines(lines: readonly string[]): Uint8Array {
  return gzipSync(`${lines.join('\n')}\n`);
}

/** Nothing if it is not whole gzip, within the limit. */
export function decodeLines(body: Uint8Array): Line[] | undefined {
  let text: string;
  try {
    text = new TextDecoder().decode(gunzipSync(body, { maxOutputLength: MAX_OBJECT_BYTES }));
  } catch {
    return undefined;
  }
  return text
    .split('\n')
    .filter((line) => line.trim() !== '')
    .map(parseLine);
}

export interface NewObject {
  readonly key: string;
  readonly records: readonly PublishedRecord[];
}

/**
 * Sorts records into an object for each day. A retried batch gets the same keys, unless it is a repair, which gives
 * its `repairId`. A key is made from identities and not from content, of which it would outlive an erasure as a hash.
 */
export function planObjects(archive: Archive, records: readonly PublishedRecord[], repairId?: string): NewObject[] {
  const days = new Map<string, PublishedRecord[]>();
  for (const record of records.toSorted((a, b) => a.availableAt - b.availableAt)) {
    const day = dayOf(record.availableAt);
    if (!days.has(day)) days.set(day, []);
    days.get(day)?.push(record);
  }
  return [...days].map(([day, ofDay]) => {
    const time = isoTime(ofDay[0]?.availableAt as number)
      .slice(11, 19)
      .replaceAll(':', '');
    const hash = sha256(JSON.stringify([repairId, ofDay.map(({ pk, publishedAt }) => [pk, publishedAt])]));
    const name = `${time}-${hash.slice(0, 32)}${repairId === undefined ? OBJECT_SUFFIX : REPAIR_SUFFIX}`;
    return { key: folderOf(archive, day) + name, records: ofDay };
  });
}

/** Never overwrites: an object of that key has these events already, and some may have been erased from it. */
export async function createObject({ bucket }: Archive, { key, records }: NewObject): Promise<void> {
  await bucket.put(key, encodeLines(records.map(formatLine)));
}
