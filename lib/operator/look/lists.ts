import type { AttentionKind } from '../../store/inbox/attention.js';
import { parseHeldKey } from '../../store/inbox/cursors.js';
import { isWaiting } from '../../store/inbox/markers.js';
import { inspectAudit, inspectCursor, inspectFailure, inspectHeld } from '../../store/inspection.js';
import { attentionListing, auditListing, openListing } from '../../store/listing.js';
import type { OpenStatus } from '../../store/outbox/events.js';
import type { ListOptions, PageOptions } from '../options.js';
import { hasLetters, walkLetters } from '../reading/dead-letters.js';
import { describeEvent, describeFailure, headingOf, stampOf, timeOf, waitTimesOf } from '../reading/describe.js';
import { Filter } from '../reading/failure-filter.js';
import { readOpenEffect } from '../reading/inbox-items.js';
import { entriesOf, type Listing, pageOf } from '../reading/listing.js';
import { readOpenEvent } from '../reading/outbox-events.js';
import type { AuditEntry, DeadLetter, HeldEvent, Lists, OutboxEvent, Page, PagedList } from '../results.js';
import { badArgument, checkChoice } from '../session/arguments.js';
import { Omissions } from '../session/omissions.js';
import { flatten, mapAll, mapPages } from '../session/pages.js';
import { type Consumer, logOf, type Place, type Session } from '../session/session.js';
import { sagaListing } from './sagas.js';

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

async function readHeldEvent({ inbox, label }: Consumer, pk: string): Promise<HeldEvent | undefined> {
  const held = await inspectHeld(inbox, pk);
  if (!held) return undefined;
  const { stream, previousVersion } = parseHeldKey(pk);
  const { source, ...aggregate } = stream;
  return {
    subscription: label,
    ...(held.envelope ? headingOf(held.envelope) : { source, aggregate, unreadable: held.unreadable }),
    since: timeOf(held.fields?.since),
    waitsFor: previousVersion,
    cursor: (await inspectCursor(inbox, stream))?.fields?.version,
  };
}

async function readAuditEntry(place: Place, pk: string): Promise<AuditEntry | undefined> {
  const entry = await inspectAudit(logOf(place).table, pk);
  if (!entry) return undefined;
  const { fields, unreadable } = entry;
  return { where: place.label, ...stampOf(fields), target: fields?.target, changed: fields?.changed, unreadable };
}

function audit({ outboxes, consumers }: Session): Listing<AuditEntry> {
  const places = [...outboxes, ...consumers];
  const partitions = places.map(logOf).map(({ table, subscription }) => auditListing(table, subscription));
  const placeOf = (part: number) => places[part] as Place;
  return [{ partitions, placeOf, read: ({ pk, part }) => readAuditEntry(placeOf(part), pk) }];
}

const LISTINGS: { readonly [Kind in PagedList]: Lister<Lists[Kind]> } = {
  pending: openEvents('pending'),
  scheduled: openEvents('scheduled'),
  parked: openEvents('parked'),
  failed: inboxItems('failure', async (consumer, pk, filter) => {
    const failure = await inspectFailure(consumer.inbox, pk);
    if (isWaiting(failure?.fields)) return undefined;
    return failure && filter.takesFailure(consumer, failure) ? describeFailure(consumer, failure) : undefined;
  }),
  waiting: inboxItems('waiting', async (consumer, pk, filter) => {
    const event = await inspectFailure(consumer.inbox, pk);
    if (!event || !(event.newer || filter.takesWaiting(event))) return undefined;
    return { ...describeFailure(consumer, event), ...waitTimesOf(event.fields) };
  }),
  held: inboxItems('held', readHeldEvent),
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

async function* deadLetters({ consumers }: Session, filter: Filter): AsyncGenerator<DeadLetter> {
  const omissions = new Omissions();
  const queues = consumers.flatMap((consumer) => DEAD_LETTER_QUEUES.map((each) => ({ consumer, ...each })));
  const filled = await mapAll(queues, ({ consumer, queue, part }) =>
    omissions.read(consumer, part, () => hasLetters(consumer.deadLetters[queue])),
  );
  for (const { consumer, queue, part } of queues.filter((_, index) => filled[index])) {
    const onUnseen = (count: number) => omissions.add(consumer, { code: 'letters-unseen', count });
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
  whole: Session,
  kind: Kind,
  options: ListOptions,
): AsyncIterable<Lists[Kind]> {
  checkChoice('The list', kind, [...Object.keys(LISTINGS), 'dead-letters']);
  const filter = filterFor(kind, options);
  const session = filter.narrow(whole);
  const entries =
    kind === 'dead-letters'
      ? deadLetters(session, filter)
      : entriesOf<unknown>(LISTINGS[kind as PagedList](session, filter, options));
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
