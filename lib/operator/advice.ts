import type {
  ArchiveAdvice,
  ArchiveProblemAdvice,
  HistoryChangeAdvice,
  HistoryErrorAdvice,
  HistoryOmissionAdvice,
} from './history-advice.js';
import type { Delivery, OutboxEvent } from './results.js';
import type { SagaChangeAdvice, SagaErrorAdvice, SagaProblemAdvice } from './saga-types.js';

/** Why a command found nothing to do with an event that it was given. */
export type UnmatchedReason =
  | { readonly code: 'parked' | 'scheduled' | 'pending' }
  | { readonly code: 'failed' | 'held' | 'not-seen'; readonly subscriptions: readonly string[] };

/** What an operation reads of an outbox or a consumer. */
export type Part =
  'table' | 'inbox' | 'queue' | 'dead-letter queue' | 'delivery dead-letter queue' | 'mapping' | 'bus' | 'archive';

/** What an operation did not cover. */
export type OmissionAdvice =
  | HistoryOmissionAdvice
  | { readonly code: 'part-unreadable'; readonly part: Part; readonly cause: ErrorAdvice }
  | { readonly code: 'outbox-not-in-view'; readonly subscription: string }
  | { readonly code: 'letters-unseen' | 'events-forgotten'; readonly count: number }
  | { readonly code: 'external-not-covered'; readonly sources: readonly string[] }
  | { readonly code: 'metadata-lacking'; readonly count: number; readonly keys: readonly string[] }
  | { readonly code: 'events-expired'; readonly before: string }
  | { readonly code: 'sources-unseen'; readonly sources: readonly string[]; readonly busChecked: boolean }
  | {
      readonly code: 'other-outboxes';
      /** The tables of the bus's outboxes that are not in view. */
      readonly tables: readonly string[];
      /** The sources that no outbox in view accounts for. */
      readonly sources: readonly string[];
    };

/** What became of one event, message, aggregate, effect or mapping. */
export type ChangeAdvice =
  | OmissionAdvice
  | HistoryChangeAdvice
  | SagaChangeAdvice
  | {
      readonly code:
        | 'sent'
        | 'sent-unreadable'
        | 'pending-again'
        | 'no-longer-parked'
        | 'too-old-to-send'
        | 'too-old-to-repair'
        | 'too-large-to-keep'
        | 'was-skipped'
        | 'not-replayable'
        | 'letter-deleted'
        | 'letter-is-no-event'
        | 'letter-is-only-copy'
        | 'settled-meanwhile'
        | 'newer-inbox-item'
        | 'nothing-held'
        | 'being-applied'
        | 'cursor-moved'
        | 'effect-final'
        | 'effect-retrying'
        | 'effect-taken-up'
        | 'change-requested'
        | 'paused'
        | 'resumed'
        | 'already-paused'
        | 'worker-unpausable'
        | 'not-paused';
    }
  | { readonly code: 'unreadable' | 'unpublishable'; readonly why: string }
  | { readonly code: 'bus-refused'; readonly errorCode: string }
  | { readonly code: 'discarded'; readonly unknownEffectKey?: string; readonly gapsAt?: readonly string[] }
  | { readonly code: 'published-again'; readonly duplicateAt: readonly string[] }
  | { readonly code: 'effect-unknown'; readonly eventId: string }
  | { readonly code: 'only-letter-removed' | 'duplicate'; readonly state: Delivery['state'] }
  | { readonly code: 'effect-running'; readonly name?: string }
  | { readonly code: 'effect-leased'; readonly until?: string }
  | { readonly code: 'effect-recorded' | 'effect-already-recorded'; readonly outcome: 'done' | 'absent' }
  | { readonly code: 'no-gap' | 'already-at-version'; readonly version?: number }
  | {
      readonly code: 'skipped';
      /** Absent if the aggregate had not started. */
      readonly after?: number;
      readonly upTo: number;
      readonly heldVersion?: number;
      /** Absent if the held version is next. */
      readonly waitsFor?: number;
    }
  | { readonly code: 'mapping-unchangeable' | 'mapping-in-between'; readonly state: string }
  | {
      readonly code: 'unmatched';
      readonly wanted: 'parked' | 'failed' | 'waiting' | 'parked-or-failed' | 'failed-or-dead-letter';
      /** Absent if no outbox has the event. */
      readonly status?: OutboxEvent['status'];
      readonly reason?: UnmatchedReason;
    };

/** What `status` found that needs a person. */
export type ProblemAdvice =
  | OmissionAdvice
  | ArchiveProblemAdvice
  | SagaProblemAdvice
  | { readonly code: 'bus-missing' | 'events-parked' | 'events-unpublished' }
  | { readonly code: 'relay-not-polling' | 'timers-not-polling' | 'consumer-not-polling'; readonly state: string }
  | { readonly code: 'dead-letters'; readonly subscription: string; readonly hasFailures: boolean }
  | {
      readonly code:
        | 'undelivered'
        | 'failing-too-long'
        | 'waiting-too-long'
        | 'held-too-long'
        | 'effects-unknown'
        | 'consumer-paused';
      readonly subscription: string;
    };

/** What one of `doctor`'s checks found. */
export type CheckAdvice =
  | ArchiveAdvice
  | { readonly code: 'sweeper-ok' | 'heartbeat-ok' }
  | { readonly code: 'bus-ok' | 'bus-deleted'; readonly busArn: string }
  | { readonly code: 'rule-ok' | 'rule-deleted' | 'rule-disabled' | 'rule-pattern-changed'; readonly rule: string }
  | { readonly code: 'rule-target-lost'; readonly rule: string; readonly targetArn: string }
  | { readonly code: 'mapping-ok' | 'mapping-drops-failures'; readonly mappingId: string }
  | { readonly code: 'worker-unchecked' }
  | { readonly code: 'mapping-disabled'; readonly mappingId: string; readonly subscription?: string }
  | { readonly code: 'mapping-not-polling'; readonly mappingId: string; readonly state: string }
  | { readonly code: 'mapping-problem'; readonly mappingId: string; readonly result: string }
  | { readonly code: 'ttl-ok' | 'ttl-off'; readonly tableName: string; readonly attribute: string }
  | { readonly code: 'redrive-policy-ok' | 'redrive-policy-lost'; readonly queueName: string }
  | { readonly code: 'sweep-overdue'; readonly dueAt: string }
  | { readonly code: 'heartbeat-lost'; readonly busArn: string; readonly seconds: number }
  | { readonly code: 'check-failed'; readonly cause: ErrorAdvice };

/** Why an operation could not run. The `OutboxError` that it throws has this as its `advice`. */
export type ErrorAdvice =
  | HistoryErrorAdvice
  | SagaErrorAdvice
  | { readonly code: 'no-credentials' | 'no-region' | 'credentials-refused' }
  | { readonly code: 'access-denied' | 'unreachable' | 'resource-missing' | 'other'; readonly message: string }
  | { readonly code: 'request-failed'; readonly name: string; readonly message: string }
  | { readonly code: 'no-outbox-in-view' | 'no-consumer-in-view' | 'timeline-needs-key' }
  | { readonly code: 'only-external'; readonly subscription: string }
  | { readonly code: 'effect-not-found'; readonly key: string }
  | { readonly code: 'replay-too-old'; readonly eventId: string; readonly subscription: string }
  | { readonly code: 'id-in-two-sources'; readonly eventId: string; readonly among: readonly string[] }
  | {
      readonly code: 'id-in-two-outboxes' | 'key-in-two-subscriptions' | 'held-in-two-sources' | 'choose-outbox';
      readonly among: readonly string[];
    };

/**
 * What an operation found and what to do about it, as a code with arguments. Branch on these and not on the texts
 * beside them. A later release may add codes.
 */
export type Advice = ChangeAdvice | ProblemAdvice | CheckAdvice | ErrorAdvice;
