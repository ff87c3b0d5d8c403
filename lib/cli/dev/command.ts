import type { Command } from 'commander';
import { pairs, repeated, wholeNumber } from '../flags/values.js';
import type { Terminal } from '../output/terminal.js';

export function addDevCommand(program: Command, terminal: Terminal): void {
  program
    .command('dev')
    .description('run the CDK app of this folder on the embedded runtime, and print its events')
    .option('--app <command>', 'a command or an assembly folder (default: the app of cdk.json)')
    .option('-c, --context <key=value>', 'a context value; repeat it for several', repeated)
    .option('--outputs <file>', 'where to write the outputs that other commands take', 'outbox.outputs.json')
    .option('--port <port>', "the endpoint's port on 127.0.0.1 (default: any free one)", wholeNumber(1, 65_535))
    .option('--console-port <port>', "the console's port (default: any free one)", wholeNumber(1, 65_535))
    .option('--ignore-type <type>', 'a CloudFormation type to leave out; repeat it for several', repeated)
    .option('--payloads', 'print payloads')
    .option('--verbose', 'print all that functions log, and not only their errors')
    .option('--json', 'print one JSON object a line')
    .option('--watch', 'reload code and stacks when a file is saved, and keep the data')
    .option('--value <name=value>', 'a parameter, secret or import; repeat it for several', pairs)
    .option('--function <path=file>', 'a module whose handler stands in for a function; repeat it for several', pairs)
    .option(
      '--with <assembly>',
      "another app's assembly folder, to run beside this one; repeat it for several",
      repeated,
    )
    // Loaded late, since only this command needs the runtime and its optional peers.
    .action(async (flags) => (await import('./dev.js')).dev(terminal, flags));
}
