import { isoTime } from '../../base/time.js';
import { lacksOfShape } from '../../store/dynamo/describe.js';
import { INBOX_INDEXES, OUTBOX_INDEXES } from '../../store/dynamo/schema.js';
import type { Table } from '../../store/dynamo/table.js';
import { type Examined, examine } from '../../store/identity.js';
import { type Statement, say } from '../session/advice.js';
import { advisedError } from '../session/errors.js';
import { Omissions } from '../session/omissions.js';
import { mapAll } from '../session/pages.js';
import { type Consumer, logOf, type Outbox, type Session } from '../session/session.js';

/** A table from which nothing is applied or sent until `recover` has been run. */
export interface AwaitingTable {
  /** Its name. */
  readonly table: string;
  readonly kind: 'outbox' | 'inbox';
  /** Its outbox, or the subscriptions that use it. */
  readonly places: readonly string[];
  /**
   * `restored`: another table wrote its items. `unstamped`: they do not say which did. `replaced`: another has been used
   * since. `unfit`: it lacks a key or an index.
   */
  readonly why: 'restored' | 'unstamped' | 'replaced' | 'unfit';
  /** The table that was in use before it, if it says. */
  readonly oldTable?: string;
  /** When DynamoDB made it. */
  readonly createdAt?: string;
}

type User = Outbox | Consumer;

/** A table, as it is now. */
export interface KnownTable extends Examined {
  readonly table: Table;
  readonly kind: AwaitingTable['kind'];
  readonly places: readonly [User, ...User[]];
  /** Its missing key and indexes. */
  readonly lacks: readonly string[];
}

export async function readTable(places: KnownTable['places'], table = logOf(places[0]).table): Promise<KnownTable> {
  const kind = places[0].kind === 'outbox' ? 'outbox' : 'inbox';
  const examined = await examine(table, places[0].tableOrigin ?? 'own');
  const lacks = lacksOfShape(examined.description, kind === 'outbox' ? OUTBOX_INDEXES : INBOX_INDEXES);
  return { ...examined, table, kind, places, lacks };
}

/** Those of the session's tables that await their recovery. Release 1.1's constructs grant no look at theirs. */
export async function awaitingTables({ outboxes, consumers }: Session, omissions: Omissions): Promise<KnownTable[]> {
  const users = new Map<string, KnownTable['places']>();
  for (const place of [...consumers, ...outboxes].filter(({ tableOrigin }) => tableOrigin)) {
    const { name } = logOf(place).table;
    const others = users.get(name);
    users.set(name, others ? [...others, place] : [place]);
  }
  const tables = await mapAll([...users.values()], (places) =>
    omissions.read(places[0], places[0].kind === 'outbox' ? 'table' : 'inbox', () => readTable(places)),
  );
  return tables.filter((table): table is KnownTable => table?.awaits !== undefined);
}

export function describeAwaiting({
  table,
  kind,
  places,
  lacks,
  awaits,
  identity,
  description,
}: KnownTable): AwaitingTable {
  const createdAt = description.CreationDateTime?.getTime();
  return {
    table: table.name,
    kind,
    places: places.map(({ label }) => label),
    why: lacks.length > 0 ? 'unfit' : (awaits ?? 'restored'),
    oldTable: identity?.replacedBy ?? identity?.tableName,
    createdAt: createdAt === undefined ? undefined : isoTime(createdAt),
  };
}

export function sayAwaiting(known: KnownTable, hint = 'Run: outbox recover'): Statement {
  const { table, kind, why, oldTable } = describeAwaiting(known);
  const because = {
    restored: `was restored from ${oldTable}`,
    unstamped: 'does not say which table wrote its items',
    replaced: `was replaced by ${oldTable}`,
    unfit: `lacks ${known.lacks.join(', and ')}`,
  }[why];
  const stopped = kind === 'outbox' ? 'committed or published' : 'applied or sent';
  const fact = `The ${kind} table ${table} ${because}, so nothing is ${stopped}.`;
  return say({ code: 'table-awaits-recovery', table, why }, fact, hint);
}

/** A table that cannot be read is left to the operation, which says so in its own way. */
export async function refuseIfAwaiting(session: Session): Promise<void> {
  const [first] = await awaitingTables(session, new Omissions());
  if (first) throw advisedError('AWAITS_RECOVERY', sayAwaiting(first));
}
