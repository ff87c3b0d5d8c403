import { setTimeout as delay } from 'node:timers/promises';
import type { Command } from 'commander';
import { SECOND } from '../base/time.js';
import type { Status } from '../operator/index.js';
import { OUTBOX_STATUS, SUBSCRIPTION_STATUS, shortTime } from './columns.js';
import { type CommonFlags, connect, sameStacks, scopeOf, withConnection, withScope } from './connect.js';
import { EXIT, type Terminal } from './terminal.js';
import { parseDuration } from './values.js';

const CLEAR_SCREEN = '\u001b[H\u001b[2J';

function printStatus(terminal: Terminal, { outboxes, subscriptions, problems }: Status, flags: CommonFlags): void {
  terminal.table(outboxes, OUTBOX_STATUS);
  if (outboxes.length > 0) terminal.print();
  terminal.table(subscriptions, SUBSCRIPTION_STATUS);
  if (subscriptions.length > 0) terminal.print();
  for (const { where, problem, command } of problems) {
    terminal.print(`${where}: ${problem} Run: ${command}${sameStacks(flags)}`);
  }
  if (problems.length === 0) terminal.print('Nothing needs a person.');
}

async function status(terminal: Terminal, flags: CommonFlags & { watch?: boolean; interval?: number }): Promise<void> {
  const { signal, stdout } = terminal.host;
  const operator = connect(flags, terminal.host);
  const interval = Math.max(SECOND, flags.interval ?? 5 * SECOND);
  let shown = false;
  do {
    try {
      const now = await operator.status(scopeOf(flags));
      if (flags.json) terminal.json(now, flags.watch ? 0 : 2);
      else {
        if (flags.watch) stdout.write(`${stdout.isTTY ? CLEAR_SCREEN : '\n'}${shortTime(now.at)}\n`);
        printStatus(terminal, now, flags);
      }
      terminal.exitCode = now.problems.length > 0 ? EXIT.attention : EXIT.ok;
      shown = true;
    } catch (error) {
      // A watch that has worked once outlasts a lost connection.
      if (!shown) throw error;
      terminal.tell((error as Error).message);
      terminal.exitCode = EXIT.error;
    }
  } while (flags.watch && (await delay(interval, true, { signal }).catch(() => false)));
}

export function addStatusCommand(program: Command, terminal: Terminal): void {
  const command = program
    .command('status')
    .description('show what waits where; exits with 1 when something needs a person')
    .option('--watch', 'show it again until Ctrl-C')
    .option('--interval <duration>', 'how often to show it with --watch (default: 5s)', parseDuration);
  withConnection(withScope(command)).action((flags) => status(terminal, flags));
}
