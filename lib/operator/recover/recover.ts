import { OutboxError } from '../../base/errors.js';
import { isoTime } from '../../base/time.js';
import { putIdentity } from '../../store/identity.js';
import { ChangeRun } from '../change/change-run.js';
import type { ChangeSession } from '../change/pass.js';
import { awaitingTables, describeAwaiting, type KnownTable } from '../reading/tables.js';
import { say } from '../session/advice.js';
import { Omissions } from '../session/omissions.js';
import { feeds } from '../session/scope.js';
import { Doubts } from './doubts.js';
import { readInbox } from './inbox.js';
import { readOldTable, retireOldTable } from './old-table.js';
import { type Asked, checkRecoverOptions, type RecoverOptions, type RecoverReport } from './options.js';
import { readOutbox } from './outbox.js';
import { type Findings, type Recovery, refusal } from './recovery.js';

/** Nothing else uses the table meanwhile, and its consumers wait. */
const DEFAULT_RATE = 1000;
const MOST_FORMER_NAMES = 10;

function choose(awaiting: readonly KnownTable[], { table, case: given, from }: Asked): readonly KnownTable[] {
  const namesOf = (tables: readonly KnownTable[]): string => tables.map((each) => each.table.name).join(', ') || 'none';
  const named = awaiting.filter((each) => table === undefined || each.table.name === table);
  if (table !== undefined && named.length === 0) {
    const message = `No table named ${table} awaits its recovery. Deploy the stack with it first. Those that do: ${namesOf(awaiting)}.`;
    throw new OutboxError('NOT_FOUND', message);
  }
  const fitting = named.filter(({ kind }) => !given || given === 'as-it-stood' || given.startsWith(kind));
  if (fitting.length === 0 && named.length > 0) {
    throw refusal('case-unfitting', `The case ${given} is not one of an ${named[0]?.kind}, such as ${namesOf(named)}.`);
  }
  if (fitting.length > 1 && (given || from))
    throw refusal('table-unclear', `Name one of the tables ${namesOf(fitting)}.`);
  return fitting;
}

/** An inbox's cursors may rise in its recovery, and the outbox's heads must reach them. */
function checkInboxesFirst({ places: [outbox] }: KnownTable, awaiting: readonly KnownTable[]): void {
  if (outbox.kind !== 'outbox') return;
  const inbox = awaiting.find(({ places }) => places.some((each) => each.kind === 'consumer' && feeds(outbox, each)));
  if (inbox) throw refusal('inbox-first', `Recover the inbox ${inbox.table.name} first.`);
}

/** The identity comes last, so a run that ends early leaves the table waiting, and can be run again. */
async function settle(recovery: Recovery, findings: Findings): Promise<void> {
  const { run, asked, restored, old } = recovery;
  const { table, identity, description, places } = restored;
  if (asked.case === 'as-it-stood' && old?.later && !asked.force) {
    const fact = `${table.name} is not as it last stood: ${old.table.name} has ${old.later} items that are later.`;
    throw refusal('went-back', fact, 'Give the case of a table that went back.');
  }
  const mended = await findings.mend();
  if (run.interrupted) return;
  await retireOldTable(recovery);
  const former = [old?.table.name, identity?.replacedBy, identity?.tableName, ...(identity?.formerNames ?? [])];
  const formerNames = [...new Set(former.filter((name) => name !== undefined))].slice(0, MOST_FORMER_NAMES);
  const recovered = { tableId: description.TableId as string, tableName: table.name, formerNames, ...mended };
  const written = await run.write(places[0], () => putIdentity(table, identity, recovered));
  if (written) run.note('changed', places[0], table.name, say('recovered', 'is in use again'));
  else run.note('refused', places[0], table.name, say('identity-changed', 'changed meanwhile. Run this again'));
  if (asked.case === 'as-it-stood') return;
  const since =
    findings.lastWrittenAt > 0 ? `since ${isoTime(findings.lastWrittenAt)}` : 'since the time that was restored';
  run.omissions.add(places[0], say('erasures-undone', `Repeat every erasure that was made ${since}.`), false);
}

export async function recover(session: ChangeSession, options: RecoverOptions): Promise<RecoverReport> {
  const asked = checkRecoverOptions(options, session.system.now());
  const { ratePerSecond = DEFAULT_RATE, dryRun } = options;
  const run = new ChangeRun(session, 'recover', { ...options, ratePerSecond, dryRun: asked.case ? dryRun : true });
  const awaiting = await awaitingTables(session, new Omissions(() => false));
  const doubts = new Doubts();
  const tables: RecoverReport['tables'][number][] = [];
  for (const restored of choose(awaiting, asked)) {
    const { table, kind, lacks } = restored;
    if (lacks.length > 0) {
      throw refusal(
        { code: 'table-unfit', table: table.name },
        `${table.name} cannot be an ${kind}. It lacks ${lacks.join(', and ')}.`,
      );
    }
    if (asked.case) checkInboxesFirst(restored, awaiting);
    const begun = { run, asked, restored, doubts };
    const recovery = { ...begun, old: await readOldTable(begun) };
    const findings = await (kind === 'inbox' ? readInbox : readOutbox)(recovery);
    const lastWrittenAt = findings.lastWrittenAt > 0 ? isoTime(findings.lastWrittenAt) : undefined;
    tables.push({ ...describeAwaiting(restored), oldTable: recovery.old?.table.name, lastWrittenAt });
    if (asked.case && !run.interrupted) await settle(recovery, findings);
  }
  return { ...(await run.finish()), tables, doubts: doubts.list };
}
