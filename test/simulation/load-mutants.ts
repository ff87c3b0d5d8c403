import type { Mutant } from './mutant.js';

const MERGED = 'lib/consumer/commit/merged-commit.ts';
const TIMERS = 'lib/relay/timers.ts';

export const LOAD_MUTANTS: readonly Mutant[] = [
  {
    name: "load: a merged commit that adds only its last event's amount",
    breaks: ['guarantee 4'],
    patches: [{ file: MERGED, find: 'sums.push(addSums(this.#sums.get(sum.item), sum))', replace: 'sums.push(sum)' }],
  },
  {
    name: "load: events acknowledged when their merged commit was cancelled for another's sake",
    breaks: ['guarantee 4', 'guarantee 5'],
    patches: [{ file: MERGED, find: "cause: result.cause } : 'again'", replace: 'cause: result.cause } : { failed }' }],
  },
  {
    name: 'load: a timer that comes early is dropped',
    breaks: ['guarantee 7'],
    patches: [
      { file: TIMERS, find: 'Math.ceil((dueAt', replace: 'Math.floor((dueAt' },
      { file: TIMERS, find: 'messages.filter(({ dueAt }) => dueAt > now)', replace: '[]' },
    ],
  },
  {
    name: 'load: timers that no sweep announces',
    breaks: ['guarantee 7'],
    patches: [{ file: TIMERS, find: 'upcoming.map(announce)', replace: '[]' }],
  },
];
