import { DAY, MINUTE, SECOND } from '../../lib/base/time.js';
import type { Focus } from './core/scenario.js';

const PLAIN: Focus = { lullMs: 0, badShare: 0, effectShare: 0, downstreamMs: 0, outages: 0, operatorActions: 0 };
/** Few events of each order, so that no later one comes to free an event that was wrongly left held. */
const RACING_VERSIONS: Focus = {
  ...PLAIN,
  subscriptions: ['timeline'],
  orders: 25,
  queueBatch: 1,
  batchingMs: 0,
  maxLatencyMs: 80,
};
const DOWNSTREAM_OUTAGE: Focus = {
  ...PLAIN,
  subscriptions: ['billing', 'tally'],
  waiting: 'retrying',
  downstreamMs: 30 * MINUTE,
  stormMs: 5 * MINUTE,
};
const MANY_REPAIRS: Focus = { ...PLAIN, badShare: 0.1, operatorActions: 60, waiting: 'default', maxReceiveCount: 4 };

/**
 * Where to look for the mutants that need a rare coincidence. Ordinary seeds would take minutes to meet it, and each
 * change to the code moves it to another seed.
 */
export const FOCUS: Record<string, Focus> = {
  "the SDK's hidden retries ignored": {
    ...PLAIN,
    subscriptions: ['snapshot'],
    events: 300,
    faults: ['responseLost', 'throttledAfterLoss'],
  },
  'an event older than its marker applied': {
    ...PLAIN,
    subscriptions: ['billing', 'tally'],
    lullMs: 46 * DAY,
    badShare: 0.1,
    faults: ['deliveryDuplicated', 'deliveryDelayed'],
  },
  'an event held with no look at the cursor': { ...RACING_VERSIONS, faults: ['requestLate', 'pause'] },
  'faults: no second read of the cursor after a hold': { ...RACING_VERSIONS, faults: ['halfCommit'] },
  'a failure committed over a concurrent delivery that succeeded': {
    ...PLAIN,
    subscriptions: ['billing'],
    effectShare: 0.9,
    handlerTimeoutMs: 30 * SECOND,
    faults: ['providerDeclined', 'deliveryDuplicated', 'receivedTwice'],
  },
  'waiting: a message acknowledged though its wait was not stored': {
    ...DOWNSTREAM_OUTAGE,
    faults: ['throttle', 'serverError', 'conflict', 'requestLost', 'littleTime'],
  },
  'operator: a skip ignores its version': { ...MANY_REPAIRS, subscriptions: ['timeline'], faults: [] },
};
