import type { QueuedEvent } from '../../events/message.js';

/** One try at one event: the shortest of the three lifetimes, inside an `Invocation` of a `Consumer`. */
export interface Delivery extends QueuedEvent {
  /** It counts on across waits. */
  readonly attempt: number;
  /** Absent for a held event, which comes from the inbox and not from the queue. */
  readonly messageId?: string;
}

/** How often SQS has delivered this message, which is what dead-letters it. */
export function receivesOf({ attempt, earlierAttempts = 0 }: Pick<Delivery, 'attempt' | 'earlierAttempts'>): number {
  return attempt - earlierAttempts;
}

/** What every log line about a delivery holds. */
export function logFields(subscription: string, { envelope, attempt }: Delivery): Record<string, unknown> {
  const { eventId, source, eventType, correlationId } = envelope;
  return { subscription, eventId, source, eventType, correlationId, attempt };
}
