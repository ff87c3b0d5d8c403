import type { Mutant } from './mutants.js';

function mutant(name: string, guarantees: number[], file: string, find: string, replace: string): Mutant {
  const breaks = [...guarantees.map((number) => `guarantee ${number}`), 'too soon'];
  return { name: `waiting: ${name}`, breaks, patches: [{ file, find, replace }] };
}

export const WAITING_MUTANTS: readonly Mutant[] = [
  mutant(
    'a message acknowledged though its wait was not stored',
    [4, 7],
    'lib/consumer/failures.ts',
    "return recorded ? { status: 'waiting'",
    "return true ? { status: 'waiting'",
  ),
  mutant('an event that is due given up unsent', [7], 'lib/consumer/resend.ts', 'if (!envelope ||', 'if (true ||'),
  mutant(
    'a healthy event dead-lettered instead of waiting',
    [7],
    'lib/consumer/waiting.ts',
    'if (!waits || storableJson',
    'if (true || storableJson',
  ),
  mutant(
    'a wait that ends before its time',
    [7],
    'lib/consumer/waiting.ts',
    'if (now >= until)',
    'if (now >= until || delivery.earlierAttempts)',
  ),
];
