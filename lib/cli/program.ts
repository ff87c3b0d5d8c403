import { Command, CommanderError } from 'commander';
import { OutboxError } from '../base/errors.js';
import { addBackfillCommand } from './backfill.js';
import { addCausesCommand } from './causes.js';
import { addConsoleCommand } from './console.js';
import { addContractsCommands } from './contracts.js';
import { addDevCommand } from './dev/command.js';
import { addDoctorCommand } from './doctor.js';
import { addEffectCommands } from './effect.js';
import { addEraseCommand } from './erase.js';
import { addFailuresCommand } from './failures.js';
import { addListCommand, addTimelineCommand } from './list.js';
import { addPauseCommands } from './pause.js';
import { addReplayCommand } from './replay.js';
import { addRetryCommands } from './retry.js';
import { addSagaCommands } from './saga.js';
import { addShowCommand } from './show.js';
import { addSkipCommand } from './skip.js';
import { addStatusCommand } from './status.js';
import { addTemplateCommand } from './template.js';
import { EXIT, type Host, Terminal } from './terminal.js';
import { addTopologyCommand } from './topology.js';
import { addVerifyCommand } from './verify.js';

/** Commander takes the next word as an option's value even if it is a flag, so `--reason --dry-run` would write. */
function refuseSwallowedFlags(command: Command): void {
  for (const option of command.options) {
    const values: unknown[] = [command.getOptionValue(option.attributeName())].flat();
    const flag = values.find((value) => command.options.some(({ long }) => long && long === value));
    if (flag) throw new OutboxError('INVALID_ARGUMENT', `${option.long} needs a value, and is followed by ${flag}.`);
  }
}

export function createProgram(terminal: Terminal): Command {
  const { stdout, stderr } = terminal.host;
  const program = new Command('outbox')
    .description('See and repair an outbox and its consumers.')
    .version(require('dynamodb-outbox/package.json').version)
    .configureOutput({
      writeOut: (text) => stdout.write(text),
      writeErr: (text) => stderr.write(text),
      outputError: (text) => {
        for (const line of text.trimEnd().split(/\n(?=\(Did you mean)/)) terminal.tell(line);
      },
    })
    .hook('preAction', (_program, command) => refuseSwallowedFlags(command))
    .exitOverride();
  addStatusCommand(program.commandsGroup('Look:'), terminal);
  addConsoleCommand(program, terminal);
  addFailuresCommand(program, terminal);
  addListCommand(program, terminal);
  addShowCommand(program, terminal);
  addTimelineCommand(program, terminal);
  addCausesCommand(program, terminal);
  addTopologyCommand(program, terminal);
  addVerifyCommand(program, terminal);
  addDoctorCommand(program, terminal);
  addRetryCommands(program.commandsGroup('Repair:'), terminal);
  addSkipCommand(program, terminal);
  addEffectCommands(program, terminal);
  addSagaCommands(program, terminal);
  addPauseCommands(program, terminal);
  addReplayCommand(program, terminal);
  addBackfillCommand(program.commandsGroup('History:'), terminal);
  addEraseCommand(program, terminal);
  addDevCommand(program.commandsGroup('Develop:'), terminal);
  addContractsCommands(program, terminal);
  addTemplateCommand(program, terminal);
  return program;
}

/** Returns the exit status. */
export async function runCli(args: readonly string[], host: Host): Promise<number> {
  const terminal = new Terminal(host);
  try {
    await createProgram(terminal).parseAsync(args, { from: 'user' });
    return terminal.exitCode;
  } catch (error) {
    // Commander has printed its own. Its 1 for a usage error would read as "something needs a person".
    if (error instanceof CommanderError) {
      return error.exitCode === 0 || error.code === 'commander.error' ? error.exitCode : EXIT.error;
    }
    const lines = (error instanceof Error ? error.message : String(error)).split('\n');
    terminal.tell(
      `error: ${lines
        .map((line) => line.trim())
        .filter(Boolean)
        .join(' ')}`,
    );
    return EXIT.error;
  }
}
