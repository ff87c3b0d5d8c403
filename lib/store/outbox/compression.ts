import { isUtf8 } from 'node:buffer';
import { gunzipSync, gzipSync } from 'node:zlib';
import type { TransactWriteItem } from '@aws-sdk/client-dynamodb';
import { invalid } from '../../events/fields.js';
import { LIMITS } from '../../events/limits.js';
import { itemBytes } from '../dynamo/sizes.js';
import { COMPRESSED_FORMAT, type Item } from '../dynamo/table.js';
import type { Action } from '../dynamo/transaction.js';

const UNIT_BYTES = 1024;
/** About what an item gains when it is marked: two times, and the event's source. */
const MARK_BYTES = 64;

/** An event's item is written by its commit, at twice the price, and again by its mark. */
function writeUnits(bytes: number): number {
  return 2 * Math.ceil(bytes / UNIT_BYTES) + Math.ceil((bytes + MARK_BYTES) / UNIT_BYTES);
}

/** The Put of an event, with its envelope compressed if that saves a write unit. */
export function compressEvent(action: Action): Action {
  const { Put } = action as TransactWriteItem;
  const plain = writeUnits(itemBytes(Put?.Item));
  if (!Put || plain <= writeUnits(1)) return action;
  const envelope = { B: gzipSync(Put.Item?.envelope?.S as string) };
  const Item = { ...Put.Item, envelope, format: { N: `${COMPRESSED_FORMAT}` } };
  return writeUnits(itemBytes(Item)) < plain ? { Put: { ...Put, Item } } : action;
}

export function compressedOf({ format, envelope }: Item): Uint8Array | undefined {
  return Number(format?.N) === COMPRESSED_FORMAT ? envelope?.B : undefined;
}

/** Gzip ends with the size of what it holds. */
function statedBytes(gzip: Uint8Array): number {
  return gzip.length < 4 ? 0 : Buffer.from(gzip.subarray(-4)).readUInt32LE();
}

/** The most that reading an item's envelope can give, known without unpacking it. */
export function plainBytesOf(item: Item): number {
  const gzip = compressedOf(item);
  return gzip ? Math.min(statedBytes(gzip), LIMITS.envelopeBytes) : (item.envelope?.S?.length ?? 0);
}

/** The text of an event's envelope, if it has one. Throws for one that does not unpack. */
export function unpackEnvelope(item: Item): string | undefined {
  const gzip = compressedOf(item);
  if (!gzip) return item.envelope?.S;
  let text: Buffer | undefined;
  try {
    text = gunzipSync(gzip, { maxOutputLength: plainBytesOf(item) });
  } catch {
    // Reported below, whichever way it is damaged.
  }
  if (text && isUtf8(text)) return text.toString();
  throw invalid('envelope', `is not the gzip of a text of at most ${LIMITS.envelopeBytes} bytes.`);
}
