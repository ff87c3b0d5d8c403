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
  mutant('a timeout is known by its name alone', 'lib/saga/arrival.ts', 'set.token === envelope.eventId && ', ''),
  mutant('timeouts outlive their saga', 'lib/saga/step.ts', 'decided.completes ? [] : ', ''),
  mutant(
    'an event before the start is dropped',
    'lib/saga/arrival.ts',
    "definition.ifNotStarted[name] === 'ignore'",
    'true',
  ),
  mutant(
    'an event that may be ignored always is',
    'lib/saga/arrival.ts',
    'if (isEarly(arrival, stored)) return',
    'if (definition.ifNotStarted[name] || isEarly(arrival, stored)) return',
  ),
  mutant('a timeout runs ahead of an early event', 'lib/saga/guard.ts', 'unheard.length > 0 ||', ''),
  mutant('a timeout runs ahead of a failed event', 'lib/saga/guard.ts', 'await this.#holdTimeouts();', ';'),
  mutant(
    'the start forgets its early events',
    'lib/saga/step.ts',
    'const early = slot?.early;',
    'const early = undefined;',
  ),
  mutant(
    'a late start opens the saga again',
    'lib/saga/guard.ts',
    'const stored = sagaIn(slot);',
    "if (slot?.status && arrival.kind === 'starter') slot = { ...slot, status: 'open' };\nconst stored = sagaIn(slot);",
  ),
];
