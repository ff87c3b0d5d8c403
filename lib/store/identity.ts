import { ScanCommand, type TableDescription } from '@aws-sdk/client-dynamodb';
import { OutboxError } from '../base/errors.js';
import { isNamed, type Link, request } from '../base/requests.js';
import { MINUTE } from '../base/time.js';
import { describeTable } from './dynamo/describe.js';
import { fromItem, getItem, onlyIf, putItem, type Table, toItem } from './dynamo/table.js';

/** The key of the one such item in an outbox or an inbox. */
export const IDENTITY_KEY = 'table#identity';
const TRUSTED_MS = 5 * MINUTE;

/** Names the table that wrote the items around it. A restore copies it into a table that has another id. */
export interface TableIdentity {
  readonly tableId: string;
  readonly tableName: string;
  /** The tables that it was recovered from, the latest first. */
  readonly formerNames?: readonly string[];
  /** Another table has taken its place, and has whatever happened since. */
  readonly replacedBy?: string;
  /** Of an inbox that went back: an event that was available by this time may have been handled with no record left. */
  readonly forgottenUntil?: number;
  /** Until this time, an event may have to wait for one that is applied again. */
  readonly redoneUntil?: number;
}

export interface Examined {
  readonly description: TableDescription;
  readonly identity?: TableIdentity;
  /** Why nothing may be applied or sent from it yet. */
  readonly awaits?: 'restored' | 'replaced' | 'unstamped';
}

/** Whether the construct made the table, or was given it. */
type Origin = 'own' | 'given';

/** A table with another key has none. */
export async function readIdentity(table: Table): Promise<TableIdentity | undefined> {
  const item = await getItem(table, IDENTITY_KEY).catch((error) => {
    if (!isNamed(error, 'ValidationException')) throw error;
    return undefined;
  });
  return fromItem(item);
}

/** False if it is no longer `from`. */
export async function putIdentity(table: Table, from: TableIdentity | undefined, to: TableIdentity): Promise<boolean> {
  const Item = toItem('table', { ...to, pk: IDENTITY_KEY });
  // Its own id is accepted too, so that a retry after a lost response succeeds.
  const unchanged = `${from ? 'tableId = :from' : 'attribute_not_exists(pk)'} OR tableId = :to`;
  const condition = onlyIf(unchanged, { from: from?.tableId, to: to.tableId });
  return (await putItem(table, { TableName: table.name, Item, ...condition })).written;
}

export async function examine(table: Table, origin: Origin): Promise<Examined> {
  const [description, identity] = await Promise.all([describeTable(table), readIdentity(table)]);
  // A construct's own table has none in its first minute, or if release 1.1 made it.
  if (!identity) return { description, awaits: origin === 'given' ? 'unstamped' : undefined };
  if (identity.tableId !== description.TableId) return { description, identity, awaits: 'restored' };
  return { description, identity, awaits: identity.replacedBy ? 'replaced' : undefined };
}

function awaitsRecovery(tableName: string): OutboxError {
  const message = `The table ${tableName} is not known to be the one that wrote its records, as after a restore, so nothing is written or sent. Run: outbox recover.`;
  return new OutboxError('AWAITS_RECOVERY', message);
}

/** What each process last found of the tables that it may use, by name. */
const findings = /* @__PURE__ */ new WeakMap<Link, Map<string, { at: number; identity?: TableIdentity }>>();

function findingsOf({ link }: Table) {
  const known = findings.get(link) ?? new Map<string, { at: number; identity?: TableIdentity }>();
  findings.set(link, known);
  return known;
}

/**
 * Throws `AWAITS_RECOVERY` unless the table may be used. It looks at a process's start and every few minutes, which is
 * less than it takes to delete a table and restore another under its name. With no `origin`, no construct has granted that.
 */
export async function recognise(table: Table, origin: Origin | undefined): Promise<TableIdentity | undefined> {
  if (!origin) return undefined;
  const known = findingsOf(table);
  const last = known.get(table.name);
  const at = table.link.system.now();
  if (last && at - last.at < TRUSTED_MS) return last.identity;
  const found = await examine(table, origin).catch((error): Partial<Examined> => {
    // An outage of DynamoDB's control plane must not stop a process that knows its table.
    if (last && !isNamed(error, 'ResourceNotFoundException')) return { identity: last.identity };
    known.delete(table.name);
    throw error;
  });
  known.delete(table.name);
  if (found.awaits) throw awaitsRecovery(table.name);
  known.set(table.name, { at, identity: found.identity });
  return found.identity;
}

async function isEmpty(table: Table): Promise<boolean> {
  const command = new ScanCommand({ TableName: table.name, Select: 'COUNT', Limit: 1, ConsistentRead: true });
  return (await request(table, command)).Count === 0;
}

/** The same for the function that looks after the table. It stamps one that has no identity, and can have forgotten nothing. */
export async function recogniseOrStamp(table: Table, origin: Origin | undefined): Promise<void> {
  if (!origin) return;
  const known = findingsOf(table);
  const stamped = known.get(table.name)?.identity;
  // It runs each minute, and this costs no capacity.
  const { TableId: tableId = stamped?.tableId } = await describeTable(table).catch((error): TableDescription => {
    if (stamped) return {};
    throw error;
  });
  if (stamped?.tableId !== tableId) known.delete(table.name);
  if (tableId && !known.has(table.name) && !(await readIdentity(table)) && (origin === 'own' || (await isEmpty(table))))
    await putIdentity(table, undefined, { tableId, tableName: table.name });
  await recognise(table, origin);
}
