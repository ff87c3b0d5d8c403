import { MEGABYTE } from '../history.js';
import type { Json } from '../wire.js';
import type { ItemChange } from './engine.js';
import { itemSize } from './item.js';

const RETENTION_MS = 24 * 3_600_000;
const MAX_BYTES = 64 * MEGABYTE;
/** About what a record holds beside its images. */
const RECORD_BYTES = 500;

export interface StreamEntry {
  /** Counts from 0 and survives trimming. */
  readonly position: number;
  readonly time: number;
  /** The record as Lambda delivers it. */
  readonly record: Json;
}

const sizeOf = ({ record }: StreamEntry): number => RECORD_BYTES + record.dynamodb.SizeBytes;

/** A table's stream, as one shard. */
export class TableStream {
  readonly #entries: StreamEntry[] = [];
  /** The mappings on the stream, each with the position of the first record that it still needs. */
  readonly readers = new Set<{ readonly needed: number }>();
  #end = 0;
  #bytes = 0;

  constructor(
    readonly arn: string,
    readonly viewType: string,
  ) {}

  /** The position that the next record will have. */
  get end(): number {
    return this.#end;
  }

  append({ keys, oldItem, newItem, expired, time }: ItemChange): StreamEntry {
    const position = this.#end++;
    const NewImage = this.viewType.includes('NEW') ? newItem : undefined;
    const OldImage = this.viewType.includes('OLD') ? oldItem : undefined;
    const record = {
      eventID: position.toString(16).padStart(32, '0'),
      eventName: !newItem ? 'REMOVE' : oldItem ? 'MODIFY' : 'INSERT',
      eventVersion: '1.1',
      eventSource: 'aws:dynamodb',
      awsRegion: this.arn.split(':')[3],
      dynamodb: {
        ApproximateCreationDateTime: Math.floor(time / 1000),
        Keys: keys,
        ...(NewImage && { NewImage }),
        ...(OldImage && { OldImage }),
        // Too long for a Number and of growing length, as real ones are.
        SequenceNumber: `${position + 1}${'0'.repeat(20)}`,
        SizeBytes: itemSize(keys) + itemSize(NewImage ?? {}) + itemSize(OldImage ?? {}),
        StreamViewType: this.viewType,
      },
      ...(expired && { userIdentity: { type: 'Service', principalId: 'dynamodb.amazonaws.com' } }),
      eventSourceARN: this.arn,
    };
    const entry = { position, time, record };
    this.#entries.push(entry);
    this.#bytes += sizeOf(entry);
    if (this.#bytes > MAX_BYTES) this.trim(time);
    return entry;
  }

  /** The first record still held at or after a position. */
  from(position: number): StreamEntry | undefined {
    return this.#entries[Math.max(0, position - (this.#entries[0]?.position ?? 0))];
  }

  /** Drops records past their retention and, while the stream is too large, those that every mapping is done with. */
  trim(now: number): void {
    const needed = Math.min(...[...this.readers].map((reader) => reader.needed));
    const room = this.#bytes > MAX_BYTES ? MAX_BYTES * 0.9 : MAX_BYTES;
    let dropped = 0;
    for (const entry of this.#entries) {
      if (entry.time > now - RETENTION_MS && (this.#bytes <= room || entry.position >= needed)) break;
      this.#bytes -= sizeOf(entry);
      dropped++;
    }
    this.#entries.splice(0, dropped);
  }
}
