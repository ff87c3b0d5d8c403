import { DAY, MINUTE, SECOND } from '../../lib/base/time.js';
import type { Focus } from './core/scenario.js';
import { PLAIN } from './core/swarm.js';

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
const LOST_ANSWERS: Focus = {
  ...PLAIN,
  subscriptions: ['snapshot'],
  events: 300,
  faults: ['responseLost', 'throttledAfterLoss'],
};
const LATE_COPIES: Focus = { faults: ['deliveryDelayed', 'deliveryDuplicated'] };
const MANY_REPAIRS: Focus = { ...PLAIN, badShare: 0.1, operatorActions: 60, waiting: 'default', maxReceiveCount: 4 };
/** Sagas run only where no days pass. */
const SAGAS: Focus = { ...PLAIN, subscriptions: ['snapshot'], events: 20, stormMs: 2 * MINUTE, maxLatencyMs: 80 };
const EXTERNAL: Focus = { ...PLAIN, subscriptions: ['billing'], external: true };
const EFFECTS: Focus = {
  ...PLAIN,
  subscriptions: ['billing'],
  events: 80,
  effectShare: 0.9,
  waiting: 'retrying',
  stormMs: 8 * MINUTE,
  faults: ['failureAfterEffect', 'deliveryDuplicated', 'deliveryDelayed'],
};

/**
 * Where to look for the mutants that need a rare coincidence. Ordinary seeds would take minutes to meet it, and each
 * change to the code moves it to another seed.
 */
export const FOCUS: Record<string, Focus> = {
  "the SDK's hidden retries ignored": LOST_ANSWERS,
  'an unanswered commit reported as not committed': { ...LOST_ANSWERS, commitTimeoutMs: SECOND },
  'a commit sent without the work that transact did not await': LOST_ANSWERS,
  "an outage counted against an event's attempts": {
    ...PLAIN,
    subscriptions: ['snapshot'],
    events: 30,
    outages: 12,
    stormMs: 8 * MINUTE,
    maxPublishAttempts: 2,
    maxPublishSeconds: 259_200,
    faults: [],
  },
  "an event's lease not fenced": {
    ...PLAIN,
    subscriptions: ['snapshot'],
    events: 150,
    outages: 6,
    stormMs: 15 * MINUTE,
    faults: ['streamDropped', 'entryFailed', 'requestLate', 'pause', 'sweepDoubled'],
  },
  'waiting: a wait given up by the monitor with time left': {
    ...DOWNSTREAM_OUTAGE,
    stormMs: 20 * MINUTE,
    faults: ['crashBeforeCall', 'crashAfterCall', 'pause', 'requestLost'],
  },
  'verification: a checkpoint passes what it could not recover': {
    outages: 0,
    faults: ['throttle', 'serverError', 'conflict', 'requestLost', 'throttledAfterLoss'],
  },
  'history: the position is saved before the send': { faults: ['crashBeforeCall', 'crashAfterCall'] },
  'history: a copy that was erased is used': LATE_COPIES,
  'history: an erased copy is held': LATE_COPIES,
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
  'operator: a skip reports another version than it reached': {
    ...MANY_REPAIRS,
    subscriptions: ['timeline'],
    faults: [],
  },
  'operator: a skip passes what the outbox still has': { ...MANY_REPAIRS, subscriptions: ['timeline'], faults: [] },
  'a new request token after a lost response': { ...PLAIN, subscriptions: ['snapshot'], faults: ['responseLost'] },
  "an effect's lease not fenced": {
    ...PLAIN,
    subscriptions: ['billing'],
    effectShare: 0.9,
    faults: ['deliveryDuplicated', 'receivedTwice', 'requestLate', 'pause', 'providerDeclined'],
  },
  'a batch handled one event at a time': { ...PLAIN, subscriptions: ['billing'], events: 5, queueBatch: 10 },
  'one bad entry fails its whole call': {
    ...PLAIN,
    subscriptions: ['snapshot'],
    events: 5,
    streamBatch: 100,
    faults: [],
  },
  "load: events acknowledged when their merged commit was cancelled for another's sake": {
    ...PLAIN,
    subscriptions: ['tally'],
    queueBatch: 10,
    concurrency: 100,
    batchingMs: 2000,
    stormMs: 20 * SECOND,
    faults: ['deliveryDuplicated', 'deliveryDelayed'],
  },
  'saga: two starts each make a saga': SAGAS,
  'saga: timeouts outlive their saga': SAGAS,
  'saga: an event before the start is dropped': SAGAS,
  'saga: an event that may be ignored always is': SAGAS,
  'saga: a timeout runs ahead of an early event': { ...SAGAS, preciseTimers: true },
  'saga: a timeout runs ahead of a failed event': { ...SAGAS, preciseTimers: true, faults: [] },
  'saga: the start forgets its early events': { ...SAGAS, preciseTimers: true },
  'saga: a late start opens the saga again': SAGAS,
  'operator: a saga that is over is reported as ended': SAGAS,
  'faults: a timeout dropped on a read alone': { ...SAGAS, preciseTimers: true, faults: ['halfCommit'] },
  "an external event known by EventBridge's id": EXTERNAL,
  'where left to the rule alone': EXTERNAL,
  'effects: a renamed effect runs again': EFFECTS,
  "effects: a first delivery takes the event's roll for empty": EFFECTS,
  "effects: a job's end is not kept": EFFECTS,
  'effects: a job that timed out is polled again': EFFECTS,
  "effects: a job's timeout counts from each poll": EFFECTS,
  'effects: a job times out a poll too soon': EFFECTS,
  'waiting: a wait that ends before its time': { ...DOWNSTREAM_OUTAGE, faults: [] },
  'operator: verify has no grace': { ...MANY_REPAIRS, faults: ['deliveryDelayed'] },
  'operator: a repair is always forced': { ...MANY_REPAIRS, faults: ['deliveryDelayed'] },
  'operator: a replay reports what the bus refused as published': { ...MANY_REPAIRS, faults: ['entryFailed'] },
  'faults: an event whose turn did not come never waits': {
    ...PLAIN,
    subscriptions: ['billing', 'tally'],
    waiting: 'default',
    maxReceiveCount: 4,
    queueBatch: 10,
    concurrency: 1,
    batchingMs: 2000,
    handlerTimeoutMs: 6 * SECOND,
    stormMs: 20 * SECOND,
    badShare: 0.1,
    faults: ['slowHandler', 'littleTime'],
  },
};
