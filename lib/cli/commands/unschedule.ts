import type { Command } from 'commander';
import { type ChangeFlags, withChange } from '../flags/change.js';
import { connect, scopeOf, withScope } from '../flags/connect.js';
import { change } from '../output/run-change.js';
import type { Terminal } from '../output/terminal.js';

export function addUnscheduleCommand(program: Command, terminal: Terminal): void {
  const command = program
    .command('unschedule')
    .description('end a recurring schedule')
    .argument('<key...>', "each part of the schedule's key, or its id");
  withChange(withScope(command), 'required').action((key: string[], flags: ChangeFlags & { reason: string }) => {
    const operator = connect(flags, terminal.host);
    const aim = { ...scopeOf(flags), key, reason: flags.reason };
    return change(terminal, flags, false, (options) => operator.unschedule({ ...options, ...aim }));
  });
}
