import { SECOND } from '../../../../lib/base/time.js';
import type { VerifyReport } from '../../../../lib/operator/index.js';
import type { SimulatedConsumer } from '../../app/consumer.js';
import type { Deployment } from '../../app/deployment.js';
import type { Command } from './command.js';
import { Deliveries, SETTLED } from './deliveries.js';

const FINDINGS = ['missing', 'failed', 'waiting', 'held', 'skipped', 'unreadable'];

/** `verify` must be exact about each event that stood still while it ran, and its all-clear must be true of them all. */
export function checkVerify(deployment: Deployment, command: Command, report: VerifyReport): void {
  const { findings } = command;
  const incomplete = report.omissions.some(
    ({ needsAttention, advice }) => needsAttention && advice.code !== 'too-recent',
  );
  const inFlight = report.subscriptions.some(({ counts }) => counts.inFlight > 0);
  deployment.world.reach(`verify says ${report.ok ? 'ok' : 'not ok'}`);
  if (report.ok !== (findings.length === 0 && !incomplete && !inFlight)) {
    command.wrong(undefined, `says ok: ${report.ok}, with ${findings.length} findings`);
  }
  if (report.findings.length !== Math.min(100, findings.length)) command.wrong(undefined, 'leaves out findings');
  if (incomplete && (command.calm || command.instant)) command.wrong(undefined, 'is incomplete, with no fault on');
  if (incomplete) return;
  for (const consumer of command.consumers) checkSubscription(deployment, command, consumer, report);
}

function checkSubscription(
  deployment: Deployment,
  command: Command,
  consumer: SimulatedConsumer,
  report: VerifyReport,
) {
  const { touches, dynamo } = deployment;
  const { name } = consumer;
  const { graceSeconds = 300 } = command.options;
  const deliveries = new Deliveries(deployment, command);
  const findings = command.findings.filter(({ subscription }) => subscription === name);
  const found = new Map(findings.map(({ eventId, state }) => [eventId, state]));
  const least: Record<string, number> = {};
  // TTL may have taken an event after the command read it.
  const unsure = touches
    .allBlurred(command, 'event#')
    .filter((key) => !dynamo.tables.outbox.has(key))
    .map((key) => key.split('#')[1]);

  for (const { fact, item, steady } of deliveries.stored()) {
    const publishedAt = Number(item.publishedAt?.N);
    if (!deliveries.isRouted(consumer, fact) || item.status.S !== 'published') continue;
    const recent = graceSeconds > 0 && publishedAt > command.clockAtStart - graceSeconds * SECOND;
    const counted = publishedAt >= consumer.queue.createdAt;
    const state = deliveries.stateOf(consumer, fact);
    if (steady && !counted) continue;
    if (!steady || !state) {
      unsure.push(fact.id);
      if (steady && !recent && !found.has(fact.id) && !deliveries.mayBeSettled(consumer, fact)) {
        command.wrong(fact.id, `finds nothing wrong with ${fact.id}, which ${name} has not applied`);
      }
      continue;
    }
    let verdict: string = SETTLED.includes(state) ? 'done' : state;
    if (state === 'not-seen' || (state === 'skipped' && !deliveries.isSequential(consumer, fact))) verdict = 'missing';
    if (recent && (verdict === 'missing' || verdict === 'skipped')) verdict = 'inFlight';
    least[verdict] = (least[verdict] ?? 0) + 1;
    deployment.world.reach(`verify must say ${verdict}`);
    if (found.get(fact.id) !== (FINDINGS.includes(verdict) ? verdict : undefined)) {
      command.wrong(fact.id, `finds ${fact.id} ${found.get(fact.id) ?? 'in order'} at ${name}, and it is ${verdict}`);
    }
    found.delete(fact.id);
  }

  for (const id of found.keys())
    if (!unsure.includes(id)) command.wrong(id, `raises a false alarm for ${id} at ${name}`);
  const { counts } = report.subscriptions.find(({ subscription }) => subscription === name) ?? {};
  if (!counts) return command.wrong(undefined, `says nothing of ${name}`);
  let spare = unsure.length;
  for (const [verdict, count] of Object.entries(counts)) {
    spare -= count - (least[verdict] ?? 0);
    const listed = FINDINGS.includes(verdict) ? findings.filter(({ state }) => state === verdict).length : count;
    if (count < (least[verdict] ?? 0) || spare < 0 || count !== listed) {
      command.wrong(undefined, `counts ${JSON.stringify(counts)} at ${name}, and not ${JSON.stringify(least)}`);
    }
  }
}
