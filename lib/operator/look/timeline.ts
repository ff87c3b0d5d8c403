import { type HistoryKey, historyListing, type ListedKey } from '../../store/listing.js';
import { type ArchiveOption, searchArchives } from '../reading/archive-search.js';
import { inCommitOrder } from '../reading/commit-order.js';
import { Coverage } from '../reading/coverage.js';
import { type Delivery, deliveriesOf } from '../reading/deliveries.js';
import { describeEvent, type OutboxEvent } from '../reading/describe.js';
import { historyKeyOf, isOfAggregate, type TimelineOptions } from '../reading/history-filter.js';
import { everyEntry, type Listing, PAGE_KEYS, type Page, type PageOptions, pageOf } from '../reading/listing.js';
import { findEvent, readEvent, type StoredEvent } from '../reading/outbox-events.js';
import { say } from '../session/advice.js';
import { checkText, type Keys } from '../session/arguments.js';
import { advisedError } from '../session/errors.js';
import { Omissions } from '../session/omissions.js';
import { mapAll, readAll } from '../session/pages.js';
import { consumersFedBy, SCOPE_KEYS } from '../session/scope.js';
import type { Outbox, Session } from '../session/session.js';
import { type CausalEvent, causation } from './causation.js';
import { show } from './show.js';

/** A commit has at most 100. More in one millisecond were scheduled for it, and are not read to be sorted. */
const MOST_TIES_READ = 200;

/** An event of a timeline, with its state at each consumer. */
export interface TimelineEntry extends Omit<OutboxEvent, 'outbox'> {
  /** Absent only for an event that was given by its id, and that no outbox in view has. */
  readonly outbox?: string;
  readonly deliveries: readonly Delivery[];
}

/** Whose timeline. Give one of `workflowId`, `aggregate` and `eventId`. */
export interface TimelineOf extends TimelineOptions {
  /** Stands for the event's workflow, or else its aggregate, or else the chain of events that led to it. */
  readonly eventId?: string;
  /** With `eventId`, needed only where two sources used that id. */
  readonly source?: string;
}

const OF_KEYS = [...SCOPE_KEYS, 'workflowId', 'aggregate', 'eventId', 'source'] as const;
export const TIMELINE_KEYS: Keys<TimelineOf & ArchiveOption> = [...OF_KEYS, 'archive'];
export const TIMELINE_PAGE_KEYS: Keys<TimelineOf & PageOptions> = [...OF_KEYS, ...PAGE_KEYS];

async function entryOf(session: Session, event: StoredEvent, omissions: Omissions): Promise<TimelineEntry> {
  const { envelope, outbox } = event;
  const deliveries = envelope ? await deliveriesOf(consumersFedBy(session, outbox), omissions, envelope, envelope) : [];
  return { ...describeEvent(event), deliveries };
}

async function readEntry(
  session: Session,
  outbox: Outbox,
  pk: string,
  omissions: Omissions,
): Promise<TimelineEntry | undefined> {
  const event = await readEvent(outbox, pk);
  return event && entryOf(session, event, omissions);
}

/** The workflow or the aggregate that is meant, or nothing for an event that has neither. */
async function subjectOf(session: Session, options: TimelineOf & ArchiveOption): Promise<TimelineOptions | undefined> {
  const { workflowId, aggregate, eventId, source, archive } = options;
  if ([workflowId, aggregate, eventId].filter((each) => each !== undefined).length !== 1) {
    throw advisedError(
      'INVALID_ARGUMENT',
      say('timeline-needs-key', '', "Give either --workflow ID or --aggregate TYPE/ID, or an event's id."),
    );
  }
  if (eventId === undefined) return historyKeyOf(options);
  checkText('eventId', eventId);
  const { envelope } = await show(session, eventId, { source, archive });
  if (envelope?.workflowId !== undefined) return { workflowId: envelope.workflowId };
  return envelope?.aggregate && { aggregate: { type: envelope.aggregate.type, id: envelope.aggregate.id } };
}

function timelineListing(session: Session, subject: TimelineOptions): Listing<TimelineEntry> {
  const key = historyKeyOf(subject) as HistoryKey;
  const { outboxes } = session;
  const placeOf = (part: number) => outboxes[part] as Outbox;
  async function sortTies(keys: ListedKey[], omissions: Omissions): Promise<ListedKey[]> {
    if (keys.length > MOST_TIES_READ) return inCommitOrder(keys);
    const withEnvelope = async (each: ListedKey) => {
      const event = await omissions.read(placeOf(each.part), 'table', () => readEvent(placeOf(each.part), each.pk));
      return { ...each, envelope: event?.envelope };
    };
    return inCommitOrder(await readAll(keys, withEnvelope)).map(({ envelope, ...each }) => each);
  }
  return [
    {
      partitions: outboxes.map(({ table }) => historyListing(table, key)),
      placeOf,
      read: ({ pk, part }, omissions) => readEntry(session, placeOf(part), pk, omissions),
      sortTies,
    },
  ];
}

/** The timeline of an event that no index leads on from. */
async function chainOf(session: Session, { eventId = '', source, archive }: TimelineOf & ArchiveOption) {
  const { root, omissions } = await causation(session, eventId, { source, archive });
  const flat = ({ caused, causationId, ...event }: CausalEvent): TimelineEntry[] => [event, ...caused.flatMap(flat)];
  return { entries: flat(root), omissions };
}

/** The events of a timeline that only the archive still has. */
async function expiredEntries(session: Session, options: TimelineOptions & ArchiveOption, omissions: Omissions) {
  const { archive, aggregate, workflowId } = options;
  if (!archive) return [];
  const found = await searchArchives(session, archive, omissions, (envelope) =>
    aggregate ? isOfAggregate(envelope, aggregate) : envelope.workflowId === workflowId,
  );
  const entries = await mapAll(inCommitOrder(found), async (event) =>
    (await findEvent(event.outbox, event.eventId, event.envelope?.source))
      ? []
      : [await entryOf(session, event, omissions)],
  );
  return entries.flat();
}

/** The first page also says which outboxes may have more of the story. */
async function pageAbout(
  session: Session,
  subject: TimelineOptions,
  options: PageOptions,
): Promise<Page<TimelineEntry>> {
  const omissions = new Omissions();
  const page = await pageOf(timelineListing(session, subject), options, omissions);
  if (options.pageToken !== undefined) return page;
  const coverage = new Coverage(session, omissions);
  for (const { outbox: label, source } of page.entries) {
    coverage.see(session.outboxes.find((outbox) => outbox.label === label) as Outbox, source);
  }
  // An aggregate's versions have one source, so an event of it shows that its outbox is in view.
  const source = subject.aggregate && page.entries[0]?.source;
  await coverage.report({ source }, page.entries.length === 0);
  return { ...page, omissions: omissions.list };
}

export async function timelinePage(session: Session, options: TimelineOf & PageOptions): Promise<Page<TimelineEntry>> {
  const subject = await subjectOf(session, options);
  return subject ? pageAbout(session, subject, options) : chainOf(session, options);
}

export async function* timeline(session: Session, options: TimelineOf & ArchiveOption): AsyncGenerator<TimelineEntry> {
  const subject = await subjectOf(session, options);
  if (!subject) return yield* everyEntry(() => chainOf(session, options));
  const omissions = new Omissions();
  const orderOf = ({ aggregate, availableAt = '' }: TimelineEntry): number =>
    (subject.aggregate && aggregate?.version) ?? Date.parse(availableAt);
  const archived = await expiredEntries(session, { ...subject, archive: options.archive }, omissions);
  // Last first, so that the next is taken from the end.
  const expired = archived.sort((a, b) => orderOf(a) - orderOf(b)).reverse();
  yield* everyEntry(async (position) => {
    const page = await pageAbout(session, subject, position);
    const entries: TimelineEntry[] = [];
    for (const entry of page.entries) {
      while (expired.length > 0 && orderOf(expired.at(-1) as TimelineEntry) <= orderOf(entry)) {
        entries.push(expired.pop() as TimelineEntry);
      }
      entries.push(entry);
    }
    const rest = page.nextPageToken ? [] : expired.reverse();
    return { ...page, entries: entries.concat(rest), omissions: [...omissions.list, ...page.omissions] };
  });
}
