import { isoTime, MINUTE } from '../../base/time.js';
import { correctionOf } from '../../events/correction.js';
import type { Aggregate, Envelope } from '../../events/envelope.js';
import { isErased, REDACTED, stageOf } from '../../events/erased.js';
import type { AuditStamp } from '../../store/audit.js';
import { isRunning } from '../../store/inbox/effects.js';
import { type FailureItem, type FailureReason, failingSince, isWaiting } from '../../store/inbox/markers.js';
import type { InspectedEffect, InspectedFailure } from '../../store/inspection.js';
import type { EventItem } from '../../store/outbox/events.js';
import type { Consumer } from '../session/session.js';
import type { StoredEvent } from './outbox-events.js';

/** Several sweeps in a row. */
export const OVERDUE_MS = 3 * MINUTE;

// Turns the store's records into results, which hold no payload.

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
  /** The event itself was applied, and this is about its correction of that name. */
  readonly correction?: string;
  /** Why the item cannot be read: it is corrupt, or of a newer format. */
  readonly unreadable?: string;
}

/** An event's state in its outbox. */
export interface OutboxEvent extends EventHeading {
  /** The outbox's construct path. */
  readonly outbox: string;
  readonly status?: 'scheduled' | 'pending' | 'published' | 'parked' | 'discarded';
  /** It is still scheduled, though its time passed minutes ago. */
  readonly overdue?: true;
  /** It has expired from the table, and was found in the archive. */
  readonly archived?: true;
  /** Its payload has been erased. */
  readonly erased?: true;
  /** Its personal fields have been erased. */
  readonly redacted?: true;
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

export function timeOf(milliseconds: unknown): string | undefined {
  return typeof milliseconds === 'number' && Math.abs(milliseconds) <= 8.64e15 ? isoTime(milliseconds) : undefined;
}

export function stampOf(audit: AuditStamp | undefined): Stamp | undefined {
  if (!audit) return undefined;
  return { id: audit.id, action: audit.action, actor: audit.actor, at: timeOf(audit.at) ?? '', reason: audit.reason };
}

export function lastErrorOf(
  error: (EventItem['lastError'] & Pick<FailureReason, 'errorClass' | 'frame'>) | undefined,
): LastError | undefined {
  if (!error) return undefined;
  // An earlier release stored a handler's error class only as the message.
  const { category, message, frame, errorClass = category === 'HANDLER_ERROR' ? message : undefined } = error;
  return { category, message, errorClass, frame, at: timeOf(error.at) ?? '' };
}

export function headingOf(envelope: Envelope): EventHeading {
  const { eventId, source, eventType, aggregate, workflowId } = envelope;
  const correction = correctionOf(envelope);
  return { eventId, source, eventType, aggregate, workflowId, ...(correction && { correction }) };
}

export function describeEvent({ outbox, eventId, fields, envelope, unreadable, archived }: StoredEvent): OutboxEvent {
  const late = outbox.table.link.system.now() - (fields?.availableAt ?? Infinity) >= OVERDUE_MS;
  return {
    outbox: outbox.label,
    ...(envelope ? headingOf(envelope) : { eventId, eventType: fields?.eventType, unreadable }),
    status: fields?.status,
    overdue: (late && fields?.status === 'scheduled') || undefined,
    archived,
    erased: (envelope && isErased(envelope)) || undefined,
    redacted: (envelope && stageOf(envelope) === REDACTED) || undefined,
    availableAt: timeOf(fields?.availableAt),
    dueAt: timeOf(fields?.dueAt),
    publishedAt: timeOf(fields?.publishedAt),
    cancelledAt: timeOf(fields?.cancelledAt),
    attempts: fields?.attempts,
    lastError: lastErrorOf(fields?.lastError),
    audit: stampOf(fields?.audit),
  };
}

export function describeFailure(consumer: Consumer, failure: InspectedFailure): FailedEvent {
  const { envelope, eventId, source, fields, unreadable } = failure;
  return {
    subscription: consumer.label,
    ...(envelope ? headingOf(envelope) : { eventId, source, unreadable }),
    since: timeOf(fields && failingSince(fields)),
    failures: fields?.failures,
    lastError: lastErrorOf(fields?.lastError),
  };
}

export function waitTimesOf(failure: FailureItem | undefined): WaitTimes | undefined {
  return isWaiting(failure) ? { dueAt: timeOf(failure.since), until: timeOf(failure.wait.until) } : undefined;
}

export function describeEffect(consumer: Consumer, effect: Omit<InspectedEffect, 'pk'>): EffectRecord {
  const { key, fields, unreadable } = effect;
  const now = consumer.inbox.link.system.now();
  const lapsed = fields?.status === 'running' && !isRunning(fields, now);
  return {
    subscription: consumer.label,
    key,
    name: fields?.name,
    source: fields?.source,
    eventId: fields?.eventId,
    status: lapsed ? 'unknown' : fields?.status,
    firstAttemptAt: timeOf(fields?.firstAttemptAt),
    retryingUntil: (fields?.needsPersonAt ?? 0) > now ? timeOf(fields?.needsPersonAt) : undefined,
    audit: stampOf(fields?.audit),
    unreadable,
  };
}
