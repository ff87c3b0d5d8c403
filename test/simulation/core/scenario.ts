import { CLOCK_SKEW_MS, DAY, HOUR, MINUTE, SECOND } from '../../../lib/base/time.js';
import type { Random } from './random.js';

/** Each fault, and the highest chance of it at each opportunity. */
const FAULT_CEILINGS = {
  crashBeforeCall: 0.02,
  crashAfterCall: 0.03,
  pause: 0.02,
  requestLost: 0.03,
  requestLate: 0.04,
  responseLost: 0.1,
  serverError: 0.1,
  throttle: 0.2,
  throttledAfterLoss: 0.8,
  conflict: 0.2,
  unprocessedItem: 0.4,
  entryFailed: 0.5,
  deliveryDuplicated: 0.4,
  deliveryDelayed: 0.4,
  deliveryFailed: 0.03,
  receivedTwice: 0.15,
  deleteLost: 0.15,
  streamDelayed: 0.3,
  streamFedAgain: 0.15,
  streamDropped: 0.5,
  staleIndex: 0.6,
  sweepMissed: 0.3,
  sweepDoubled: 0.6,
  lateTtl: 0.9,
  clockSkew: 1,
  providerDeclined: 0.7,
  providerUnsure: 0.5,
  halfCommit: 0.6,
  littleTime: 0.15,
  slowHandler: 0.1,
  unreadable: 0.03,
  failureAfterEffect: 0.5,
};

export type Fault = keyof typeof FAULT_CEILINGS;
export const FAULTS = Object.keys(FAULT_CEILINGS) as Fault[];
/** These come from a timetable, or from one part's own dice. */
export type TimedFault =
  | 'outage'
  | 'streamExpired'
  | 'deadLetterExpired'
  | 'deliveryLost'
  | 'queuePurged'
  | 'logLagged'
  | `subscription${'Changed' | 'Moved' | 'Removed'}`;

export type ServiceName = 'dynamodb' | 'bus' | 'sqs' | 's3' | 'lambda' | 'provider';
export const SUBSCRIPTION_NAMES = ['billing', 'tally', 'timeline', 'latecomer', 'snapshot'] as const;
export type SubscriptionName = (typeof SUBSCRIPTION_NAMES)[number];

/** Longer than any storm, stall and outage together, so that only a bad event uses it up. */
export const MAX_RETRY_SECONDS = 7200;

export type Scenario = ReturnType<typeof drawScenario>;

/** Each seed leaves out some faults and features altogether, which lets the others reach states that a mix hides. */
export function drawScenario(random: Random) {
  const severity = random.pick([0.1, 0.3, 1, 1]);
  const rates = Object.fromEntries(
    Object.entries(FAULT_CEILINGS).map(([name, most]) => {
      const scaled = name === 'clockSkew' || name === 'lateTtl' ? most : most * severity;
      return [name, random.chance(0.6) ? scaled * (0.2 + 0.8 * random.next()) : 0];
    }),
  ) as Record<Fault, number>;
  const wildClocks = random.chance(0.2);
  const subscriptions = random.shuffle([...SUBSCRIPTION_NAMES]).slice(0, random.between(1, 3));
  return {
    rates,
    subscriptions,
    /** The most that two clocks differ by. */
    skewMs: wildClocks ? 4 * MINUTE : CLOCK_SKEW_MS - 2,
    events: random.between(45, 130),
    stormMs: random.scale(20 * SECOND, 10 * MINUTE),
    /** Between two storms, if there are two: past the stream's retention, the events', and around the markers'. */
    lullMs: random.pick([0, 0, 0, 0, 25 * HOUR, 15 * DAY, 45 * DAY - HOUR - 5 * MINUTE, 46 * DAY]),
    outages: random.pick([0, 0, 1, 3]),
    operatorActions: random.pick([0, 4, 10, 20]),
    orders: random.between(1, 8),
    badShare: random.pick([0, 0.03, 0.1]),
    // An effect's lease is exclusive only while clocks agree.
    effectShare: wildClocks ? 0 : random.pick([0, 0.2, 0.6]),
    repeatWithinSeconds: random.scale(10, 120),
    startWaitSeconds: random.scale(1, 180),
    maxLatencyMs: random.pick([3, 20, 80]),
    streamShards: random.between(1, 3),
    streamBatch: random.pick([3, 100]),
    queueBatch: random.pick([1, 10, 10]),
    batchingMs: random.pick([0, 200, 2000]),
    commitTimeoutMs: 10 * SECOND,
    handlerTimeoutMs: random.pick([6, 15, 30]) * SECOND,
    maxReceiveCount: random.pick([4, 8]),
    /** A function that is wired by hand, with no monitor; the construct's defaults; or with a `maxRetryTime`. */
    waiting: random.pick(['none', 'default', 'default', 'retrying', 'retrying'] as const),
    /** For how long from the start a service that some handlers need is down. It can outlast the storm. */
    downstreamMs: random.pick([0, 1, 1]) * random.scale(2 * MINUTE, 40 * MINUTE),
    preciseTimers: random.chance(0.4),
    maxPublishAttempts: random.pick([2, 4]),
    maxPublishSeconds: random.pick([240, 259_200]),
    maxPublishesPerSweep: random.pick([40, 30_000]),
    /** How many events a consumer handles at once, while faults are on. */
    concurrency: random.pick([1, 3, 100, 100]),
    /** `billing` also takes external events, and only those of one tenant. */
    external: subscriptions.includes('billing') && random.chance(0.6),
  };
}

/** Seeds from this one on are long runs. */
export const FIRST_LONG_SEED = 1_000_000;

/** A long run has ten times the events, and every feature on at once. It still leaves out some faults. */
export function drawLongScenario(random: Random): Scenario {
  const scenario = drawScenario(random);
  return {
    ...scenario,
    subscriptions: ['billing', random.pick(SUBSCRIPTION_NAMES.slice(1))],
    events: 10 * scenario.events,
    orders: 10 * scenario.orders,
    // Sagas run only where no days pass.
    lullMs: 0,
    // Events that fail or wait cost many requests each, so a long run has about as many of them as a short one.
    badShare: random.pick([0.003, 0.01]),
    effectShare: random.pick([0.02, 0.06]),
    downstreamMs: random.scale(10 * SECOND, 4 * MINUTE),
    skewMs: CLOCK_SKEW_MS - 2,
    waiting: random.pick(['default', 'retrying'] as const),
    preciseTimers: true,
    external: true,
  };
}

/** Settings in place of those that a seed draws. If `faults` are named, they alone strike, each at its highest rate. */
export type Focus = Partial<Scenario> & { readonly faults?: readonly Fault[] };

export function focusOn(drawn: Scenario, { faults, ...settings }: Focus): Scenario {
  const only = Object.entries(FAULT_CEILINGS).map(([name, most]) => [name, faults?.includes(name as Fault) ? most : 0]);
  const rates = faults ? Object.fromEntries(only) : drawn.rates;
  // What these two may be depends on the other settings.
  return {
    ...drawn,
    rates,
    skewMs: settings.effectShare ? CLOCK_SKEW_MS - 2 : drawn.skewMs,
    external: false,
    ...settings,
  };
}
