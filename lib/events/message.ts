import { isRecord } from '../base/checks.js';
import { asCorrection } from './correction.js';
import { type Envelope, FORMAT, parseJson, readEnvelope } from './envelope.js';
import { deliverableJson } from './exact.js';
import { withBusReplay, withMembers } from './replay.js';

/** One correction of one event of the same source. */
export interface CorrectionRef {
  readonly correction: string;
  readonly eventId: string;
}

/** Says that an event is history: it was published while the subscription did not ask for it. */
export interface BackfillMark {
  /** Until this time a missing marker proves that the event was never applied, however old it is. */
  readonly until: number;
  /** Whether its handler may call `tx.effect`. */
  readonly effects: boolean;
  /** Whether its handler may call `tx.emit` and `tx.cancel`. */
  readonly emits: boolean;
  /** The event was applied already, and is now for the correction of this name. */
  readonly correction?: string;
  /** At an ordered subscription, what must be corrected first, and the id of the event that waits for this one. */
  readonly after?: CorrectionRef;
  readonly next?: string;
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
  /** This package sent the message, and not the rule, so it may well be a repeat. Every function here marks it so. */
  readonly resent?: boolean;
}

// Beside `detail` and not inside it, so that nothing that can only publish to the bus can set them.
const ADMITTED = 'outbox-admitted';
const BACKFILL = 'outbox-backfill';
// Apart from that, since release 1.1 would give it to the usual handler.
const CORRECTION = 'outbox-correction';
const ATTEMPTS = 'outbox-attempts';
const RESENT = 'outbox-resent';

/** Whether an operator's mark is on a parsed message. */
export function isAdmitted(message: object): boolean {
  return (message as Record<string, unknown>)[ADMITTED] === true;
}

/** The event of a parsed message, once its envelope is known. */
export function queuedEventOf(message: object, envelope: Envelope, backfill?: BackfillMark): QueuedEvent {
  const { [ATTEMPTS]: attempts, [RESENT]: resent } = message as Record<string, unknown>;
  return {
    envelope: asCorrection(withBusReplay(envelope, message), backfill?.correction),
    admitted: isAdmitted(message),
    backfill,
    ...(Number.isSafeInteger(attempts) && (attempts as number) > 0 && { earlierAttempts: attempts as number }),
    ...(resent === true && { resent }),
  };
}

/** Puts marks on an event's message. The rest stays as it is, byte for byte. */
export function markMessage(
  body: string,
  { admitted, earlierAttempts }: Partial<Pick<QueuedEvent, 'admitted' | 'earlierAttempts'>> = {},
): string {
  if (!admitted && !earlierAttempts && body.endsWith(`,"${RESENT}":true}`)) return body;
  return withMembers(body, { [ADMITTED]: admitted || undefined, [ATTEMPTS]: earlierAttempts, [RESENT]: true });
}

/** Puts that mark on an external event's message, which only the consumer can give its whole envelope. */
export function admit(body: string): string {
  return markMessage(body, { admitted: true });
}

function correctionIn({ correction, after, next }: Record<string, unknown>): Partial<BackfillMark> {
  return {
    correction: String(correction),
    ...(isRecord(after) && { after: { correction: String(after.correction), eventId: String(after.eventId) } }),
    ...(typeof next === 'string' && { next }),
  };
}

function memberFor({ correction }: BackfillMark): string {
  return correction === undefined ? BACKFILL : CORRECTION;
}

function readMessage(message: unknown): QueuedEvent {
  const fields = isRecord(message) ? message : {};
  const history = fields[CORRECTION] ?? fields[BACKFILL];
  if (!isRecord(history)) return queuedEventOf(fields, readEnvelope(fields.detail));
  const backfill = {
    until: Number(history.until) || 0,
    effects: history.effects === true,
    emits: history.emits === true,
    ...(history === fields[CORRECTION] && correctionIn(history)),
  };
  return queuedEventOf(fields, readEnvelope(history.envelope), backfill);
}

export function parseMessage(body: string): QueuedEvent {
  return readMessage(parseJson(body, 'The message'));
}

/** A function that knows nothing of backfill finds no `detail` in history, and so refuses it. */
function messageOf({ envelope, admitted, backfill }: QueuedEvent): object {
  return {
    source: envelope.source,
    'detail-type': envelope.eventType,
    ...(backfill ? { [memberFor(backfill)]: { ...backfill, envelope } } : { detail: envelope }),
    ...(admitted && { [ADMITTED]: true }),
  };
}

/** The parts of EventBridge's message that a consumer reads. */
export function formatMessage(event: QueuedEvent): string {
  return deliverableJson({ ...messageOf(event), [ATTEMPTS]: event.earlierAttempts, [RESENT]: true });
}

/** The same message around `json`, the envelope's stored text, which goes into it as it is. */
export function messageAround(
  json: string,
  { envelope, backfill }: Pick<QueuedEvent, 'envelope' | 'backfill'>,
): string {
  const heading = JSON.stringify({ source: envelope.source, 'detail-type': envelope.eventType }).slice(0, -1);
  if (!backfill) return markMessage(`${heading},"detail":${json}}`);
  return markMessage(
    `${heading},"${memberFor(backfill)}":${JSON.stringify(backfill).slice(0, -1)},"envelope":${json}}}`,
  );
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
  if (isRecord(value) && value.format === FORMAT + 1 && (BACKFILL in value || CORRECTION in value))
    return readMessage(value);
  return { envelope: readEnvelope(value), admitted: false, backfill: undefined };
}
