import { isDeepStrictEqual } from 'node:util';
import { isoTime } from '../../base/time.js';
import type { Route } from '../../deployment/outputs.js';
import { eventPattern } from '../../events/routing.js';
import { canBeRestored, expiresItems, streamsNewItems } from '../../store/dynamo/describe.js';
import { TTL_ATTRIBUTE } from '../../store/dynamo/schema.js';
import type { Table } from '../../store/dynamo/table.js';
import { putHeartbeat, readHeartbeat } from '../../store/outbox/heartbeats.js';
import { countOpen, openPartitions } from '../../store/outbox/open-events.js';
import { readQueue } from '../../transport/dead-letters.js';
import { busExists, readRule, readTargetArns, ruleAddressOf } from '../../transport/wiring.js';
import { archiveOf, archiverBehind, describeArchive, type OutboxArchive } from '../history/archives.js';
import { OVERDUE_MS } from '../reading/describe.js';
import { POLLING_STATES, readMapping } from '../reading/mappings.js';
import { recordOf } from '../reading/record.js';
import { readTable, sayAwaiting } from '../reading/tables.js';
import { factOf, type Statement, say } from '../session/advice.js';
import { checkFlags, checkWait, type Keys } from '../session/arguments.js';
import { becauseOf } from '../session/errors.js';
import { type Omission, Omissions } from '../session/omissions.js';
import { mapAll } from '../session/pages.js';
import { SCOPE_KEYS, type Scope } from '../session/scope.js';
import type { Consumer, Outbox, Session } from '../session/session.js';
import { waitUntil } from '../session/wait-until.js';
import { Verifications } from './verified.js';

type Wired = Outbox | Consumer;

const DEFAULT_TIMEOUT_SECONDS = 20;

/** What `doctor` checks, and how long it waits. */
export interface DoctorOptions extends Scope {
  /** How long to wait for the heartbeat, up to 3,600. Default: 20. */
  readonly timeoutSeconds?: number;
  /** Send the heartbeat, which is its only write. Without it, nothing shows that events get through. Default: true. */
  readonly heartbeat?: boolean;
  /** Called with each check as it ends. By default there is only the report. */
  readonly onCheck?: (check: Check) => void;
}

/** One of `doctor`'s checks, of one outbox or subscription. */
export interface Check extends Statement {
  readonly where: string;
  readonly check:
    | 'bus'
    | 'rule'
    | 'mapping'
    | 'queues'
    | 'table'
    | 'ttl'
    | 'sweeper'
    | 'heartbeat'
    | 'archive'
    | 'monitor';
  readonly ok: boolean;
}

/** What `doctor` found. */
export interface DoctorReport {
  /** Every check was made and passed. */
  readonly ok: boolean;
  readonly checks: readonly Check[];
  /** What nothing here shows to be sound. A check that could not be made is among the failed ones. */
  readonly omissions: readonly Omission[];
}

export const DOCTOR_KEYS: Keys<DoctorOptions> = [...SCOPE_KEYS, 'timeoutSeconds', 'heartbeat', 'onCheck'];

type Verdict = Statement & { readonly ok: boolean };
type Probe = readonly [check: Check['check'], run: () => Promise<Verdict>];

const good = (...words: Parameters<typeof say>): Verdict => ({ ok: true, ...say(...words) });
const bad = (...words: Parameters<typeof say>): Verdict => ({ ok: false, ...say(...words) });

/** A deploy of an unchanged template leaves drift as it is. */
const RESTORE = 'Restore it by hand, or deploy a change to that resource.';

async function checkBus(session: Session, { busArn }: Outbox): Promise<Verdict> {
  const exists = await busExists(session.eventBridge(), busArn);
  return exists
    ? good({ code: 'bus-ok', busArn }, `${busArn} exists.`)
    : bad(
        { code: 'bus-deleted', busArn },
        `The bus ${busArn} does not exist, so events are accepted and dropped. Restore it and its rules.`,
      );
}

async function checkRule(
  session: Session,
  place: Wired,
  { arn, targetArn }: Route,
  pattern?: object,
): Promise<Verdict> {
  const address = ruleAddressOf(arn);
  const rule = address.name;
  const its = `The rule ${rule} of ${place.label}`;
  const state = await readRule(session.eventBridge(), address);
  if (!state) return bad({ code: 'rule-deleted', rule }, `${its} does not exist. ${RESTORE}`);
  if (!state.enabled) return bad({ code: 'rule-disabled', rule }, `${its} is disabled. Enable it in EventBridge.`);
  const targetArns = await readTargetArns(session.eventBridge(), address);
  if (!targetArns.includes(targetArn))
    return bad({ code: 'rule-target-lost', rule, targetArn }, `${its} has lost its target ${targetArn}. ${RESTORE}`);
  if (pattern && state.pattern && !isDeepStrictEqual(JSON.parse(state.pattern), pattern)) {
    return bad(
      { code: 'rule-pattern-changed', rule },
      `${its} has another pattern than the subscription's. ${RESTORE}`,
    );
  }
  return good({ code: 'rule-ok', rule }, `${rule} is enabled and has its target.`);
}

/** `reader` is what the mapping feeds, since its id tells a person nothing. */
async function checkMapping(session: Session, place: Wired, reader: string): Promise<Verdict> {
  const { State: state, FunctionResponseTypes, LastProcessingResult: result } = await readMapping(session, place);
  const { mappingId } = place;
  if (!mappingId) return good('worker-unchecked', 'There is none: a worker polls the queue.');
  const subscription = place.kind === 'outbox' ? undefined : place.label;
  const its = `The mapping of ${reader}`;
  const fails = (code: string, fact: string, hint?: string): Verdict =>
    bad({ code, mappingId, subscription, state, result }, `${its} ${fact}`, hint);
  const update = `aws lambda update-event-source-mapping --uuid ${mappingId}`;
  if (state === 'Disabled') {
    const command = subscription ? `outbox resume ${subscription}` : `${update} --enabled`;
    return fails('mapping-disabled', 'is disabled.', `Run: ${command}`);
  }
  if (state === 'Missing') return fails('mapping-not-polling', `has been deleted. ${RESTORE}`);
  if (!POLLING_STATES.includes(state)) return fails('mapping-not-polling', `is ${state}. Check again in a minute.`);
  if (!FunctionResponseTypes?.includes('ReportBatchItemFailures')) {
    const hint = `Run: ${update} --function-response-types ReportBatchItemFailures`;
    return fails('mapping-drops-failures', 'ignores batch item failures, so it drops what fails.', hint);
  }
  if (result?.startsWith('PROBLEM')) {
    return fails('mapping-problem', `reports "${result}". Read its function's log, and check its role.`);
  }
  return good({ code: 'mapping-ok', mappingId }, `${its} is enabled and reports batch item failures.`);
}

/** A restore leaves out the stream and point-in-time recovery, and a table that was made by hand may lack anything. */
async function checkTable(place: Outbox | Consumer): Promise<Verdict> {
  const known = await readTable([place]);
  const { table, kind, description, awaits } = known;
  const tableName = table.name;
  const lacks = [
    ...known.lacks,
    ...(kind === 'outbox' && !streamsNewItems(description) ? ['a stream of new images'] : []),
    ...((await canBeRestored(table)) ? [] : ['point-in-time recovery']),
  ];
  const lacking = lacks.length > 0 ? `${tableName} lacks ${lacks.join(', and ')}.` : '';
  if (awaits && known.lacks.length === 0) {
    const awaiting = sayAwaiting(known);
    return bad({ ...awaiting.advice, lacks }, `${factOf(awaiting)} ${lacking}`.trim(), awaiting.hint);
  }
  return lacking
    ? bad({ code: 'table-lacks', tableName, lacks }, lacking)
    : good({ code: 'table-ok', tableName }, `${tableName} wrote its own records, and can be restored.`);
}

async function checkTtl(table: Table): Promise<Verdict> {
  const tableName = table.name;
  const attribute = TTL_ATTRIBUTE;
  return (await expiresItems(table))
    ? good({ code: 'ttl-ok', tableName, attribute }, `${tableName} expires items by ${attribute}.`)
    : bad(
        { code: 'ttl-off', tableName, attribute },
        `${tableName} does not expire items by ${attribute}. Enable TTL on that attribute.`,
      );
}

async function checkQueues({ queue, deadLetters }: Consumer): Promise<Verdict> {
  const [source] = await Promise.all([queue, deadLetters.handler, deadLetters.delivery].map(readQueue));
  const queueName = deadLetters.handler.url.split('/').at(-1) as string;
  return source?.deadLetterTargetArn?.endsWith(`:${queueName}`)
    ? good({ code: 'redrive-policy-ok', queueName }, `What keeps failing moves to ${queueName}.`)
    : bad(
        { code: 'redrive-policy-lost', queueName },
        `The queue does not move what keeps failing to ${queueName}. Restore its redrive policy.`,
      );
}

async function checkSweeper({ system }: Session, { table }: Outbox): Promise<Verdict> {
  const counts = await mapAll(openPartitions('pending', 'scheduled'), (partition) => countOpen(table, partition, 1));
  const dueAt = Math.min(...counts.map(({ firstDueAt }) => firstDueAt));
  if (system.now() - dueAt < OVERDUE_MS) return good('sweeper-ok', 'No event is overdue.');
  return bad(
    { code: 'sweep-overdue', dueAt: isoTime(dueAt) },
    `An event has been due since ${isoTime(dueAt)}, and no sweep has tried it. Read the sweeper's log.`,
  );
}

async function checkHeartbeat(session: Session, { table, busArn }: Outbox, seconds: number): Promise<Verdict> {
  const id = await putHeartbeat(table);
  const arrived = await waitUntil(session, seconds, async () => Boolean((await readHeartbeat(table, id))?.receivedAt));
  return arrived
    ? good('heartbeat-ok', 'It passed through the table, the relay and the bus.')
    : bad(
        { code: 'heartbeat-lost', busArn, seconds },
        `No heartbeat came through the table, the relay and the bus ${busArn} in ${seconds} s. Repair any other check that failed, or read the relay's log.`,
      );
}

async function checkArchive(archive: OutboxArchive): Promise<Verdict> {
  const status = await describeArchive(archive);
  const { ok, location, archivedUntil, lastWrittenAt } = status;
  if (!ok) return { ok, ...archiverBehind(status) };
  const state = archivedUntil ? `has reached ${archivedUntil}` : 'has yet to run';
  const written = lastWrittenAt ? `was last written at ${lastWrittenAt}` : 'is still empty';
  return good({ code: 'archive-ok', location, lastWrittenAt }, `The archiver ${state}, and ${location} ${written}.`);
}

/** It adds to `omissions` what nothing verifies. */
async function checkMonitor(session: Session, consumer: Consumer, omissions: Omissions): Promise<Verdict> {
  // Read first, so that an inbox that cannot be read fails the check.
  await recordOf(consumer);
  const { verified, fault } = await new Verifications(session, omissions).of(consumer);
  if (fault)
    return bad(fault.advice, factOf(fault), fault.advice.code === 'monitor-silent' ? undefined : `Run: ${fault.hint}`);
  const { verifiedUntil, recovered, lastRecoveredAt } = verified;
  const reached = verifiedUntil ? `It has verified events up to ${verifiedUntil}.` : 'It has verified nothing.';
  const lost = recovered
    ? ` In the last day it sent ${recovered} again that were lost, the last at ${lastRecoveredAt}.`
    : '';
  return good({ code: 'monitor-ok', verifiedUntil, recovered }, reached + lost);
}

function probesOf(session: Session, place: Wired, omissions: Omissions, heartbeatSeconds?: number): Probe[] {
  const pattern = place.kind === 'consumer' ? eventPattern(place) : undefined;
  const wiring: Probe[] = [
    ...place.rules.map((rule): Probe => ['rule', () => checkRule(session, place, rule, pattern)]),
    ['mapping', () => checkMapping(session, place, place.kind === 'outbox' ? 'the relay' : place.label)],
    ...(place.tableOrigin ? [['table', () => checkTable(place)] as const] : []),
    ['ttl', () => checkTtl(place.kind === 'outbox' ? place.table : place.inbox)],
  ];
  if (place.kind === 'consumer') {
    const { monitorRule } = place;
    return [
      ...wiring,
      ['queues', () => checkQueues(place)],
      ...(monitorRule ? [['rule', () => checkRule(session, place, monitorRule)] as const] : []),
      ['monitor', () => checkMonitor(session, place, omissions)],
    ];
  }
  const archive = archiveOf(session, place);
  const { timers } = place;
  return [
    ['bus', () => checkBus(session, place)],
    ...wiring,
    ['sweeper', () => checkSweeper(session, place)],
    ...(timers ? [['mapping', () => checkMapping(session, { ...place, ...timers }, 'the timers')] as const] : []),
    ...(archive ? [['archive', () => checkArchive(archive)] as const] : []),
    ...(heartbeatSeconds ? [['heartbeat', () => checkHeartbeat(session, place, heartbeatSeconds)] as const] : []),
  ];
}

export async function doctor(session: Session, options: DoctorOptions): Promise<DoctorReport> {
  const { timeoutSeconds = DEFAULT_TIMEOUT_SECONDS, heartbeat = true, onCheck } = options;
  checkFlags({ heartbeat });
  checkWait('timeoutSeconds', timeoutSeconds, 1);
  const omissions = new Omissions();
  const probes = [...session.outboxes, ...session.consumers].flatMap((place) =>
    probesOf(session, place, omissions, heartbeat ? timeoutSeconds : undefined).map(([check, run]) => ({
      where: place.label,
      check,
      run,
    })),
  );
  const errors: unknown[] = [];
  const checks = await mapAll(probes, async ({ run, ...subject }) => {
    const verdict = await run().catch((error) => {
      errors.push(error);
      return { ok: false, ...becauseOf(error, { code: 'check-failed' }, 'Could not check:') };
    });
    const check = { ...subject, ...verdict };
    onCheck?.(check);
    return check;
  });
  // Such as missing credentials, which deserve one line and not one for each check.
  if (errors.length === checks.length) throw errors[0];
  if (!heartbeat) {
    omissions.add(
      undefined,
      say('no-heartbeat', 'No heartbeat was sent, so nothing shows that events get through.'),
      false,
    );
  }
  for (const worker of session.consumers.filter(({ mappingId }) => !mappingId)) {
    omissions.add(worker, say('worker-unchecked', 'Whether its worker is running was not checked.'), false);
  }
  return { ok: checks.every(({ ok }) => ok), checks, omissions: omissions.list };
}
