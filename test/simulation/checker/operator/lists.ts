import type { Item } from '../../../../lib/local/dynamodb/item.js';
import type { Json } from '../../../../lib/local/wire.js';
import type { FailureGroups } from '../../../../lib/operator/look/failure-groups.js';
import type { EventReport } from '../../../../lib/operator/look/show.js';
import type { TimelineEntry } from '../../../../lib/operator/look/timeline.js';
import { MAX_LIMIT } from '../../../../lib/operator/reading/listing.js';
import type { SimulatedConsumer } from '../../app/consumer.js';
import { SOURCE } from '../../app/contracts.js';
import type { Deployment } from '../../app/deployment.js';
import { type Fact, versionOf } from '../truth.js';
import { type Backlog, Backlogs } from './backlog.js';
import type { Command } from './command.js';
import { Deliveries } from './deliveries.js';

/** A running effect is listed once its lease has ended. */
const unknownAt = (effect: Item) => (effect.status.S === 'running' ? Number(effect.leaseUntil.N) : 0);

/** Each of `sure` must be there, and nothing else but some of `unsure`. */
function compare(command: Command, listed: readonly string[], sure: readonly string[], unsure: readonly string[]) {
  const subjectOf = (key: string) => key.split('#').at(-1);
  command.process.world.reach(`${command.name} ${command.subject ?? 'of an order'} must have an entry`, sure.length);
  for (const key of sure) {
    const times = listed.filter((each) => each === key).length;
    // An entry that moves in the index can be on two pages.
    if (times !== 1 && !(times === 2 && listed.length > MAX_LIMIT))
      command.wrong(subjectOf(key), `lists ${key} ${times} times`);
  }
  for (const key of listed) {
    if (!sure.includes(key) && !unsure.includes(key)) command.wrong(subjectOf(key), `lists ${key}, which is not so`);
  }
}

export function checkList(deployment: Deployment, command: Command, entries: readonly Json[]): void {
  const backlogs = new Backlogs(deployment, command);
  const kind = command.subject as string;
  const atEach = (backlogOf: (consumer: SimulatedConsumer) => Backlog) => command.consumers.map(backlogOf);
  const check = (all: readonly Backlog[], keyOf: (entry: Json) => string) => {
    const sure = all.flatMap((each) => each.sure.map(({ pk }) => pk.S));
    const unsure = all.flatMap((each) => each.unsure);
    compare(command, entries.map(keyOf), sure, unsure);
  };

  if (kind === 'failed' || kind === 'waiting') {
    const all = atEach((consumer) => backlogs.failures(consumer, kind === 'waiting'));
    check(all, ({ subscription, source, eventId }) => `marker#${subscription}#${source}#${eventId}`);
  } else if (kind === 'held') {
    const all = atEach((consumer) => backlogs.held(consumer));
    check(
      all,
      ({ subscription, aggregate, waitsFor }) => `held#${subscription}#${SOURCE}#order#${aggregate.id}#${waitsFor}`,
    );
    for (const { eventId, waitsFor } of entries) {
      const previous = deployment.truth.events.get(eventId)?.envelope.aggregate?.previousVersion;
      if (previous !== waitsFor) command.wrong(eventId, `says that ${eventId} waits for ${waitsFor}, not ${previous}`);
    }
  } else if (kind === 'effects') {
    const all = atEach((consumer) => backlogs.effects(consumer, unknownAt));
    check(all, ({ subscription, key }) => `effect#${subscription}#${key}`);
  } else if (kind === 'dead-letters') {
    const queues = command.consumers.flatMap(({ deadLetters, undelivered }) => [deadLetters, undelivered]);
    const listed = entries.map(({ messageId }) => messageId);
    // Under faults, letters come and go, and another command may be hiding one.
    if (command.calm)
      compare(
        command,
        listed,
        queues.flatMap((queue) => backlogs.letters(queue)),
        [],
      );
    for (const { messageId, eventId } of entries) {
      const actual = queues.map(({ messages }) => messages.get(messageId)).find(Boolean)?.eventId;
      if (eventId && actual && eventId !== actual)
        command.wrong(actual, `takes the letter of ${actual} for ${eventId}`);
    }
  } else check([backlogs.events(kind)], ({ eventId }) => `event#${eventId}`);
}

/** `failures` must count each failed or waiting event once, under its subscription, type and category. */
export function checkFailureGroups(deployment: Deployment, command: Command, report: FailureGroups): void {
  if (report.omissions.length > 0 && !command.calm && !command.instant) return;
  for (const consumer of command.consumers) {
    const both = [false, true].map((waiting) => new Backlogs(deployment, command).failures(consumer, waiting));
    const [sure, unsure] = [both.flatMap((each) => each.sure), both.flatMap((each) => each.unsure)];
    const surplus = new Map<string, number>();
    const add = (cause: string, count: number) => surplus.set(cause, (surplus.get(cause) ?? 0) + count);
    for (const { subscription, eventType, category, count } of report.groups) {
      if (subscription === consumer.name) add(`${eventType} ${category}`, count);
    }
    for (const { pk, lastError, wait } of sure) {
      // A job that is still running has not failed.
      if (wait && lastError.M.category.S === 'JOB_RUNNING') continue;
      add(`${deployment.truth.events.get(pk.S.split('#')[3])?.envelope.eventType} ${lastError.M.category.S}`, -1);
    }
    deployment.world.reach('failures must count an event', sure.length);
    for (const [cause, count] of surplus) {
      if (count < 0 || count > unsure.length)
        command.wrong(undefined, `is off by ${count} for ${cause} at ${consumer.name}`);
    }
  }
}

/** One event's status in the outbox, and its state at each consumer. */
function checkEvent(deployment: Deployment, command: Command, fact: Fact, status: string | undefined, said: Json[]) {
  const key = `event#${fact.id}`;
  const actual = deployment.dynamo.tables.outbox.get(key)?.status.S;
  const right = deployment.touches.moved(command, key) ? status !== 'published' || fact.acceptedAt : status === actual;
  if (!right) command.wrong(fact.id, `says that ${fact.id} is ${status}, and not ${actual}`);
  // Without the outbox's copy it may have no envelope, and then it knows only markers and failures.
  if (!status) return;
  const deliveries = new Deliveries(deployment, command);
  for (const consumer of command.consumers) {
    deliveries.check(consumer, fact, said.find(({ subscription }) => subscription === consumer.name)?.state);
  }
}

export function checkShow(deployment: Deployment, command: Command, report: EventReport): void {
  if (report.omissions.length > 0 && !command.calm && !command.instant) return;
  const fact = deployment.truth.events.get(command.subject as string) as Fact;
  checkEvent(deployment, command, fact, report.stored?.status, [...report.deliveries]);
  if (report.payload !== undefined) command.wrong(fact.id, 'shows a payload that nobody asked for');
}

export function checkTimeline(deployment: Deployment, command: Command, entries: readonly TimelineEntry[]): void {
  const { truth, touches } = deployment;
  const sure = new Deliveries(deployment, command).stored().filter(({ steady }) => steady);
  const keys = entries.map(({ eventId }) => `event#${eventId}`);
  compare(
    command,
    keys,
    sure.map(({ item }) => item.pk.S),
    touches.allBlurred(command, 'event#'),
  );
  let last = -1;
  for (const { eventId, status, deliveries } of entries) {
    const fact = truth.events.get(eventId) as Fact;
    if (!command.selects(eventId) || versionOf(fact) <= last) command.wrong(eventId, `has ${eventId} out of place`);
    last = versionOf(fact);
    checkEvent(deployment, command, fact, status, [...deliveries]);
  }
}
