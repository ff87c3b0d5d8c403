import { setTimeout as delay } from 'node:timers/promises';
import type { Command } from 'commander';
import { DAY, SECOND } from '../../base/time.js';
import { type CommonFlags, connect, sameStacks, scopeOf, withConnection, withScope } from '../flags/connect.js';
import { parseDuration } from '../flags/values.js';
import { shortTime } from '../output/columns.js';
import { printStatus } from '../output/status.js';
import { EXIT, type Terminal } from '../output/terminal.js';

const CLEAR_SCREEN = '\u001b[H\u001b[2J';

async function status(terminal: Terminal, flags: CommonFlags & { watch?: boolean; interval?: number }): Promise<void> {
  const { signal, stdout } = terminal.host;
  const operator = connect(flags, terminal.host);
  // A timer of more than about 24 days would fire at once, again and again.
  const interval = Math.min(DAY, Math.max(SECOND, flags.interval ?? 5 * SECOND));
  let shown = false;
  do {
    try {
      const now = await operator.status(scopeOf(flags));
      if (flags.json) terminal.json(now, flags.watch ? 0 : 2);
      else {
        if (flags.watch) stdout.write(`${stdout.isTTY ? CLEAR_SCREEN : '\n'}${shortTime(now.at)}\n`);
        printStatus(terminal, now, sameStacks(flags));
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
    .description('show what is where, and how far it is verified; exits with 1 when something needs a person')
    .option('--watch', 'show it again until Ctrl-C')
    .option('--interval <duration>', 'how often to show it with --watch (default: 5s)', parseDuration);
  withConnection(withScope(command)).action((flags) => status(terminal, flags));
}
