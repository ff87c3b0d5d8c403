import { SECOND } from '../../../../lib/base/time.js';
import type { Item } from '../../../../lib/local/dynamodb/item.js';
import type { Status } from '../../../../lib/operator/index.js';
import type { SimulatedConsumer } from '../../app/consumer.js';
import type { Deployment } from '../../app/deployment.js';
import { type Backlog, Backlogs } from './backlog.js';
import { type Command, OUTBOX } from './command.js';

type Range = readonly [least: number, most: number];

const sizeOf = ({ sure, unsure }: Backlog): Range => [sure.length, sure.length + unsure.length];

/** When an unsettled effect needs a person: once it is unknown or its lease has ended, and no retry is expected. */
const needsPersonAt = (effect: Item) =>
  Math.max(Number(effect.needsPersonAt?.N ?? 0), Number((effect.unknownSince ?? effect.leaseUntil).N));

/** The age of the oldest, in seconds. */
function ageOf({ clockAtStart, process }: Command, { sure, unsure }: Backlog, since: (item: Item) => string): Range {
  const age = (now: number) => Math.floor((now - Math.min(now, ...sure.map((item) => Number(since(item))))) / SECOND);
  return [age(clockAtStart), unsure.length > 0 ? Infinity : age(process.system.now())];
}

/** `status` must count what waits, and name a problem exactly where its figures cross the documented thresholds. */
export function checkStatus(deployment: Deployment, command: Command, status: Status): void {
  const { world, mappings } = deployment;
  const backlogs = new Backlogs(deployment, command);
  world.reach(`status says ${status.problems.length > 0 ? 'problems' : 'all is well'}`);

  function compare(where: string, said: object, ranges: Record<string, Range>, problems: Record<string, boolean>) {
    const named = status.problems
      .flatMap((problem) => [problem, ...problem.symptoms])
      .filter((problem) => problem.where === where)
      .map(({ advice }) => advice.code);
    if (status.omissions.some((omission) => omission.where === where && omission.needsAttention)) {
      if (command.calm || command.instant) command.wrong(undefined, `cannot read ${where}, with no fault on`);
      if (!named.includes('part-unreadable')) command.wrong(undefined, `could not read ${where}, and sees no problem`);
      return;
    }
    for (const [name, [least, most]] of Object.entries(ranges)) {
      if (said[name] >= least && said[name] <= most) continue;
      command.wrong(undefined, `says ${name}: ${said[name]} at ${where}, where it is from ${least} to ${most}`);
    }
    const { mapping } = said as { mapping: string };
    if (!mappings.statesSince(where, command.startedAt).includes(mapping)) {
      command.wrong(undefined, `says that the mapping of ${where} is ${mapping}`);
    }
    const wanted = Object.keys(problems).filter((code) => problems[code]);
    for (const code of wanted) world.reach(`status must say ${code}`);
    if (named.sort().join() !== wanted.sort().join()) {
      command.wrong(undefined, `names the problems [${named}] at ${where}, and not [${wanted}]`);
    }
  }

  const [outbox] = status.outboxes;
  const [pending, scheduled, parked] = ['pending', 'scheduled', 'parked'].map((each) => backlogs.events(each));
  const unpublished = { sure: [...pending.sure, ...scheduled.sure], unsure: pending.unsure };
  const outboxRanges = {
    ...{ pending: sizeOf(pending), scheduled: sizeOf(scheduled), parked: sizeOf(parked) },
    oldestUnpublishedSeconds: ageOf(command, unpublished, (item) => item.availableAt.N),
  };
  compare(OUTBOX, outbox, outboxRanges, {
    'events-parked': outbox.parked > 0,
    'events-unpublished': outbox.oldestUnpublishedSeconds >= 300,
  });

  for (const consumer of command.consumers) {
    const said = status.subscriptions.find(({ subscription }) => subscription === consumer.name);
    if (!said) {
      command.wrong(undefined, `says nothing of ${consumer.name}`);
      continue;
    }
    const figures = { ...said, messages: said.queued + said.inFlight };
    compare(consumer.name, figures, rangesAt(command, backlogs, consumer), {
      'dead-letters': said.deadLetters > 0,
      undelivered: said.deliveryDeadLetters > 0,
      'failing-too-long': said.oldestFailureSeconds >= 3600,
      'waiting-too-long': said.oldestWaitingSeconds >= 900,
      'held-too-long': said.oldestHeldSeconds >= 1200,
      'effects-unknown': said.unknownEffects > 0,
      'consumer-paused': said.mapping === 'Disabled',
      'consumer-not-polling': said.mapping === 'Disabling',
    });
  }
}

function rangesAt(command: Command, backlogs: Backlogs, consumer: SimulatedConsumer): Record<string, Range> {
  const depth = (least: number): Range => [least, command.instant ? least : Infinity];
  const [failed, waiting] = [backlogs.failures(consumer), backlogs.failures(consumer, true)];
  const held = backlogs.held(consumer);
  const waitingSince = ({ lastError: { M }, wait }: Item) =>
    String(Math.max(Number((M.retryingSince ?? M.at).N), Number(wait.M.askedFor?.N ?? 0)));
  const [least, most] = ageOf(command, waiting, waitingSince);
  return {
    messages: depth(command.instant ? consumer.queue.messages.size : 0),
    deadLetters: depth(backlogs.letters(consumer.deadLetters).length),
    deliveryDeadLetters: depth(backlogs.letters(consumer.undelivered).length),
    failed: sizeOf(failed),
    oldestFailureSeconds: ageOf(command, failed, (item) => item.since.N),
    waiting: sizeOf(waiting),
    // It is the age of a sample, which has them all while they are two at most.
    oldestWaitingSeconds: [sizeOf(waiting)[1] > 2 ? 0 : least, most],
    held: sizeOf(held),
    oldestHeldSeconds: ageOf(command, held, (item) => item.since.N),
    unknownEffects: sizeOf(backlogs.effects(consumer, needsPersonAt)),
  };
}
