import type { Command } from 'commander';
import { createSystem } from '../../base/time.js';
import type { HistoryFilter } from '../../operator/reading/history-filter.js';
import type { AggregateId } from '../../operator/session/names.js';
import type { Terminal } from '../output/terminal.js';
import type { ChangeFlags } from './change.js';
import { parseAggregate, parseTime, repeated } from './values.js';

export interface HistoryFlags extends ChangeFlags {
  readonly since?: Date;
  readonly until?: Date;
  readonly type?: string[];
  readonly source?: string;
  readonly workflow?: string;
  readonly aggregate?: AggregateId;
}

export function timeParser({ host }: Terminal): (text: string) => Date {
  return (text) => parseTime(text, createSystem(host.clock).now());
}

export function withHistory(
  command: Command,
  terminal: Terminal,
  time: (text: string) => unknown = timeParser(terminal),
): Command {
  return command
    .option('--since <time>', 'from this ISO time, or this long ago, such as 2h', time)
    .option('--until <time>', 'up to this time', time)
    .option('--type <type>', 'only this event type; repeat it for several', repeated)
    .option('--source <source>', 'only this source')
    .option('--workflow <id>', 'only this workflow')
    .option('--aggregate <type/id>', 'only this aggregate', parseAggregate);
}

export function filterOf({
  outbox,
  subscription,
  since,
  until,
  type,
  source,
  workflow,
  aggregate,
}: HistoryFlags): HistoryFilter {
  return { outbox, subscription, since, until, types: type, source, workflowId: workflow, aggregate };
}
