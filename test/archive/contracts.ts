import { defineSubscription } from '../../lib/index.js';
import { Changed, subscriptions as shared } from '../support/contracts.js';
import { Shipped } from '../support/external-events.js';

export const subscriptions = {
  ...shared,
  /** The same read model as `first`, for adding later. */
  rebuilt: defineSubscription({ ...shared.first, name: 'rebuilt' }),
  charging: defineSubscription({ name: 'charging', events: [Changed] }),
  parcels: defineSubscription({ name: 'parcels', events: [Shipped] }),
};
