import { type Mutant, mutantsOf } from './mutant.js';

const mutant = mutantsOf('effects');

export const EFFECT_MUTANTS: readonly Mutant[] = [
  mutant(
    'a renamed effect runs again',
    ['guarantee 6'],
    'lib/consumer/effects/roll.ts',
    'if (isNew && effect.storedAs !== name)',
    'if (false)',
  ),
  mutant(
    "a first delivery takes the event's roll for empty",
    ['guarantee 6'],
    'lib/store/inbox/effects.ts',
    'size(#names) = :size',
    'size(#names) >= :size',
  ),
  mutant(
    "a job's end is not kept",
    ['guarantee 6'],
    'lib/consumer/effects/effects.ts',
    'if (!end || (end.timedOutAfter ?? Infinity) < job.timeoutSeconds)',
    'if (true)',
  ),
  mutant(
    'a job that timed out is polled again',
    ['guarantee 6'],
    'lib/consumer/effects/effects.ts',
    '< job.timeoutSeconds)',
    '<= job.timeoutSeconds)',
  ),
  mutant(
    "a job's timeout counts from each poll",
    ['too late'],
    'lib/consumer/effects/effects.ts',
    'at: start.firstAttemptAt',
    'at: system.now()',
  ),
  mutant(
    'a job times out a poll too soon',
    ['too soon'],
    'lib/consumer/effects/job.ts',
    'now() >= timesOutAt',
    'now() + everySeconds * SECOND >= timesOutAt',
  ),
];
