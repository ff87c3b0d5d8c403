import { historyListing } from '../../store/listing.js';
import { type ArchiveOption, searchArchives } from '../reading/archive-search.js';
import { Coverage } from '../reading/coverage.js';
import { type Delivery, deliveriesOf } from '../reading/deliveries.js';
import { describeEvent, type OutboxEvent } from '../reading/describe.js';
import { historyKeyOf, isOfAggregate, type TimelineOptions } from '../reading/history-filter.js';
import { entriesOf, type Listing, PAGE_KEYS, type Page, type PageOptions, pageOf } from '../reading/listing.js';
import { findEvent, readEvent, type StoredEvent } from '../reading/outbox-events.js';
import { say } from '../session/advice.js';
import type { Keys } from '../session/arguments.js';
import { advisedError } from '../session/errors.js';
import { Omissions } from '../session/omissions.js';
import { mapAll } from '../session/pages.js';
import { consumersFedBy, SCOPE_KEYS } from '../session/scope.js';
import type { Outbox, Session } from '../session/session.js';

/** An event of a timeline, with its state at each consumer. */
export interface TimelineEntry extends OutboxEvent {
  readonly deliveries: readonly Delivery[];
}

export const TIMELINE_KEYS: Keys<TimelineOptions & ArchiveOption> = [
  ...SCOPE_KEYS,
  'workflowId',
  'aggregate',
  'archive',
];
export const TIMELINE_PAGE_KEYS: Keys<TimelineOptions & PageOptions> = [
  ...SCOPE_KEYS,
  ...PAGE_KEYS,
  'workflowId',
  'aggregate',
];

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

function timelineListing(session: Session, options: TimelineOptions): Listing<TimelineEntry> {
  const key = historyKeyOf(options);
  if (!key || (options.aggregate && options.workflowId)) {
    throw advisedError(
      'INVALID_ARGUMENT',
      say('timeline-needs-key', '', 'Give either --workflow ID or --aggregate TYPE/ID.'),
    );
  }
  const { outboxes } = session;
  const partitions = outboxes.map(({ table }) => historyListing(table, key));
  const placeOf = (part: number) => outboxes[part] as Outbox;
  return [{ partitions, placeOf, read: ({ pk, part }, omissions) => readEntry(session, placeOf(part), pk, omissions) }];
}

/** The events of a timeline that only the archive still has. */
async function expiredEntries(session: Session, options: TimelineOptions & ArchiveOption, omissions: Omissions) {
  const { archive, aggregate, workflowId } = options;
  if (!archive) return [];
  const found = await searchArchives(session, archive, omissions, (envelope) =>
    aggregate ? isOfAggregate(envelope, aggregate) : envelope.workflowId === workflowId,
  );
  const entries = await mapAll(found, async (event) =>
    (await findEvent(event.outbox, event.eventId, event.envelope?.source))
      ? []
      : [await entryOf(session, event, omissions)],
  );
  return entries.flat();
}

export async function* timeline(
  session: Session,
  options: TimelineOptions & ArchiveOption,
): AsyncGenerator<TimelineEntry> {
  const listing = timelineListing(session, options);
  const omissions = new Omissions();
  const orderOf = ({ aggregate, availableAt = '' }: TimelineEntry): number =>
    (options.aggregate && aggregate?.version) ?? Date.parse(availableAt);
  // Last first, so that the next is taken from the end.
  const expired = (await expiredEntries(session, options, omissions)).sort((a, b) => orderOf(b) - orderOf(a));
  for await (const entry of entriesOf(listing)) {
    while (expired.length > 0 && orderOf(expired.at(-1) as TimelineEntry) <= orderOf(entry))
      yield expired.pop() as TimelineEntry;
    yield entry;
  }
  yield* expired.reverse();
  omissions.throwIfIncomplete();
}

/** The first page also says which outboxes may have more of the story. */
export async function timelinePage(
  session: Session,
  options: TimelineOptions & PageOptions,
): Promise<Page<TimelineEntry>> {
  const omissions = new Omissions();
  const page = await pageOf(timelineListing(session, options), options, omissions);
  if (options.pageToken !== undefined) return page;
  const coverage = new Coverage(session, omissions);
  for (const { outbox: label, source } of page.entries) {
    coverage.see(session.outboxes.find((outbox) => outbox.label === label) as Outbox, source);
  }
  // An aggregate's versions have one source, so an event of it shows that its outbox is in view.
  const source = options.aggregate && page.entries[0]?.source;
  await coverage.report({ source }, page.entries.length === 0);
  return { ...page, omissions: omissions.list };
}
