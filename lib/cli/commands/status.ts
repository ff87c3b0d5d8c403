import { setTimeout as delay } from 'node:timers/promises';
import type { Command } from 'commander';
import { DAY, SECOND } from '../../base/time.js';
import type { Omission, Status } from '../../operator/index.js';
import type { Part } from '../../operator/session/omissions.js';
import { type CommonFlags, connect, sameStacks, scopeOf, withConnection, withScope } from '../flags/connect.js';
import { parseDuration } from '../flags/values.js';
import { OUTBOX_STATUS, SUBSCRIPTION_STATUS, shortTime } from '../output/columns.js';
import { printOmissions } from '../output/omissions.js';
import { type Columns, EXIT, type Terminal } from '../output/terminal.js';

const CLEAR_SCREEN = '\u001b[H\u001b[2J';

const COLUMNS_OF: Partial<Record<Part, readonly string[]>> = {
  table: ['PENDING', 'OLDEST', 'SCHEDULED', 'PARKED'],
  inbox: ['FAILED', 'WAITING', 'HELD', 'UNKNOWN EFFECTS', 'OPEN SAGAS'],
  queue: ['QUEUED', 'IN FLIGHT'],
  'dead-letter queue': ['DLQ'],
  'delivery dead-letter queue': ['DELIVERY DLQ'],
};

/** Shows `?` where a 0 only stands for a part that could not be read. */
function masked<Row>(
  columns: Columns<Row>,
  omissions: readonly Omission[],
  nameOf: (row: Row) => string,
): Columns<Row> {
  const isUnread = (row: Row, column: string): boolean =>
    omissions.some(
      ({ where, advice }) =>
        where === nameOf(row) && advice.code === 'part-unreadable' && COLUMNS_OF[advice.part as Part]?.includes(column),
    );
  return Object.fromEntries(
    Object.entries(columns).map(([column, cell]) => [
      column,
      (row: Row) => (isUnread(row, column) && cell(row) !== undefined ? '?' : cell(row)),
    ]),
  );
}

function printStatus(
  terminal: Terminal,
  { outboxes, subscriptions, problems, omissions }: Status,
  flags: CommonFlags,
): void {
  terminal.table(
    outboxes,
    masked(OUTBOX_STATUS, omissions, ({ outbox }) => outbox),
  );
  if (outboxes.length > 0) terminal.print();
  terminal.table(
    subscriptions,
    masked(SUBSCRIPTION_STATUS, omissions, ({ subscription }) => subscription),
  );
  if (subscriptions.length > 0) terminal.print();
  for (const { where, problem, command } of problems) {
    terminal.print(`${where}: ${problem} Run: ${command}${sameStacks(flags)}`);
  }
  printOmissions(
    terminal,
    omissions.filter(({ needsAttention }) => !needsAttention),
  );
  if (problems.length === 0) terminal.print('Nothing needs a person.');
}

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
