import { type Mutant, mutantsOf } from './mutant.js';

const mutant = mutantsOf('faults');

const SOON = ['too soon'];
const LATE = ['too late'];

/** Bugs that show only under the rarer faults, or against the clock. */
export const FAULT_MUTANTS: readonly Mutant[] = [
  mutant(
    'an unreadable message acknowledged',
    ['guarantee 8'],
    'lib/consumer/batch/records.ts',
    'retries.add(record, retryFor(consumer, { attempt }, error));',
    '',
  ),
  mutant(
    'an unreadable message fails its whole batch',
    ['guarantee 7'],
    'lib/consumer/batch/records.ts',
    '  const untried: Received[] = [];',
    'if (retries.size > 0) return [...records];\nconst untried: Received[] = [];',
  ),
  mutant(
    'a damaged event tried again',
    ['guarantee 8', 'liveness'],
    'lib/relay/pipeline.ts',
    "this.#recordFailure(event, 'CORRUPT_ITEM',",
    "this.#recordFailure(event, 'EVENT_FAILED',",
  ),
  mutant(
    'no second read of the cursor after a hold',
    ['guarantee 7'],
    'lib/consumer/batch/aggregate.ts',
    'if (aggregate.awaited === undefined) return false;',
    'return false;',
  ),
  mutant(
    'a timeout dropped on a read alone',
    ['guarantee 9'],
    'lib/saga/guard.ts',
    '[checkSagaUnchanged(inbox, arrival.key, slot)]',
    '[]',
  ),
  mutant(
    'an event whose turn did not come never waits',
    ['guarantee 7'],
    'lib/consumer/batch/records.ts',
    'isRunningOut(consumer.policy, delivery)',
    'false',
  ),
  mutant(
    'a wait stored only at the last receive',
    ['guarantee 7'],
    'lib/consumer/failure/fate.ts',
    'const SPARE_RECEIVES = 2;',
    'const SPARE_RECEIVES = 0;',
  ),
  mutant(
    'a deadline that ignores how little time is left',
    LATE,
    'lib/relay/pipeline.ts',
    'budget.getRemainingTimeInMillis()',
    '30 * SECOND',
  ),
  {
    name: 'faults: timers that allow a second for skew',
    breaks: SOON,
    patches: [
      { file: 'lib/relay/timers.ts', find: 'Math.ceil((dueAt', replace: 'Math.floor((dueAt' },
      { file: 'lib/relay/timers.ts', find: 'dynamo.system.now();', replace: 'dynamo.system.now() + SECOND;' },
      { file: 'lib/relay/pipeline.ts', find: '      now,\n', replace: 'now: now + SECOND,\n' },
    ],
  },
  mutant(
    'timers two seconds slow',
    ['guarantee 7'],
    'lib/relay/timers.ts',
    'Math.max(0, Math.ceil(',
    '2 + Math.max(0, Math.ceil(',
  ),
  mutant(
    "an effect's lease with no room for skew",
    SOON,
    'lib/consumer/effects/turn.ts',
    'endsAt + 2 * CLOCK_SKEW_MS',
    'endsAt',
  ),
  mutant(
    'a mark left unprocessed is not sent again',
    ['guarantee 3'],
    'lib/store/outbox/leases.ts',
    'if (remaining.length === 0) return undefined;',
    'return undefined;',
  ),
  mutant(
    'a failed entry publishes its neighbours again',
    ['guarantee 3'],
    'lib/relay/publish.ts',
    "return failure && failure.kind !== 'rejected';",
    "return results.some((each) => each && each.kind !== 'rejected');",
  ),
  mutant('a lease of half its time', SOON, 'lib/relay/pipeline.ts', 'leaseSeconds * SECOND', 'leaseSeconds * 500'),
  mutant('a backoff that never doubles', SOON, 'lib/relay/failed-attempts.ts', 'backoffMs(attempts,', 'backoffMs(1,'),
  mutant(
    'an event parked an attempt late',
    LATE,
    'lib/relay/failed-attempts.ts',
    'strikes >= budget.maxPublishAttempts',
    'strikes > budget.maxPublishAttempts',
  ),
  mutant(
    'a sweep that leaves what came due in the last minute',
    LATE,
    'lib/relay/sweeper.ts',
    'const upTo = pipeline.table.link.system.now();',
    'const upTo = pipeline.table.link.system.now() - 60_000;',
  ),
  mutant(
    'a published event pruned a day early',
    SOON,
    'lib/relay/pipeline.ts',
    'expiry(now, settings.eventRetentionSeconds)',
    'expiry(now, settings.eventRetentionSeconds - 86_400)',
  ),
  mutant('afterSeconds halved', SOON, 'lib/consumer/failure/backoff.ts', 'Math.max(asked, 1) * SECOND', 'asked * 500'),
  mutant(
    'a waiting event due five minutes late',
    LATE,
    'lib/consumer/failure/fate.ts',
    '(staysQueued ? RESEND_MS : 0)',
    'RESEND_MS',
  ),
  mutant(
    'a start that does not wait its time',
    SOON,
    'lib/consumer/delivery/placement.ts',
    'Math.ceil(waitSeconds - (now',
    'Math.ceil(waitSeconds / 2 - (now',
  ),
  mutant("a saga's timeout a tenth early", SOON, 'lib/saga/handle.ts', 'now + seconds * SECOND', 'now + seconds * 900'),
];
