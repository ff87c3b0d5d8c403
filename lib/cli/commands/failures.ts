import type { Command } from 'commander';
import type { FailureGroup } from '../../operator/index.js';
import type { FailureGroups } from '../../operator/look/failure-groups.js';
import { type CommonFlags, connect, sameStacks, scopeOf, withConnection, withScope } from '../flags/connect.js';
import { type FilterFlags, failureFilterOf, withFailureFilter } from '../flags/filter.js';
import { wholeNumber } from '../flags/values.js';
import { shortTime } from '../output/columns.js';
import { printOmissions } from '../output/omissions.js';
import { type Columns, EXIT, type Terminal } from '../output/terminal.js';

type FailuresFlags = CommonFlags & FilterFlags & { readonly limit?: number };

const COLUMNS: Columns<FailureGroup> = {
  COUNT: (row) => row.count,
  WAITING: (row) => row.waiting || undefined,
  SUBSCRIPTION: (row) => row.subscription,
  TYPE: (row) => row.eventType,
  FIRST: (row) => shortTime(row.firstAt),
  LAST: (row) => shortTime(row.lastAt),
  GROUP: (row) => row.group,
  CAUSE: ({ category, message, frame }) =>
    [category && `${category}:`, message, frame && `at ${frame}`].filter(Boolean).join(' '),
};

function printGroups(terminal: Terminal, { groups }: FailureGroups, flags: FailuresFlags): void {
  const [largest] = groups;
  if (largest) {
    terminal.table(groups, COLUMNS);
    terminal.print();
    const list = largest.waiting === largest.count ? 'waiting' : 'failed';
    terminal.print(`To see a group's events: outbox list ${list} --group ${largest.group}${sameStacks(flags)}`);
    terminal.print('retry, redrive and discard take --group too, and leave alone what first failed after this count.');
  } else terminal.print('None.');
}

async function failures(terminal: Terminal, flags: FailuresFlags): Promise<void> {
  const { signal } = terminal.host;
  const options = { ...scopeOf(flags), ...failureFilterOf(flags), limit: flags.limit, signal };
  const report = await connect(flags, terminal.host).failureGroups(options);
  if (flags.json) terminal.json(report);
  else printGroups(terminal, report, flags);
  printOmissions(terminal, report.omissions, flags.json);
  if (signal.aborted) terminal.exitCode = EXIT.interrupted;
}

export function addFailuresCommand(program: Command, terminal: Terminal): void {
  const command = program
    .command('failures')
    .description('count failed and waiting events by cause')
    .option('--limit <count>', 'the most failures to read at each subscription (default: 10000)', wholeNumber(1));
  withConnection(withScope(withFailureFilter(command, terminal))).action((flags) => failures(terminal, flags));
}
