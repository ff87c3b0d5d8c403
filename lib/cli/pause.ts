import type { Command } from 'commander';
import { type ChangeFlags, withChange } from './change-flags.js';
import { connect } from './connect.js';
import { change } from './run-change.js';
import type { Terminal } from './terminal.js';

export function addPauseCommands(program: Command, terminal: Terminal): void {
  const switches = { pause: "stop taking events from a consumer's queue", resume: 'take them again' };
  for (const name of ['pause', 'resume'] as const) {
    const command = program.command(name).description(switches[name]).argument('<subscription>');
    withChange(command).action((subscription: string, flags: ChangeFlags) => {
      const operator = connect(flags, terminal.host);
      return change(terminal, flags, false, (options) => operator[name]({ ...options, subscription }));
    });
  }
}
