import { Argument, type Command, Option } from 'commander';
import { OutboxError } from '../../base/errors.js';
import type { Omission, Page } from '../../operator/index.js';
import type { PagedList } from '../../operator/look/lists.js';
import type { SagaStatus } from '../../operator/look/sagas.js';
import type { PageOptions } from '../../operator/reading/listing.js';
import { MAX_LIMIT } from '../../operator/reading/listing.js';
import type { AggregateId } from '../../operator/session/names.js';
import { type ArchiveFlags, archiveSpanOf, withArchiveSpan } from '../flags/archive.js';
import { type CommonFlags, connect, scopeOf, withConnection, withScope } from '../flags/connect.js';
import { type FilterFlags, failureFilterOf, withFailureFilter } from '../flags/filter.js';
import { parseAggregate, wholeNumber } from '../flags/values.js';
import { LIST_COLUMNS, TIMELINE } from '../output/columns.js';
import { printOmissions } from '../output/omissions.js';
import { type Columns, EXIT, type Terminal } from '../output/terminal.js';

const DEFAULT_ROWS = 100;
/** A longer listing is printed as several tables, so that it is never all in memory. */
const TABLE_ROWS = 200;

type ListFlags = CommonFlags & PageOptions;
type TimelineFlags = ListFlags & ArchiveFlags & { workflow?: string; aggregate?: AggregateId; source?: string };

function limitOf({ limit, json }: ListFlags): number {
  return limit ?? (json ? Infinity : DEFAULT_ROWS);
}

interface Ending {
  /** How to see the rest, if the limit was reached. */
  readonly more?: string;
  readonly omissions?: readonly Omission[];
}

type Entries<Row> = AsyncGenerator<Row, Ending>;

const moreThan = (limit: number): string => `There are more than ${limit}. Raise --limit to see them.`;

async function* paged<Row>(flags: ListFlags, read: (options: PageOptions) => Promise<Page<Row>>): Entries<Row> {
  let { pageToken } = flags;
  const omissions: Omission[] = [];
  for (let left = limitOf(flags); left > 0; ) {
    const page = await read({ ...scopeOf(flags), limit: Math.min(left, MAX_LIMIT), pageToken });
    yield* page.entries;
    omissions.push(...page.omissions);
    left -= page.entries.length;
    pageToken = page.nextPageToken;
    if (!pageToken) return { omissions };
  }
  return { omissions, more: `${moreThan(limitOf(flags))} For the next page, add: --page-token ${pageToken}` };
}

/** For entries that have no pages. */
async function* streamed<Row>(flags: ListFlags, what: string, entries: AsyncIterable<Row>): Entries<Row> {
  if (flags.pageToken !== undefined) {
    throw new OutboxError('INVALID_ARGUMENT', `${what}. Raise --limit instead.`);
  }
  let count = 0;
  try {
    for await (const entry of entries) {
      if (++count > limitOf(flags)) return { more: moreThan(limitOf(flags)) };
      yield entry;
    }
    return {};
  } catch (error) {
    const { omissions } = error as Ending;
    if (!omissions) throw error;
    return { omissions };
  }
}

async function printEntries<Row>(terminal: Terminal, flags: ListFlags, layout: Columns<Row>, entries: Entries<Row>) {
  const { signal } = terminal.host;
  const array = flags.json ? terminal.jsonArray() : undefined;
  const rows: Row[] = [];
  let next = await entries.next();
  if (next.done && !array) terminal.print('None.');
  for (; !next.done && !signal.aborted; next = await entries.next()) {
    if (array) array.add(next.value);
    else if (rows.push(next.value) === TABLE_ROWS) terminal.table(rows.splice(0), layout);
  }
  // After Ctrl-C this shows hidden dead letters again.
  await entries.return({});
  array?.end();
  if (rows.length > 0) terminal.table(rows, layout);
  const { more, omissions = [] } = next.done ? next.value : {};
  printOmissions(terminal, omissions, flags.json);
  if (more) terminal.tell(more);
  if (signal.aborted) terminal.exitCode = EXIT.interrupted;
}

function withPaging(command: Command): Command {
  return command
    .option('--limit <count>', `the most to print (default: ${DEFAULT_ROWS}, or all with --json)`, wholeNumber(1))
    .option('--page-token <token>', 'go on from where the last run reached its limit');
}

export function addListCommand(program: Command, terminal: Terminal): void {
  const command = program
    .command('list')
    .description('list what moves by itself, what needs a person, sagas or the audit log')
    .addArgument(new Argument('<what>', 'which list').choices(Object.keys(LIST_COLUMNS)))
    .addOption(new Option('--status <status>', 'which sagas (default: open)').choices(['open', 'completed', 'ended']));
  withConnection(withScope(withPaging(withFailureFilter(command, terminal)))).action(
    <Kind extends PagedList>(kind: Kind | 'dead-letters', flags: ListFlags & FilterFlags & { status?: SagaStatus }) => {
      const operator = connect(flags, terminal.host);
      const filter = { ...failureFilterOf(flags), status: flags.status };
      if (kind === 'dead-letters') {
        const letters = streamed(
          flags,
          'SQS cannot resume a list of dead letters',
          operator.list(kind, { ...scopeOf(flags), ...filter }),
        );
        return printEntries(terminal, flags, LIST_COLUMNS['dead-letters'], letters);
      }
      const entries = paged(flags, (page) => operator.listPage(kind, { ...page, ...filter }));
      return printEntries(terminal, flags, LIST_COLUMNS[kind], entries);
    },
  );
}

export function addTimelineCommand(program: Command, terminal: Terminal): void {
  const command = program
    .command('timeline')
    .description("list a workflow's or an aggregate's events, with their state at each consumer")
    .argument('[event-id]', 'an event, for its workflow, or else its aggregate, or else what led to it')
    .option('--source <source>', "which source, where two used the event's id")
    .option('--workflow <id>', 'the workflow')
    .option('--aggregate <type/id>', 'the aggregate', parseAggregate);
  withConnection(withScope(withPaging(withArchiveSpan(command, terminal)))).action(
    (eventId: string | undefined, flags: TimelineFlags) => {
      const operator = connect(flags, terminal.host);
      const of = { workflowId: flags.workflow, aggregate: flags.aggregate, eventId, source: flags.source };
      const archive = archiveSpanOf(flags);
      const entries = archive
        ? streamed(
            flags,
            'A timeline from the archive has no pages',
            operator.timeline({ ...scopeOf(flags), ...of, archive }),
          )
        : paged(flags, (page) => operator.timelinePage({ ...page, ...of }));
      return printEntries(terminal, flags, TIMELINE, entries);
    },
  );
}
