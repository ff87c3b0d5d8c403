import { isDeepStrictEqual } from 'node:util';
import { isoTime, MINUTE } from '../../base/time.js';
import { eventPattern } from '../../events/routing.js';
import { TTL_ATTRIBUTE } from '../../store/dynamo/schema.js';
import type { Table } from '../../store/dynamo/table.js';
import { expiresItems } from '../../store/dynamo/time-to-live.js';
import { putHeartbeat, readHeartbeat } from '../../store/outbox/heartbeats.js';
import { countOpen, openPartitions } from '../../store/outbox/open-events.js';
import { readQueue } from '../../transport/dead-letters.js';
import { busExists, readRule, readTargetArns, ruleAddressOf } from '../../transport/wiring.js';
import type { CheckAdvice } from '../advice.js';
import { archiveOf, describeArchive, type OutboxArchive } from '../history/archives.js';
import type { DoctorOptions } from '../options.js';
import { POLLING_STATES, readMapping } from '../repair/mappings.js';
import type { Check, DoctorReport } from '../results.js';
import { checkFlags, checkWait } from '../session/arguments.js';
import { adviceOf } from '../session/errors.js';
import { mapAll } from '../session/pages.js';
import type { Consumer, Outbox, Place, Session } from '../session/session.js';
import { waitUntil } from '../session/wait-until.js';
import { textOf } from '../wording.js';

const DEFAULT_TIMEOUT_SECONDS = 20;
/** Several sweeps in a row. */
const OVERDUE_MS = 3 * MINUTE;

type Verdict = { readonly ok: boolean; readonly advice: CheckAdvice };
type Probe = readonly [check: Check['check'], run: () => Promise<Verdict>];

const good = (advice: CheckAdvice): Verdict => ({ ok: true, advice });
const bad = (advice: CheckAdvice): Verdict => ({ ok: false, advice });

async function checkBus(session: Session, { busArn }: Outbox): Promise<Verdict> {
  const exists = await busExists(session.eventBridge(), busArn);
  return exists ? good({ code: 'bus-ok', busArn }) : bad({ code: 'bus-deleted', busArn });
}

async function checkRule(session: Session, place: Place, { arn, targetArn }: Place['rules'][number]): Promise<Verdict> {
  const address = ruleAddressOf(arn);
  const rule = address.name;
  const state = await readRule(session.eventBridge(), address);
  if (!state) return bad({ code: 'rule-deleted', rule });
  if (!state.enabled) return bad({ code: 'rule-disabled', rule });
  const targetArns = await readTargetArns(session.eventBridge(), address);
  if (!targetArns.includes(targetArn)) return bad({ code: 'rule-target-lost', rule, targetArn });
  if (
    place.kind === 'consumer' &&
    state.pattern &&
    !isDeepStrictEqual(JSON.parse(state.pattern), eventPattern(place))
  ) {
    return bad({ code: 'rule-pattern-changed', rule });
  }
  return good({ code: 'rule-ok', rule });
}

async function checkMapping(session: Session, place: Place): Promise<Verdict> {
  const { State: state, FunctionResponseTypes, LastProcessingResult: result } = await readMapping(session, place);
  const { mappingId } = place;
  if (!mappingId) return good({ code: 'worker-unchecked' });
  if (state === 'Disabled') {
    return bad({
      code: 'mapping-disabled',
      mappingId,
      subscription: place.kind === 'outbox' ? undefined : place.label,
    });
  }
  if (!POLLING_STATES.includes(state)) return bad({ code: 'mapping-not-polling', mappingId, state });
  if (!FunctionResponseTypes?.includes('ReportBatchItemFailures')) {
    return bad({ code: 'mapping-drops-failures', mappingId });
  }
  if (result?.startsWith('PROBLEM')) return bad({ code: 'mapping-problem', mappingId, result });
  return good({ code: 'mapping-ok', mappingId });
}

async function checkTtl(table: Table): Promise<Verdict> {
  const ok = await expiresItems(table);
  return { ok, advice: { code: ok ? 'ttl-ok' : 'ttl-off', tableName: table.name, attribute: TTL_ATTRIBUTE } };
}

async function checkQueues({ queue, deadLetters }: Consumer): Promise<Verdict> {
  const [source] = await Promise.all([queue, deadLetters.handler, deadLetters.delivery].map(readQueue));
  const queueName = deadLetters.handler.url.split('/').at(-1) as string;
  const ok = source?.deadLetterTargetArn?.endsWith(`:${queueName}`) === true;
  return { ok, advice: { code: ok ? 'redrive-policy-ok' : 'redrive-policy-lost', queueName } };
}

async function checkSweeper({ system }: Session, { table }: Outbox): Promise<Verdict> {
  const counts = await mapAll(openPartitions('pending', 'scheduled'), (partition) => countOpen(table, partition, 1));
  const dueAt = Math.min(...counts.map(({ firstDueAt }) => firstDueAt));
  if (system.now() - dueAt < OVERDUE_MS) return good({ code: 'sweeper-ok' });
  return bad({ code: 'sweep-overdue', dueAt: isoTime(dueAt) });
}

async function checkHeartbeat(session: Session, { table, busArn }: Outbox, seconds: number): Promise<Verdict> {
  const id = await putHeartbeat(table);
  const arrived = await waitUntil(session, seconds, async () => Boolean((await readHeartbeat(table, id))?.receivedAt));
  return arrived ? good({ code: 'heartbeat-ok' }) : bad({ code: 'heartbeat-lost', busArn, seconds });
}

async function checkArchive(session: Session, archive: OutboxArchive): Promise<Verdict> {
  const mapping = await readMapping(session, archive);
  const { State: state, LastProcessingResult: result = '' } = mapping;
  const { ok, location, lastWrittenAt } = await describeArchive(archive, mapping);
  if (ok) return good({ code: 'archive-ok', location, lastWrittenAt });
  if (POLLING_STATES.includes(state)) return bad({ code: 'mapping-problem', mappingId: archive.mappingId, result });
  return bad({ code: 'archiver-not-polling', state });
}

function probesOf(session: Session, place: Place, heartbeatSeconds?: number): Probe[] {
  const wiring: Probe[] = [
    ...place.rules.map((rule): Probe => ['rule', () => checkRule(session, place, rule)]),
    ['mapping', () => checkMapping(session, place)],
    ['ttl', () => checkTtl(place.kind === 'outbox' ? place.table : place.inbox)],
  ];
  if (place.kind === 'consumer') return [...wiring, ['queues', () => checkQueues(place)]];
  const archive = archiveOf(session, place);
  const { timers } = place;
  return [
    ['bus', () => checkBus(session, place)],
    ...wiring,
    ['sweeper', () => checkSweeper(session, place)],
    ...(timers ? [['mapping', () => checkMapping(session, { ...place, ...timers })] as const] : []),
    ...(archive ? [['archive', () => checkArchive(session, archive)] as const] : []),
    ...(heartbeatSeconds ? [['heartbeat', () => checkHeartbeat(session, place, heartbeatSeconds)] as const] : []),
  ];
}

export async function doctor(session: Session, options: DoctorOptions): Promise<DoctorReport> {
  const { timeoutSeconds = DEFAULT_TIMEOUT_SECONDS, heartbeat = true, onCheck } = options;
  checkFlags({ heartbeat });
  checkWait('timeoutSeconds', timeoutSeconds, 1);
  const probes = [...session.outboxes, ...session.consumers].flatMap((place) =>
    probesOf(session, place, heartbeat ? timeoutSeconds : undefined).map(([check, run]) => ({
      where: place.label,
      check,
      run,
    })),
  );
  const errors: unknown[] = [];
  const checks = await mapAll(probes, async ({ run, ...subject }) => {
    const { ok, advice } = await run().catch((error) => {
      errors.push(error);
      return bad({ code: 'check-failed', cause: adviceOf(error) });
    });
    const check = { ...subject, ok, detail: textOf(advice), advice };
    onCheck?.(check);
    return check;
  });
  // Such as missing credentials, which deserve one line and not one for each check.
  if (errors.length === checks.length) throw errors[0];
  return { ok: checks.every(({ ok }) => ok), checks };
}
