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
    ['guarantee 7'],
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
];
