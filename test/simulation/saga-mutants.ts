import type { Mutant } from './mutant.js';

function mutant(name: string, file: string, find: string, replace: string): Mutant {
  return { name: `saga: ${name}`, breaks: ['guarantee 9'], patches: [{ file, find, replace }] };
}

export const SAGA_MUTANTS: readonly Mutant[] = [
  mutant(
    'the last writer wins',
    'lib/store/inbox/sagas.ts',
    "'#format = :format AND revision = :before'",
    "'#format = :format'",
  ),
  mutant(
    'two starts each make a saga',
    'lib/store/inbox/sagas.ts',
    "revision === 1 ? 'attribute_not_exists(pk)'",
    "revision === 1 ? 'attribute_not_exists(pk) OR revision = :before OR #format = :format'",
  ),
  mutant(
    'the loser of a race is acknowledged',
    'lib/saga/guard.ts',
    'this.#arrival ? undefined :',
    "this.#arrival ? { kind: 'done', how: 'duplicate' } :",
  ),
  mutant('a timeout is known by its name alone', 'lib/saga/step.ts', 'set.token === envelope.eventId && ', ''),
  mutant('timeouts outlive their saga', 'lib/saga/step.ts', 'decided.completes ? [] : ', ''),
  mutant(
    'an event before the start is dropped',
    'lib/saga/step.ts',
    "return stored && stored.status !== 'open' &&",
    "return (stored ? stored.status !== 'open' : kind === 'other') &&",
  ),
  mutant(
    'a late start opens the saga again',
    'lib/saga/guard.ts',
    'const drop = dropOf(',
    "if (stored && arrival.kind === 'starter') stored = { ...stored, status: 'open' };\nconst drop = dropOf(",
  ),
];
