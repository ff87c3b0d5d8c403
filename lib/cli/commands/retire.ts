import type { Command } from 'commander';
import { requireReason } from '../../operator/change/change-run.js';
import type { ChangeReport } from '../../operator/index.js';
import { type ChangeFlags, withBulk, withChange } from '../flags/change.js';
import { connect } from '../flags/connect.js';
import { change, printNotes } from '../output/run-change.js';
import type { Terminal } from '../output/terminal.js';

function retire(terminal: Terminal, name: string, flags: ChangeFlags & { readonly inbox?: string }): Promise<void> {
  if (!flags.dryRun) requireReason(flags);
  const operator = connect(flags, terminal.host);
  function show(count: ChangeReport): void {
    for (const { id, detail } of count.changes) terminal.tell(`${id}: ${detail}`);
    printNotes(terminal, count, true);
  }
  return change(
    terminal,
    flags,
    true,
    ({ confirm, ...options }) =>
      operator.retire({
        ...options,
        subscription: name,
        inbox: flags.inbox,
        confirm:
          confirm &&
          ((count) => {
            show(count);
            return confirm(count);
          }),
      }),
    {
      ifNothing: `${name} is retired, and has nothing left.`,
      beforeAsking: 'That is what would become of its work. It cannot be undone.',
    },
  );
}

export function addRetireCommand(program: Command, terminal: Terminal): void {
  const command = program
    .command('retire')
    .description('give up the unsettled work of a subscription that is no longer deployed; needs --reason')
    .argument('<name>', "the subscription's storedAs, or else its name")
    .option('--inbox <name>', 'its inbox, if two know that name');
  withChange(withBulk(command)).action((name: string, flags) => retire(terminal, name, flags));
}
