import { defineSubscription } from '../../lib/index.js';
import { Changed, Noted, subscriptions as shared } from '../support/contracts.js';
import { Uploaded } from '../support/external-events.js';

/** A `Changed` has a version and goes to both. A `Noted` has none. */
export const subscriptions = {
  plain: defineSubscription({ name: 'plain', events: [Changed, Noted, Uploaded] }),
  first: shared.first,
};
