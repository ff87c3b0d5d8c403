// A program as release 1.1's docs have it. It runs unchanged on that release and on this one.
import * as z from 'zod';
import { defineEvent, defineExternalEvent, defineSaga, defineSubscription } from '../../../lib/index.js';

const contract = {
  source: 'shop',
  schemaVersion: 1,
  schema: z.object({
    id: z.string(),
    /** What goes wrong, until the domain table has an item `healed`. */
    fault: z.enum(['poison', 'busy', 'busy-after-charge', 'no-answer']).optional(),
    body: z.string().optional(),
  }),
};
const [Changed, ChargeDue, MailDue, Placed, Paid, Closed] = [
  'changed',
  'charge-due',
  'mail-due',
  'placed',
  'paid',
  'closed',
].map((type) => defineEvent({ ...contract, type }));
export const events = { Changed, ChargeDue, MailDue, Placed, Paid, Closed };

const Shipped = defineExternalEvent({
  source: 'carrier',
  type: 'shipped',
  schema: contract.schema,
  id: ({ detail }) => detail.id,
});

export const subscriptions = {
  plain: defineSubscription({ name: 'plain', events: [Changed, ChargeDue, MailDue, Closed, Shipped] }),
  ordered: defineSubscription({
    name: 'ordered',
    events: [Changed],
    ordering: { aggregate: 'thing', mode: 'sequential', start: 'first' },
  }),
  checkout: defineSaga({
    name: 'checkout',
    state: z.object({ placed: z.number() }),
    startedBy: [Placed],
    events: [Paid],
    key: (event) => event.data.id,
    timeouts: ['payment'],
  }),
  /** Deployed last, and backfilled. */
  latecomer: defineSubscription({ name: 'latecomer', events: [Closed] }),
};
