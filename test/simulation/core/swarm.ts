import { DAY, HOUR, MINUTE, SECOND } from '../../../lib/base/time.js';
import type { Random } from './random.js';
import { FAULTS, type Fault, type Focus, type Scenario, type SubscriptionName } from './scenario.js';

interface Feature {
  /** One of these is deployed. */
  readonly subscriptions?: readonly SubscriptionName[];
  /** The faults that its rare paths need. */
  readonly faults: readonly Fault[];
  settings(random: Random): Partial<Scenario>;
}

export const PLAIN: Focus = { lullMs: 0, badShare: 0, effectShare: 0, downstreamMs: 0, outages: 0, operatorActions: 0 };

const FEATURES: Record<string, Feature> = {
  commits: {
    faults: ['responseLost', 'throttledAfterLoss', 'conflict', 'requestLate', 'serverError'],
    settings: () => ({ orders: 2, stormMs: 30 * SECOND, maxLatencyMs: 80 }),
  },
  publishing: {
    faults: ['streamDropped', 'streamDelayed', 'sweepDoubled', 'entryFailed', 'unprocessedItem', 'staleIndex', 'pause'],
    settings: (random) => ({ outages: random.pick([0, 3]) }),
  },
  ordering: {
    subscriptions: ['timeline', 'timeline', 'latecomer', 'snapshot'],
    faults: ['halfCommit', 'deliveryDelayed', 'receivedTwice', 'crashAfterCall', 'requestLate', 'responseLost'],
    settings: (random) => ({ orders: random.pick([3, 25]), queueBatch: random.pick([1, 1, 10]), maxLatencyMs: 80 }),
  },
  batches: {
    subscriptions: ['tally'],
    faults: ['deliveryDuplicated', 'conflict', 'responseLost', 'slowHandler', 'littleTime', 'unreadable'],
    settings: () => ({ queueBatch: 10, batchingMs: 2000, stormMs: 20 * SECOND }),
  },
  effects: {
    subscriptions: ['billing'],
    faults: ['providerDeclined', 'providerUnsure', 'failureAfterEffect', 'deliveryDuplicated', 'pause', 'responseLost'],
    settings: () => ({ effectShare: 0.9 }),
  },
  waiting: {
    subscriptions: ['billing', 'tally', 'timeline'],
    faults: ['throttle', 'conflict', 'receivedTwice', 'crashAfterCall', 'sweepDoubled', 'requestLate'],
    settings: (random) => ({ waiting: 'retrying', downstreamMs: random.between(10, 40) * MINUTE, stormMs: 5 * MINUTE }),
  },
  failures: {
    faults: ['entryFailed', 'deliveryFailed', 'deleteLost', 'deliveryDuplicated'],
    settings: () => ({ badShare: 0.12, maxReceiveCount: 4 }),
  },
  operators: {
    faults: ['deliveryDelayed', 'staleIndex', 'entryFailed', 'responseLost'],
    settings: () => ({ operatorActions: 40, badShare: 0.06 }),
  },
  external: {
    subscriptions: ['billing'],
    faults: ['deliveryDuplicated', 'deliveryFailed'],
    settings: () => ({ external: true }),
  },
  ageing: {
    faults: ['deliveryDuplicated', 'deliveryDelayed', 'lateTtl', 'clockSkew'],
    settings: (random) => ({ lullMs: random.pick([25 * HOUR, 45 * DAY - HOUR - 5 * MINUTE, 46 * DAY]) }),
  },
};

/** Turns a few features and their faults up as far as they go, and the rest off, so that rare meetings are common. */
export function drawSwarm(random: Random): Focus {
  const features = random.shuffle(Object.values(FEATURES)).slice(0, random.between(2, 3));
  const own = features.flatMap(({ faults }) => faults.filter(() => random.chance(0.6)));
  const faults = [...own, random.pick(FAULTS), random.pick(FAULTS)];
  const subscriptions = [
    ...new Set(features.flatMap((each) => (each.subscriptions ? random.pick(each.subscriptions) : []))),
  ];
  const settings = features.map((feature) => feature.settings(random));
  return Object.assign({ ...PLAIN, faults }, subscriptions.length > 0 && { subscriptions }, ...settings);
}
