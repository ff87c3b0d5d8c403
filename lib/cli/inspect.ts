import { setTimeout as delay } from 'node:timers/promises';
import { Argument, type Command } from 'commander';
import { SECOND } from '../base/time.js';
import type { AggregateId, EventReport, Lists, Status } from '../operator/index.js';
import * as columns from './columns.js';
import { type CommonFlags, connect, sameStacks, scopeOf, withConnection, withScope } from './connect.js';
import { type Columns, EXIT, type Terminal } from './terminal.js';
import { parseAggregate, parseDuration, wholeNumber } from './values.js';

const DEFAULT_ROWS = 100;
/** A longer listing is printed as several tables, so that it is never all in memory. */
const TABLE_ROWS = 200;
const CLEAR_SCREEN = '\u001b[H\u001b[2J';

type ListFlags = CommonFlags & { readonly limit?: number };

async function printEntries<Row>(
  terminal: Terminal,
  entries: AsyncIterable<Row>,
  layout: Columns<Row>,
  flags: ListFlags,
) {
  const limit = flags.limit ?? (flags.json ? Infinity : DEFAULT_ROWS);
  const array = flags.json ? terminal.jsonArray() : undefined;
  const rows: Row[] = [];
  let count = 0;
  for await (const entry of entries) {
    if (terminal.host.signal.aborted || ++count > limit) break;
    if (array) array.add(entry);
    else if (rows.push(entry) === TABLE_ROWS) terminal.table(rows.splice(0), layout);
  }
  array?.end();
  if (rows.length > 0) terminal.table(rows, layout);
  if (count === 0 && !array) terminal.print('None.');
  if (count > limit) terminal.tell(`There are more than ${limit}. Raise --limit to see them.`);
  if (terminal.host.signal.aborted) terminal.exitCode = EXIT.interrupted;
}

function printStatus(terminal: Terminal, { outboxes, subscriptions, problems }: Status, flags: CommonFlags): void {
  terminal.table(outboxes, columns.OUTBOX_STATUS);
  if (outboxes.length > 0) terminal.print();
  terminal.table(subscriptions, columns.SUBSCRIPTION_STATUS);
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
        if (flags.watch) stdout.write(`${stdout.isTTY ? CLEAR_SCREEN : '\n'}${columns.shortTime(now.at)}\n`);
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

function printEvent(
  terminal: Terminal,
  { eventId, stored, envelope, payload, deliveries, effects }: EventReport,
): void {
  const facts = {
    Event: eventId,
    Type: envelope && `${envelope.eventType}@${envelope.schemaVersion} from ${envelope.source}`,
    Aggregate: envelope && columns.aggregateOf(envelope),
    Workflow: envelope?.workflowId,
    Correlation: envelope?.correlationId,
    'Caused by': envelope?.causationId,
    Committed: envelope?.occurredAt,
    Scheduled: envelope?.availableAt,
    Outbox: stored?.outbox ?? 'none of these stacks has it',
    Status: stored?.status,
    Published: stored?.publishedAt,
    Cancelled: stored?.cancelledAt,
    'Next try': stored?.status === 'pending' ? stored.dueAt : undefined,
    Attempts: stored?.attempts,
    'Last error': stored && columns.errorOf(stored),
    Changed: columns.stampText(stored?.audit),
  };
  terminal.grid(Object.entries(facts).filter(([, value]) => value !== undefined));
  if (deliveries.length > 0) terminal.print();
  terminal.table(deliveries, columns.DELIVERY);
  if (effects.length > 0) terminal.print();
  terminal.table(effects, columns.EFFECT);
  if (payload === undefined) return;
  terminal.print();
  terminal.json(payload);
}

function withLimit(command: Command): Command {
  return command.option(
    '--limit <count>',
    `the most to print (default: ${DEFAULT_ROWS}, or all with --json)`,
    wholeNumber(1),
  );
}

export function addInspectCommands(program: Command, terminal: Terminal): void {
  const { host } = terminal;

  const statusCommand = program
    .command('status')
    .description('show what waits where; exits with 1 when something needs a person')
    .option('--watch', 'show it again until Ctrl-C')
    .option('--interval <duration>', 'how often to show it with --watch (default: 5s)', parseDuration);
  withConnection(withScope(statusCommand)).action((flags) => status(terminal, flags));

  const list = program
    .command('list')
    .description('list what waits, or the audit log')
    .addArgument(new Argument('<what>', 'which list').choices(Object.keys(columns.LIST_COLUMNS)));
  withConnection(withScope(withLimit(list))).action(<Kind extends keyof Lists>(kind: Kind, flags: ListFlags) =>
    printEntries(terminal, connect(flags, host).list(kind, scopeOf(flags)), columns.LIST_COLUMNS[kind], flags),
  );

  const show = program
    .command('show')
    .description("show an event's state at the outbox and at each consumer")
    .argument('<event-id>')
    .option('--source <source>', 'which source, where two used the id')
    .option('--payload', 'include the payload');
  withConnection(withScope(show)).action(
    async (id: string, flags: CommonFlags & { source?: string; payload?: boolean }) => {
      const { source, payload } = flags;
      const report = await connect(flags, host).show(id, { ...scopeOf(flags), source, payload });
      if (flags.json) terminal.json(report);
      else printEvent(terminal, report);
    },
  );

  const timeline = program
    .command('timeline')
    .description("list a workflow's or an aggregate's events, with their state at each consumer")
    .option('--workflow <id>', 'the workflow')
    .option('--aggregate <type/id>', 'the aggregate', parseAggregate);
  withConnection(withScope(withLimit(timeline))).action(
    (flags: ListFlags & { workflow?: string; aggregate?: AggregateId }) => {
      const of = { ...scopeOf(flags), workflowId: flags.workflow, aggregate: flags.aggregate };
      return printEntries(terminal, connect(flags, host).timeline(of), columns.TIMELINE, flags);
    },
  );
}
