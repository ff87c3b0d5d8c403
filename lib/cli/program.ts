import { Command, CommanderError } from 'commander';
import { addBackfillCommand } from './commands/backfill.js';
import { addCausesCommand } from './commands/causes.js';
import { addConsoleCommand } from './commands/console.js';
import { addContractsCommands } from './commands/contracts.js';
import { addDoctorCommand } from './commands/doctor.js';
import { addEffectCommands } from './commands/effect.js';
import { addEraseCommand } from './commands/erase.js';
import { addFailuresCommand } from './commands/failures.js';
import { addListCommand, addTimelineCommand } from './commands/list.js';
import { addPauseCommands } from './commands/pause.js';
import { addRecoverCommand } from './commands/recover.js';
import { addReplayCommand } from './commands/replay.js';
import { addReprocessCommand } from './commands/reprocess.js';
import { addRetireCommand } from './commands/retire.js';
import { addRetryCommands } from './commands/retry.js';
import { addSagaCommands } from './commands/saga.js';
import { addShowCommand } from './commands/show.js';
import { addSkipCommand } from './commands/skip.js';
import { addStatusCommand } from './commands/status.js';
import { addTemplateCommand } from './commands/template.js';
import { addTopologyCommand } from './commands/topology.js';
import { addUnscheduleCommand } from './commands/unschedule.js';
import { addVerifyCommand } from './commands/verify.js';
import { addDevCommand } from './dev/command.js';
import { refuseSecondValues, refuseSwallowedFlags } from './flags/slips.js';
import { EXIT, type Host, Terminal } from './output/terminal.js';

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
    // Asynchronous, so that an action starts only once `withDeferredImports` has ended.
    .hook('preAction', async (_program, command) => refuseSwallowedFlags(command))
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
  addUnscheduleCommand(program, terminal);
  addPauseCommands(program, terminal);
  addReplayCommand(program, terminal);
  addRecoverCommand(program, terminal);
  addBackfillCommand(program.commandsGroup('History:'), terminal);
  addReprocessCommand(program, terminal);
  addRetireCommand(program, terminal);
  addEraseCommand(program, terminal);
  addDevCommand(program.commandsGroup('Develop:'), terminal);
  addContractsCommands(program, terminal);
  addTemplateCommand(program, terminal);
  refuseSecondValues(program);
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
