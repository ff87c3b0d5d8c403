import type { DynamoDBStreamEvent } from 'aws-lambda';
import type { Item } from '../dynamo/table.js';
import type { HeartbeatItem } from './heartbeats.js';
import { type EventRecord, toEventRecord } from './leases.js';

export interface InsertedEvent {
  /** Its place in the stream. */
  readonly sequenceNumber: string;
  readonly event: EventRecord;
}

/** The new items in a batch of the outbox's stream, in order, each once. */
export interface Inserts {
  readonly events: InsertedEvent[];
  readonly heartbeats: HeartbeatItem[];
  /** Those that were set or moved on too, with their next times. Only a relay with timers is given any. */
  readonly schedules: { readonly pk: string; readonly dueAt: number }[];
}

function isTextOrNumber(value: Record<string, unknown>): boolean {
  return value.S !== undefined || value.N !== undefined;
}

/** A stream record has binary values in base64, which marking would otherwise encode a second time. */
function decodeBinary(value: Record<string, unknown>): unknown {
  const decode = (text: string): Buffer => Buffer.from(text, 'base64');
  if (typeof value.B === 'string') return { B: decode(value.B) };
  if (value.BS) return { BS: (value.BS as string[]).map(decode) };
  if (value.L) return { L: (value.L as Record<string, unknown>[]).map(decodeBinary) };
  return value.M ? { M: itemOf(value.M) } : value;
}

function itemOf(image: object): Item {
  if (Object.values(image).every(isTextOrNumber)) return image as Item;
  return Object.fromEntries(Object.entries(image).map(([name, value]) => [name, decodeBinary(value)])) as Item;
}

/** The mapping filters too, but a mapping that someone changed must not make the relay publish its own marks. */
export function readInserts({ Records }: DynamoDBStreamEvent): Inserts {
  const inserts: Inserts = { events: [], heartbeats: [], schedules: [] };
  const seen = new Set<string | undefined>();
  for (const { eventName, dynamodb } of Records) {
    const image = dynamodb?.NewImage;
    if (image?.kind?.S === 'schedule' && image.nextAt?.N) {
      inserts.schedules.push({ pk: image.pk?.S ?? '', dueAt: Number(image.nextAt.N) });
    }
    if (eventName !== 'INSERT' || !image || seen.has(image.pk?.S)) continue;
    seen.add(image.pk?.S);
    if (image.kind?.S === 'event') {
      inserts.events.push({ sequenceNumber: dynamodb.SequenceNumber ?? '', event: toEventRecord(itemOf(image)) });
    } else if (image.kind?.S === 'heartbeat') {
      inserts.heartbeats.push({ heartbeatId: image.heartbeatId?.S ?? '', sentAt: Number(image.sentAt?.N) });
    }
  }
  return inserts;
}
