import * as z from 'zod';
import { defineEvent, defineSaga, defineSubscription } from '../../lib/index.js';
import { Changed, subscriptions as shared } from '../support/contracts.js';
import { Shipped } from '../support/external-events.js';

export const Sold = defineEvent({
  source: 'test.sales',
  type: 'sold',
  schemaVersion: 1,
  schema: z.object({ amount: z.number(), email: z.string().optional(), note: z.string().optional() }),
  personal: ['email'],
});
export const Visited = defineEvent({
  source: 'test.visits',
  type: 'visited',
  schemaVersion: 1,
  schema: z.object({ id: z.string(), email: z.string(), seconds: z.number() }),
});
const ledger = { events: [Sold], ordering: { aggregate: 'till', mode: 'sequential', start: 'first' } } as const;

export const subscriptions = {
  ...shared,
  /** The same read model as `first`, for adding later. */
  rebuilt: defineSubscription({ ...shared.first, name: 'rebuilt' }),
  charging: defineSubscription({ name: 'charging', events: [Changed] }),
  ledger: defineSubscription({ name: 'ledger', ...ledger }),
  audit: defineSubscription({ name: 'audit', ...ledger }),
  visit: defineSaga({
    name: 'visit',
    state: z.object({ email: z.string() }),
    startedBy: [Visited],
    events: [],
    key: ({ data }) => data.id,
    timeouts: ['leave'],
  }),
  parcels: defineSubscription({ name: 'parcels', events: [Shipped] }),
};
