import { historyListing } from '../store/listing.js';
import { Coverage } from './coverage.js';
import { deliveriesOf } from './deliveries.js';
import { describeEvent } from './describe.js';
import { advisedError } from './errors.js';
import { historyKeyOf } from './history.js';
import { type Listing, pageOf } from './listing.js';
import { Omissions } from './omissions.js';
import type { PageOptions, TimelineOptions } from './options.js';
import { readEvent } from './outbox-events.js';
import type { Page, TimelineEntry } from './results.js';
import { consumersFedBy } from './scope.js';
import type { Outbox, Session } from './session.js';

async function readEntry(
  session: Session,
  outbox: Outbox,
  pk: string,
  omissions: Omissions,
): Promise<TimelineEntry | undefined> {
  const event = await readEvent(outbox, pk);
  if (!event) return undefined;
  const { envelope } = event;
  const deliveries = envelope ? await deliveriesOf(consumersFedBy(session, outbox), omissions, envelope, envelope) : [];
  return { ...describeEvent(event), deliveries };
}

export function timelineListing(session: Session, options: TimelineOptions): Listing<TimelineEntry> {
  const key = historyKeyOf(options);
  if (!key || (options.aggregate && options.workflowId)) {
    throw advisedError('INVALID_ARGUMENT', { code: 'timeline-needs-key' });
  }
  const { outboxes } = session;
  const partitions = outboxes.map(({ table }) => historyListing(table, key));
  const placeOf = (part: number) => outboxes[part] as Outbox;
  return [{ partitions, placeOf, read: ({ pk, part }, omissions) => readEntry(session, placeOf(part), pk, omissions) }];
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
