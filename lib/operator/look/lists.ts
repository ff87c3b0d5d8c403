import type { AuditItem, AuditStamp } from '../../store/audit.js';
import type { AttentionKind } from '../../store/inbox/attention.js';
import { isWaiting } from '../../store/inbox/markers.js';
import { inspectAudit, inspectFailure } from '../../store/inspection.js';
import { attentionListing, auditListing, openListing, scheduleListing } from '../../store/listing.js';
import type { OpenStatus } from '../../store/outbox/events.js';
import { readSchedules } from '../../store/outbox/schedules.js';
import { hasLetters, lettersUnseen, walkLetters } from '../reading/dead-letters.js';
import {
  describeEvent,
  describeFailure,
  type EffectRecord,
  type EventHeading,
  type FailedEvent,
  headingOf,
  type OutboxEvent,
  type Stamp,
  stampOf,
  timeOf,
  type WaitTimes,
  waitTimesOf,
} from '../reading/describe.js';
import { type FailureFilter, FILTER_KEYS, Filter } from '../reading/failure-filter.js';
import { readOpenEffect } from '../reading/inbox-items.js';
import { everyEntry, type Listing, PAGE_KEYS, type Page, type PageOptions, pageOf } from '../reading/listing.js';
import { readOpenEvent } from '../reading/outbox-events.js';
import { describeSchedule, type ScheduleEntry } from '../reading/schedules.js';
import { inboxTablesOf } from '../reading/undeployed.js';
import { badArgument, checkChoice, type Keys } from '../session/arguments.js';
import { Omissions } from '../session/omissions.js';
import { flatten, mapAll, mapPages } from '../session/pages.js';
import { isNarrowed, SCOPE_KEYS, type Scope } from '../session/scope.js';
import { type Consumer, logOf, type Place, type Session } from '../session/session.js';
import { type HeldEvent, heldListing } from './held.js';
import { type SagaEntry, type SagaStatus, sagaListing } from './sagas.js';

/** Narrows a list. The filter is for `failed`, `parked` and `dead-letters`. For `sagas`, its times bound the start. */
export interface ListOptions extends Scope, FailureFilter {
  /** Which `sagas` to list. By default, the open ones. */
  readonly status?: SagaStatus;
}

/** An event that waits in the inbox, and will be tried again with no operator. `since` is when its retries began. */
export interface WaitingEvent extends FailedEvent, WaitTimes {}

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
export interface AuditEntry extends Partial<Stamp>, Omit<AuditItem, keyof AuditStamp | 'target'> {
  /** The outbox or subscription that was changed. */
  readonly where: string;
  /** The options that said what to change, as JSON. A list keeps 50 entries, and `idsLeftOff` or the like counts the rest. */
  readonly target?: string;
  readonly unreadable?: string;
}

/** Each list by name, with the type of its entries. */
export interface Lists {
  readonly pending: OutboxEvent;
  readonly scheduled: OutboxEvent;
  readonly schedules: ScheduleEntry;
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

export const LIST_KEYS: Keys<ListOptions> = [...SCOPE_KEYS, ...FILTER_KEYS, 'status'];
export const LIST_PAGE_KEYS: Keys<ListOptions & PageOptions> = [...LIST_KEYS, ...PAGE_KEYS];

type Lister<Entry> = (session: Session, filter: Filter, options: ListOptions) => Listing<Entry>;

const FILTERED_LISTS = ['failed', 'waiting', 'parked', 'dead-letters'];

function openEvents(status: OpenStatus): Lister<OutboxEvent> {
  return ({ outboxes }, filter) =>
    outboxes.map((outbox) => ({
      partitions: openListing(outbox.table, status),
      placeOf: () => outbox,
      async read({ pk }) {
        const event = await readOpenEvent(outbox, pk, status);
        return event && filter.takesParked(event) ? describeEvent(event) : undefined;
      },
    }));
}

function inboxItems<Entry>(
  kind: AttentionKind,
  read: (consumer: Consumer, pk: string, filter: Filter) => Promise<Entry | undefined>,
): Lister<Entry> {
  return ({ consumers }, filter) =>
    consumers.map((consumer) => ({
      partitions: attentionListing(consumer.inbox, kind),
      placeOf: () => consumer,
      read: async ({ pk, order }) =>
        kind === 'waiting' || filter.covers(order) ? read(consumer, pk, filter) : undefined,
    }));
}

async function readAuditEntry(place: Place, pk: string): Promise<AuditEntry | undefined> {
  const entry = await inspectAudit(logOf(place).table, pk);
  if (!entry) return undefined;
  const { fields, unreadable } = entry;
  const { target, changed, unchanged, refused, ended, error, ids, idsLeftOff, causes } = fields ?? {};
  const outcome = { changed, unchanged, refused, ended, error, ids, idsLeftOff, causes };
  return { where: place.label, ...stampOf(fields), target, ...outcome, unreadable };
}

function audit(session: Session, _filter: Filter, scope: ListOptions): Listing<AuditEntry> {
  // An inbox's own log has what was done to subscriptions that are not deployed.
  const places = [...session.outboxes, ...session.consumers, ...(isNarrowed(scope) ? [] : inboxTablesOf(session))];
  const partitions = places.map(logOf).map(({ table, subscription }) => auditListing(table, subscription));
  const placeOf = (part: number) => places[part] as Place;
  return [{ partitions, placeOf, read: ({ pk, part }) => readAuditEntry(placeOf(part), pk) }];
}

const LISTINGS: { readonly [Kind in PagedList]: Lister<Lists[Kind]> } = {
  pending: openEvents('pending'),
  scheduled: openEvents('scheduled'),
  schedules: ({ outboxes }) =>
    outboxes.map((outbox) => ({
      partitions: scheduleListing(outbox.table),
      placeOf: () => outbox,
      read: async ({ pk }) => describeSchedule(outbox, pk, (await readSchedules(outbox.table, [pk])).get(pk)),
    })),
  parked: openEvents('parked'),
  failed: inboxItems('failure', async (consumer, pk, filter) => {
    const failure = await inspectFailure(consumer.inbox, pk);
    if (isWaiting(failure?.fields)) return undefined;
    return failure && filter.takesFailure(consumer, failure) ? describeFailure(consumer, failure) : undefined;
  }),
  waiting: inboxItems('waiting', async (consumer, pk, filter) => {
    const event = await inspectFailure(consumer.inbox, pk);
    if (!event || !(event.newer || filter.takesWaiting(consumer, event))) return undefined;
    return { ...describeFailure(consumer, event), ...waitTimesOf(event.fields) };
  }),
  held: heldListing,
  effects: inboxItems('effect', (consumer, pk) =>
    readOpenEffect(consumer, pk).then((effect) => (effect?.status === 'running' ? undefined : effect)),
  ),
  audit,
  sagas: sagaListing,
};

const DEAD_LETTER_QUEUES = [
  { queue: 'handler', part: 'dead-letter queue' },
  { queue: 'delivery', part: 'delivery dead-letter queue' },
] as const;

async function* deadLetters(session: Session, filter: Filter): AsyncGenerator<DeadLetter> {
  const { consumers } = filter.narrow(session);
  const omissions = new Omissions();
  const queues = consumers.flatMap((consumer) => DEAD_LETTER_QUEUES.map((each) => ({ consumer, ...each })));
  const filled = await mapAll(queues, ({ consumer, queue, part }) =>
    omissions.read(consumer, part, () => hasLetters(consumer.deadLetters[queue])),
  );
  for (const { consumer, queue, part } of queues.filter((_, index) => filled[index])) {
    const onUnseen = (count: number) => omissions.add(consumer, lettersUnseen(count));
    const pages = omissions.pages(consumer, part, walkLetters(consumer, consumer.deadLetters[queue], { onUnseen }));
    const taken = mapPages(pages, async (letter) =>
      (await filter.takesLetter(consumer, letter)) ? letter : undefined,
    );
    for await (const { messageId, envelope, external, unreadable, errorCode, sentAt } of flatten(taken)) {
      const heading = envelope ? headingOf(envelope) : { ...external, unreadable };
      yield { subscription: consumer.label, queue, messageId, ...heading, sentAt: timeOf(sentAt), errorCode };
    }
  }
  omissions.throwIfIncomplete();
}

function filterFor(kind: string, options: ListOptions): Filter {
  const filter = new Filter(options);
  if (kind === 'sagas') return filter;
  if (options.status !== undefined) throw badArgument('Only the list sagas has a filter by status.');
  if (!filter.narrows || FILTERED_LISTS.includes(kind)) return filter;
  throw badArgument(
    `The list ${kind} has no filter by group, type, category or time. ${FILTERED_LISTS.join(', ')} have.`,
  );
}

export function list<Kind extends keyof Lists>(
  session: Session,
  kind: Kind,
  options: ListOptions,
): AsyncIterable<Lists[Kind]> {
  checkChoice('The list', kind, [...Object.keys(LISTINGS), 'dead-letters']);
  const entries =
    kind === 'dead-letters'
      ? deadLetters(session, filterFor(kind, options))
      : everyEntry<unknown>((page) => listPage(session, kind as PagedList, { ...options, ...page }));
  return entries as AsyncIterable<Lists[Kind]>;
}

export function listPage<Kind extends PagedList>(
  session: Session,
  kind: Kind,
  options: ListOptions & PageOptions,
): Promise<Page<Lists[Kind]>> {
  checkChoice('A list that has pages', kind, Object.keys(LISTINGS));
  const filter = filterFor(kind, options);
  return pageOf(LISTINGS[kind](filter.narrow(session), filter, options), options);
}
