import { isRecord } from '../base/checks.js';
import { type Envelope, FORMAT, parseJson, readEnvelope } from './envelope.js';

/** Says that an event is history, which a backfill sent. */
export interface BackfillMark {
  /** Until this time a missing marker proves that the event was never applied, however old it is. */
  readonly until: number;
  /** Whether its handler may call `tx.effect`. */
  readonly effects: boolean;
  /** Whether its handler may call `tx.emit` and `tx.cancel`. */
  readonly emits: boolean;
}

/** An event in a consumer's queue. */
export interface QueuedEvent {
  readonly envelope: Envelope;
  /** An operator accepted that it may be applied twice, or out of order. */
  readonly admitted: boolean;
  /** Whatever sends the event on must keep this: history without its mark would pass for live. */
  readonly backfill?: BackfillMark;
  /** How often the event was delivered before it waited in the inbox, and this message was sent. */
  readonly earlierAttempts?: number;
}

// Beside `detail` and not inside it, so that nothing that can only publish to the bus can set them.
const ADMITTED = 'outbox-admitted';
const BACKFILL = 'outbox-backfill';
const ATTEMPTS = 'outbox-attempts';

/** Whether an operator's mark is on a parsed message. */
export function isAdmitted(message: object): boolean {
  return (message as Record<string, unknown>)[ADMITTED] === true;
}

/** Adds members to the text of an object that has some. They go last, since of two with one name the last counts. */
function withMembers(json: string, members: object): string {
  const added = JSON.stringify(members).slice(1);
  return added === '}' ? json : `${json.trimEnd().slice(0, -1)},${added}`;
}

/** Puts marks on an event's message. The rest is not parsed and written again, which would round large numbers. */
export function markMessage(body: string, marks: Pick<QueuedEvent, 'admitted' | 'earlierAttempts'>): string {
  return withMembers(body, { [ADMITTED]: marks.admitted || undefined, [ATTEMPTS]: marks.earlierAttempts });
}

/** Puts that mark on an external event's message, which only the consumer can give its whole envelope. */
export function admit(body: string): string {
  return markMessage(body, { admitted: true });
}

function readMessage(message: unknown): QueuedEvent {
  const fields = isRecord(message) ? message : {};
  const admitted = isAdmitted(fields);
  const history = fields[BACKFILL];
  if (!isRecord(history)) return { envelope: readEnvelope(fields.detail), admitted, backfill: undefined };
  const backfill = {
    until: Number(history.until) || 0,
    effects: history.effects === true,
    emits: history.emits === true,
  };
  return { envelope: readEnvelope(history.envelope), admitted, backfill };
}

export function parseMessage(body: string): QueuedEvent {
  const message = parseJson(body, 'The message');
  const event = readMessage(message);
  const attempts = (message as Record<string, unknown>)[ATTEMPTS] as number;
  return Number.isSafeInteger(attempts) && attempts > 0 ? { ...event, earlierAttempts: attempts } : event;
}

/** A function that knows nothing of backfill finds no `detail` in history, and so refuses it. */
function messageOf({ envelope, admitted, backfill }: QueuedEvent): object {
  return {
    source: envelope.source,
    'detail-type': envelope.eventType,
    ...(backfill ? { [BACKFILL]: { ...backfill, envelope } } : { detail: envelope }),
    ...(admitted && { [ADMITTED]: true }),
  };
}

/** The parts of EventBridge's message that a consumer reads. */
export function formatMessage(event: QueuedEvent): string {
  return JSON.stringify({ ...messageOf(event), [ATTEMPTS]: event.earlierAttempts });
}

/** The same message around `json`, the envelope's stored text, which goes into it as it is. */
export function messageAround(
  json: string,
  { envelope, backfill }: Pick<QueuedEvent, 'envelope' | 'backfill'>,
): string {
  const heading = JSON.stringify({ source: envelope.source, 'detail-type': envelope.eventType }).slice(0, -1);
  if (!backfill) return `${heading},"detail":${json}}`;
  return `${heading},"${BACKFILL}":${JSON.stringify(backfill).slice(0, -1)},"envelope":${json}}}`;
}

/**
 * What a held or failed event's item keeps: the envelope, or of history the whole message. That claims a newer format,
 * so an older function or command leaves it alone. It would ignore an attribute, and send the event on as live.
 */
export function keptValueOf(event: QueuedEvent): object {
  return event.backfill ? { format: FORMAT + 1, ...messageOf(event) } : event.envelope;
}

/** Reads the JSON of `keptValueOf`. */
export function parseKept(text: unknown): QueuedEvent {
  const value = parseJson(text, 'envelope');
  // By its format too, since a producer can give an envelope any field.
  if (isRecord(value) && value.format === FORMAT + 1 && BACKFILL in value) return readMessage(value);
  return { envelope: readEnvelope(value), admitted: false, backfill: undefined };
}
