import type { QueuedEvent } from '../../events/message.js';

/** One try at one event: the shortest of the three lifetimes, inside an `Invocation` of a `Consumer`. */
export interface Delivery extends QueuedEvent {
  /** It counts on across waits. */
  readonly attempt: number;
  /** Absent for a held event, which comes from the inbox and not from the queue. */
  readonly messageId?: string;
}

export interface Failed {
  readonly status: 'failed';
  /** When SQS should deliver the message again. */
  readonly retrySeconds: number;
  /** Nothing went wrong: the handler asked to wait, or was not run. */
  readonly deferred?: boolean;
}

/** The event waits in the inbox, in place of its message. */
export interface Waiting extends Pick<Failed, 'deferred'> {
  readonly status: 'waiting';
}

/** How a delivery ended. Its message is acknowledged unless it failed. */
export type Outcome = { readonly status: 'applied' | 'duplicate' | 'stale' | 'passed' | 'held' } | Waiting | Failed;

/** Whether the event will be tried again, from the queue or from the inbox. */
export function comesAgain(outcome: Outcome): outcome is Waiting | Failed {
  return outcome.status === 'failed' || outcome.status === 'waiting';
}

/** How often SQS has delivered this message, which is what dead-letters it. */
export function receivesOf({ attempt, earlierAttempts = 0 }: Pick<Delivery, 'attempt' | 'earlierAttempts'>): number {
  return attempt - earlierAttempts;
}

/** For a message that was not tried, and so needs no backoff. */
export const TRY_SOON: Failed = { status: 'failed', retrySeconds: 1 };

/** Only SQS may move a message to the DLQ, or the console could not redrive it. This uses up its receives at once. */
export const DEAD_LETTER: Failed = { status: 'failed', retrySeconds: 0 };

/** What every log line about a delivery holds. */
export function logFields(subscription: string, { envelope, attempt }: Delivery): Record<string, unknown> {
  const { eventId, source, eventType, correlationId } = envelope;
  return { subscription, eventId, source, eventType, correlationId, attempt };
}
