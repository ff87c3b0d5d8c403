import { isDeepStrictEqual } from 'node:util';
import { DescribeTimeToLiveCommand } from '@aws-sdk/client-dynamodb';
import { DescribeEventBusCommand, DescribeRuleCommand, ListTargetsByRuleCommand } from '@aws-sdk/client-eventbridge';
import { checkCounts } from '../base/checks.js';
import { isNamed, request } from '../base/requests.js';
import { isoTime, MINUTE, SECOND } from '../base/time.js';
import { eventPattern } from '../events/routing.js';
import { putHeartbeat, readHeartbeat } from '../store/heartbeats.js';
import { countOpen, openPartitions } from '../store/open-events.js';
import { TTL_ATTRIBUTE } from '../store/schema.js';
import type { Table } from '../store/table.js';
import { readQueue } from '../transport/dead-letters.js';
import { explain } from './errors.js';
import { POLLING_STATES, readMapping } from './mappings.js';
import type { DoctorOptions } from './options.js';
import { mapAll } from './pages.js';
import type { Check, DoctorReport } from './results.js';
import type { Place } from './run.js';
import type { Consumer, Outbox, Session } from './session.js';

const DEFAULT_TIMEOUT_SECONDS = 20;
const POLL_MS = 200;
/** Several sweeps in a row. */
const OVERDUE_MS = 3 * MINUTE;

type Verdict = Pick<Check, 'ok' | 'detail'>;
type Probe = readonly [check: Check['check'], run: () => Promise<Verdict>];

const good = (detail: string): Verdict => ({ ok: true, detail });
const bad = (detail: string): Verdict => ({ ok: false, detail });

function absent(error: unknown): undefined {
  if (!isNamed(error, 'ResourceNotFoundException')) throw error;
}

async function checkBus(session: Session, { busArn }: Outbox): Promise<Verdict> {
  if (await request(session.eventBridge(), new DescribeEventBusCommand({ Name: busArn })).catch(absent)) {
    return good(`${busArn} exists.`);
  }
  return bad(`The bus ${busArn} does not exist, so events are accepted and dropped. Restore it, then replay.`);
}

async function checkRule(session: Session, place: Place, { arn, targetArn }: Place['rules'][number]): Promise<Verdict> {
  const [, prefix, bus, Name] = /^(.*?):rule\/(?:(.+)\/)?([^/]+)$/.exec(arn) ?? [];
  const EventBusName = bus && `${prefix}:event-bus/${bus}`;
  const rule = await request(session.eventBridge(), new DescribeRuleCommand({ Name, EventBusName })).catch(absent);
  if (!rule) return bad(`The rule ${Name} does not exist. Restore it.`);
  if (!rule.State?.startsWith('ENABLED')) return bad(`The rule ${Name} is disabled. Enable it.`);
  const { Targets } = await request(session.eventBridge(), new ListTargetsByRuleCommand({ Rule: Name, EventBusName }));
  if (!Targets?.some(({ Arn }) => Arn === targetArn)) return bad(`The rule ${Name} has lost its target ${targetArn}.`);
  const pattern = place.kind === 'consumer' && rule.EventPattern;
  if (pattern && !isDeepStrictEqual(JSON.parse(pattern), eventPattern(place))) {
    return bad(`The pattern of the rule ${Name} is not the subscription's. Restore it, then verify.`);
  }
  return good(`${Name} is enabled and has its target.`);
}

async function checkMapping(session: Session, place: Place): Promise<Verdict> {
  const { State, FunctionResponseTypes, LastProcessingResult } = await readMapping(session, place);
  const mapping = `The mapping ${place.mappingId}`;
  if (State === 'Disabled') {
    return bad(
      `${mapping} is disabled. ${place.kind === 'outbox' ? 'Enable it.' : `Run: outbox resume ${place.label}`}`,
    );
  }
  if (!POLLING_STATES.includes(State)) return bad(`${mapping} is ${State}.`);
  if (!FunctionResponseTypes?.includes('ReportBatchItemFailures')) {
    return bad(`${mapping} ignores batch item failures, so it drops what fails. Turn on ReportBatchItemFailures.`);
  }
  if (LastProcessingResult?.startsWith('PROBLEM')) return bad(`${mapping} reports ${LastProcessingResult}`);
  return good(`${place.mappingId} is enabled and reports batch item failures.`);
}

async function checkTtl(table: Table): Promise<Verdict> {
  const { TimeToLiveDescription: ttl } = await request(table, new DescribeTimeToLiveCommand({ TableName: table.name }));
  if (ttl?.TimeToLiveStatus?.startsWith('ENABL') && ttl.AttributeName === TTL_ATTRIBUTE) {
    return good(`${table.name} expires items by ${TTL_ATTRIBUTE}.`);
  }
  return bad(`${table.name} does not expire items by ${TTL_ATTRIBUTE}. Enable TTL on that attribute.`);
}

async function checkQueues({ queue, deadLetters }: Consumer): Promise<Verdict> {
  const [source] = await Promise.all([queue, deadLetters.handler, deadLetters.delivery].map(readQueue));
  const name = deadLetters.handler.url.split('/').at(-1);
  if (source?.deadLetterTargetArn?.endsWith(`:${name}`)) return good(`What keeps failing moves to ${name}.`);
  return bad(`The queue does not move what keeps failing to ${name}. Restore its redrive policy.`);
}

async function checkSweeper({ system }: Session, { table }: Outbox): Promise<Verdict> {
  const counts = await mapAll(openPartitions('pending', 'scheduled'), (partition) => countOpen(table, partition, 1));
  const dueAt = Math.min(...counts.map(({ firstDueAt }) => firstDueAt));
  if (system.now() - dueAt < OVERDUE_MS) return good('No event is overdue.');
  return bad(`An event has been due since ${isoTime(dueAt)}, and no sweep has tried it. Read the sweeper's log.`);
}

async function checkHeartbeat({ system }: Session, { table, busArn }: Outbox, seconds: number): Promise<Verdict> {
  const id = await putHeartbeat(table);
  for (let waited = 0; waited < seconds * SECOND; waited += POLL_MS) {
    await system.sleep(POLL_MS);
    if ((await readHeartbeat(table, id))?.receivedAt)
      return good('It passed through the table, the relay and the bus.');
  }
  return bad(`No heartbeat came through the table, the relay and the bus ${busArn} in ${seconds} s.`);
}

function probesOf(session: Session, place: Place, timeoutSeconds: number): Probe[] {
  const wiring: Probe[] = [
    ...place.rules.map((rule): Probe => ['rule', () => checkRule(session, place, rule)]),
    ['mapping', () => checkMapping(session, place)],
    ['ttl', () => checkTtl(place.kind === 'outbox' ? place.table : place.inbox)],
  ];
  if (place.kind === 'consumer') return [...wiring, ['queues', () => checkQueues(place)]];
  return [
    ['bus', () => checkBus(session, place)],
    ...wiring,
    ['sweeper', () => checkSweeper(session, place)],
    ['heartbeat', () => checkHeartbeat(session, place, timeoutSeconds)],
  ];
}

export async function doctor(session: Session, options: DoctorOptions): Promise<DoctorReport> {
  const { timeoutSeconds = DEFAULT_TIMEOUT_SECONDS } = options;
  checkCounts({ timeoutSeconds }, 'INVALID_ARGUMENT');
  const probes = [...session.outboxes, ...session.consumers].flatMap((place) =>
    probesOf(session, place, timeoutSeconds).map(([check, run]) => ({ where: place.label, check, run })),
  );
  const errors: unknown[] = [];
  const checks = await mapAll(probes, async ({ run, ...subject }) => {
    const verdict = await run().catch((error) => {
      errors.push(error);
      return bad(`Could not check: ${explain(error).message}`);
    });
    return { ...subject, ...verdict };
  });
  // Such as missing credentials, which deserve one line and not one for each check.
  if (errors.length === checks.length) throw errors[0];
  return { ok: checks.every(({ ok }) => ok), checks };
}
