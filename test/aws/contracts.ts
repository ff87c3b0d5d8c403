import * as z from 'zod';
import { defineSaga, defineSubscription } from '../../lib/index.js';
import { Changed, Echoed, Noted, subscriptions as shared } from '../support/contracts.js';
import { Uploaded } from '../support/external-events.js';

/** A `Changed` has a version and goes to both. A `Noted` has none. */
export const subscriptions = {
  plain: defineSubscription({ name: 'plain', events: [Changed, Noted, Uploaded] }),
  first: shared.first,
  saga: defineSaga({
    name: 'saga',
    state: z.object({}),
    startedBy: [Echoed],
    events: [],
    key: ({ data }) => data.id,
    timeouts: ['wait'],
  }),
};
