import { historyListing } from '../store/listing.js';
import { deliveryOf } from './deliveries.js';
import { describeEvent } from './describe.js';
import { advisedError } from './errors.js';
import { historyKeyOf } from './history.js';
import type { Listing } from './listing.js';
import type { TimelineOptions } from './options.js';
import { readEvent } from './outbox-events.js';
import { mapAll } from './pages.js';
import type { TimelineEntry } from './results.js';
import { consumersFedBy } from './scope.js';
import type { Outbox, Session } from './session.js';

async function readEntry(session: Session, outbox: Outbox, pk: string): Promise<TimelineEntry | undefined> {
  const event = await readEvent(outbox, pk);
  if (!event) return undefined;
  const { envelope } = event;
  const deliveries = envelope
    ? await mapAll(consumersFedBy(session, outbox), (consumer) => deliveryOf(consumer, envelope, envelope), 4)
    : [];
  return { ...describeEvent(event), deliveries };
}

export function timelineListing(session: Session, options: TimelineOptions): Listing<TimelineEntry> {
  const key = historyKeyOf(options);
  if (!key || (options.aggregate && options.workflowId)) {
    throw advisedError('INVALID_ARGUMENT', { code: 'timeline-needs-key' });
  }
  const { outboxes } = session;
  const partitions = outboxes.map(({ table }) => historyListing(table, key));
  return [{ partitions, read: ({ pk, part }) => readEntry(session, outboxes[part] as Outbox, pk) }];
}
