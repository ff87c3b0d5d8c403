import type { Aggregate, Envelope } from '../events/envelope.js';
import type { ChangeAdvice, CheckAdvice, OmissionAdvice, ProblemAdvice } from './advice.js';
import type { SagaEntry } from './saga-types.js';

/** Something that an operation did not cover. */
export interface Omission {
  /** The outbox or subscription, if it is about one. */
  readonly where?: string;
  /** `advice`, in the command's words. */
  readonly detail: string;
  readonly advice: OmissionAdvice;
  /** The result cannot be trusted without it, and the command exits with 1. Otherwise it is only worth knowing. */
  readonly needsAttention: boolean;
}

/** What waits in one outbox. */
export interface OutboxStatus {
  /** Its construct path. */
  readonly outbox: string;
  /** Events that are being published or retried. */
  readonly pending: number;
  /** Events whose time has not come, or that no sweep has yet taken up. */
  readonly scheduled: number;
  /** Events that nothing will try again until an operator does. */
  readonly parked: number;
  /** The age of the oldest event that is pending or past its schedule. */
  readonly oldestUnpublishedSeconds: number;
  /** The state of the relay's event source mapping, as Lambda names it. */
  readonly mapping: string;
  /** The same for the archiver, if the outbox has an archive. */
  readonly archiveMapping?: string;
  /** The same for the timers' queue, if the outbox has `preciseTimers`. */
  readonly timerMapping?: string;
  /** EventBridge says that the bus does not exist. */
  readonly busMissing: boolean;
  /** Set if a count stopped at `countLimit`, so that there may be more. */
  readonly partial?: true;
}

/** What waits at one consumer. The counts of messages are SQS's, and so approximate. */
export interface SubscriptionStatus {
  /** Its name, or its consumer's construct path where two have that name. */
  readonly subscription: string;
  /** Messages that wait in its queue, delayed ones too. */
  readonly queued: number;
  /** Messages that are being handled, or wait for a retry. */
  readonly inFlight: number;
  /** Messages that the handler gave up on. */
  readonly deadLetters: number;
  /** Events that EventBridge could not put in the queue. */
  readonly deliveryDeadLetters: number;
  /** Events that have failed and are not yet applied or discarded. */
  readonly failed: number;
  readonly oldestFailureSeconds: number;
  /** Events that wait in the inbox to be tried again, with no need of a person. They do not count as failed. */
  readonly waiting: number;
  /** By a sample of them, so the oldest may be older. */
  readonly oldestWaitingSeconds: number;
  /** Events that wait for an earlier version. */
  readonly held: number;
  readonly oldestHeldSeconds: number;
  /** Outside effects whose outcome a person must find out. */
  readonly unknownEffects: number;
  /** Sagas that have started and are not over. Absent, like the age of the oldest, for a plain subscription. */
  readonly openSagas?: number;
  readonly oldestSagaSeconds?: number;
  /** The state of its event source mapping, as Lambda names it, or `Missing`. `Worker` if a worker polls instead. */
  readonly mapping: string;
  /** Set if a count stopped at `countLimit`, so that there may be more. */
  readonly partial?: true;
}

/** What waits where. Like every time in a result, `at` is ISO 8601 in UTC. */
export interface Status {
  readonly at: string;
  readonly outboxes: readonly OutboxStatus[];
  readonly subscriptions: readonly SubscriptionStatus[];
  /** What needs a person, each with the command to run next. */
  readonly problems: readonly {
    readonly where: string;
    readonly problem: string;
    readonly command: string;
    /** The same as `problem` and `command`, as data. */
    readonly advice: ProblemAdvice;
  }[];
  /** The parts that could not be read, whose counts are given as 0. Those that need attention are problems too. */
  readonly omissions: readonly Omission[];
}

/** Who changed something, when and why. */
export interface Stamp {
  /** The same on everything that one run changed. */
  readonly id: string;
  /** The operation, such as `discard`. */
  readonly action: string;
  /** As the caller gave it. It is not authenticated. */
  readonly actor: string;
  readonly at: string;
  readonly reason?: string;
}

/** Why the last attempt failed. It never holds a payload. */
export interface LastError {
  /** Such as `HANDLER_ERROR`, `TIMEOUT` or `BUS_UNAVAILABLE`. */
  readonly category: string;
  readonly message: string;
  /** At a consumer, the class or system code of what was thrown. */
  readonly errorClass?: string;
  /** The function, file, line and column that threw it. Absent for the package's own errors. */
  readonly frame?: string;
  readonly at: string;
}

/** What identifies an event. Only `eventId` is certain for an item that cannot be read. */
export interface EventHeading {
  readonly eventId: string;
  readonly source?: string;
  readonly eventType?: string;
  readonly aggregate?: Aggregate;
  readonly workflowId?: string;
  /** Why the item cannot be read: it is corrupt, or of a newer format. */
  readonly unreadable?: string;
}

/** An event's state in its outbox. */
export interface OutboxEvent extends EventHeading {
  /** The outbox's construct path. */
  readonly outbox: string;
  readonly status?: 'scheduled' | 'pending' | 'published' | 'parked' | 'discarded';
  /** It has expired from the table, and was found in the archive. */
  readonly archived?: true;
  /** Its payload has been erased. */
  readonly erased?: true;
  /** Its commit, or its schedule if it has one. */
  readonly availableAt?: string;
  /** When it may next be tried. */
  readonly dueAt?: string;
  readonly publishedAt?: string;
  readonly cancelledAt?: string;
  /** How often publishing it was tried. */
  readonly attempts?: number;
  readonly lastError?: LastError;
  /** The last change that an operator made to it. */
  readonly audit?: Stamp;
}

/** An event that has failed at a consumer, and is not yet applied or discarded. */
export interface FailedEvent extends EventHeading {
  readonly subscription: string;
  /** When it first failed. */
  readonly since?: string;
  /** How many deliveries have failed. */
  readonly failures?: number;
  readonly lastError?: LastError;
}

/** When an event that waits in the inbox is tried again. */
export interface WaitTimes {
  /** The inbox's monitor sends it within a minute of this, unless its queue is deep or paused. */
  readonly dueAt?: string;
  /** If it still fails then, it is dead-lettered. */
  readonly until?: string;
}

/** An event that waits in the inbox, and will be tried again with no operator. `since` is when its retries began. */
export interface WaitingEvent extends FailedEvent, WaitTimes {}

/** An event that a sequential consumer keeps until the version before it is applied. */
export interface HeldEvent extends Partial<EventHeading> {
  readonly subscription: string;
  /** When it was first held. */
  readonly since?: string;
  /** The version that must be applied before it. */
  readonly waitsFor: number;
  /** The last version that was applied or skipped. */
  readonly cursor?: number;
}

/** What an inbox knows of one call to an outside system. */
export interface EffectRecord {
  readonly subscription: string;
  /** The idempotency key that the provider was given. */
  readonly key: string;
  /** Its name in `tx.effect`. */
  readonly name?: string;
  readonly source?: string;
  /** The event that last attempted it. */
  readonly eventId?: string;
  /** One that was left running past its lease is `unknown`. */
  readonly status?: 'running' | 'unknown' | 'done' | 'absent';
  readonly firstAttemptAt?: string;
  /** Until then the consumer is expected to settle it by itself, so leave it. Absent once it needs a person. */
  readonly retryingUntil?: string;
  /** Only from `showEffect`, and only if asked for. */
  readonly result?: unknown;
  /** Who resolved it. */
  readonly audit?: Stamp;
  /** Why the item cannot be read. */
  readonly unreadable?: string;
}

/** A message in one of a consumer's two dead-letter queues. */
export interface DeadLetter extends Partial<EventHeading> {
  readonly subscription: string;
  /** `handler` if the consumer gave up on it, and `delivery` if EventBridge did. */
  readonly queue: 'handler' | 'delivery';
  /** SQS's id, which `redrive` and `discard` take. */
  readonly messageId: string;
  readonly sentAt?: string;
  /** Why EventBridge could not deliver it. */
  readonly errorCode?: string;
}

/** One run of an operation, at one outbox or subscription. */
export interface AuditEntry extends Partial<Stamp> {
  /** The outbox or subscription that was changed. */
  readonly where: string;
  /** The options that said what to change, as JSON cut at 1,000 characters. */
  readonly target?: string;
  /** Absent while the action runs, and if it was cut short. */
  readonly changed?: number;
  readonly unreadable?: string;
}

/** Each list by name, with the type of its entries. */
export interface Lists {
  readonly pending: OutboxEvent;
  readonly scheduled: OutboxEvent;
  readonly parked: OutboxEvent;
  readonly failed: FailedEvent;
  readonly waiting: WaitingEvent;
  readonly held: HeldEvent;
  readonly effects: EffectRecord;
  readonly 'dead-letters': DeadLetter;
  readonly audit: AuditEntry;
  readonly sagas: SagaEntry;
}

/** The lists that can be resumed. SQS cannot say where a reader of dead letters stopped. */
export type PagedList = Exclude<keyof Lists, 'dead-letters'>;

/** Part of a list or a timeline. */
export interface Page<Entry> {
  readonly entries: readonly Entry[];
  /** Give it as `pageToken` for what follows. Absent on the last page. Under a filter, an earlier one may be short or empty. */
  readonly nextPageToken?: string;
  readonly omissions: readonly Omission[];
}

/** An event's state at one subscription. */
export interface Delivery {
  readonly subscription: string;
  /**
   * `passed`: a type that only moved the cursor, an erased event, or one that a middleware skipped. `stale`: dropped by `latest`. `skipped`: the cursor went past without
   * it. `settled`: the cursor is past it, and its marker has expired. `forgotten`: too old for the inbox to tell.
   */
  readonly state:
    | 'applied'
    | 'passed'
    | 'stale'
    | 'discarded'
    | 'failed'
    | 'held'
    | 'skipped'
    | 'settled'
    | 'forgotten'
    | 'not-seen'
    | 'not-routed'
    | 'unreadable';
  /** When it reached that state. */
  readonly at?: string;
  /** The last version of its aggregate that was applied or skipped. */
  readonly cursor?: number;
  readonly failures?: number;
  readonly lastError?: LastError;
  /** Set if it is `failed` and waits in the inbox, so that it will be tried again with no operator. */
  readonly waiting?: WaitTimes;
  /** The operator's change that discarded or skipped it. */
  readonly audit?: Stamp;
}

/** An event of a timeline, with its state at each consumer. */
export interface TimelineEntry extends OutboxEvent {
  readonly deliveries: readonly Delivery[];
}

/** All that is known of one event. */
export interface EventReport {
  readonly eventId: string;
  /** Absent if the event has expired from its outbox, or came from another. */
  readonly stored?: OutboxEvent;
  readonly envelope?: Omit<Envelope, 'data'>;
  /** Only if asked for. */
  readonly payload?: unknown;
  readonly deliveries: readonly Delivery[];
  /** Its outside effects that are running or unknown. */
  readonly effects: readonly EffectRecord[];
  readonly omissions: readonly Omission[];
}

/** What an operation did with one thing, or would do in a dry run. */
export interface Change {
  /** `unchanged` needed nothing. `refused` was left as it is, and still needs a person. */
  readonly outcome: 'changed' | 'unchanged' | 'refused';
  /** The outbox or subscription. Absent for an id that was found nowhere. */
  readonly where?: string;
  /** The event, message, aggregate, effect or mapping, or `*` for what the operation could not cover. */
  readonly id: string;
  /** `advice`, in the command's words. */
  readonly detail: string;
  /** What happened or why not, as data. */
  readonly advice: ChangeAdvice;
}

/** What an operation did, with a count of each outcome. */
export interface ChangeReport {
  /** As the audit log names it. */
  readonly action: string;
  readonly dryRun: boolean;
  readonly changed: number;
  readonly unchanged: number;
  readonly refused: number;
  /** The signal ended it early. Running it again is safe. */
  readonly interrupted: boolean;
  /** The first 100 of each outcome. */
  readonly changes: readonly Change[];
  /** What it could not cover and nobody can, such as external events in a replay. Absent if there is nothing. */
  readonly omissions?: readonly Omission[];
}

/** A published event that a subscription should have applied and has not. */
export interface Finding extends EventHeading {
  readonly subscription: string;
  readonly state: 'missing' | 'failed' | 'held' | 'skipped' | 'unreadable';
  /** Set if it is `failed` and waits in the inbox. */
  readonly waiting?: WaitTimes;
}

/** One subscription's comparison with its outboxes. */
export interface Verification {
  readonly subscription: string;
  /** The outboxes it was compared with. With none, nothing was proved. */
  readonly outboxes: readonly string[];
  /** Where the comparison starts. */
  readonly since: string;
  /** Messages in its queue when the comparison began, which may yet account for missing events. */
  readonly queued: number;
  /** How many of the failed events wait in the inbox, and will be tried again with no operator. */
  readonly waiting: number;
  /** `forgotten` events are too old for the inbox to tell. */
  readonly counts: Readonly<Record<Finding['state'] | 'done' | 'inFlight' | 'forgotten', number>>;
  /** Under `where`, the events that were left out only because their metadata lacks one of its keys. */
  readonly withoutMetadata?: number;
}

/** What `verify` found. */
export interface VerifyReport {
  /** Every subscription was compared to the end, and nothing was found. */
  readonly ok: boolean;
  /** The signal ended it early. */
  readonly interrupted: boolean;
  readonly subscriptions: readonly Verification[];
  /** The first 100. */
  readonly findings: readonly Finding[];
  /** What `repair` sent. */
  readonly repair?: ChangeReport;
  /** What was not compared. `ok` is false if any of it needs attention. */
  readonly omissions: readonly Omission[];
}

/** One of `doctor`'s checks, of one outbox or subscription. */
export interface Check {
  readonly where: string;
  readonly check: 'bus' | 'rule' | 'mapping' | 'queues' | 'ttl' | 'sweeper' | 'heartbeat' | 'archive';
  readonly ok: boolean;
  /** `advice`, in the command's words. */
  readonly detail: string;
  /** What was found, as data. */
  readonly advice: CheckAdvice;
}

/** What `doctor` found. */
export interface DoctorReport {
  /** Every check was made and passed. */
  readonly ok: boolean;
  readonly checks: readonly Check[];
}
