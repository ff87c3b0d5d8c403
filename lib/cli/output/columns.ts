import type { Lists } from '../../operator/look/lists.js';
import type { SagaEntry } from '../../operator/look/sagas.js';
import type { TimelineEntry } from '../../operator/look/timeline.js';
import type { Delivery } from '../../operator/reading/deliveries.js';
import type { EffectRecord, EventHeading, LastError, OutboxEvent, Stamp } from '../../operator/reading/describe.js';
import { aggregateName, quoted, versionsText } from '../../operator/session/names.js';
import type { Columns } from './terminal.js';

export function shortTime(time: string | undefined): string | undefined {
  return time?.replace(/\.\d+Z$/, 'Z');
}

export function aggregateOf({ aggregate }: Pick<EventHeading, 'aggregate'>): string | undefined {
  return aggregate && `${aggregateName(aggregate)}${aggregate.version === undefined ? '' : ` v${aggregate.version}`}`;
}

export function errorOf({ unreadable, lastError }: { unreadable?: string; lastError?: LastError }): string | undefined {
  return unreadable ?? (lastError && `${lastError.category}: ${lastError.message}`);
}

export function stampText(audit: Stamp | undefined): string | undefined {
  return (
    audit && `${audit.action} by ${audit.actor} at ${shortTime(audit.at)}${audit.reason ? `: ${audit.reason}` : ''}`
  );
}

const HEADING: Columns<Partial<EventHeading>> = {
  EVENT: (row) => row.eventId,
  TYPE: (row) => row.eventType,
  AGGREGATE: aggregateOf,
};

const OPEN_EVENT: Columns<OutboxEvent> = {
  OUTBOX: (row) => row.outbox,
  ...HEADING,
  AVAILABLE: (row) => shortTime(row.availableAt),
  'NEXT TRY': (row) => (row.status === 'pending' ? shortTime(row.dueAt) : undefined),
  ATTEMPTS: (row) => row.attempts || undefined,
  'LAST ERROR': errorOf,
};

const SUBSCRIPTION: Columns<{ subscription: string }> = { SUBSCRIPTION: (row) => row.subscription };

export const EFFECT: Columns<EffectRecord> = {
  ...SUBSCRIPTION,
  KEY: (row) => row.key,
  EFFECT: (row) => row.name,
  STATUS: (row) => row.status,
  EVENT: (row) => row.eventId,
  'FIRST ATTEMPT': (row) => shortTime(row.firstAttemptAt),
  'RETRYING UNTIL': (row) => shortTime(row.retryingUntil),
  NOTE: (row) => row.unreadable ?? stampText(row.audit),
};

export const SAGA: Columns<SagaEntry> = {
  ...SUBSCRIPTION,
  KEY: (row) => row.key,
  STATUS: ({ status, overdue, erased }) =>
    [status, overdue && 'overdue', erased && 'erased'].filter(Boolean).join(', '),
  STARTED: (row) => shortTime(row.startedAt),
  COMPLETED: (row) => shortTime(row.completedAt),
  STEPS: (row) => row.steps,
  'LAST STEP': (row) => row.lastStep,
  'NEXT TIMEOUT': ({ timeouts: [next] }) =>
    next && `${next.name} at ${shortTime(next.dueAt)}${next.state === 'set' ? '' : `, ${next.state}`}`,
  NOTE: (row) => row.unreadable ?? stampText(row.audit),
};

export const LIST_COLUMNS: { readonly [Kind in keyof Lists]: Columns<Lists[Kind]> } = {
  pending: OPEN_EVENT,
  scheduled: OPEN_EVENT,
  schedules: {
    OUTBOX: (row) => row.outbox,
    KEY: (row) => row.key?.map(quoted).join(' ') ?? row.id,
    TYPE: (row) => row.eventType,
    REPEAT: (row) => row.unreadable ?? (row.endedAt ? `ended ${shortTime(row.endedAt)}` : row.repeat),
    NEXT: (row) => shortTime(row.nextAt),
  },
  parked: OPEN_EVENT,
  failed: {
    ...SUBSCRIPTION,
    ...HEADING,
    SINCE: (row) => shortTime(row.since),
    FAILURES: (row) => row.failures,
    'LAST ERROR': errorOf,
  },
  waiting: {
    ...SUBSCRIPTION,
    ...HEADING,
    SINCE: (row) => shortTime(row.since),
    'NEXT TRY': (row) => shortTime(row.dueAt),
    UNTIL: (row) => shortTime(row.until),
    FAILURES: (row) => row.failures,
    'LAST ERROR': errorOf,
  },
  held: {
    ...SUBSCRIPTION,
    ...HEADING,
    CURSOR: (row) => row.cursor ?? 'none',
    MISSING: ({ gap }) => versionsText(gap.missing),
    SINCE: (row) => shortTime(row.since),
    NOTE: (row) => row.unreadable ?? row.gap.detail,
  },
  effects: EFFECT,
  sagas: SAGA,
  'dead-letters': {
    ...SUBSCRIPTION,
    QUEUE: (row) => row.queue,
    MESSAGE: (row) => row.messageId,
    ...HEADING,
    SENT: (row) => shortTime(row.sentAt),
    NOTE: (row) => row.unreadable ?? row.errorCode,
  },
  audit: {
    AT: (row) => shortTime(row.at),
    WHO: (row) => row.actor,
    ACTION: (row) => row.action,
    WHERE: (row) => row.where,
    CHANGED: ({ changed, ended = 'finished', error }) =>
      changed === undefined
        ? 'unfinished'
        : `${changed}${ended === 'finished' ? '' : `, then ${ended}`}${error ? ` (${error})` : ''}`,
    REFUSED: (row) => row.refused || undefined,
    CAUSE: ({ causes }) =>
      causes?.map(({ count, category, errorClass = category }) => `${count} ${errorClass}`).join(', '),
    REASON: (row) => row.unreadable ?? row.reason,
    TARGET: (row) => row.target,
  },
};

export const DELIVERY: Columns<Delivery> = {
  ...SUBSCRIPTION,
  STATE: (row) => row.state,
  AT: (row) => shortTime(row.at),
  'NEXT TRY': (row) => shortTime(row.waiting?.dueAt),
  CURSOR: (row) => row.cursor,
  FAILURES: (row) => row.failures,
  NOTE: (row) => errorOf(row) ?? stampText(row.audit),
};

export function statusOf({ status, overdue, archived, erased, redacted }: Partial<OutboxEvent>): string {
  return [status, overdue && 'overdue', archived && 'archived', erased && 'erased', redacted && 'redacted']
    .filter(Boolean)
    .join(', ');
}

export const TIMELINE: Columns<TimelineEntry> = {
  AVAILABLE: (row) => row.availableAt,
  ...HEADING,
  STATUS: (row) => row.unreadable ?? statusOf(row),
  CONSUMERS: ({ deliveries }) =>
    deliveries
      .filter(({ state }) => state !== 'not-routed')
      .map(({ subscription, state }) => `${subscription}: ${state}`)
      .join(', '),
};
