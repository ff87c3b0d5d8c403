import type { Mutant } from './mutant.js';

const mutant = (name: string, file: string, find: string, replace: string): Mutant => ({
  name,
  breaks: ['guarantee 4'],
  patches: [{ file, find, replace }],
});

export const EXTERNAL_MUTANTS: readonly Mutant[] = [
  mutant(
    "an external event known by EventBridge's id",
    'lib/events/external.ts',
    "eventIdOf(call(id, event, of('id')), of('id'))",
    'event.id',
  ),
  mutant('where left to the rule alone', 'lib/consumer/batch/records.ts', '!isWanted(subscription, envelope)', 'false'),
];
