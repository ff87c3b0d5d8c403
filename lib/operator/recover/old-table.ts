import { isNamed } from '../../base/requests.js';
import { HOUR, isoTime, MINUTE } from '../../base/time.js';
import { describeTable } from '../../store/dynamo/describe.js';
import type { Table } from '../../store/dynamo/table.js';
import { putIdentity } from '../../store/identity.js';
import { type Entry, isLater, readEntries, scanEntries } from '../../store/recovery.js';
import { type KnownTable, readTable } from '../reading/tables.js';
import { say } from '../session/advice.js';
import { becauseOf, meaningOf } from '../session/errors.js';
import { type OldTable, placeOf, type Recovery, refusal } from './recovery.js';

/** A monitor writes every four minutes, and a handler that runs for two leaves a sign of life. */
const QUIET_MS = 7 * MINUTE;
const MOST_REPLACEMENTS = 10;
/** What the two tables do not share. */
const OWN_KINDS = ['table', 'running', 'heartbeat'];
/** What changes while nothing happens. */
const ROUTINE_KINDS = ['subscription', 'log', 'archive', 'audit', 'queue'];

export interface Later {
  readonly old: Entry;
  readonly restored?: Entry;
}

async function laterOf(page: readonly Entry[], table: Table): Promise<Later[]> {
  const shared = page.filter(({ kind = '' }) => !OWN_KINDS.includes(kind));
  const mine = await readEntries(
    table,
    shared.map(({ pk }) => pk),
  );
  return shared
    .map((old) => ({ old, restored: mine.get(old.pk) }))
    .filter(({ old, restored }) => isLater(old, restored));
}

/** The items that the old table has in a later state, or alone. */
export async function* laterItems({ old, restored }: Recovery): AsyncGenerator<Later[]> {
  if (!old) return;
  for await (const page of scanEntries(old.table)) yield laterOf(page, restored.table);
}

function isRelated({ identity }: KnownTable, { identity: its, description, lacks }: KnownTable): boolean {
  if (lacks.length > 0) return false;
  // What damaged the old table may have deleted its identity too.
  if (!identity || description.TableId === identity.tableId) return true;
  return its?.tableId === identity.tableId || its?.formerNames?.includes(identity.tableName) === true;
}

/** A role may ask this of a table that it cannot read. */
function exists(table: Table): Promise<boolean> {
  return describeTable(table).then(
    () => true,
    (error) => (isNamed(error, 'ResourceNotFoundException') ? false : Promise.reject(error)),
  );
}

/** The last of the tables that have taken one another's place, from the one that is named. */
async function locate(restored: KnownTable, from: string | undefined): Promise<KnownTable | undefined> {
  const { table, places, identity } = restored;
  if (from === table.name) throw refusal('old-table-same', `${from} is the restored table, and not the old one.`);
  let name = from ?? identity?.replacedBy ?? identity?.tableName;
  let found: KnownTable | undefined;
  for (let step = 0; name && name !== table.name && step < MOST_REPLACEMENTS; step++) {
    const next: KnownTable | undefined = (await exists({ ...table, name }))
      ? await readTable(places, { ...table, name })
      : undefined;
    if (name === from && !next) throw refusal('old-table-missing', `There is no table ${from}.`);
    if (name === from && next && !isRelated(restored, next)) {
      throw refusal('old-table-unrelated', `${table.name} was not restored from ${from}, nor from the same table.`);
    }
    found = next && isRelated(restored, next) ? next : undefined;
    name = found?.identity?.replacedBy;
  }
  return found;
}

/** Whether an old inbox lacks markers that it had at the time that was restored, and that have not expired. */
async function hasLostMarkers({ run, restored, doubts }: Recovery, old: KnownTable): Promise<boolean> {
  if (restored.kind !== 'inbox') return false;
  let hasLost = false;
  for await (const page of scanEntries(restored.table)) {
    const markers = page.filter(({ kind, state }) => kind === 'marker' && state === 'applied');
    const there = await readEntries(
      old.table,
      markers.map(({ pk }) => pk),
    );
    const unexpiredAt = run.session.system.now() + HOUR;
    for (const { pk, parts, expiresAt } of markers) {
      if (there.get(pk)?.kind === 'marker' || expiresAt < unexpiredAt) continue;
      hasLost = true;
      doubts.add(placeOf(restored, parts), 'old-table-damaged', pk);
    }
  }
  return hasLost;
}

async function survey(recovery: Recovery, old: KnownTable): Promise<OldTable> {
  const { restored, doubts } = recovery;
  let [lastWrittenAt, busyUntil, later] = [0, 0, 0];
  for await (const page of scanEntries(old.table)) {
    for (const entry of page) {
      lastWrittenAt = Math.max(lastWrittenAt, entry.writtenAt);
      busyUntil = Math.max(busyUntil, entry.busyUntil);
    }
    const meaningful = page.filter(({ kind = '' }) => !ROUTINE_KINDS.includes(kind));
    for (const { old: entry } of await laterOf(meaningful, restored.table)) {
      later++;
      doubts.add(placeOf(restored, entry.parts), 'later-in-old-table', entry.pk);
    }
  }
  const quietAt = Math.max(lastWrittenAt + QUIET_MS, busyUntil);
  return { ...old, lastWrittenAt, quietAt, later, isDamaged: await hasLostMarkers(recovery, old) };
}

/** Nothing if it is gone. To take one that cannot be read for gone would throw away what it knows, so that needs `force`. */
export async function readOldTable(recovery: Recovery): Promise<OldTable | undefined> {
  const { run, asked, restored } = recovery;
  let old: OldTable | undefined;
  try {
    const found = await locate(restored, asked.from);
    old = found && (await survey(recovery, found));
  } catch (error) {
    if (meaningOf(error).advice.code !== 'access-denied') throw error;
    const fact = 'The old table cannot be read. Let this role read it, and put items in it.';
    if (asked.case && !asked.force)
      throw refusal('old-table-unread', fact, 'To go on as if it were gone, give --force.');
    run.omissions.add(restored.places[0], say('old-table-unread', fact), false);
  }
  if (old && asked.case && !asked.force && run.session.system.now() < old.quietAt) {
    const [table, quietAt] = [old.table.name, isoTime(old.quietAt)];
    throw refusal(
      { code: 'old-table-in-use', table, quietAt },
      `${table} was in use at ${isoTime(old.lastWrittenAt)}, and may still be written. Deploy every stack and worker that uses it, and try again after ${quietAt}.`,
    );
  }
  return old;
}

/** Stops whatever still has the old table's name, or is given it again by a rollback. */
export async function retireOldTable({ run, restored, old }: Recovery): Promise<void> {
  if (!old || old.awaits === 'restored') return;
  const { table, identity, description } = old;
  const [place] = restored.places;
  const replaced = {
    tableId: description.TableId as string,
    tableName: table.name,
    ...identity,
    replacedBy: restored.table.name,
  };
  await run
    .write(place, () => putIdentity(table, identity, replaced), 0)
    .catch((error) => {
      const fact = `${table.name} was not marked as replaced, so nothing stops a function that still uses it.`;
      run.omissions.add(place, becauseOf(error, { code: 'old-table-unmarked' }, fact), false);
    });
}
