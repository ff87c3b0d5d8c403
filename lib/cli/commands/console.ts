import { once } from 'node:events';
import type { Command } from 'commander';
import type { Job } from '../../console/protocol.js';
import type { ConsoleOptions, RunningConsole } from '../../console/server.js';
import { createOperator } from '../../operator/index.js';
import { type CommonFlags, operatorOptionsOf, withConnection } from '../flags/connect.js';
import { wholeNumber } from '../flags/values.js';
import type { Terminal } from '../output/terminal.js';

interface ConsoleFlags extends CommonFlags {
  readonly port?: number;
  readonly allowChanges?: boolean;
}

function changeLine({ operation, state, progress, fault }: Job): string {
  if (state === 'running') return `console: ${operation} started`;
  const counts = `${progress.changed} changed, ${progress.unchanged} unchanged, ${progress.refused} refused`;
  return `console: ${operation} ${fault ? `failed after ${counts}: ${fault.message}` : `ended with ${counts}`}`;
}

/** Starts the console, and logs each change that is made in it. */
export async function serveConsole(
  terminal: Terminal,
  options: Omit<ConsoleOptions, 'onChange'>,
): Promise<RunningConsole> {
  // Loaded late, so that other commands do not wait for the server's libraries.
  const { startConsole } = await import('../../console/server.js');
  return startConsole({ ...options, onChange: (job) => terminal.tell(changeLine(job)) });
}

async function runConsole(terminal: Terminal, flags: ConsoleFlags): Promise<void> {
  const { signal } = terminal.host;
  const { port, allowChanges = false } = flags;
  const { options, local } = operatorOptionsOf(flags, terminal.host);
  const operator = createOperator(options);
  const now = options.clock?.now ?? Date.now;
  // A wrong stack name or missing credentials are reported here, and not in the browser.
  const { stacks, accounts, regions } = await operator.topology();
  const { url, stop } = await serveConsole(terminal, { operator: () => operator, port, allowChanges, local, now });
  try {
    if (flags.json) terminal.json({ url, stacks, accounts, regions, allowChanges }, 0);
    else {
      terminal.print(`The console of ${stacks.join(', ')} (${[...accounts, ...regions].join(', ')}) is at`);
      terminal.print(`  ${url}`);
      const rights = allowChanges ? 'It can make changes.' : 'It is read-only; --allow-changes lets it repair.';
      terminal.print(`${rights} Keep the address to yourself. Ctrl-C stops it.`);
    }
    if (!signal.aborted) await once(signal, 'abort');
  } finally {
    await stop();
  }
}

export function addConsoleCommand(program: Command, terminal: Terminal): void {
  const command = program
    .command('console')
    .description('see and repair the stacks in a browser')
    .option('--allow-changes', 'let it retry, discard, skip, resolve and pause (default: read-only)')
    .option('--port <port>', 'its port on 127.0.0.1 (default: any free one)', wholeNumber(1, 65_535))
    .option('--actor <name>', 'who, for the audit log (default: user@host)');
  withConnection(command).action((flags: ConsoleFlags) => runConsole(terminal, flags));
}
