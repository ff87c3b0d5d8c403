import type { EventHeading, OutboxEvent } from '../../../operator/reading/describe.js';
import { AggregateLink, ErrorText, EventLink } from '../components/events.js';
import type { Column } from '../components/table.js';

// The columns that several lists have.

export const EVENT: Column<Partial<EventHeading>> = { name: 'Event', cell: (event) => <EventLink event={event} /> };
export const AGGREGATE: Column<Pick<EventHeading, 'aggregate'>> = {
  name: 'Aggregate',
  cell: ({ aggregate }) => aggregate && <AggregateLink aggregate={aggregate} />,
};
export const OUTBOX: Column<{ outbox: string }> = { name: 'Outbox', cell: ({ outbox }) => outbox };
export const SUBSCRIPTION: Column<{ subscription: string }> = {
  name: 'Subscription',
  cell: ({ subscription }) => subscription,
};
export const LAST_ERROR: Column<Pick<OutboxEvent, 'lastError'>> = {
  name: 'Last error',
  kind: 'wide',
  cell: ({ lastError }) => lastError && <ErrorText error={lastError} />,
};
