import { MINUTE, SECOND } from '../../../lib/base/time.js';
import { BUS_DEFECTS } from '../app/contracts.js';
import type { Deployment } from '../app/deployment.js';
import { Outcomes } from './outcomes.js';
import { type Fact, versionOf } from './truth.js';

/** With no faults, a good event is applied this soon, whatever is beside it. */
const PROMPT_MS = 5 * SECOND;
/** Under `preciseTimers`, a scheduled event is published this soon. */
const TIMER_MS = 2 * SECOND;
/** With no stream it first waits out its initial lease, and then for a sweep. */
const SWEPT_MS = 2 * MINUTE + PROMPT_MS;

/** At rest, every event is finished, or waits where an operator can see it, for a cause that the checker knows. */
export function checkRest(deployment: Deployment): void {
  const { world, truth, dynamo, publications } = deployment;
  for (const fact of truth.events.values()) {
    const status = dynamo.tables.outbox.get(`event#${fact.id}`)?.status.S ?? 'gone';
    const ended = fact.acceptedAt || fact.cancelled || publications.waived.has(fact.id);
    if (status === 'pending' || status === 'scheduled' || (!ended && status !== 'parked')) {
      world.violate('guarantee 3', fact.id, `${fact.id} is ${status}, and nothing will publish it`);
    }
  }
  for (const consumer of deployment.consumers) {
    const outcomes = new Outcomes(deployment, consumer);
    for (const fact of truth.events.values()) {
      if (outcomes.isFinished(fact)) continue;
      const where = outcomes.whereVisible(fact);
      const cause = outcomes.causeOf(fact);
      const subject = consumer.record.orderOf(fact) ?? fact.id;
      const what = `${consumer.name} has not applied ${fact.id}`;
      if (!where) world.violate('guarantee 4', subject, `${what}, and it is not held, failed or dead-lettered`);
      else if (!cause) world.violate('guarantee 7', subject, `${what}, which is ${where} for no known cause`);
      else world.reach(`waits because ${cause}`);
    }
  }
}

/** The metrics behind the alarms count what the tables hold. Call it after a sweep and a run of each monitor. */
export function checkMetrics(deployment: Deployment): void {
  const { world, relays, consumers } = deployment;
  const compare = (name: string, reported: unknown, actual: number | undefined) => {
    if (reported !== actual)
      world.violate('guarantee 3', undefined, `${name} reads ${reported}, and should be ${actual}`);
  };
  compare('ParkedEvents', relays.metrics.ParkedEvents, deployment.parked().length);
  for (const consumer of consumers) {
    const { name } = consumer;
    const { metrics } = consumer.monitor;
    compare(`MonitorRuns of ${name}`, metrics.MonitorRuns, 1);
    // A state with nothing in it sends no metric.
    compare(`HeldEvents of ${name}`, metrics.HeldEvents, consumer.items('held').length || undefined);
    compare(`FailedEvents of ${name}`, metrics.FailedEvents, consumer.items('failure').length || undefined);
    compare(`UnknownEffects of ${name}`, metrics.UnknownEffects, consumer.unsettledEffects().length || undefined);
  }
}

/** Guarantee 7: of the events committed since `since`, with no faults on, the good ones were not kept waiting. */
export function checkContainment({ world, truth, consumers }: Deployment, since: number, streamed: boolean): void {
  const limit = streamed ? PROMPT_MS : SWEPT_MS;
  for (const fact of truth.events.values()) {
    if (fact.committedAt < since || BUS_DEFECTS.some((defect) => defect === fact.data.defect)) continue;
    const late = (what: string, within = limit) =>
      world.violate('guarantee 7', fact.id, `${fact.id} was not ${what} within ${within} ms, with no fault on`);
    const timed = streamed && world.scenario.preciseTimers && fact.availableAt > fact.committedAt;
    const publishing = timed ? TIMER_MS : limit;
    if ((fact.acceptedAt ?? Infinity) > fact.availableAt + publishing) late('published', publishing);
    for (const { name, record } of consumers) {
      if (fact.data.defect || !record.wants(fact)) continue;
      const order = record.orderOf(fact);
      const history = order === undefined ? [] : truth.historyOf(fact);
      const excuses = (other: Fact) =>
        record.subscription.ordering?.mode === 'latest'
          ? versionOf(other) > versionOf(fact) && (record.appliedAt.has(other.id) || other.data.defect === 'hangs')
          : versionOf(other) < versionOf(fact) && other.data.defect !== undefined;
      if (history.some(excuses)) continue;
      // A late start is that mode's own doing, and the events that come after it are failed as late versions.
      if (order !== undefined && name === 'latecomer' && !streamed) continue;
      const wait = name === 'latecomer' ? world.scenario.startWaitSeconds * SECOND : 0;
      if ((record.appliedAt.get(fact.id) ?? Infinity) > fact.availableAt + limit + wait) late(`applied by ${name}`);
    }
  }
}

/** What an operator's repairs have left undone, as its subject and a sentence. */
export function findLeftover(deployment: Deployment): [string, string] | undefined {
  const { truth, consumers } = deployment;
  const [parked] = deployment.parked();
  if (parked) return [parked, `event#${parked} is still parked`];
  for (const consumer of consumers) {
    const { name, record } = consumer;
    const outcomes = new Outcomes(deployment, consumer);
    for (const fact of truth.events.values()) {
      const where = outcomes.whereVisible(fact);
      const forgotten = where?.startsWith('forgotten');
      if (forgotten || (outcomes.isFinished(fact) && !where)) continue;
      return [record.orderOf(fact) ?? fact.id, `in ${name}, ${fact.id} is still ${where ?? 'not applied'}`];
    }
    const [effect] = consumer.unsettledEffects();
    if (effect) return [effect.eventId.S, `in ${name}, the effect of ${effect.eventId.S} is still unknown`];
  }
  return undefined;
}
