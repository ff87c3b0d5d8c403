import type { Command } from 'commander';
import { MINUTE, SECOND } from '../../base/time.js';
import { type ChangeFlags, withChange } from '../flags/change.js';
import { connect } from '../flags/connect.js';
import { parseDuration } from '../flags/values.js';
import { change } from '../output/run-change.js';
import type { Terminal } from '../output/terminal.js';

export function addPauseCommands(program: Command, terminal: Terminal): void {
  const switches = { pause: "stop taking events from a consumer's queue", resume: 'take them again' };
  for (const name of ['pause', 'resume'] as const) {
    const command = program
      .command(name)
      .description(switches[name])
      .argument('<subscription>')
      .option('--wait <duration>', 'how long to wait for Lambda to finish (default: 2m)', parseDuration);
    withChange(command).action((subscription: string, flags: ChangeFlags & { wait?: number }) => {
      const operator = connect(flags, terminal.host);
      const waitSeconds = Math.ceil((flags.wait ?? 2 * MINUTE) / SECOND);
      return change(terminal, flags, false, (options) => operator[name]({ ...options, subscription, waitSeconds }));
    });
  }
}
