import { defineSubscription } from '../../lib/index.js';
import { Changed, subscriptions as shared } from '../support/contracts.js';

export const subscriptions = {
  ...shared,
  /** The same read model as `first`, for adding later. */
  rebuilt: defineSubscription({ ...shared.first, name: 'rebuilt' }),
  charging: defineSubscription({ name: 'charging', events: [Changed] }),
};
