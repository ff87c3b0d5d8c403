import type { Mutant } from './mutants.js';

function mutant(name: string, guarantees: number[], file: string, find: string, replace: string): Mutant {
  const breaks = guarantees.map((number) => `guarantee ${number}`);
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
  mutant(
    'a wait ended by the late write of an earlier failure',
    [7],
    'lib/store/markers.ts',
    'attribute_not_exists(#wait) OR attentionKey',
    'attribute_exists(#kind) OR attribute_not_exists(#wait) OR attentionKey',
  ),
  mutant(
    'a wait ended before its event is sent',
    [7],
    'lib/consumer/resend.ts',
    'await sendMessage(',
    'await giveUpWait(inbox, item); await sendMessage(',
  ),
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
