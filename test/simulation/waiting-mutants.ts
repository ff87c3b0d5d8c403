import { type Mutant, mutantsOf } from './mutant.js';

const mutant = mutantsOf('waiting');

export const WAITING_MUTANTS: readonly Mutant[] = [
  mutant(
    'a message acknowledged though its wait was not stored',
    ['guarantee 4', 'guarantee 7'],
    'lib/consumer/failure/record.ts',
    'recorded ? outcome : ifNotStored',
    'outcome',
  ),
  mutant(
    'an event that is due given up unsent',
    ['too soon', 'guarantee 7'],
    'lib/monitor/resend.ts',
    'const change = readable',
    'const change = false',
  ),
  mutant(
    'a healthy event dead-lettered instead of waiting',
    ['guarantee 7'],
    'lib/consumer/failure/fate.ts',
    'if (!waits || storableJson',
    'if (true || storableJson',
  ),
  mutant(
    'a wait that ends before its time',
    ['too soon'],
    'lib/consumer/failure/fate.ts',
    'if (now >= until)',
    'if (now >= until || delivery.earlierAttempts)',
  ),
  mutant(
    'a wait given up by the monitor with time left',
    ['too soon'],
    'lib/monitor/resend.ts',
    'sends >= MOST_UNANSWERED_SENDS && (now >= until || isLost(item))',
    'sends >= 1',
  ),
  mutant(
    'a time for retries that starts before the first failure',
    ['too soon'],
    'lib/consumer/failure/fate.ts',
    'retryingSince(stored) : now)',
    'retryingSince(stored) : now - 10 * MINUTE)',
  ),
  mutant(
    'a forced event waits without its mark',
    ['marks'],
    'lib/consumer/failure/fate.ts',
    'delivery.admitted || current?.wait.admitted === true',
    'false',
  ),
  mutant(
    'a forced event sent again without its mark',
    ['marks'],
    'lib/store/inbox/waiting.ts',
    'admitted: failure.wait.admitted',
    'admitted: false',
  ),
  mutant(
    'an event sent again without its attempts',
    ['marks'],
    'lib/store/inbox/waiting.ts',
    ', earlierAttempts: failure.wait.attempts',
    '',
  ),
  mutant(
    'a held event sent on as a first delivery',
    ['marks'],
    'lib/events/message.ts',
    'event.earlierAttempts, [RESENT]: true',
    'event.earlierAttempts',
  ),
];
