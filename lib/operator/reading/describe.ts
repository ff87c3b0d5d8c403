import { isoTime } from '../../base/time.js';
import type { Envelope } from '../../events/envelope.js';
import { isErased } from '../../events/erased.js';
import type { AuditStamp } from '../../store/audit.js';
import { isRunning } from '../../store/inbox/effects.js';
import { type FailureItem, type FailureReason, failingSince, isWaiting } from '../../store/inbox/markers.js';
import type { InspectedEffect, InspectedFailure } from '../../store/inspection.js';
import type { EventItem } from '../../store/outbox/events.js';
import type { EffectRecord, EventHeading, FailedEvent, LastError, OutboxEvent, Stamp, WaitTimes } from '../results.js';
import type { Consumer } from '../session/session.js';
import type { StoredEvent } from './outbox-events.js';

// Turns the store's records into results, which hold no payload.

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

export function headingOf({ eventId, source, eventType, aggregate, workflowId }: Envelope): EventHeading {
  return { eventId, source, eventType, aggregate, workflowId };
}

export function describeEvent({ outbox, eventId, fields, envelope, unreadable, archived }: StoredEvent): OutboxEvent {
  return {
    outbox: outbox.label,
    ...(envelope ? headingOf(envelope) : { eventId, eventType: fields?.eventType, unreadable }),
    status: fields?.status,
    archived,
    erased: (envelope && isErased(envelope)) || undefined,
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
