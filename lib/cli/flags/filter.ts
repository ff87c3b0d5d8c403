import type { Command } from 'commander';
import type { FailureFilter } from '../../operator/reading/failure-filter.js';
import type { Terminal } from '../output/terminal.js';
import { timeParser } from './history.js';
import { repeated } from './values.js';

export interface FilterFlags extends Omit<FailureFilter, 'types'> {
  readonly type?: string[];
}

export function withFailureFilter(command: Command, terminal: Terminal): Command {
  const time = timeParser(terminal);
  return command
    .option('--group <group>', 'only this group, as outbox failures prints it')
    .option('--type <type>', 'only this event type; repeat it for several', repeated)
    .option('--category <category>', 'only this category of error, such as TIMEOUT')
    .option('--since <time>', 'only what first failed from this ISO time, or this long ago, such as 2h', time)
    .option('--until <time>', 'only what first failed up to this time', time);
}

export function failureFilterOf({ group, type, category, since, until }: FilterFlags): FailureFilter {
  return { group, types: type, category, since, until };
}
