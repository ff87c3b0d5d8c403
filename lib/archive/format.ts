import { gunzipSync, gzipSync } from 'node:zlib';
import { cutBatches } from '../base/batches.js';
import { isRecord } from '../base/checks.js';
import { safeError } from '../base/errors.js';
import { sha256 } from '../base/hash.js';
import { isoTime } from '../base/time.js';
import { OBJECT_SUFFIX, REPAIR_SUFFIX } from '../deployment/archive.js';
import { availableSince, type Envelope, parseJson, readEnvelope } from '../events/envelope.js';
import type { PublishedRecord } from '../store/outbox/archive-record.js';
import type { Bucket } from '../transport/bucket.js';

/** A bound on what an imported or foreign object can make a reader hold. */
export const MAX_OBJECT_BYTES = 67_108_864;
/** Of the envelopes in a new object. A reader holds an object whole, and an erasure rewrites it whole. */
const NEW_OBJECT = { count: Infinity, bytes: 1_048_576 };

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

/** The envelope's text, as `formatLine` was given it. */
export function envelopeTextIn({ text }: Line): string {
  return text.replace(/,"publishedAt":"[^"]*"}\s*$/, '}');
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

function* parseLines(content: Buffer): Generator<Line> {
  const decoder = new TextDecoder();
  for (let start = 0; start < content.length; ) {
    const found = content.indexOf('\n', start);
    const end = found < 0 ? content.length : found;
    const text = decoder.decode(content.subarray(start, end));
    if (text.trim() !== '') yield parseLine(text);
    start = end + 1;
  }
}

/** Nothing if it is not whole gzip, within the limit. Each pass parses anew, since parsed lines take far more room. */
export function decodeLines(body: Uint8Array): Iterable<Line> | undefined {
  try {
    const content = gunzipSync(body, { maxOutputLength: MAX_OBJECT_BYTES });
    return { [Symbol.iterator]: () => parseLines(content) };
  } catch {
    return undefined;
  }
}

export interface NewObject {
  readonly key: string;
  readonly records: readonly PublishedRecord[];
}

/**
 * Sorts records into objects of one day each. The same records get the same keys, unless it is a repair, which gives
 * its `repairId`. A key is made from identities and not from content, of which it would outlive an erasure as a hash.
 */
export function planObjects(archive: Archive, records: readonly PublishedRecord[], repairId?: string): NewObject[] {
  const days = new Map<string, PublishedRecord[]>();
  for (const record of records.toSorted((a, b) => a.availableAt - b.availableAt)) {
    const day = dayOf(record.availableAt);
    if (!days.has(day)) days.set(day, []);
    days.get(day)?.push(record);
  }
  const parts = [...days.values()].flatMap((ofDay) =>
    cutBatches(ofDay, NEW_OBJECT, ({ envelope }) => Buffer.byteLength(envelope)),
  );
  return parts.map((part) => {
    const first = part[0]?.availableAt as number;
    const time = isoTime(first).slice(11, 19).replaceAll(':', '');
    const hash = sha256(JSON.stringify([repairId, part.map(({ pk, publishedAt }) => [pk, publishedAt])]));
    const name = `${time}-${hash.slice(0, 32)}${repairId === undefined ? OBJECT_SUFFIX : REPAIR_SUFFIX}`;
    return { key: folderOf(archive, dayOf(first)) + name, records: part };
  });
}

/** Never overwrites: an object of that key has these events already, and some may have been erased from it. */
export async function createObject({ bucket }: Archive, { key, records }: NewObject): Promise<void> {
  await bucket.put(key, encodeLines(records.map(formatLine)));
}
