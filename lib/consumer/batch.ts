import type { Context } from 'aws-lambda';
import type { Logger } from '../base/logger.js';
import type { System } from '../base/time.js';
import type { ConsumerSettings, WriterSettings } from '../deployment/settings.js';
import type { Envelope } from '../events/envelope.js';
import type { QueuedEvent } from '../events/message.js';
import type { Inbox } from '../store/attention.js';
import type { Objects } from '../transport/objects.js';
import type { Router } from './handlers.js';

export interface Delivery extends QueuedEvent {
  readonly attempt: number;
  /** Absent for a held event, which comes from the inbox and not from the queue. */
  readonly messageId?: string;
}

export interface Failed {
  readonly status: 'failed';
  /** When SQS should deliver the message again. */
  readonly retrySeconds: number;
}

export type Outcome = { readonly status: 'applied' | 'duplicate' | 'stale' | 'passed' | 'held' } | Failed;

/** What every delivery in one invocation shares. */
export interface Batch {
  readonly settings: ConsumerSettings;
  readonly route: Router;
  /** Whether the event's type is in the subscription, as this code or as the deployed rule knows it. */
  subscribes(envelope: Envelope): boolean;
  /** For handlers and their commits. Its deadline leaves time to record what happened. */
  readonly inbox: Inbox;
  /** For recording what happened, until just before the Lambda's own deadline. */
  readonly ledger: Inbox;
  readonly objects: Objects;
  outbox(): WriterSettings;
  /** Sends an event to this consumer's own queue. */
  requeue(event: QueuedEvent, delaySeconds?: number): Promise<void>;
  outOfTime(): boolean;
  /** Counts and logs how a delivery ended. */
  report(delivery: Delivery, outcome: Outcome): void;
  readonly endsAt: number;
  readonly maxHops: number;
  readonly backoff: { readonly baseSeconds: number; readonly maxSeconds: number };
  readonly signal: AbortSignal;
  readonly lambdaContext: Context;
  readonly system: System;
  readonly logger: Logger;
  readonly onError?: (error: unknown, envelope: Envelope) => void;
}

/** For a message that was not tried, and so needs no backoff. */
export const TRY_SOON: Failed = { status: 'failed', retrySeconds: 1 };
