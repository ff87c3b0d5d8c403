import { MINUTE } from '../../base/time.js';
import { availableSince, type Envelope } from '../../events/envelope.js';
import type { QueuedEvent } from '../../events/message.js';
import { replayOf } from '../../events/replay.js';

/** An event that is older than this has its marker read before any handler runs. */
const FRESH_EVENT_MS = MINUTE;

/** One try at one event: the shortest of the three lifetimes, inside an `Invocation` of a `Consumer`. */
export interface Delivery extends QueuedEvent {
  /** It is replaced if the event turns out to have been erased, so that nothing stores or sends the earlier copy. */
  envelope: Envelope;
  /** It counts on across waits. */
  readonly attempt: number;
  /** Absent for a held event, which comes from the inbox and not from the queue. */
  readonly messageId?: string;
  /** When its message entered the queue. */
  readonly queuedAt?: number;
}

/** How often SQS has delivered this message, which is what dead-letters it. */
export function receivesOf({ attempt, earlierAttempts = 0 }: Pick<Delivery, 'attempt' | 'earlierAttempts'>): number {
  return attempt - earlierAttempts;
}

/** Whether nothing suggests that the event has been here before. Only then is its handler run with no look at its marker. */
export function isFresh({ envelope, attempt, admitted, backfill, resent }: Delivery, now: number): boolean {
  if (attempt > 1 || resent || admitted || backfill || replayOf(envelope)) return false;
  return now - availableSince(envelope) <= FRESH_EVENT_MS;
}

/** What every log line about a delivery holds. */
export function logFields(subscription: string, { envelope, attempt, backfill }: Delivery): Record<string, unknown> {
  const { eventId, source, eventType, correlationId } = envelope;
  const correction = backfill?.correction;
  return { subscription, eventId, source, eventType, correlationId, attempt, ...(correction && { correction }) };
}
